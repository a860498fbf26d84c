#include "runtime/bound_program.hpp"

#include "runtime/kernel_state.hpp"

namespace tw::runtime {

BoundProgram::BoundProgram(const Kernel& kernel) : program_(Access::state(kernel).programs.front()) {}

BoundProgram::BoundProgram(const Call& call, std::optional<Device> device)
    : values_(Access::state(call).values), extents_(Access::state(call).extents) {
  const Access::KernelState& kernel = Access::state(call.kernel());
  const std::optional<std::size_t> pinned = Access::state(call).pinned;
  const bool has_choice = !pinned && call.kernel().configs().size() > 1;
  const std::size_t config = has_choice ? Access::state(call).candidates(device).front() : pinned.value_or(0);
  if (!kernel.specializer) {
    for (int index = 0; index < count(extents_); ++index) {
      if (extents_[index].state == Extent::State::Unset) kernel.signature.reject_missing(index);
    }
    program_ = kernel.programs[config];
    return;
  }
  const Specialization& found = kernel.specializer->find(Access::state(call).args, config, device);
  values_.resize(found.signature.size());
  extents_.resize(found.signature.size());
  kernel.specializer->bind(found, Access::state(call).args, values_.data(), extents_.data());
  program_ = found.program;
}

}  // namespace tw::runtime
