#include "runtime/gpu/gpu_graph.hpp"

#include <exception>

#include "runtime/access.hpp"

namespace tw::runtime {

bool is_captured_by_cuda(const Stream& stream) {
  // The legacy default stream cannot be captured.
  if (stream.device().kind() != Device::Kind::Cuda || stream.native() == nullptr) return false;
  const cu::Driver& api = cu::driver();
  const cu::ContextScope scope(api, cu::primary_context(backend_of(stream).traits.memory));
  int status = 0;
  cu::check(api.is_capturing(stream.native(), &status), "asking whether a stream is being captured");
  return status != 0;
}

GpuGraph::GpuGraph(const Stream& stream, const std::function<void()>& work)
    : context_(cu::primary_context(backend_of(stream).traits.memory)) {
  const cu::ContextScope scope(api_, context_);
  cu::check(api_.begin_capture(stream.native(), cu::kCaptureModeGlobal), "starting to capture a graph");
  std::exception_ptr failure;
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  cu::Handle graph = nullptr;
  cu::Result result = api_.end_capture(stream.native(), &graph);
  if (result == 0 && !failure) result = api_.instantiate_graph(&instance_, graph, 0);
  if (graph != nullptr) api_.destroy_graph(graph);
  if (failure) std::rethrow_exception(failure);
  cu::check(result, "capturing a graph");
}

GpuGraph::~GpuGraph() {
  const cu::SetupScope scope(api_, context_);
  api_.destroy_instance(instance_);
}

void GpuGraph::launch(const Stream& stream) const {
  const cu::ContextScope scope(api_, context_);
  cu::check(api_.launch_instance(instance_, stream.native()), "launching a graph");
}

}  // namespace tw::runtime
