// Fills a stage from global memory: by TMA where the access is affine, by cp.async where it has aligned runs, and
// through registers otherwise. Each way falls back on the next, tile by tile, where its provisos fail.
#include <algorithm>

#include "cuda/lower/global_access.hpp"
#include "cuda/lower/tensor_load.hpp"
#include "cuda/schedule/access_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// How often a way of copying runs, which decides how much code and how many registers it may take.
enum class Use : std::uint8_t { Seldom, AtEdges, Always };

class CopyLowering {
 public:
  CopyLowering(RoleLowering& lowering, const Op& copy)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        context_(lowering.context),
        copy_(copy),
        buffer_(context_.schedule.buffers[copy.attrs.axis]),
        shared_(buffer_.layout),
        shape_(shared_.space.shape()),
        in_ring_(context_.schedule.has_producer()),
        fills_zeros_(constant_bits(copy.operands[2]) == Bits{0}),
        destination_(lowering.stage_address(copy.attrs.axis, lowering.scalar(copy.operands[3]))) {}

  void run() {
    std::string refusal;
    if (const auto access = in_ring_ ? raise_copy(lowering_, copy_, refusal) : std::nullopt) {
      const TensorLoad tensor(lowering_, copy_, *access);
      return by_tensor_map(tensor, tensor.can_share());
    }
    const std::string how = by_threads(Use::Always);
    remark(refusal.empty() ? how : how + "; no TMA, because " + refusal);
  }

  void by_tensor_map(const TensorLoad& tensor, bool may_share) {
    const auto fetch = [&] {
      // Both blocks of a pair come to the same answer.
      const Operand shares =
          may_share ? emitter_.both(tensor.is_possible(Whose::Partner), tensor.partner_agrees(tensor.access().corner))
                    : kFalse;
      emitter_.branch(
          shares, [&] { tensor.fetch_half(); }, [&] { tensor.fetch_whole(); });
    };
    // The copies of a stage are issued side by side, by different warps.
    const Operand issues = lowering_.is_warp(copy_.attrs.axis % lowering_.role.warps);
    const bool has_provisos = !tensor.access().provisos.empty();
    std::string at_edges;
    emitter_.branch(
        tensor.is_possible(), [&] { emitter_.branch(issues, fetch); },
        [&] { at_edges = by_threads(has_provisos ? Use::AtEdges : Use::Seldom); });
    remark(fmt::format("TMA{}{}", tensor.can_share() ? ", multicast when two blocks need the same tile" : "",
                       has_provisos ? ", and in tiles that wrap or that a bound cuts by " + at_edges : ""));
  }

 private:
  /// Always true in a ring.
  Operand is_wanted() { return lowering_.scalar(copy_.operands[4]); }

  void remark(const std::string& how) {
    lowering_.remark(fmt::format("load: {} stages of {} bytes, filled by {}", buffer_.stages, shared_.bytes(), how));
  }

  std::string by_threads(Use use) {
    analysis::IndexAnalysis& analysis = lowering_.role.analysis;
    const analysis::Access access = analysis.access(copy_.operands[0], copy_.operands[1], analysis::Reach::Certain);
    if (use == Use::Seldom) return through_registers(use, 1);
    const VectorPlan plan = plan_vectors(analysis, access, shape_, kVectorBytes);
    const int bytes = plan.length * shared_.element_bytes;
    const std::string why_short = explain_short_vectors(analysis, access, shape_, plan);
    // cp.async can leave out the end of a vector, but not its start.
    const bool cuts_starts =
        std::any_of(access.mask.bounds.begin(), access.mask.bounds.end(), [&](const analysis::Bound& bound) {
          return !bound.is_upper && bound.axis == plan.axis && !analysis.is_multiple(bound.limit, plan.length);
        });
    if (bytes < 4) return through_registers(use, 1) + ", because " + why_short;
    if (!fills_zeros_ || cuts_starts || plan.axis != shared_.inner_axis) {
      return through_registers(use, plan.length) +
             (fills_zeros_ ? ", because a lower bound may cut a vector" : ", because cp.async fills only with zeros");
    }
    emitter_.branch(
        lowering_.holds(plan.provisos), [&] { asynchronously(access, plan, use); },
        [&] { through_registers(Use::Seldom, 1); });
    return fmt::format("cp.async, {} bytes a thread{}", bytes,
                       why_short.empty() ? "" : ", no more because " + why_short);
  }

