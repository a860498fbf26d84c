// A launch as a candidate: what it writes is found from the kernel's IR and the extents of its arguments.
#include "analysis/effects.hpp"
#include "runtime/bound_program.hpp"
#include "runtime/tuning/choose.hpp"

namespace tw::tuning {
namespace {

using runtime::Extent;

bool is_raw(const runtime::Arguments& arguments, int param) {
  return arguments.extents[param].state == Extent::State::Unbounded;
}

/// Whether the kernel is seen to read where the raw pointer `param` points, through any argument.
bool is_read(const analysis::MemoryEffects& effects, const runtime::Arguments& arguments, int param) {
  const Bits address = arguments.values[param];
  for (int other = 0; other < count(effects.of_params); ++other) {
    const Extent& extent = arguments.extents[other];
    const bool reaches =
        arguments.values[other] == address || (extent.first_byte <= address && address < extent.end_byte);
    if (reaches && effects.of_params[other].reads) return true;
  }
  return false;
}

/// A raw pointer has no extent to save. If it is only written, the launch that follows writes it again.
Writes writes_of(const runtime::BoundProgram& bound) {
  const ir::Function& function = bound.program().lowered();
  const runtime::Arguments arguments = bound.arguments();
  const analysis::MemoryEffects effects = analysis::memory_effects(function);
  if (effects.elsewhere.writes && effects.elsewhere.reads) {
    return {.hazard = "it reads and writes through pointers that are not its arguments, so they cannot be saved"};
  }
  Writes writes;
  for (int param = 0; param < count(effects.of_params); ++param) {
    if (!effects.of_params[param].writes && !effects.elsewhere.writes) continue;
    if (!is_raw(arguments, param)) {
      writes.regions.push_back({arguments.extents[param].first_byte, arguments.extents[param].end_byte});
    } else if (effects.of_params[param].writes && is_read(effects, arguments, param)) {
      return {.hazard =
                  fmt::format("it reads and writes '{}', a raw pointer, whose buffer cannot be saved as a tensor's can",
                              function.params[param].name)};
    }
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
