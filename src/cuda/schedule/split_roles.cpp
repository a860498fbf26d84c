// Both roles are slices of the same function. The producer keeps the streams' loads, as copies, and what steers them;
// the consumers keep everything else, and find those tiles in shared memory.
#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/flow.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The streams of one loop that share a ring, in the order of their dots.
std::vector<std::vector<Stream*>> group_by_dot(Pipeline& pipeline) {
  std::vector<std::vector<Stream*>> groups;
  walk(*pipeline.loop->regions[0], [&](const Op& op) {
    std::vector<Stream*> group;
    for (Stream& stream : pipeline.streams) {
      if (stream.first_dot == &op) group.push_back(&stream);
    }
    if (!group.empty()) groups.push_back(group);
  });
  return groups;
}

bool holds_alike(const Schedule& schedule, int ring, const std::vector<Stream*>& group, int& first_buffer) {
  std::vector<OperandLayout> held;
  for (int i = count(schedule.buffers) - 1; i >= 0; --i) {
    if (schedule.buffers[i].ring != ring) continue;
    held.insert(held.begin(), schedule.buffers[i].layout);
    first_buffer = i;
  }
  return std::equal(held.begin(), held.end(), group.begin(), group.end(),
                    [](const OperandLayout& layout, const Stream* stream) { return layout == stream->layout; });
}

class RoleSlicer : public Rewriter {
 public:
  RoleSlicer(const Function& function, const Pipelines& pipelines, const Schedule& schedule, int handshake)
      : Rewriter(function), pipelines_(pipelines), schedule_(schedule), handshake_(handshake) {}

 protected:
  int ring_of(const Stream& stream) const { return schedule_.buffers[stream.buffer].ring; }

  std::vector<int> rings_of(const Pipeline& pipeline) const {
    std::vector<int> rings;
    for (const Stream& stream : pipeline.streams) rings.push_back(ring_of(stream));
    std::sort(rings.begin(), rings.end());
    rings.erase(std::unique(rings.begin(), rings.end()), rings.end());
    return rings;
  }

  const Pipelines& pipelines() const { return pipelines_; }
  const Schedule& schedule() const { return schedule_; }
  /// A ring with no data, or -1. The producer fills it when it has read all that it needs of a program.
  int handshake() const { return handshake_; }

 private:
  const Pipelines& pipelines_;
  const Schedule& schedule_;
  int handshake_;
};

class ProducerSlicer : public RoleSlicer {
 public:
  using RoleSlicer::RoleSlicer;

 private:
  void rewrite_body() override {
    rewrite_ops(source().body());
    if (handshake() < 0) return;
    build_action(*this, Action::Acquire, handshake(), {}, {{i32}});
    build_action(*this, Action::Publish, handshake());
  }

  void rewrite(const Op& op) override {
    // What has effects is the consumers' to do. No copy depends on it, so any value serves in its place.
    if (op.kind == OpKind::Atomic || op.attrs.is_volatile) {
      for (const Value* result : op.results) map(result, constant(result->type, 0));
    } else if (op.kind != OpKind::Store && op.kind != OpKind::Barrier) {
      copy(op);
    }
    for (const Stream& stream : pipelines().residents) {
      if (stream.load == &op) fill_stages({nullptr, {stream}});
    }
    const Pipeline* pipeline = pipelines().of(op.parent->parent);
    if (pipeline != nullptr && &op == op.parent->ops.back()) fill_stages(*pipeline);
  }

  void fill_stages(const Pipeline& pipeline) {
    for (const int ring : rings_of(pipeline)) {
      Value* stage = build_action(*this, Action::Acquire, ring, {}, {{i32}})[0];
      for (const Stream& stream : pipeline.streams) {
        if (ring_of(stream) != ring) continue;
        Values operands = mapped(stream.load->operands);
        operands.insert(operands.end(), {stage, constant({boolean}, 1)});
        set_loc(stream.load->loc);
        build_action(*this, Action::Copy, stream.buffer, operands);
      }
      build_action(*this, Action::Publish, ring);
    }
  }
};

class ConsumerSlicer : public RoleSlicer {
 public:
  ConsumerSlicer(const Function& function, const Pipelines& pipelines, const Schedule& schedule, int handshake)
      : RoleSlicer(function, pipelines, schedule, handshake), uses_(function) {}

 private:
  void rewrite_body() override {
    rewrite_ops(source().body());
    if (handshake() < 0) return;
    build_action(*this, Action::Await, handshake(), {}, {{i32}});
    build_action(*this, Action::Release, handshake());
  }

  void rewrite(const Op& op) override {
    const auto& late = pipelines().late_writes;
    if (std::find(late.begin(), late.end(), &op) != late.end()) build_action(*this, Action::Peek, handshake());
    for (const Stream& stream : pipelines().residents) {
      if (stream.first_use == &op) view(stream, await(stream));
    }
    const Pipeline* pipeline = pipelines().of(&op);
    pipeline != nullptr ? rewrite_loop(*pipeline) : copy(op);
    for (const Stream& stream : pipelines().residents) {
      if (stream.last_use == &op) build_action(*this, Action::Release, ring_of(stream));
    }
  }

  Value* await(const Stream& stream) { return build_action(*this, Action::Await, ring_of(stream), {}, {{i32}})[0]; }

  void view(const Stream& stream, Value* stage) {
    const Values& loaded = stream.load->results;
    map(loaded, build_action(*this, Action::View, stream.buffer, {stage}, types_of(loaded)));
  }

