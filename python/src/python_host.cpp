#include "python_host.hpp"

#include <nanobind/stl/string.h>

#include "support/report.hpp"

namespace tw::python {
namespace {

template <class Question>
auto ask_python(const Question& question) {
  const WithGil gil;
  try {
    return unless_exiting(question);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse("{}: {}", nb::str(error.type().attr("__name__")).c_str(), nb::str(error.value()).c_str());
  }
}

}  // namespace

std::optional<std::string> PythonHost::attribute(int object, std::string_view name) const {
  return ask_python([&] {
    const nb::object text = translator_.attr("attribute")(object, to_str(name));
    return text.is_none() ? std::nullopt : std::optional(nb::cast<std::string>(text));
  });
}

std::string PythonHost::call(int object, const std::vector<Constant>& positional, const Constants& named) const {
  return ask_python([&] {
    nb::dict keywords;
    for (const auto& [name, value] : named) keywords[to_str(name)] = to_python(value);
    return nb::cast<std::string>(translator_.attr("call")(object, to_python(Constant::tuple(positional)), keywords));
  });
}

SourceFile PythonHost::source(int function) const {
  return ask_python([&] {
    const nb::object found = translator_.attr("source")(function);
    const auto path = nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(found[0]));
    return SourceFile{std::string(path.c_str(), path.size()), nb::cast<std::string>(found[1])};
  });
}

nb::object PythonHost::to_python(const Constant& constant) const {
  switch (constant.kind()) {
    case Constant::Kind::None: return nb::none();
    case Constant::Kind::Bool: return nb::bool_(constant.integer() != 0);
    case Constant::Kind::Integer: return nb::int_(constant.integer());
    case Constant::Kind::Real: return nb::float_(constant.real());
    case Constant::Kind::String: return to_str(constant.string());
    case Constant::Kind::Type:
    case Constant::Kind::Expression: return translator_.attr("evaluate")(to_str(constant.to_string()));
    case Constant::Kind::Tuple: break;
  }
  nb::list items;
  for (const Constant& item : constant.items()) items.append(to_python(item));
  return nb::tuple(items);
}

}  // namespace tw::python
