#include "invocation.hpp"

#include <cstdio>

#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::tool {
namespace {

using runtime::refuse;

/// Puts the argument's name before any complaint of `action`.
template <class Action>
auto about_argument(const std::string& name, Action action) {
  try {
    return action();
  } catch (const KernelError&) {
    throw;
  } catch (const Error& error) {
    refuse("argument '{}': {}", name, error.what());
  }
}

/// A type, a string or a tuple, which no parameter of a Tile-C kernel can take.
const Constant* as_macro(const Value& value) {
  const auto* constant = std::get_if<Constant>(&value);
  return constant != nullptr && constant->kind() >= Constant::Kind::Type ? constant : nullptr;
}

}  // namespace

Invocation::Invocation(const KernelRequest& request) {
  Constants constants;
  for (const auto& [name, text] : request.defines) constants.push_back({name, text});
  for (const auto& argument : request.arguments) {
    Value value = about_argument(argument.first, [&] { return parse_value(argument.second); });
    if (const Constant* constant = as_macro(value)) {
      constants.push_back({argument.first, *constant});
    } else {
      values_.emplace_back(argument.first, std::move(value));
    }
  }
  kernel_ = Module::load(request.file, constants, request.include_dirs).kernel(request.kernel, request.options);
}

Call Invocation::bind(const std::function<TensorView(const std::string&, const BufferValue&)>& make_buffer) const {
  std::vector<NamedArg> args;
  for (const auto& named : values_) {
    const std::string& name = named.first;
    if (const auto* buffer = std::get_if<BufferValue>(&named.second)) {
      const TensorView view = about_argument(name, [&] { return make_buffer(name, *buffer); });
      if (buffer->offset > view.size()) {
        refuse("argument '{}': the offset {} is past the buffer's {} elements", name, buffer->offset, view.size());
      }
      args.push_back({name, Arg(view, buffer->offset)});
    } else if (const auto* constant = std::get_if<Constant>(&named.second)) {
      args.push_back({name, *constant});
    } else {
      args.push_back({name, std::get<std::uint64_t>(named.second)});
    }
  }
  return kernel_->bind({}, args);
}

Array array_of(const BufferValue& buffer, bool header_only) {
  if (buffer.path.empty()) return {*buffer.dtype, buffer.shape};
  Array array = read_npy(buffer.path, header_only);
  const DType dtype = buffer.dtype.value_or(array.dtype);
  return converted(std::move(array), dtype);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write to standard output: {}", runtime::last_system_error());
  }
}

}  // namespace tw::tool