  void rewrite_loop(const Pipeline& pipeline) {
    const Op& op = *pipeline.loop;
    const Block& body = *op.regions[0];
    const std::vector<int> sums = background_sums(pipeline);
    Block* consuming = region(types_of(body.args), [&](const Values& args) {
      map(body.args, args);
      consume(pipeline, !sums.empty());
      Values yields = mapped(body.yields);
      // The dots just started keep the tensor cores busy while those of the iteration before finish.
      if (!sums.empty()) settle(pipeline, count(sums), {}, args[0]);
      return yields;
    });
    map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), {consuming}));
    if (sums.empty()) return;
    Values results;
    for (const int slot : sums) results.push_back(mapped(op.results[slot]));
    settle(pipeline, 0, results, mapped(op.operands[0]));
  }

  /// Waits for background dots, and frees the stages of the earlier iteration if `iterations` says that there was one.
  void settle(const Pipeline& pipeline, int pending, const Values& sums, Value* iterations) {
    build_action(*this, Action::Settle, pending, sums);
    Block* release = region({}, [&](const Values&) {
      for (const int ring : rings_of(pipeline)) build_action(*this, Action::Release, ring);
      return Values{};
    });
    Block* nothing = region({}, [](const Values&) { return Values{}; });
    branch(apply(Fn::Gt, {iterations, integer({i64}, 0)}), release, nothing);
  }

  void consume(const Pipeline& pipeline, bool in_background) {
    const auto& streams = pipeline.streams;
    std::map<int, Value*> stages;
    std::map<int, int> readers;
    for (const Stream& stream : streams) ++readers[ring_of(stream)];
    for (const Op* op : pipeline.loop->regions[0]->ops) {
      if (std::any_of(streams.begin(), streams.end(), [&](const Stream& stream) { return stream.load == op; }))
        continue;
      for (const Stream& stream : streams) {
        if (stream.first_use != op) continue;
        set_loc(stream.load->loc);
        Value*& stage = stages[ring_of(stream)];
        if (stage == nullptr) stage = await(stream);
        view(stream, stage);
      }
      set_loc(op->loc);
      rewrite(*op);
      if (in_background && op->kind == OpKind::Dot) mapped(op->result())->def->attrs.code = kBackgroundDot;
      for (const Stream& stream : streams) {
        const bool is_done = !in_background && stream.last_use == op && --readers[ring_of(stream)] == 0;
        if (is_done) build_action(*this, Action::Release, ring_of(stream));
      }
    }
  }

  /// The slots of the loop's dots, if each can stay in flight across iterations: it reads both operands from a ring,
  /// and nothing else looks at its sum until the loop ends. Else none.
  std::vector<int> background_sums(const Pipeline& pipeline) const {
    const Block& body = *pipeline.loop->regions[0];
    std::vector<int> slots;
    bool all_suit = schedule().stages > 1;
    walk(body, [&](const Op& op) {
      if (op.kind != OpKind::Dot) return;
      const std::optional<int> slot = private_sum_slot(op, *pipeline.loop, uses_);
      all_suit = all_suit && slot && choose_unit(op, schedule().target) == DotUnit::Wgmma &&
                 !is_fp8(op.operands[0]->type.dtype) && reads_ring(pipeline, op, 0) && reads_ring(pipeline, op, 1);
      slots.push_back(slot.value_or(0));
    });
    return all_suit ? slots : std::vector<int>{};
  }

  static bool reads_ring(const Pipeline& pipeline, const Op& dot, int side) {
    const Value* operand = dot.operands[side];
    int k_axis = 1 - side;
    for (; defined_by(operand, OpKind::Permute) != nullptr; operand = operand->def->operands[0]) k_axis = 1 - k_axis;
    return std::any_of(pipeline.streams.begin(), pipeline.streams.end(), [&](const Stream& stream) {
      return stream.load == operand->def && (stream.layout.inner_axis == k_axis || stream.layout.element_bytes == 2);
    });
  }

  Uses uses_;
};

}  // namespace

void assign_rings(Pipelines& pipelines, Schedule& schedule) {
  for (Pipeline& pipeline : pipelines.loops) {
    int ring = 0;
    for (const std::vector<Stream*>& group : group_by_dot(pipeline)) {
      int buffer = 0;
      while (ring < count(schedule.rings) && !holds_alike(schedule, ring, group, buffer)) ++ring;
      if (ring == count(schedule.rings)) {
        buffer = count(schedule.buffers);
        schedule.rings.emplace_back();
        for (const Stream* stream : group) schedule.buffers.push_back({stream->layout, 1, ring});
      }
      for (Stream* stream : group) stream->buffer = buffer++;
      ++ring;
    }
  }
  for (Stream& stream : pipelines.residents) {
    stream.buffer = count(schedule.buffers);
    schedule.buffers.push_back({stream.layout, 1, count(schedule.rings)});
    schedule.rings.push_back({.is_resident = true});
  }
}

SplitRoles split_roles(const Function& function, const Pipelines& pipelines, Schedule& schedule) {
  const int handshake = pipelines.late_writes.empty() ? -1 : count(schedule.rings);
  if (handshake >= 0) schedule.rings.push_back({1});
  return {passes::remove_dead_code(ConsumerSlicer(function, pipelines, schedule, handshake).run()),
          passes::remove_dead_code(ProducerSlicer(function, pipelines, schedule, handshake).run())};
}

}  // namespace tw::cuda
