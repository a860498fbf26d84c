#include "runner.hpp"

#include "runtime/kernel/kernel_state.hpp"
#include "runtime/plans/capture.hpp"

namespace tw::python {

const runtime::Specialization& Runner::run(const Kernel& kernel, const Arguments& arguments, const Stream& stream,
                                           const Grid* grid) {
  const runtime::Specialization* found = nullptr;
  {
    const WithoutGil released;
    if (arguments.has_read_only()) arguments.check_writes(kernel.bind(arguments.args()));
    found = &runtime::Access::state(kernel).specializer->find(arguments.args(), 0, std::nullopt);
    runtime::launch(kernel, *found, stream, grid, arguments.args());
    arguments.hand_back(stream);
  }
  if (grid != nullptr && !stream.device().uses_host_memory()) deliver_messages(*found->program, stream);
  return *found;
}

/// The framework's own waits would never show what a kernel has printed, or what checked mode has found.
void Runner::deliver_messages(const runtime::Program& program, const Stream& stream) {
  const auto [entry, is_new] = is_debugged_.try_emplace(&program);
  if (is_new) entry->second = program.options().checked || ir::contains(program.lowered().body(), ir::OpKind::Print);
  if (!entry->second) return;
  const WithoutGil released;
  if (!runtime::is_capturing(stream)) stream.synchronize();
}

}  // namespace tw::python
