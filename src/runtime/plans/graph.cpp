#include "runtime/gpu/gpu_graph.hpp"
#include "runtime/messages/unheard.hpp"
#include "runtime/plans/capture.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "runtime/tuning/launch_gate.hpp"
#include "support/report.hpp"
#include "tilewright/plan.hpp"

namespace tw {

using runtime::this_thread;

bool runtime::is_capturing(const Stream& stream) {
  return this_thread.recorder != nullptr || is_captured_by_cuda(stream);
}

struct Graph::State {
  explicit State(Device owner) : device(owner) {}

  Device device;
  runtime::Recording recording;  ///< On a GPU it has only the tensors.
  std::optional<runtime::GpuGraph> on_gpu;
};

Graph::Graph(const Stream& stream, const std::function<void()>& work) {
  const auto state = std::make_shared<State>(stream.device());
  if (stream.device().uses_host_memory()) {
    state->recording = runtime::record_work(stream, nullptr, work);
  } else {
    if (stream.native() == nullptr) refuse("CUDA cannot capture the default stream: make one with Stream::create");
    runtime::refuse_if_recording("the capture of a graph");
    const runtime::Override keeping(this_thread.used_tensors, &state->recording.used_tensors);
    const runtime::Override ended(this_thread.warm_up, nullptr);
    state->on_gpu.emplace(stream, work);
  }
  state_ = state;
}

void Graph::launch(const Stream& stream) const {
  runtime::require_stream_on(state_->device, stream, "graph");
  state_->recording.queue(stream);
  if (!state_->on_gpu || runtime::is_warming_up()) return;
  runtime::refuse_if_recording("a CUDA graph");
  runtime::report_failures(stream);
  const tuning::PassingLaunch passing;
  state_->on_gpu->launch(stream);
}

}  // namespace tw
