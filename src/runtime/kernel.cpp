#include <algorithm>

#include "runtime/kernel_state.hpp"
#include "runtime/report.hpp"

namespace tw {

using runtime::Access;
using runtime::refuse;

namespace {

/// Empty if there are no programs.
std::optional<GridSize> checked_grid(const Grid& grid) {
  const auto [least, most] = std::minmax({grid.x, grid.y, grid.z});
  std::int64_t programs = 0;
  if (least < 0 || most > INT32_MAX || __builtin_mul_overflow(grid.x * grid.y, grid.z, &programs)) {
    refuse("the grid {} x {} x {} does not fit: each side is from 0 to {}, and their product is below 2^63", grid.x,
           grid.y, grid.z, INT32_MAX);
  }
  if (programs == 0) return std::nullopt;
  return GridSize{static_cast<std::int32_t>(grid.x), static_cast<std::int32_t>(grid.y),
                  static_cast<std::int32_t>(grid.z)};
}

}  // namespace

const Constant& Config::at(std::string_view name) const {
  const auto found = std::find_if(constants.rbegin(), constants.rend(),
                                  [&](const NamedConstant& other) { return other.name == name; });
  if (found == constants.rend()) refuse("the configuration has no constant '{}'", name);
  return found->value;
}

const runtime::Executable& Kernel::State::executable(runtime::Backend& backend, std::size_t config,
                                                     const runtime::Arguments& arguments) const {
  signature.check_complete(arguments, backend);
  if (!frozen) return programs[config]->executable(backend, arguments);
  if (frozen->backend != &backend) {
    refuse("{} was precompiled for {}, not for {}", signature.kernel_name(), frozen->backend->traits.name,
           backend.traits.name);
  }
  frozen->promises.check(signature, arguments);
  return *frozen->executables[config];
}

void Kernel::State::launch(const Stream& stream, const Grid& grid, std::size_t config,
                           const runtime::Arguments& arguments) const {
  runtime::Backend& backend = runtime::backend_of(stream);
  const std::optional<GridSize> size = checked_grid(grid);
  if (!size) {
    signature.check_complete(arguments, backend);
    return;
  }
  const int all = backend.traits.multiprocessors;
  const int multiprocessors = options.max_multiprocessors > 0 ? std::min(options.max_multiprocessors, all) : all;
  executable(backend, config, arguments).run({stream.native(), *size, arguments.values, multiprocessors});
}

const std::string& Kernel::name() const { return state_->signature.kernel_name(); }
std::span<const Parameter> Kernel::parameters() const { return state_->signature.parameters(); }
Slot Kernel::slot(std::string_view parameter) const { return {state_->signature.index_of(parameter)}; }
std::span<const Config> Kernel::configs() const { return state_->options.configs; }

void Kernel::launch(const Stream& stream, const Grid& grid, std::span<const Arg> args) const {
  if (state_->options.choose) {
    // The chooser needs a Call to look at. Each thread keeps the arrays of one, so that a warm launch allocates
    // nothing.
    thread_local std::unique_ptr<Call::State> spare;
    Call call(*this, std::move(spare));
    state_->signature.bind_all(args, call.state_->values.data(), call.state_->extents.data());
    call.launch(stream, grid);
    spare = std::move(call.state_);
    spare->kernel = Kernel(nullptr);
    return;
  }
  std::array<Bits, runtime::kMaxParameters> values;
  std::array<runtime::Extent, runtime::kMaxParameters> extents;
  state_->signature.bind_all(args, values.data(), extents.data());
  state_->launch(stream, grid, 0, {std::span(values).first(state_->signature.size()), extents.data()});
}

Call Kernel::bind(std::span<const Arg> positional, std::span<const NamedArg> named) const {
  const auto is_constant = [&](const NamedArg& arg) {
    return Access::kind(arg.value) == Access::ArgKind::Constant && !state_->signature.find(arg.name);
  };
  Constants constants;
  for (const NamedArg& arg : named) {
    if (is_constant(arg)) constants.push_back({arg.name, Access::constant(arg.value)});
  }
  if (state_->frozen && !constants.empty()) {
    refuse("{} is precompiled, so it cannot take the constant '{}'", name(), constants.front().name);
  }

  Call call(constants.empty() ? *this : with_constants(constants), nullptr);
  const runtime::Signature& signature = call.kernel().state_->signature;
  signature.bind_all(positional, call.state_->values.data(), call.state_->extents.data());
  std::vector<bool> given(signature.size());
  std::fill_n(given.begin(), positional.size(), true);
  for (const NamedArg& arg : named) {
    if (is_constant(arg)) continue;
    const int index = signature.index_of(arg.name);
    if (given[index]) signature.reject(index, "it is given twice");
    given[index] = true;
    call.set(Slot{index}, arg.value);
  }
  return call;
}

Call Kernel::bind(std::initializer_list<NamedArg> named) const { return bind({}, {named.begin(), named.size()}); }

Kernel Kernel::with_constants(const Constants& constants) const {
  KernelOptions options = state_->options;
  options.constants.insert(options.constants.end(), constants.begin(), constants.end());
  return state_->module.kernel(name(), std::move(options));
}

Kernel Kernel::with_configs(std::vector<Config> configs) const {
  KernelOptions options = state_->options;
  options.configs = std::move(configs);
  options.choose = nullptr;
  return state_->module.kernel(name(), std::move(options));
}

Kernel Kernel::precompile(Device device, const std::vector<Promise>& promises) const {
  State::Frozen frozen{&Access::backend(device), {state_->signature, state_->programs.front()->lowered(), promises}};
  for (const auto& program : state_->programs) {
    frozen.executables.push_back(&program->executable(*frozen.backend, frozen.promises.knowledge()));
  }
  auto state = std::make_shared<State>(*state_);
  state->frozen = std::move(frozen);
  return Kernel(std::move(state));
}

}  // namespace tw