  Layout layout_for(int run, int vectors_unrolled) const {
    const Layout whole = blocked_layout(shape_, shared_.inner_axis, run, lowering_.role.warps);
    return rolled(whole, shared_.inner_axis, ceil_log2(std::int64_t{run} * vectors_unrolled));
  }

  void need_registers(int number) { context_.producer_registers = std::max(context_.producer_registers, number); }

  void asynchronously(const analysis::Access& access, const VectorPlan& plan, Use use) {
    // Gathered rows are unrolled so that their indices are loaded once. A producer has no registers for more.
    const bool is_affine = access.offset.stride(0) && access.offset.stride(1);
    const Layout layout = layout_for(plan.length, !in_ring_ ? 16 : (is_affine || use != Use::Always ? 4 : 8));
    need_registers(56);
    emitter_.for_each_step(layout, [&] {
      GlobalAccess from(lowering_, access, layout, plan.axis, plan.length);
      SharedAccess to(emitter_, layout, shared_.offset, copy_.operands[2]->type.storage(), destination_,
                      SharedAccess::Purpose::Write, kFalse);
      for (const Index first : from.vectors()) {
        const Address source = from.address(first);
        const Address target = to.address(first);
        const Operand live_bytes =
            emitter_.cast(emitter_.apply(Fn::Mul, from.live_length(first), shared_.element_bytes), u32);
        emitter_.emit({.opcode = Opcode::CopyAsync,
                       .in = {target.base, emitter_.apply(Fn::Add, source.base, source.offset), live_bytes},
                       .guard = emitter_.both(is_wanted(), emitter_.thread_lacks(layout.copy_bits())),
                       .amount = plan.length * shared_.element_bytes,
                       .offset = target.offset});
      }
    });
    if (in_ring_) context_.rings[buffer_.ring].has_thread_copies = true;
  }

  std::string through_registers(Use use, int run) {
    // Only loads that are in flight together hide each other's latency.
    const int most = run > 1 ? 4 : 16;
    const Layout layout = layout_for(run, use == Use::Seldom ? 1 : (use == Use::AtEdges ? most / 4 : most));
    if (use != Use::Seldom) need_registers(use == Use::Always ? 88 : 56);
    const auto move_part = [&] {
      const Tile loaded = load_tile(lowering_, copy_, layout);
      SharedAccess to(emitter_, layout, shared_.offset, loaded.type(), destination_, SharedAccess::Purpose::Write,
                      emitter_.thread_lacks(layout.copy_bits()));
      to.write_all([&](Index at) { return loaded[at]; });
    };
    emitter_.branch(is_wanted(), [&] { emitter_.for_each_step(layout, move_part); });
    if (in_ring_) emitter_.emit({.opcode = Opcode::ProxyFence});
    return "plain loads";
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  KernelContext& context_;
  const Op& copy_;
  const SharedTile& buffer_;
  const OperandLayout& shared_;
  const Shape& shape_;
  bool in_ring_;
  bool fills_zeros_;
  Operand destination_;
};

}  // namespace

void lower_copy(RoleLowering& lowering, const Op& copy) { CopyLowering(lowering, copy).run(); }

void lower_copy_alone(RoleLowering& lowering, const Op& copy, const TensorLoad& tensor) {
  CopyLowering(lowering, copy).by_tensor_map(tensor, false);
}

}  // namespace tw::cuda
