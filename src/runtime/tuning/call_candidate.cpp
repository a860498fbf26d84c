// A launch as a candidate: what it writes is found from the kernel's IR and the extents of its arguments.
#include "analysis/effects.hpp"
#include "runtime/bound_program.hpp"
#include "runtime/tuning/choose.hpp"

namespace tw::tuning {
namespace {

using runtime::Extent;

/// Only a tensor has an extent to save. A write through anything else may change what a later run reads, or land where
/// the winner writes nothing.
Writes writes_of(const runtime::BoundProgram& bound) {
  const ir::Function& function = bound.program().lowered();
  const analysis::MemoryEffects effects = analysis::memory_effects(function);
  if (effects.elsewhere.writes) {
    return {.hazard = "it writes through pointers that are not its arguments, so their buffers cannot be saved"};
  }
  Writes writes;
  for (int param = 0; param < count(effects.of_params); ++param) {
    if (!effects.of_params[param].writes) continue;
    const Extent& extent = bound.arguments().extents[param];
    if (extent.state == Extent::State::Unbounded) {
      return {.hazard =
                  fmt::format("it writes through '{}', a raw pointer, whose buffer cannot be saved as a tensor's can",
                              function.params[param].name)};
    }
    writes.regions.push_back({extent.first_byte, extent.end_byte});
  }
  return writes;
}

}  // namespace

Candidate candidate_of(std::string name, const Stream& stream, Call call, GridFunction grid) {
  struct Launch {
    Stream stream;
    Call call;
    GridFunction grid_function;
    std::optional<Grid> grid;
  };
  const auto launch = std::make_shared<Launch>(Launch{stream, std::move(call), std::move(grid)});
  const auto run = [launch] {
    if (!launch->grid) launch->grid = launch->grid_function(launch->call, launch->call.prepare(launch->stream));
    launch->call.launch(launch->stream, *launch->grid);
  };
  return {.name = std::move(name),
          .prepare = [launch] { launch->call.prepare(launch->stream); },
          .run = run,
          .writes = [launch] { return writes_of(runtime::BoundProgram(launch->call, launch->stream.device())); }};
}

}  // namespace tw::tuning
