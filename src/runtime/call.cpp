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

}  // namespace

Call::Call(const Kernel& kernel, std::unique_ptr<State> reused)
    : state_(reused ? std::move(reused) : std::make_unique<State>(State{kernel})) {
  state_->kernel = kernel;
  state_->values.resize(kernel.parameters().size());
  state_->extents.resize(kernel.parameters().size());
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
  signature.bind(slot.index, value, state_->values[slot.index], state_->extents[slot.index]);
  return *this;
}

std::int64_t Call::integer(Slot slot) const {
  const runtime::Signature& signature = signature_with(kernel(), slot);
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
  Access::state(kernel()).executable(runtime::backend_of(stream), config, state_->arguments());
  return kernel().configs()[config];
}

void Call::launch(const Stream& stream, const Grid& grid) const {
  Access::state(kernel()).launch(stream, grid, choose_config(*this), state_->arguments());
}

void Call::launch(const Stream& stream, const GridFunction& grid) const {
  const std::size_t config = choose_config(*this);
  Access::state(kernel()).launch(stream, grid(*this, kernel().configs()[config]), config, state_->arguments());
}

}  // namespace tw
