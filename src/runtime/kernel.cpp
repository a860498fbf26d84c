#include <algorithm>
#include <utility>

#include "runtime/arg.hpp"
#include "runtime/kernel_state.hpp"
#include "runtime/messages/unheard.hpp"
#include "runtime/parallel.hpp"
#include "runtime/report.hpp"
#include "runtime/tuning/launch_gate.hpp"
#include "runtime/tuning/tuner.hpp"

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

void run(const runtime::Executable& executable, const Stream& stream, const GridSize& size,
         const KernelOptions& options, const runtime::Arguments& arguments) {
  const int all = runtime::backend_of(stream).traits.multiprocessors;
  const int multiprocessors = options.max_multiprocessors > 0 ? std::min(options.max_multiprocessors, all) : all;
  runtime::report_failures(stream);
  const tuning::PassingLaunch passing;
  executable.run({stream.native(), size, arguments.values, multiprocessors, arguments.extents});
}

/// A configuration that does not fit is left out, unless none does.
void compile_all(const std::vector<std::shared_ptr<runtime::Program>>& programs, Access::KernelState::Frozen& frozen) {
  frozen.executables.resize(programs.size());
  frozen.misfits.resize(programs.size());
  runtime::in_parallel(programs.size(), [&](std::size_t config) {
    try {
      frozen.executables[config] = &programs[config]->executable(*frozen.backend, frozen.promises.knowledge());
    } catch (const OutOfResources&) {
      frozen.misfits[config] = std::current_exception();
    }
  });
  if (std::ranges::count(frozen.misfits, std::exception_ptr()) == 0) std::rethrow_exception(frozen.misfits.front());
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
  if (frozen->misfits[config]) std::rethrow_exception(frozen->misfits[config]);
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
  const runtime::Executable& compiled = executable(backend, config, arguments);
  if (runtime::is_warming_up()) return runtime::keep_warm(programs[config]);
  run(compiled, stream, *size, options, arguments);
}

void Kernel::State::launch(const Stream& stream, const Grid* grid, const runtime::Specialization& specialization,
                           std::span<const Arg> args) const {
  runtime::Backend& backend = runtime::backend_of(stream);
  std::array<Bits, runtime::kMaxParameters> values;
  std::array<runtime::Extent, runtime::kMaxParameters> extents;
  const runtime::Arguments arguments = specializer->bind(specialization, args, values.data(), extents.data());
  specialization.signature.check_complete(arguments, backend);
  const std::optional<GridSize> size = grid != nullptr ? checked_grid(*grid) : std::nullopt;
  if (grid != nullptr && !size) return;
  const runtime::Executable& compiled = specialization.program->executable(backend, arguments);
  if (runtime::is_warming_up()) return runtime::keep_warm(specialization.program);
  if (size) run(compiled, stream, *size, options, arguments);
}

const std::string& Kernel::name() const { return state_->signature.kernel_name(); }
std::span<const Parameter> Kernel::parameters() const { return state_->signature.parameters(); }
Slot Kernel::slot(std::string_view parameter) const { return {state_->signature.index_of(parameter)}; }
std::span<const Config> Kernel::configs() const { return state_->options.configs; }

void Kernel::launch(const Stream& stream, const Grid& grid, std::span<const Arg> args) const {
  if (state_->options.choose || state_->tuner) {
    // Choosing needs a Call to look at. Each thread keeps the arrays of one, so that a warm launch allocates
    // nothing.
    thread_local std::unique_ptr<Call::State> spare;
    Call call(*this, std::move(spare));
    call.state_->reset(args);
    call.launch(stream, grid);
    spare = std::move(call.state_);
    spare->kernel = Kernel(nullptr);
    spare->args.clear();
    return;
  }
  if (state_->specializer)
    return state_->launch(stream, &grid, state_->specializer->find(args, 0, stream.device()), args);
  std::array<Bits, runtime::kMaxParameters> values;
  std::array<runtime::Extent, runtime::kMaxParameters> extents;
  state_->signature.bind_all(args, values.data(), extents.data());
  state_->launch(stream, grid, 0, {std::span(values).first(state_->signature.size()), extents.data()});
}

Call Kernel::bind(std::span<const Arg> positional, std::span<const NamedArg> named) const {
  const auto is_constant = [&](const NamedArg& arg) {
    const Access::ArgKind kind = Access::kind(arg.value);
    const bool is_macro = (kind == Access::ArgKind::Constant || kind == Access::ArgKind::Type) && !state_->specializer;
    return is_macro && !state_->signature.find(arg.name);
  };
  Constants constants;
  for (const NamedArg& arg : named) {
    if (is_constant(arg)) constants.push_back({arg.name, *runtime::as_constant(arg.value)});
  }
  if (state_->frozen && !constants.empty()) {
    refuse("{} is precompiled, so it cannot take the constant '{}'", name(), constants.front().name);
  }

  Call call(constants.empty() ? *this : with_constants(constants), nullptr);
  const runtime::Signature& signature = call.kernel().state_->signature;
  call.state_->reset(positional);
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
  if (state_->specializer && state_->specializer->has_authors_configs()) options.configs.clear();
  return state_->module.kernel(name(), std::move(options));
}

Kernel Kernel::with_configs(std::vector<Config> configs) const {
  KernelOptions options = state_->options;
  options.configs = std::move(configs);
  options.choose = nullptr;
  return state_->module.kernel(name(), std::move(options));
}

Kernel Kernel::precompile(Device device, const std::vector<Promise>& promises) const {
  if (state_->specializer && !state_->options.choose) {
    // The result cannot prune, so it gets only what is left.
    std::vector<Config> kept;
    for (const std::size_t config : state_->specializer->candidates(promises, device).configs) {
      state_->specializer->find(promises, config, device);
      kept.push_back(configs()[config]);
    }
    if (kept.size() < configs().size()) return with_configs(std::move(kept)).precompile(device, promises);
  }
  auto state = std::make_shared<State>(*state_);
  if (const auto specializer = std::exchange(state->specializer, nullptr)) {
    for (std::size_t config = 0; config < configs().size(); ++config) {
      const runtime::Specialization& made = specializer->find(promises, config, device);
      if (config == 0) state->signature = made.signature;
      state->options.configs[config] = made.config;
      state->programs.push_back(made.program);
      if (!state->signature.has_same_parameters(made.signature)) {
        refuse("configuration {} declares {}, which differs from the first one's {}", config,
               made.signature.to_string(), state->signature.to_string());
      }
    }
  }
  State::Frozen frozen{&Access::backend(device), {state->signature, state->programs.front()->lowered(), promises}};
  compile_all(state->programs, frozen);
  state->frozen = std::move(frozen);
  Kernel precompiled(state);
  if (state->tuner) state->tuner = std::make_shared<tuning::Tuner>(*state->tuner, precompiled);
  return precompiled;
}

}  // namespace tw
