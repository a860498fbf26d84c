#include "runtime/kernel/bound_program.hpp"

#include "runtime/kernel/kernel_state.hpp"

namespace tw::runtime {

BoundProgram::BoundProgram(const Kernel& kernel, std::size_t config)
    : specialization_(&Access::state(kernel).specializer->find(std::span<const Arg>(), config, std::nullopt)),
      kernel_(kernel) {}

BoundProgram::BoundProgram(const Call& call, std::optional<Device> device) : kernel_(call.kernel()) {
  const Access::CallState& state = Access::state(call);
  Specializer& specializer = *Access::state(kernel_).specializer;
  const bool has_choice = !state.pinned && kernel_.configs().size() > 1;
  const std::size_t config = has_choice ? state.candidates(device).front() : state.pinned.value_or(0);
  specialization_ = &specializer.find(state.args, config, device);
  const Signature& signature = specialization_->signature;
  values_.resize(signature.size());
  extents_.resize(signature.size());
  specializer.bind(*specialization_, state.args, values_.data(), extents_.data());
  for (int index = 0; index < signature.size(); ++index) {
    if (extents_[index].state == Extent::State::Unset) signature.reject_missing(index);
  }
}

}  // namespace tw::runtime
