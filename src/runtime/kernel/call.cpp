#include "runtime/kernel/kernel_state.hpp"
#include "runtime/tuning/tuner.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::Access;

namespace {

const runtime::Signature& signature_with(const Kernel& kernel, Slot slot) {
  const runtime::Signature& signature = Access::state(kernel).signature();
  if (slot.index < 0 || slot.index >= signature.size()) refuse("{} has no slot {}", signature.to_string(), slot.index);
  return signature;
}

std::size_t checked_config(const Kernel& kernel, std::size_t config) {
  if (config >= kernel.configs().size()) {
    refuse("{} has {} configurations, so none has the index {}", kernel.name(), kernel.configs().size(), config);
  }
  return config;
}

/// It generates no code.
const runtime::Specialization& specialization_of(const Call& call, const Stream& stream, std::size_t config) {
  return Access::state(call.kernel()).specializer->find(Access::state(call).args, config, stream.device());
}

const Config& prepare_with(const Call& call, const Stream& stream, std::size_t config) {
  const runtime::Specialization& found = specialization_of(call, stream, config);
  runtime::launch(call.kernel(), found, stream, nullptr, Access::state(call).args);
  return found.config;
}

/// `grid_of` takes the Config.
template <class GridOf>
void launch_with(const Call& call, const Stream& stream, std::size_t config, const GridOf& grid_of) {
  const runtime::Specialization& found = specialization_of(call, stream, config);
  const Grid grid = grid_of(found.config);
  runtime::launch(call.kernel(), found, stream, &grid, Access::state(call).args);
}

/// A launch of no programs would time nothing, and its winner would stand for the real ones with the same key.
bool has_no_programs(const Call& call, const Stream& stream, const GridFunction& grid) {
  try {
    const std::size_t first = Access::state(call).candidates(stream.device()).front();
    const Grid size = grid(call, specialization_of(call, stream, first).config);
    return size.x == 0 || size.y == 0 || size.z == 0;
  } catch (const KernelError&) {
    return false;
  }
}

/// Calls `action` with the index of the call's configuration. It may tune, if there is a grid.
template <class Action>
decltype(auto) with_config(const Call& call, const Stream& stream, const GridFunction* grid, const Action& action) {
  const Access::KernelState& kernel = Access::state(call.kernel());
  if (const auto pinned = Access::state(call).pinned) return action(*pinned);
  if (kernel.options.choose) return action(checked_config(call.kernel(), kernel.options.choose(call)));
  if (!kernel.tuner) return action(0);
  if (const auto known = kernel.tuner->find(stream, call)) {
    try {
      return action(*known);
    } catch (const OutOfResources&) {
      // Nothing has run. An argument that is not in the key has made the winner too large.
    } catch (const runtime::Unprepared&) {
      // Another configuration may have a variant for these arguments.
    }
  }
  return action(
      kernel.tuner->choose(stream, call, grid != nullptr && !has_no_programs(call, stream, *grid) ? grid : nullptr));
}

}  // namespace

Call::Call(const Kernel& kernel, std::unique_ptr<State> reused)
    : state_(reused ? std::move(reused) : std::make_unique<State>(State{kernel})) {
  state_->kernel = kernel;
}

void Call::State::reset(std::span<const Arg> leading) {
  const runtime::Signature& signature = Access::state(kernel).signature();
  signature.check_count(leading.size());
  args.assign(leading.begin(), leading.end());
  args.resize(signature.size(), Access::omitted());
}

std::vector<std::size_t> Call::State::candidates(std::optional<Device> device) const {
  return Access::state(kernel).specializer->candidates(args, device).configs;
}

Call::Call(const Call& other) : state_(std::make_unique<State>(*other.state_)) {}
Call::Call(Call&& other) noexcept = default;
Call::~Call() = default;

Call& Call::operator=(Call other) noexcept {
  state_.swap(other.state_);
  return *this;
}

const Kernel& Call::kernel() const { return state_->kernel; }

Call& Call::set(Slot slot, const Arg& value) {
  signature_with(kernel(), slot);
  Access::state(kernel()).specializer->converted(slot.index, value);
  state_->args[slot.index] = value;
  return *this;
}

std::int64_t Call::integer(Slot slot) const {
  using Kind = Access::ArgKind;
  const runtime::Signature& signature = signature_with(kernel(), slot);
  const runtime::Specializer& specializer = *Access::state(kernel()).specializer;
  Arg arg = specializer.converted(slot.index, state_->args[slot.index]);
  if (Access::kind(arg) == Kind::Omitted) {
    const Constant* fallback = specializer.fallback(slot.index);
    if (fallback == nullptr) signature.reject(slot.index, "it is missing");
    arg = *fallback;
  }
  const Kind kind = Access::kind(arg);
  if (kind != Kind::Bool && kind != Kind::Signed && kind != Kind::Unsigned) {
    signature.reject(slot.index, "it is not an integer");
  }
  return static_cast<std::int64_t>(Access::bits(arg));
}

Call& Call::pin(std::size_t config) {
  state_->pinned = checked_config(kernel(), config);
  return *this;
}

const Config& Call::prepare(const Stream& stream, const GridFunction& grid) const {
  std::atomic_ref(state_->announced).store(-1, std::memory_order_relaxed);
  return with_config(*this, stream, &grid,
                     [&](std::size_t config) -> const Config& { return prepare_with(*this, stream, config); });
}

const Config& Call::prepare(const Stream& stream) const {
  return with_config(*this, stream, nullptr, [&](std::size_t config) -> const Config& {
    const Config& prepared = prepare_with(*this, stream, config);
    if (Access::state(kernel()).tuner) {
      std::atomic_ref(state_->announced).store(static_cast<int>(config), std::memory_order_relaxed);
    }
    return prepared;
  });
}

void Call::launch(const Stream& stream, const Grid& grid) const {
  const auto launch = [&](std::size_t config) {
    launch_with(*this, stream, config, [&](const Config&) { return grid; });
  };
  const int announced = std::atomic_ref(state_->announced).load(std::memory_order_relaxed);
  if (announced >= 0 && !state_->pinned) return launch(announced);
  const GridFunction fixed = [&grid](const Call&, const Config&) { return grid; };
  with_config(*this, stream, &fixed, launch);
}

void Call::launch(const Stream& stream, const GridFunction& grid) const {
  with_config(*this, stream, &grid, [&](std::size_t config) {
    launch_with(*this, stream, config, [&](const Config& chosen) { return grid(*this, chosen); });
  });
}

}  // namespace tw
