#include <algorithm>
#include <utility>

#include "runtime/compile/parallel.hpp"
#include "runtime/kernel/arg.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/tuning/tuner.hpp"
#include "support/per_thread.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::Access;
using runtime::Specialization;

namespace {

/// A configuration that does not fit is left out, unless none does.
void compile_all(std::vector<Specialization>& all) {
  runtime::in_parallel(all.size(), [&](std::size_t config) {
    runtime::Precompiled& own = *all[config].precompiled;
    try {
      own.executable = &all[config].program->executable(*own.backend, own.promises.knowledge());
    } catch (const OutOfResources&) {
      own.misfit = std::current_exception();
    }
  });
  const auto fits = [](const Specialization& one) { return !one.precompiled->misfit; };
  if (std::ranges::none_of(all, fits)) std::rethrow_exception(all.front().precompiled->misfit);
}

}  // namespace

const Constant& Config::at(std::string_view name) const {
  const auto found = std::find_if(constants.rbegin(), constants.rend(),
                                  [&](const NamedConstant& other) { return other.name == name; });
  if (found == constants.rend()) refuse("the configuration has no constant '{}'", name);
  return found->value;
}

Kernel Kernel::State::with_options(KernelOptions other) const {
  const runtime::Override own(runtime::this_thread.context, context.get());
  return module.kernel(signature().kernel_name(), std::move(other));
}

const std::string& Kernel::name() const { return state_->signature().kernel_name(); }
std::span<const Parameter> Kernel::parameters() const { return state_->signature().parameters(); }
Slot Kernel::slot(std::string_view parameter) const { return {state_->signature().index_of(parameter)}; }
std::span<const Config> Kernel::configs() const { return state_->options.configs; }

void Kernel::launch(const Stream& stream, const Grid& grid, std::span<const Arg> args) const {
  if (state_->options.choose || state_->tuner) {
    // Choosing needs a Call to look at. Each thread keeps the arrays of one, so that a warm launch allocates
    // nothing.
    auto& spare = per_thread<std::unique_ptr<Call::State>>();
    Call call(*this, std::move(spare));
    call.state_->reset(args);
    call.launch(stream, grid);
    spare = std::move(call.state_);
    spare->kernel = Kernel(nullptr);
    spare->args.clear();
    return;
  }
  runtime::launch(*this, state_->specializer->find(args, 0, stream.device()), stream, &grid, args);
}

Call Kernel::bind(std::span<const Arg> positional, std::span<const NamedArg> named) const {
  const auto is_constant = [&](const NamedArg& arg) {
    const Access::ArgKind kind = Access::kind(arg.value);
    const bool is_macro = kind == Access::ArgKind::Constant || kind == Access::ArgKind::Type;
    return is_macro && state_->specializer->has_types() && !state_->signature().find(arg.name);
  };
  Constants constants;
  for (const NamedArg& arg : named) {
    if (is_constant(arg)) constants.push_back({arg.name, *runtime::as_constant(arg.value)});
  }
  if (state_->is_precompiled && !constants.empty()) {
    refuse("{} is precompiled, so it cannot take the constant '{}'", name(), constants.front().name);
  }

  Call call(constants.empty() ? *this : with_constants(constants), nullptr);
  const runtime::Signature& signature = call.kernel().state_->signature();
  call.state_->reset(positional);
  for (int index = 0; index < count(positional); ++index) call.set(Slot{index}, positional[index]);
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
  if (state_->specializer->has_authors_configs()) options.configs.clear();
  return state_->with_options(std::move(options));
}

Kernel Kernel::with_configs(std::vector<Config> configs) const {
  KernelOptions options = state_->options;
  options.configs = std::move(configs);
  options.choose = nullptr;
  return state_->with_options(std::move(options));
}

Kernel Kernel::precompile(Device device, const std::vector<Promise>& promises) const {
  runtime::Specializer& specializer = *state_->specializer;
  if (!state_->options.choose) {
    // The result cannot prune, so it gets only what is left.
    std::vector<Config> kept;
    for (const std::size_t config : specializer.candidates(promises, device).configs) {
      specializer.find(promises, config, device);
      kept.push_back(configs()[config]);
    }
    if (kept.size() < configs().size()) return with_configs(std::move(kept)).precompile(device, promises);
  }
  auto state = std::make_shared<State>(*state_);
  std::vector<Specialization> all;
  for (std::size_t config = 0; config < configs().size(); ++config) {
    Specialization& own = all.emplace_back(specializer.find(promises, config, device));
    own.precompiled = {&Access::backend(device), {own.signature, own.program->lowered(), promises}};
    state->options.configs[config] = own.config;
  }
  compile_all(all);
  state->specializer = runtime::fixed_specializer(std::move(all));
  state->is_precompiled = true;
  Kernel precompiled(state);
  if (state->tuner) state->tuner = std::make_shared<tuning::Tuner>(*state->tuner, precompiled);
  return precompiled;
}

}  // namespace tw
