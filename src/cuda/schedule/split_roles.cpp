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

class RoleSlicer : public Rewriter {
 public:
  RoleSlicer(const Function& function, const Pipelines& pipelines, const Schedule& schedule, int handshake)
      : Rewriter(function), pipelines_(pipelines), schedule_(schedule), handshake_(handshake) {}

 protected:
  int ring_of(const Stream& stream) const { return schedule_.buffers[stream.buffer].ring; }

  /// The streams of loops whose loads stand directly in `block`, by ring.
  std::map<int, std::vector<const Stream*>> rings_in(const Block& block) const {
    std::map<int, std::vector<const Stream*>> rings;
    for (const Pipeline& pipeline : pipelines_.loops) {
      for (const Stream& stream : pipeline.streams) {
        if (stream.load->parent == &block) rings[ring_of(stream)].push_back(&stream);
      }
    }
    return rings;
  }

  /// Between the stream's axes and those of its buffer, which another stream may have laid out.
  Value* turned(const Stream& stream, Value* tile) { return is_turned(stream) ? permute(tile, {1, 0}) : tile; }
  bool is_turned(const Stream& stream) const { return schedule_.buffers[stream.buffer].layout != stream.layout; }

  const Pipelines& pipelines() const { return pipelines_; }
  const Schedule& schedule() const { return schedule_; }
  /// A ring with no data, or kNoRing. The producer fills it when it has read all that it needs of a program.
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
    if (handshake() != kNoRing) fill(handshake(), {});
  }

  void rewrite(const Op& op) override {
    // What has effects is the consumers' to do. No copy depends on it, so any value serves in its place.
    if (op.kind == OpKind::Atomic || op.attrs.is_volatile) {
      for (const Value* result : op.results) map(result, constant(result->type, 0));
    } else if (op.kind != OpKind::Store && op.kind != OpKind::Barrier) {
      copy(op);
    }
    for (const Stream& stream : pipelines().residents) {
      if (stream.load == &op) fill(ring_of(stream), {&stream});
    }
    if (&op != op.parent->ops.back()) return;
    const Op* loop = op.parent->parent;
    for (const auto& [ring, streams] : rings_in(*op.parent))
      fill(ring, streams, loop->kind == OpKind::For ? loop : nullptr);
  }

  void fill(int ring, const std::vector<const Stream*>& streams, const Op* counted = nullptr) {
    Value* stage = build(*this, action::Acquire{ring}, {}, {{i32}})[0];
    Value* always = constant({boolean}, 1);
    for (const Stream* stream : streams) {
      Values in = mapped(stream->load->operands);
      for (Value*& operand : in) operand = turned(*stream, operand);
      CopyOperands operands{in[0], in[1], in[2], stage, always};
      if (counted != nullptr) {
        operands.iteration = mapped(counted->regions[0]->args[0]);
        operands.iterations = mapped(counted->operands[0]);
      }
      set_loc(stream->load->loc);
      build(*this, action::Copy{stream->buffer, stream->may_use_tma}, operands.list());
    }
    build(*this, action::Publish{ring}, {always});
  }
};

class ConsumerSlicer : public RoleSlicer {
 public:
  ConsumerSlicer(const Function& function, const Pipelines& pipelines, const Schedule& schedule, int handshake)
      : RoleSlicer(function, pipelines, schedule, handshake), uses_(function) {
    for (const Stream& stream : pipelines.residents) streams_.push_back(&stream);
    for (const Pipeline& pipeline : pipelines.loops) {
      for (const Stream& stream : pipeline.streams) streams_.push_back(&stream);
    }
  }

 private:
  struct Held {
    Value* stage = nullptr;
    int readers = 0;  ///< The streams that have yet to reach their last use.
  };

  void rewrite_body() override {
    rewrite_ops(source().body());
    if (handshake() == kNoRing) return;
    await(handshake());
    build(*this, action::Release{handshake()});
  }

