#include "runtime/plans/recording.hpp"

#include <algorithm>

#include "runtime/devices/memory.hpp"
#include "runtime/messages/unheard.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/tuning/launch_gate.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

void place_values(const Step& step, std::span<const Bits> sources, Bits* values) {
  std::ranges::copy(step.values, values);
  for (const auto& [value, source] : step.relocations) values[value] += sources[source];
}

void place_extents(const Step& step, std::span<const Bits> sources, Extent* extents) {
  std::ranges::copy(step.extents, extents);
  for (const auto& [value, source] : step.relocations) {
    if (extents[value].first_byte == extents[value].end_byte) continue;
    extents[value].first_byte += sources[source];
    extents[value].end_byte += sources[source];
  }
}

bool lacks_executable(const Step& step) { return step.kind == Step::Kind::Launch && step.executable == nullptr; }

}  // namespace

void Recording::prepare(Backend& backend) {
  CompileBatch batch;
  for (const Step& step : steps) {
    // A lone compile holds its program's lock throughout, so threads that meet it together compile it once.
    if (lacks_executable(step) && steps.size() > 1) batch.add(step.program, backend, step.knowledge);
  }
  batch.finish();
  for (Step& step : steps) {
    if (lacks_executable(step)) step.executable = &step.program->executable(backend, step.knowledge);
    step.knowledge = {};
  }
}

const Program* Recording::prepare_from_ready(Backend& backend) {
  for (Step& step : steps) {
    if (lacks_executable(step)) step.executable = step.program->find_ready(backend, step.knowledge);
    if (lacks_executable(step)) return step.program.get();
  }
  return nullptr;
}

void Recording::warm_up(Backend& backend, CompileBatch& batch) const {
  for (const Step& step : steps) {
    if (step.program) step.program->context().pin(step.program);
    if (lacks_executable(step)) batch.add(step.program, backend, step.knowledge);
  }
}

bool Recording::takes(const Workspace& given) const {
  if (workspace_bytes == 0 || given.data == nullptr) return false;
  if (given.bytes < workspace_bytes && !is_stand_in) {
    refuse("'workspace' has {} bytes, but this call needs {}", given.bytes, workspace_bytes);
  }
  if (reinterpret_cast<std::uintptr_t>(given.data) % 16 != 0) refuse("'workspace' is not aligned to 16 bytes");
  return given.bytes >= workspace_bytes;
}

void Recording::queue(const Stream& stream, std::span<Bits> sources, const Workspace& given) const {
  const ThreadState& thread = this_thread;
  if (thread.used_tensors != nullptr) {
    thread.used_tensors->insert(thread.used_tensors->end(), used_tensors.begin(), used_tensors.end());
  }
  const bool takes_given = takes(given);
  sources[kWorkspaceSource] = reinterpret_cast<Bits>(given.data);
  if (thread.recorder != nullptr) {
    const Reservation room(takes_given ? 0 : workspace_bytes);
    if (!takes_given) sources[kWorkspaceSource] = reinterpret_cast<Bits>(room.data());
    for (const Step& step : steps) {
      Step placed = step;
      place_values(step, sources, placed.values.data());
      place_extents(step, sources, placed.extents.data());
      placed.relocations.clear();
      thread.recorder->add(stream, std::move(placed));
    }
    return;
  }
  if (thread.warm_up != nullptr) return;
  if (takes_given || workspace_bytes == 0) return run(stream, sources);
  if (thread.workspace_source != nullptr) {
    sources[kWorkspaceSource] = reinterpret_cast<Bits>((*thread.workspace_source)(workspace_bytes).data);
    return run(stream, sources);
  }
  const TemporaryMemory memory(stream, workspace_bytes);
  sources[kWorkspaceSource] = reinterpret_cast<Bits>(memory.data());
  run(stream, sources);
}

void Recording::run(const Stream& stream, std::span<const Bits> sources) const {
  if (steps.empty()) return;
  Backend& backend = backend_of(stream);
  report_failures(stream);
  const tuning::PassingLaunch passing;
  std::array<Bits, kMaxParameters> values;
  std::array<Extent, kMaxParameters> extents;
  const auto address = [&](int index) { return reinterpret_cast<void*>(values[index]); };
  for (const Step& step : steps) {
    place_values(step, sources, values.data());
    if (step.kind == Step::Kind::Clear) {
      backend.set_bytes(stream.native(), address(0), 0, values[1]);
    } else if (step.kind == Step::Kind::Copy) {
      backend.copy(stream.native(), address(0), address(1), values[2]);
    } else {
      const bool is_checked = step.program->options().checked;
      if (is_checked) place_extents(step, sources, extents.data());
      step.executable->run({stream.native(), step.grid, std::span(values).first(step.values.size()),
                            step.multiprocessors, is_checked ? extents.data() : nullptr});
    }
  }
}

}  // namespace tw::runtime
