#include "runtime/plans/recorder.hpp"

#include <algorithm>

#include "runtime/devices/views.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// Far above any memory.
constexpr ByteRange kImaginedWorkspace = {Bits{1} << 60, Bits{1} << 61};

/// Returns false if this thread is not recording.
bool record_transfer(const Stream& stream, Step::Kind kind, std::initializer_list<const TensorView*> tensors) {
  Step step{.kind = kind};
  for (const TensorView* tensor : tensors) {
    if (this_thread.used_tensors != nullptr) this_thread.used_tensors->emplace_back(*tensor);
    if (this_thread.recorder == nullptr) continue;
    step.values.push_back(reinterpret_cast<Bits>(tensor->data()));
    step.extents.push_back({Extent::State::Bounded, false, &Access::backend(tensor->device()),
                            Access::first_byte(*tensor), Access::end_byte(*tensor)});
  }
  if (this_thread.recorder == nullptr) return false;
  step.values.push_back(bytes_of(**tensors.begin()));
  step.extents.push_back({Extent::State::Bounded});
  this_thread.recorder->add(stream, std::move(step));
  return true;
}

}  // namespace

Attempt current_attempt(Device device) {
  const Recorder* recorder = this_thread.recorder;
  return recorder != nullptr && recorder->attempt() ? *recorder->attempt() : Attempt{device.multiprocessors()};
}

Recorder::Recorder(const Stream& stream, const Operands* operands, std::optional<Attempt> attempt)
    : stream_(stream), operands_(operands), attempt_(attempt) {}

void Recorder::add_launch(const Stream& stream, const Kernel& kernel, const Specialization& specialization,
                          const Executable* loaded, const Launch& launch, std::span<const Arg> args) {
  Step step{.values = {launch.arguments.begin(), launch.arguments.end()},
            .extents = {launch.extents, launch.extents + launch.arguments.size()},
            .grid = launch.grid,
            .multiprocessors = launch.multiprocessors,
            .kernel = kernel,
            .program = specialization.program};
  const Arguments arguments{launch.arguments, launch.extents};
  if (Access::state(kernel).assumes_nothing || (attempt_ && attempt_->is_general)) {
    const Promises declared(specialization.signature, step.program->lowered(), {});
    declared.check(specialization.signature, arguments);
    step.knowledge = declared.knowledge();
  } else if (loaded != nullptr) {
    step.executable = loaded;
  } else {
    step.knowledge = knowledge_of(arguments);
  }
  // An operator's kernels are Tile-C, so each argument is one value.
  for (std::size_t index = 0; attempt_ && index < args.size(); ++index) {
    const std::size_t source = Access::kind(args[index]) == Access::ArgKind::Tensor ? 0 : Access::mark_of(args[index]);
    if (source == 0) continue;
    ensure(step.values[index] == operands_->sources()[source], "an operator's kernel converts a number of its call");
    step.values[index] = 0;
    step.relocations.push_back({index, source});
  }
  add(stream, std::move(step));
}

void Recorder::add(const Stream& stream, Step step) {
  if (stream.device() != stream_.device() || stream.native() != stream_.native()) {
    refuse("work that is being recorded for a stream of {} was queued on another stream, of {}",
           stream_.device().name(), stream.device().name());
  }
  for (std::size_t index = 0; index < step.values.size(); ++index) {
    Extent& extent = step.extents[index];
    if (extent.owner == nullptr && extent.state != Extent::State::Unbounded) continue;
    const bool has_bytes = extent.first_byte != extent.end_byte;
    const std::optional<std::size_t> source = source_of(step.values[index], extent);
    if (!source) {
      ensure(!has_bytes || !attempt_ || operands_ == nullptr, "an operator reaches memory that is not of its call");
      if (has_bytes) recording_.own_memory.push_back({extent.first_byte, extent.end_byte});
      continue;
    }
    const Bits base = *source == kWorkspaceSource ? kImaginedWorkspace.first : operands_->sources()[*source];
    step.values[index] -= base;
    extent.first_byte -= has_bytes ? base : 0;
    extent.end_byte -= has_bytes ? base : 0;
    step.relocations.push_back({index, *source});
  }
  recording_.steps.push_back(std::move(step));
}

/// Where tensors overlap either will do, since the key holds the distance between them.
std::optional<std::size_t> Recorder::source_of(Bits address, const Extent& extent) const {
  const bool has_bytes = extent.first_byte != extent.end_byte;
  const Bits inside = has_bytes ? extent.first_byte : address;
  if (kImaginedWorkspace.contains(inside)) return kWorkspaceSource;
  if (operands_ == nullptr || (!has_bytes && address == 0)) return std::nullopt;
  for (const Operands::Tensor& tensor : operands_->tensors()) {
    if (tensor.range.contains(inside)) return tensor.source;
  }
  for (const Operands::Tensor& tensor : operands_->tensors()) {
    if (!has_bytes && operands_->sources()[tensor.source] == address) return tensor.source;
  }
  return std::nullopt;
}

Reservation::Reservation(std::size_t bytes) {
  if (bytes == 0) return;
  const auto offset = round_up<std::size_t>(before_, 256);
  data_ = reinterpret_cast<std::byte*>(kImaginedWorkspace.first + offset);
  recorder_.reserved_ = offset + bytes;
  recorder_.recording_.workspace_bytes = std::max(recorder_.recording_.workspace_bytes, recorder_.reserved_);
}

Recording record_work(const Stream& stream, const Operands* operands, const std::function<void()>& work) {
  Recording recording;
  {
    Recorder recorder(stream, operands);
    const Override keeping(this_thread.used_tensors, &recorder.recording().used_tensors);
    const Override ended(this_thread.warm_up, nullptr);
    work();
    recording = std::move(recorder.recording());
  }
  recording.prepare(backend_of(stream));
  std::ranges::sort(recording.own_memory);
  recording.own_memory.erase(std::unique(recording.own_memory.begin(), recording.own_memory.end()),
                             recording.own_memory.end());
  return recording;
}

void queue_clear(const Stream& stream, const TensorView& tensor) {
  if (tensor.size() == 0 || record_transfer(stream, Step::Kind::Clear, {&tensor})) return;
  backend_of(stream).set_bytes(stream.native(), tensor.data(), 0, bytes_of(tensor));
}

void queue_copy(const Stream& stream, const TensorView& to, const TensorView& from) {
  if (to.size() == 0 || record_transfer(stream, Step::Kind::Copy, {&to, &from})) return;
  backend_of(stream).copy(stream.native(), to.data(), from.data(), bytes_of(to));
}

void refuse_if_recording(std::string_view what) {
  if (this_thread.recorder != nullptr) refuse("{} cannot be part of a plan or a graph that is being recorded", what);
}

}  // namespace tw::runtime
