#include "invocation.hpp"

#include <algorithm>
#include <cstdio>

#include "front/triton/triton.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/readings.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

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

Kernel load_kernel(const KernelRequest& request, const Constants& constants) {
  const Module module = Module::load(request.file, constants, request.include_dirs);
  runtime::Access::ModuleState state = runtime::Access::state(module);
  if (state.python && request.arch) state.python = state.python->for_device(runtime::facts_of_arch(*request.arch));
  return runtime::Access::module(std::make_shared<const runtime::Access::ModuleState>(std::move(state)))
      .kernel(request.kernel, request.options);
}

/// False too if the kernel has a mistake with these constants.
bool has_parameter(const KernelRequest& request, const Constants& constants, const std::string& name) {
  try {
    const Kernel kernel = load_kernel(request, constants);
    const std::span<const Parameter> parameters = kernel.parameters();
    return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& one) { return one.name == name; });
  } catch (const Error&) {
    return false;
  }
}

Arg descriptor_of(const TensorView& memory, const BufferValue& buffer) {
  const Array array = array_of(buffer, true);
  if (buffer.offset != 0 || array.column_major) refuse("a descriptor needs a whole buffer, in row-major order");
  return Arg::descriptor({memory.device(), memory.data(), array.dtype, array.shape}, buffer.block_shape);
}

}  // namespace

Constants constants_of(const Assignments& defines) {
  Constants constants;
  for (const auto& [name, text] : defines) constants.push_back({name, Constant::expression(text)});
  return constants;
}

Invocation::Invocation(const KernelRequest& request) : constants_(constants_of(request.defines)) {
  for (const auto& argument : request.arguments) {
    Value value = about_argument(argument.first, [&] { return parse_value(argument.second); });
    if (const Constant* constant = has_extension(request.file, ".py") ? nullptr : as_macro(value)) {
      constants_.push_back({argument.first, *constant});
    } else {
      values_.emplace_back(argument.first, std::move(value));
    }
  }
  try {
    kernel_ = load_kernel(request, constants_);
  } catch (const KernelError& error) {
    if (!has_extension(request.file, ".py")) blame_arguments(request, error);
    throw;
  }
}

void Invocation::blame_arguments(const KernelRequest& request, const KernelError& error) const {
  for (const auto& [name, text] : request.arguments) {
    if (std::string_view(error.what()).find(fmt::format("'{}' is not declared", name)) == std::string_view::npos)
      continue;
    throw KernelError(fmt::format("{}\nnote: for a macro, write -D {}={}", error.what(), name, text), error.file(),
                      error.line(), error.column());
  }
  for (std::size_t macro = request.defines.size(); macro < constants_.size(); ++macro) {
    Constants others = constants_;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(macro));
    if (!has_parameter(request, others, constants_[macro].name)) continue;
    refuse(
        "argument '{}': a type, a string or a tuple defines a macro, but this parameter takes a number or a buffer, "
        "such as f32[64]",
        constants_[macro].name);
  }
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
      const auto as_descriptor = [&] { return descriptor_of(view, *buffer); };
      args.push_back(
          {name, buffer->block_shape.empty() ? Arg(view, buffer->offset) : about_argument(name, as_descriptor)});
    } else if (const auto* constant = std::get_if<Constant>(&named.second)) {
      args.push_back({name, *constant});
    } else {
      args.push_back({name, std::get<std::uint64_t>(named.second)});
    }
  }
  return kernel_->bind({}, args);
}

Call Invocation::bind_without_memory() const {
  std::uintptr_t address = 0;
  return bind([&](const std::string&, const BufferValue& value) {
    const Array array = array_of(value, true);
    address += std::uintptr_t{1} << 48;
    return TensorView(Device::cpu(), reinterpret_cast<void*>(address), array.dtype, {array.size()});
  });
}

Grid Invocation::grid(const std::string& text, const Config& config) const {
  Constants variables = constants_;
  variables.insert(variables.end(), config.constants.begin(), config.constants.end());
  for (const auto& [name, value] : values_) {
    if (const auto* constant = std::get_if<Constant>(&value)) variables.push_back({name, *constant});
  }
  Constant value;
  try {
    value = triton::evaluate("--grid", text, variables);
  } catch (const KernelError& error) {
    throw UsageError(error.what());
  }
  std::vector<Constant> sides = value.kind() == Constant::Kind::Tuple ? value.items() : std::vector{value};
  const auto fits = [](const Constant& side) {
    return side.kind() == Constant::Kind::Integer && side.integer() >= 0 && side.integer() <= INT32_MAX;
  };
  if (sides.empty() || sides.size() > 3 || text.ends_with(',') || !std::all_of(sides.begin(), sides.end(), fits)) {
    throw UsageError(fmt::format("--grid: '{}' should be X[,Y[,Z]], each an integer from 0 to 2^31 - 1", text));
  }
  sides.resize(3, 1);
  return {sides[0].integer(), sides[1].integer(), sides[2].integer()};
}

Array array_of(const BufferValue& buffer, bool header_only) {
  if (buffer.path.empty()) return {*buffer.dtype, buffer.shape};
  Array array = read_npy(buffer.path, header_only);
  const DType dtype = buffer.dtype.value_or(array.dtype);
  return converted(std::move(array), dtype);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write to standard output: {}", last_system_error());
  }
}

}  // namespace tw::tool
