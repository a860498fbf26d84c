#include "tilewright/plan.hpp"

#include <algorithm>

#include "runtime/devices/views.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

using runtime::Recording;
using runtime::this_thread;

constexpr std::size_t kMostRecordings = 4096;
constexpr int kFixed = -1;

/// The work gets its tensors so far from any memory that nothing of its own can be taken for one of them.
TensorView stand_in_for(const TensorView& tensor) {
  constexpr std::uintptr_t kDistance = std::uintptr_t{1} << 59;
  void* data = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(tensor.data()) + kDistance);
  return {tensor.device(), data, tensor.dtype(), tensor.shape(), tensor.strides()};
}

}  // namespace

struct Plan::State {
  State(Device its_device, std::vector<TensorView> given, Work its_work, std::vector<VaryingSize> sizes);

  void check(std::span<const TensorView> given) const;
  std::vector<TensorView> stand_ins_at(std::span<const std::int64_t> sizes) const;
  Recording record(const Stream& stream, std::span<const TensorView> stand_ins) const;

  const std::shared_ptr<runtime::ContextState> context = runtime::current_context().shared_from_this();
  const Device device;
  const Work work;
  std::vector<TensorView> tensors;  ///< Stand-ins.
  std::vector<SizeRange> ranges;
  std::vector<TensorAxis> first_axes;                   ///< For each range.
  std::vector<std::array<int, Dims::kMaxRank>> varies;  ///< For each axis of each tensor: its range, or kFixed.

  runtime::Memo<Recording> recordings{kMostRecordings};
  std::atomic<std::size_t> most_bytes = SIZE_MAX;  ///< Of workspace, once that is known.
};

Plan::State::State(Device its_device, std::vector<TensorView> given, Work its_work, std::vector<VaryingSize> sizes)
    : device(its_device), work(std::move(its_work)), varies(given.size()) {
  if (!work) refuse("a plan needs work");
  for (const TensorView& tensor : given) tensors.push_back(stand_in_for(tensor));
  for (auto& axes : varies) axes.fill(kFixed);
  for (VaryingSize& size : sizes) {
    if (size.axes.empty()) refuse("the varying size {} has no axis", ranges.size());
    for (auto& [tensor, axis] : size.axes) {
      if (tensor < 0 || tensor >= count(tensors)) refuse("a plan of {} tensors has none at {}", tensors.size(), tensor);
      axis = checked_axis(axis, tensors[tensor].shape().rank());
      if (std::exchange(varies[tensor][axis], count(ranges)) != kFixed) {
        refuse("axis {} of tensor {} is named twice among the varying sizes", axis, tensor);
      }
    }
    const TensorAxis& first = first_axes.emplace_back(size.axes.front());
    const std::int64_t most = tensors[first.tensor].shape()[first.axis];
    if (size.least < 0 || size.least > most) refuse("the sizes from {} to {} are no range of sizes", size.least, most);
    ranges.push_back({size.least, most});
  }
  check(tensors);
}

void Plan::State::check(std::span<const TensorView> given) const {
  if (given.size() != tensors.size()) refuse("the plan takes {} tensors, not {}", tensors.size(), given.size());
  for (int index = 0; index < count(given); ++index) {
    const TensorView& tensor = given[index];
    const TensorView& planned = tensors[index];
    if (tensor.dtype() == planned.dtype() && tensor.shape().rank() == planned.shape().rank()) continue;
    refuse("tensor {} is {} {}, but the plan is for {} {}", index, name_of(tensor.dtype()), to_string(tensor.shape()),
           name_of(planned.dtype()), to_string(planned.shape()));
  }
  for (int index = 0; index < count(given); ++index) {
    const TensorView& tensor = given[index];
    const TensorView& planned = tensors[index];
    for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
      const std::int64_t extent = tensor.shape()[axis];
      const int range = varies[index][axis];
      const auto [least, most] =
          range == kFixed ? SizeRange{planned.shape()[axis], planned.shape()[axis]} : ranges[range];
      if (extent < least || extent > most) {
        refuse("axis {} of tensor {} has the size {}, but the plan is for {}", axis, index, extent,
               least == most ? std::to_string(most) : fmt::format("{} to {}", least, most));
      }
      if (range != kFixed) {
        const auto [other, its_axis] = first_axes[range];
        if (const std::int64_t size = given[other].shape()[its_axis]; size != extent) {
          refuse("axis {} of tensor {} has the size {}, but axis {} of tensor {} has {}", axis, index, extent, its_axis,
                 other, size);
        }
      }
    }
    for (int axis = 0; axis < tensor.shape().rank() && tensor.size() > 0; ++axis) {
      if (tensor.shape()[axis] > 1 && tensor.strides()[axis] != planned.strides()[axis]) {
        refuse("tensor {} has the strides {}, but the plan is for {}", index, to_string(tensor.strides()),
               to_string(planned.strides()));
      }
    }
  }
}

