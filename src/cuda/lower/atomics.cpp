// An ordered atomic costs a fence, which waits for all the thread's accesses. So a tile of them goes relaxed, between
// one fence that releases and one that acquires.
#include "cuda/lower/global_access.hpp"
#include "cuda/lower/words.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Effect;

/// Whether the program may access global memory again.
bool has_later_access(const Role& role, const Op& atomic) {
  bool is_later = false;
  bool found = loop_depth(atomic) > 0;
  walk(role.function.body(), [&](const Op& op) {
    found = found || (is_later && (is_access(op) || op.kind == OpKind::InlinePtx || is<action::Copy>(&op)));
    is_later = is_later || &op == &atomic;
  });
  return found;
}

/// Whether a release would order anything: an access may come before it that is more than a read of constants.
bool has_earlier_access(RoleLowering& lowering, const Op& atomic) {
  bool is_earlier = true;
  bool found = loop_depth(atomic) > 0 || !lowering.context.schedule.rings.empty();
  walk(lowering.role.function.body(), [&](const Op& op) {
    is_earlier = is_earlier && &op != &atomic;
    const bool accesses = op.kind == OpKind::Load ? !lowering.reads_constants(op) : is_access(op);
    found = found || (is_earlier && (accesses || op.kind == OpKind::InlinePtx));
  });
  return found;
}

class AtomicLowering {
 public:
  AtomicLowering(RoleLowering& lowering, const Op& atomic)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        atomic_(atomic),
        layout_(lowering.layout_of(atomic.result())),
        type_(atomic.result()->type.storage()),
        access_(lowering.role.analysis.access(atomic, analysis::Reach::Certain)),
        is_read_(!lowering.role.uses.users(atomic.result()).empty()) {
    if (layout_.space.rank() == 0) return;
    analysis::IndexAnalysis& analysis = lowering.role.analysis;
    const int run = layout_.run_length(fast_axis(analysis, access_, layout_.shape()));
    plan_ = plan_vectors(analysis, access_, layout_.shape(),
                         std::min(run, longest_atomic(atomic, lowering.context.schedule.target)));
  }

  void run() {
    const MemoryOrder order = atomic_.attrs.memory_order;
    const bool releases = (order == MemoryOrder::Release || order == MemoryOrder::AcquireRelease) &&
                          (atomic_.attrs.scope == MemoryScope::System || has_earlier_access(lowering_, atomic_));
    const bool acquires = order == MemoryOrder::Acquire || order == MemoryOrder::AcquireRelease;
    const bool has_fences = count(layout_.registers()) > 1;
    const bool orders_later = acquires && has_later_access(lowering_.role, atomic_);
    const bool ends_in_fence = has_fences && orders_later;
    order_ = orders_later ? order : (releases ? MemoryOrder::Release : MemoryOrder::Relaxed);
    if (has_fences) order_ = MemoryOrder::Relaxed;
    // Only an atomic that reads can acquire.
    reads_ = is_read_ || orders_later;

    const Tile values = lowering_.tile(atomic_.operands[1], layout_);
    emitter_.touch({.kind = releases || orders_later ? Effect::Kind::Ordering : Effect::Kind::Global,
                    .writes = true,
                    .access = &atomic_});
    if (has_fences && releases) fence();
    const Tile old = apply(values);
    if (ends_in_fence) fence();
    if (is_read_) lowering_.define(atomic_.result(), agree(emitter_, old));
    if (layout_.space.rank() > 0)
      lowering_.remark(fmt::format("atomic: {} bytes a thread", plan_.length * size_of(type_)));
  }

 private:
  void fence() { emitter_.emit({.opcode = Opcode::Fence, .scope = atomic_.attrs.scope}); }

  Tile apply(const Tile& values) {
    const Words form(type_, plan_.length);
    GlobalAccess vectors(lowering_, access_, layout_, plan_);
    const Operand is_first_copy = emitter_.thread_lacks(layout_.copy_bits());
    const std::vector<Index> firsts = vectors.vectors();
    const auto members = [&](Index first) {
      Operands elements;
      for (int i = 0; i < plan_.length; ++i) elements.push_back(values[vectors.member(first, i)]);
      return elements;
    };
    std::vector<Operands> olds;
    for (const Index first : firsts) {
      Operands in = form.pack(emitter_, members(first));
      if (atomic_.attrs.atomic == AtomicKind::CompareExchange)
        in.push_back(lowering_.element(atomic_.operands[3], layout_, first));
      Operands out(reads_ ? form.number : 0);
      for (Operand& word : out) word = emitter_.variable(zero_of(form.type));
      emit(out, in, vectors.address(first), emitter_.both(is_first_copy, vectors.is_whole(first)));
      olds.push_back(reads_ ? form.unpack(emitter_, out) : Operands{});
      for (Operand& element : olds.back()) element = emitter_.variable(element);
    }
    vectors.for_each_leftover(is_first_copy, [&](int v, const auto& singles) {
      const Operands elements = members(firsts[v]);
      for (int i = 0; i < plan_.length; ++i)
        emit(reads_ ? Operands{olds[v][i]} : Operands{}, {elements[i]}, singles[i].where, singles[i].guard);
    });

    Tile old(layout_, type_);
    for (int v = 0; v < count(firsts); ++v) {
      for (int i = 0; i < count(olds[v]); ++i) {
        if (layout_.space.contains(vectors.member(firsts[v], i))) old[vectors.member(firsts[v], i)] = olds[v][i];
      }
    }
    return old;
  }

  void emit(const Operands& out, Operands in, const Address& where, Operand guard) {
    in.insert(in.begin(), where.base);
    emitter_.emit({.opcode = Opcode::Atomic,
                   .out = out,
                   .in = in,
                   .guard = guard,
                   .type = type_,
                   .atomic = atomic_.attrs.atomic,
                   .memory_order = order_,
                   .scope = atomic_.attrs.scope,
                   .offset = where.offset});
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Op& atomic_;
  Layout layout_;
  DType type_;
  analysis::Access access_;
  bool is_read_;
  VectorPlan plan_;
  MemoryOrder order_ = MemoryOrder::Relaxed;
  bool reads_ = false;
};

}  // namespace

void lower_atomic(RoleLowering& lowering, const Op& atomic) { AtomicLowering(lowering, atomic).run(); }

}  // namespace tw::cuda
