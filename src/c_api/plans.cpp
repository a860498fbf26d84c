#include "c_api/boundary.hpp"
#include "support/per_thread.hpp"
#include "tilewright/plan.hpp"

using namespace tw;
using namespace tw::c_api;

struct tw_plan {
  Plan plan;
};

struct tw_graph {
  Graph graph;
};

namespace {

void read_views(const tw_tensor* const* tensors, size_t count, const Stream& stream, Data data,
                std::vector<TensorView>& views) {
  for (const tw_tensor* tensor : items_of(tensors, count, "tensors"))
    views.push_back(view_of(tensor, stream, "tensors", data));
}

Plan::Work forwarding_to(tw_plan_work work, void* context) {
  return [=](const Stream& stream, std::span<const TensorView> views) {
    std::vector<std::pair<tw_tensor, tw_axes>> described(views.size());
    std::vector<const tw_tensor*> tensors;
    for (auto& [tensor, axes] : described) {
      tensor = tensor_of(views[tensors.size()], axes);
      tensors.push_back(&tensor);
    }
    const tw_stream handle{stream};
    check_callback(work(context, &handle, tensors.data()));
  };
}

}  // namespace

tw_status tw_plan_create(const tw_device* device, const tw_tensor* const* tensors, size_t count, tw_plan_work work,
                         void* context, const tw_varying_size* sizes, size_t size_count, tw_plan** plan) {
  return create(plan, "plan", [&] {
    std::vector<TensorView> views;
    read_views(tensors, count, device_of(device), Data::Optional, views);
    std::vector<VaryingSize> varying;
    for (const tw_varying_size& size : items_of(sizes, size_count, "sizes")) {
      varying.push_back({.least = size.least});
      for (const auto& [tensor, axis] : items_of(size.axes, size.axis_count, "axes"))
        varying.back().axes.push_back({tensor, axis});
    }
    return Plan(device_of(device), std::move(views), forwarding_to(non_null(work, "work"), context),
                std::move(varying));
  });
}

tw_status tw_plan_prepare(const tw_plan* plan) {
  return guarded([&] { non_null(plan, "plan")->plan.prepare(); });
}

tw_status tw_plan_workspace_bytes(const tw_plan* plan, size_t* bytes) {
  return guarded([&] { *non_null(bytes, "bytes") = non_null(plan, "plan")->plan.workspace_bytes(); });
}

tw_status tw_plan_launch(const tw_plan* plan, const tw_stream* stream, const tw_tensor* const* tensors, size_t count,
                         void* workspace, size_t workspace_bytes) {
  return guarded([&] {
    const Spare<std::vector<TensorView>> views;
    read_views(tensors, count, stream_of(stream), Data::Needed, *views);
    non_null(plan, "plan")->plan.launch(stream_of(stream), *views, {workspace, workspace_bytes});
  });
}

void tw_plan_destroy(tw_plan* plan) { delete plan; }

tw_status tw_graph_capture(const tw_stream* stream, tw_status (*work)(void*), void* context, tw_graph** graph) {
  return create(graph, "graph", [&] {
    non_null(work, "work");
    return Graph(stream_of(stream), [&] { check_callback(work(context)); });
  });
}

tw_status tw_graph_launch(const tw_graph* graph, const tw_stream* stream) {
  return guarded([&] { non_null(graph, "graph")->graph.launch(stream_of(stream)); });
}

void tw_graph_destroy(tw_graph* graph) { delete graph; }
