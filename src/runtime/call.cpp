#include "runtime/kernel_state.hpp"
#include "runtime/report.hpp"

namespace tw {

using runtime::Access;
using runtime::refuse;

namespace {

const runtime::Signature& signature_with(const Kernel& kernel, Slot slot) {
  const runtime::Signature& signature = Access::state(kernel).signature;
  if (slot.index < 0 || slot.index >= signature.size()) refuse("{} has no slot {}", signature.to_string(), slot.index);
  return signature;
}

std::size_t checked_config(const Kernel& kernel, std::size_t config) {
  if (config >= kernel.configs().size()) {
    refuse("{} has {} configurations, so none has the index {}", kernel.name(), kernel.configs().size(), config);
  }
  return config;
}

std::size_t choose_config(const Call& call) {
  if (const auto pinned = Access::state(call).pinned) return *pinned;
  const auto& choose = Access::state(call.kernel()).options.choose;
  return choose ? checked_config(call.kernel(), choose(call)) : 0;
}

/// Null unless the kernel is one whose arguments give it its types.
const runtime::Specialization* specialization_of(const Call& call, std::size_t config) {
  const auto& specializer = Access::state(call.kernel()).specializer;
  return specializer ? &specializer->find(Access::state(call).args, config) : nullptr;
}

}  // namespace

Call::Call(const Kernel& kernel, std::unique_ptr<State> reused)
    : state_(reused ? std::move(reused) : std::make_unique<State>(State{kernel})) {
  state_->kernel = kernel;
}

void Call::State::reset(std::span<const Arg> leading) {
  const runtime::Signature& signature = Access::state(kernel).signature;
  if (!Access::state(kernel).specializer) {
    values.resize(signature.size());
    extents.resize(signature.size());
    return signature.bind_all(leading, values.data(), extents.data());
  }
  signature.check_count(leading.size());
  args.assign(leading.begin(), leading.end());
  args.resize(signature.size(), Access::omitted());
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
  const runtime::Signature& signature = signature_with(kernel(), slot);
  if (Access::state(kernel()).specializer) {
    state_->args[slot.index] = value;
  } else {
    signature.bind(slot.index, value, state_->values[slot.index], state_->extents[slot.index]);
  }
  return *this;
}

std::int64_t Call::integer(Slot slot) const {
  const runtime::Signature& signature = signature_with(kernel(), slot);
  if (const auto& specializer = Access::state(kernel()).specializer) {
    return specializer->integer(slot.index, state_->args[slot.index]);
  }
  const Parameter& parameter = signature.parameters()[slot.index];
  if (parameter.kind != Parameter::Kind::Scalar || is_float(*parameter.dtype)) {
    signature.reject(slot.index, "it is not an integer");
  }
  if (state_->extents[slot.index].state == runtime::Extent::State::Unset) signature.reject(slot.index, "it is missing");
  return static_cast<std::int64_t>(state_->values[slot.index]);
}

Call& Call::pin(std::size_t config) {
  state_->pinned = checked_config(kernel(), config);
  return *this;
}

const Config& Call::prepare(const Stream& stream) const {
  const std::size_t config = choose_config(*this);
  if (const runtime::Specialization* found = specialization_of(*this, config)) {
    Access::state(kernel()).launch(stream, nullptr, *found, state_->args);
    return found->config;
  }
  Access::state(kernel()).executable(runtime::backend_of(stream), config, state_->arguments());
  return kernel().configs()[config];
}

void Call::launch(const Stream& stream, const Grid& grid) const {
  const std::size_t config = choose_config(*this);
  if (const runtime::Specialization* found = specialization_of(*this, config)) {
    return Access::state(kernel()).launch(stream, &grid, *found, state_->args);
  }
  Access::state(kernel()).launch(stream, grid, config, state_->arguments());
}

void Call::launch(const Stream& stream, const GridFunction& grid) const {
  const std::size_t config = choose_config(*this);
  if (const runtime::Specialization* found = specialization_of(*this, config)) {
    const Grid size = grid(*this, found->config);
    return Access::state(kernel()).launch(stream, &size, *found, state_->args);
  }
  Access::state(kernel()).launch(stream, grid(*this, kernel().configs()[config]), config, state_->arguments());
}

}  // namespace tw
