// Work that is recorded once and queued many times. Any operators and kernels may be in it.
//
// Only what the library queues is repeated: the work's own host code runs when it is recorded. It must not wait for a
// stream, or read a tensor. Nothing is tuned, so launch for real first. The tensors that it uses are kept alive, and so
// are those that it makes.
#pragma once

#include <functional>

#include "tilewright/operand.hpp"

namespace tw {

/// One axis of one of a plan's tensors.
struct TensorAxis {
  int tensor = 0;
  int axis = 0;
};

/// A size that may change from launch to launch: the extent of these axes, from `least` to what it is in the plan's own
/// tensors.
struct VaryingSize {
  std::vector<TensorAxis> axes;
  std::int64_t least = 1;
};

/// Work on tensors that are given at each launch. Threads may share it, if the work writes no other tensor.
class TW_API Plan {
 public:
  /// It gets stand-ins for the tensors, which it may take views of and pass to operators and kernels on that stream.
  using Work = std::function<void(const Stream& stream, std::span<const TensorView> tensors)>;

  /// Keeps `work`, and calls it once for each set of sizes and alignments. Only the layouts of `tensors` count.
  Plan(Device device, std::vector<TensorView> tensors, Work work, std::vector<VaryingSize> sizes = {});

  /// Warms up for all of its sizes. Otherwise a launch compiles what it lacks.
  void prepare() const;
  /// Prepares, and gives the most that it found a size to need.
  std::size_t workspace_bytes() const;

  /// The tensors have the types, shapes and strides of the plan's own, but for the varying sizes. None may overlap a
  /// tensor that the work has of its own. With no workspace it takes memory in stream order.
  void launch(const Stream& stream, std::span<const TensorView> tensors, const Workspace& workspace = {}) const;
  void launch(const Stream& stream, std::initializer_list<TensorView> tensors, const Workspace& workspace = {}) const {
    launch(stream, std::span(tensors.begin(), tensors.size()), workspace);
  }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Work on fixed tensors. On a GPU it is a CUDA graph, which also holds what other libraries queue on the stream. On
/// the other devices a launch makes the recorded calls again.
class TW_API Graph {
 public:
  /// Records what `work` queues on `stream`, and runs none of it. On a GPU that must not be the default stream.
  Graph(const Stream& stream, const std::function<void()>& work);

  /// On any stream of its device.
  void launch(const Stream& stream) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tw
