#include "front/triton/natives.hpp"

#include <algorithm>
#include <utility>

#include "front/triton/language/tensors.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

Call bind(Evaluator& evaluator, const Native& native, std::string_view name, Arguments arguments) {
  Call call{evaluator, name, native.detail};
  Keywords& keywords = arguments.keywords;
  std::erase_if(keywords, [](const auto& keyword) { return is_triton_internal(keyword.first); });
  auto next = arguments.positional.begin();
  const auto end = arguments.positional.end();
  for (std::string_view formals = native.formals; !formals.empty();) {
    std::string_view formal = formals.substr(0, formals.find(", "));
    formals.remove_prefix(std::min(formals.size(), formal.size() + 2));
    if (formal == "**") {
      call.keywords = std::exchange(keywords, {});
      continue;
    }
    if (formal.starts_with('*')) {
      call.rest.assign(std::exchange(next, end), end);
      continue;
    }
    const bool is_optional = formal.ends_with('=');
    if (is_optional) formal.remove_suffix(1);
    const auto named =
        std::find_if(keywords.begin(), keywords.end(), [&](const auto& it) { return it.first == formal; });
    call.names.push_back(formal);
    if (next != end) {
      if (named != keywords.end()) evaluator.fail("argument '{}' of '{}' is given twice", formal, name);
      call.arguments.push_back(*next++);
    } else if (named != keywords.end()) {
      call.arguments.push_back(named->second);
      keywords.erase(named);
    } else if (is_optional) {
      call.arguments.emplace_back();
    } else {
      evaluator.fail("argument '{}' of '{}' is missing", formal, name);
    }
  }
  if (next != end) evaluator.fail("'{}' cannot take {} arguments", name, arguments.positional.size());
  if (!keywords.empty()) evaluator.fail("'{}' has no parameter '{}'", name, keywords[0].first);
  return call;
}

}  // namespace

void Call::refuse(int index, std::string_view wanted) const {
  evaluator.fail("'{}' of '{}' must be {}, not {}", names[index], name, wanted, describe(arguments[index]));
}

bool Call::flag(int index, bool otherwise) const {
  return has(index) ? is_true(evaluator, arguments[index]) : otherwise;
}

Integer Call::integer(int index) const {
  return integer_of(evaluator, arguments[index], fmt::format("'{}' of '{}'", names[index], name));
}

int Call::bounded(int index, int least, int most) const {
  const Integer value = integer(index);
  if (value < least || value > most) refuse(index, fmt::format("from {} to {}", least, most));
  return static_cast<int>(value);
}

double Call::real(int index) const {
  if (!arguments[index].is_number()) refuse(index, "a constant number");
  return arguments[index].as_real();
}

std::string_view Call::word(int index) const {
  if (!has(index)) return "";
  if (!arguments[index].is(Kind::String)) refuse(index, "a string");
  return arguments[index].text();
}

const ir::Type& Call::type(int index) const {
  if (!arguments[index].is(Kind::Type)) refuse(index, "a type that is supported");
  return arguments[index].cell->type;
}

front::Emitter& Call::emit() const { return emitter_of(evaluator); }

ir::Value* Call::tensor(int index) const {
  if (!arguments[index].is_tensor() && !arguments[index].is_number()) refuse(index, "a tensor or a number");
  return to_tensor(evaluator, arguments[index]);
}

ir::Value* Call::number(int index) const {
  ir::Value* value = tensor(index);
  if (value->type.is_pointer()) refuse(index, "a tensor of numbers");
  return value;
}

/// It is never destroyed, because a thread may still compile while the process exits.
const Natives& natives() {
  static const Natives* const all = [] {
    auto* table = new Natives;
    for (const auto add :
         {add_python_builtins, add_python_methods, add_python_namespaces, add_libraries, add_types, add_shapes,
          add_math, add_products, add_folds, add_memory, add_atomics, add_debugging, add_aggregates, add_host}) {
      add(*table);
    }
    return table;
  }();
  return *all;
}

const Native* find_native(std::string_view name) {
  const auto found = natives().find(name);
  return found != natives().end() ? &found->second : nullptr;
}

Object call_native(Evaluator& evaluator, const Native& native, std::string_view name, Arguments arguments) {
  const auto check = [&](const Object& value) {
    if (value.is(Kind::Unknown) && !native.takes_unknowns) refuse_unknown(evaluator, value);
  };
  for (const Object& value : arguments.positional) check(value);
  for (const auto& keyword : arguments.keywords) check(keyword.second);
  Call call = bind(evaluator, native, name, std::move(arguments));
  return native.run(call);
}

void check_arguments(Evaluator& evaluator, const Native& native, std::string_view name, Arguments arguments) {
  bind(evaluator, native, name, std::move(arguments));
}

}  // namespace tw::triton
