// What `--compare` must know before it lets a kernel run on copies of its buffers.
#include "analysis/effects.hpp"
#include "launch.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"

namespace tw::python {
namespace {

using runtime::Access;

bool uses_raw_addresses(const Launch& launch) {
  const runtime::BoundProgram bound(launch.call);
  const ir::Function& function = bound.program().lowered();
  const analysis::Effect elsewhere = analysis::memory_effects(function).elsewhere;
  bool found = elsewhere.reads || elsewhere.writes;
  // Checked mode cannot see where these go.
  ir::walk(function.body(), [&](const ir::Op& op) {
    found |= op.kind == ir::OpKind::InlinePtx && op.attrs.text.find('[') != std::string::npos;
  });
  return found;
}

bool prints(const Launch& launch) {
  const runtime::BoundProgram bound(launch.call);
  return ir::contains(bound.program().lowered().body(), ir::OpKind::Print);
}

/// Makes the launch in checked mode, and waits for what that reports.
void run_checked(const Launch& launch) {
  const Kernel& kernel = launch.call.kernel();
  KernelOptions options = Access::state(kernel).options;
  options.checked = true;
  const Kernel checked = Access::state(kernel).with_options(std::move(options));
  checked.bind(Access::state(launch.call).args).launch(launch.stream, launch.grid);
  launch.stream.synchronize();
}

const Submodule kCompare("compare", [](nb::module_& module) {
  const nb::call_guard<WithoutGil> without_gil;
  module.def("uses_raw_addresses", uses_raw_addresses, without_gil);
  module.def("prints", prints, without_gil);
  module.def("run_checked", run_checked, without_gil);
});

}  // namespace
}  // namespace tw::python