std::vector<TensorView> Plan::State::stand_ins_at(std::span<const std::int64_t> sizes) const {
  std::vector<TensorView> cut = tensors;
  for (int index = 0; index < count(cut); ++index) {
    for (int axis = 0; axis < cut[index].shape().rank(); ++axis) {
      if (const int range = varies[index][axis]; range != kFixed) cut[index] = cut[index].slice(axis, 0, sizes[range]);
    }
  }
  return cut;
}

Recording Plan::State::record(const Stream& stream, std::span<const TensorView> stand_ins) const {
  const runtime::Override own(this_thread.context, context.get());
  const std::uint64_t epoch = context->is_frozen() ? context->epoch() : 0;
  runtime::Operands operands("", stream);
  for (const TensorView& tensor : stand_ins) operands.tensor("", tensor);
  Recording recording = runtime::record_work(stream, &operands, [&] { work(stream, stand_ins); });
  recording.epoch = epoch;
  return recording;
}

Plan::Plan(Device device, std::vector<TensorView> tensors, Work work, std::vector<VaryingSize> sizes)
    : state_(std::make_shared<State>(device, std::move(tensors), std::move(work), std::move(sizes))) {}

void Plan::prepare() const {
  const runtime::Override own(this_thread.context, state_->context.get());
  const runtime::Override standing_in(this_thread.has_stand_ins, true);
  warm_up(state_->ranges,
          [&](std::span<const std::int64_t> sizes) { state_->work(state_->device, state_->stand_ins_at(sizes)); });
}

std::size_t Plan::workspace_bytes() const {
  if (state_->most_bytes != SIZE_MAX) return state_->most_bytes;
  prepare();
  std::size_t most = 0;
  runtime::for_each_sample(state_->ranges, [&](std::span<const std::int64_t> sizes) {
    most = std::max(most, state_->record(state_->device, state_->stand_ins_at(sizes)).workspace_bytes);
  });
  return state_->most_bytes = most;
}

void Plan::launch(const Stream& stream, std::span<const TensorView> tensors, const Workspace& workspace) const {
  State& state = *state_;
  runtime::require_stream_on(state.device, stream, "plan");
  runtime::Operands operands("", stream);
  for (const TensorView& tensor : tensors) operands.tensor("", tensor);
  operands.finish();
  std::shared_ptr<const Recording> recording = state.recordings.find(operands.key());
  if (!recording || !recording->is_valid_in(*state.context) || runtime::is_warming_up()) {
    state.check(tensors);
    std::vector<TensorView> stand_ins;
    for (int index = 0; index < count(tensors); ++index) {
      if (tensors[index].data() == nullptr && tensors[index].size() > 0) refuse("tensor {} has no memory", index);
      stand_ins.push_back(stand_in_for(tensors[index]));
    }
    if (runtime::is_warming_up()) {
      const runtime::Override own(this_thread.context, state.context.get());
      const runtime::Override standing_in(this_thread.has_stand_ins, true);
      return state.work(stream, stand_ins);
    }
    recording = state.recordings.keep(operands.key(), std::make_shared<Recording>(state.record(stream, stand_ins)));
  }
  for (const runtime::Operands::Tensor& tensor : operands.tensors()) {
    if (this_thread.used_tensors != nullptr) this_thread.used_tensors->emplace_back(*tensor.view);
    if (std::ranges::any_of(recording->own_memory, [&](const auto& own) { return own.overlaps(tensor.range); })) {
      refuse("tensor {} overlaps one that the plan's work has of its own: give that to the plan too",
             tensor.view - tensors.data());
    }
  }
  // A size that was not sampled may need more than the caller was told.
  const bool is_past_samples = workspace.bytes >= state.most_bytes && workspace.bytes < recording->workspace_bytes;
  recording->queue(stream, operands.sources(), is_past_samples ? Workspace() : workspace);
}

}  // namespace tw