  void rewrite(const Op& op) override {
    if (const Values sums = sums_read_from(op, background_); !sums.empty())
      build(*this, action::Settle{0}, mapped(sums));
    const auto& late = pipelines().late_writes;
    if (std::ranges::find(late, &op) != late.end()) build(*this, action::Peek{handshake()});
    for (const Stream* stream : streams_) {
      if (stream->first_use == &op) view(*stream);
    }
    set_loc(op.loc);
    const Pipeline* pipeline = pipelines().of(&op);
    const bool may_lag = pipeline != nullptr && schedule().stages > 1;
    const std::vector<int> sums = may_lag ? background_sums(*pipeline, uses_, schedule().target) : std::vector<int>{};
    sums.empty() ? copy(op) : rewrite_in_background(op, sums);
    if (op.kind == OpKind::Dot && op.parent == background_) set_mode(*mapped(op.result())->def, DotMode::Background);
    for (const Stream* stream : streams_) {
      if (stream->last_use != &op || --held_[ring_of(*stream)].readers > 0) continue;
      if (op.parent != background_) build(*this, action::Release{ring_of(*stream)});
    }
  }

  Value* await(int ring) { return build(*this, action::Await{ring}, {}, {{i32}})[0]; }

  void view(const Stream& stream) {
    const int ring = ring_of(stream);
    set_loc(stream.load->loc);
    Held& held = held_[ring];
    const bool is_resident = schedule().rings[ring].is_resident;
    if (held.readers == 0) held = {await(ring), is_resident ? 1 : count(rings_in(*stream.load->parent)[ring])};
    Type type = stream.load->result()->type;
    type.shape = schedule().buffers[stream.buffer].layout.space.shape();
    map(stream.load->result(), turned(stream, build(*this, action::View{stream.buffer}, {held.stage}, {type})[0]));
  }

  void rewrite_in_background(const Op& loop, const std::vector<int>& sums) {
    const Block& body = *loop.regions[0];
    Block* consuming = region(types_of(body.args), [&](const Values& args) {
      map(body.args, args);
      background_ = &body;
      Values yields = rewrite_ops(body);
      // The dots just started keep the tensor cores busy while those of the iteration before finish.
      settle(body, count(sums), {}, args[0]);
      return yields;
    });
    map(loop.results, create(loop.kind, loop.attrs, mapped(loop.operands), types_of(loop.results), {consuming}));
    Values results;
    for (const int slot : sums) results.push_back(mapped(loop.results[slot]));
    settle(body, 0, results, mapped(loop.operands[0]));
  }

  /// Waits for background dots, and frees the stages of the earlier iteration if `iterations` says that there was one.
  void settle(const Block& body, int pending, const Values& sums, Value* iterations) {
    build(*this, action::Settle{pending}, sums);
    Block* release = region({}, [&](const Values&) {
      for (const auto& [ring, streams] : rings_in(body)) build(*this, action::Release{ring});
      return Values{};
    });
    Block* nothing = region({}, [](const Values&) { return Values{}; });
    branch(apply(Fn::Gt, {iterations, integer({i64}, 0)}), release, nothing);
  }

  Uses uses_;
  std::vector<const Stream*> streams_;
  std::map<int, Held> held_;           ///< By ring.
  const Block* background_ = nullptr;  ///< The last body whose dots stay in flight.
};

}  // namespace

SplitRoles split_roles(const Function& function, const Pipelines& pipelines, Schedule& schedule) {
  const int handshake = pipelines.late_writes.empty() ? kNoRing : count(schedule.rings);
  if (handshake != kNoRing) schedule.rings.push_back({1});
  return {passes::remove_dead_code(ConsumerSlicer(function, pipelines, schedule, handshake).run()),
          passes::remove_dead_code(ProducerSlicer(function, pipelines, schedule, handshake).run())};
}

}  // namespace tw::cuda
