#include <algorithm>

#include "runtime/kernel/interpreted.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/messages/unheard.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "runtime/tuning/launch_gate.hpp"
#include "support/report.hpp"

namespace tw::runtime {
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

/// Null if it has yet to be loaded.
const Executable* find_loaded(const Specialization& specialization, const Backend& backend,
                              const Arguments& arguments) {
  const std::optional<Precompiled>& precompiled = specialization.precompiled;
  if (!precompiled) return specialization.program->find(backend, arguments);
  if (precompiled->backend != &backend) {
    refuse("{} was precompiled for {}, not for {}", specialization.signature.kernel_name(),
           precompiled->backend->traits.name, backend.traits.name);
  }
  precompiled->promises.check(specialization.signature, arguments);
  if (precompiled->misfit) std::rethrow_exception(precompiled->misfit);
  return precompiled->executable;
}

}  // namespace

void launch(const Kernel& kernel, const Specialization& specialization, const Stream& stream, const Grid* grid,
            std::span<const Arg> args) {
  const Access::KernelState& state = Access::state(kernel);
  Backend& backend = backend_of(stream);
  std::array<Bits, kMaxParameters> values;
  std::array<Extent, kMaxParameters> extents;
  Arguments arguments = state.specializer->bind(specialization, args, values.data(), extents.data());
  specialization.signature.check_complete(arguments, backend);
  const std::optional<GridSize> size = grid != nullptr ? checked_grid(*grid) : std::nullopt;
  if (grid != nullptr && !size) return;
  if (size) arguments.longest_side = std::ranges::max(*size);

  const std::shared_ptr<Program>& program = specialization.program;
  const ThreadState& thread = this_thread;
  if (state.options.interpreted && thread.recorder == nullptr && thread.warm_up == nullptr) {
    if (size) interpret(*program, specialization.signature, stream, *size, arguments);
    return;
  }
  const Executable* executable = find_loaded(specialization, backend, arguments);
  const int most = state.options.max_multiprocessors;
  const Launch queued{stream.native(), size.value_or(GridSize()), arguments.values,
                      std::min(most > 0 ? most : INT32_MAX, backend.traits.multiprocessors), arguments.extents};
  if (thread.used_tensors != nullptr) thread.used_tensors->insert(thread.used_tensors->end(), args.begin(), args.end());
  if (size && thread.recorder != nullptr)
    return thread.recorder->add_launch(stream, kernel, specialization, executable, queued, args);
  if (thread.warm_up != nullptr) {
    program->context().pin(program);
    if (size && executable == nullptr) thread.warm_up->compiles.add(program, backend, knowledge_of(arguments));
    if (size) return;
  }
  if (executable == nullptr) executable = &program->executable(backend, knowledge_of(arguments));
  if (!size) return;
  report_failures(stream);
  const tuning::PassingLaunch passing;
  executable->run(queued);
}

}  // namespace tw::runtime
