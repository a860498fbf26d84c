// Fills a stage from global memory, as the Copy's feed says.
#include "cuda/lower/global_access.hpp"
#include "cuda/lower/tensor_load.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

class CopyLowering {
 public:
  CopyLowering(RoleLowering& lowering, const Op& copy)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        schedule_(lowering.context.schedule),
        copy_(copy),
        in_(CopyOperands::of(copy)),
        feed_(lowering.role.feeds.at(&copy)),
        number_(as<action::Copy>(&copy)->buffer),
        shared_(schedule_.buffers[number_].layout),
        destination_(lowering.stage_address(number_, lowering.scalar(in_.stage))),
        is_wanted_(lowering.scalar(in_.is_wanted)) {}

  void run() {
    // A producer's loads are ordered by the schedule, which starts them only where no write can matter.
    if (!schedule_.has_producer()) emitter_.touch({.kind = thread::Effect::Kind::Global, .access = &copy_});
    if (!feed_.tensor) return by_threads();
    const TensorLoad tensor(lowering_, copy_);
    by_tensor_map(tensor, tensor.can_share());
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
    // A producer's warps issue the copies of a stage side by side.
    const Operand issues = lowering_.is_warp(schedule_.has_producer() ? number_ % lowering_.role.warps : 0);
    emitter_.branch(
        tensor.is_possible(), [&] { emitter_.branch(emitter_.both(issues, is_wanted_), fetch); },
        [&] { by_threads(); });
  }

 private:
  void by_threads() {
    if (feed_.vectors.is_shifted) return shifted();
    if (!feed_.is_async) return through_registers(usual_layout());
    const analysis::Access access = lowering_.role.analysis.access(in_.pointer, in_.mask, analysis::Reach::Certain);
    // Gathered rows are unrolled so that their indices are loaded once. A producer has no registers for more.
    const bool is_affine = shared_.is_vector() || (access.offset.stride(0) && access.offset.stride(1));
    const bool is_usual = feed_.use == Feed::Use::Always;
    const int unrolled = is_usual && !schedule_.has_producer() ? 16 : (is_usual && !is_affine ? 8 : 4);
    const Layout layout = layout_for(feed_.vectors.length, std::max(unrolled, feed_.rows.length));
    // Each thread copies its own elements either way, so threads may part here.
    emitter_.branch(
        is_as_planned(access, layout), [&] { emitter_.for_each_step(layout, [&] { asynchronously(access, layout); }); },
        [&] { through_registers(rolled(whole_layout(feed_.vectors.length), shared_.inner_axis, 0)); });
  }

  /// Masking the bytes of each vector takes more instructions than all the rest, and few tiles need it.
  void shifted() {
    const int extent = shared_.space.shape()[shared_.inner_axis];
    Operand is_uncut = kTrue;
    for (const analysis::Bound& bound : lowering_.role.analysis.mask(in_.mask).bounds) {
      if (bound.axis != shared_.inner_axis) continue;
      const Operand limit = lowering_.clamped_limit(bound, extent);
      is_uncut = emitter_.both(is_uncut, emitter_.apply(Fn::Eq, limit, bound.is_upper ? extent : 0));
    }
    emitter_.branch(
        is_uncut, [&] { through_registers(usual_layout(), load_uncut_tile); },
        [&] { through_registers(layout_for(feed_.vectors.length, 4)); });
  }

  Operand is_as_planned(const analysis::Access& access, const Layout& layout) {
    if (!feed_.vectors.is_tested)
      return emitter_.both(lowering_.holds(feed_.vectors.provisos), lowering_.holds(feed_.rows.provisos));
    const Operand all = emitter_.variable(kTrue);
    emitter_.for_each_step(layout, [&] {
      const Operand here = GlobalAccess(lowering_, access, layout, feed_.vectors).is_as_planned();
      emitter_.assign(all, emitter_.both(emitter_.variable(all), here));
    });
    return all;
  }

  /// The bits of an index that count the rows of a run.
  Index within_row_run() const {
    return feed_.rows.length > 1 ? shared_.space.at(1 - shared_.inner_axis, feed_.rows.length - 1) : 0;
  }

  Layout whole_layout(int run) const {
    Layout layout =
        blocked_layout(shared_.space.shape(), shared_.inner_axis, run, lowering_.role.warps, -1, within_row_run());
    if (!feed_.vectors.is_shifted) return layout;
    // Rows that are a vector's length apart have one skew, so warps take neighbouring rows and lanes distant ones.
    const Index rows = layout.space.mask(1 - shared_.inner_axis);
    const BitMap bits = bits_in(span(layout.threads()) & rows);
    auto next = bits.begin();
    for (BitMap* part : {&layout.warp, &layout.lane}) {
      for (Index& entry : *part) entry = (entry & rows) != 0 ? *next++ : entry;
    }
    return layout;
  }

  Layout layout_for(int run, int vectors_unrolled) const {
    return rolled(whole_layout(run), shared_.inner_axis, ceil_log2(std::int64_t{run} * vectors_unrolled));
  }

  /// Only loads that are in flight together hide each other's latency.
  Layout usual_layout() const {
    const int run = feed_.vectors.length;
    const int most = run == 1 ? 16 : (schedule_.has_producer() ? 4 : 8);
    return layout_for(run, feed_.use == Feed::Use::Always ? most : (feed_.use == Feed::Use::AtEdges ? most / 4 : 1));
  }

  void asynchronously(const analysis::Access& access, const Layout& layout) {
    GlobalAccess from(lowering_, access, layout, feed_.vectors.axis, feed_.vectors.length);
    SharedAccess to(emitter_, layout, shared_.offset, in_.other->type.storage(), destination_,
                    SharedAccess::Purpose::Write, kFalse);
    for (const Index first : from.vectors()) {
      Address source = from.address(first & ~within_row_run());
      if (feed_.rows.length > 1) {
        const int row = shared_.space.coordinate(first & within_row_run(), 1 - shared_.inner_axis);
        source.base =
            emitter_.apply(Fn::Add, source.base, lowering_.evaluate(feed_.rows.pitch * (row * shared_.element_bytes)));
      }
      const Address target = to.address(first);
      const Operand live_bytes =
          emitter_.cast(emitter_.apply(Fn::Mul, from.live_length(first), shared_.element_bytes), u32);
      // Nothing reads the padding, and its addresses need not be aligned.
      const Operand is_own =
          emitter_.both(emitter_.thread_lacks(layout.copy_bits()), emitter_.is_inside(layout, first));
      emitter_.emit({.opcode = Opcode::CopyAsync,
                     .in = {target.base, emitter_.apply(Fn::Add, source.base, source.offset), live_bytes},
                     .guard = emitter_.both(is_wanted_, is_own),
                     .amount = feed_.vectors.length * shared_.element_bytes,
                     .offset = target.offset});
    }
  }

  void through_registers(const Layout& layout, decltype(&load_tile) load = load_tile) {
    const auto move_part = [&] {
      const Tile loaded = load(lowering_, copy_, layout);
      SharedAccess to(emitter_, layout, shared_.offset, loaded.type(), destination_, SharedAccess::Purpose::Write,
                      emitter_.thread_lacks(layout.copy_bits()));
      to.write_all([&](Index at) { return loaded[at]; });
    };
    emitter_.branch(is_wanted_, [&] {
      emitter_.for_each_step(layout, move_part);
      if (feed_.meets_async_proxy) emitter_.emit({.opcode = Opcode::ProxyFence});
    });
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Schedule& schedule_;
  const Op& copy_;
  CopyOperands in_;
  const Feed& feed_;
  int number_;
  const OperandLayout& shared_;
  Operand destination_;
  Operand is_wanted_;
};

}  // namespace

void lower_copy(RoleLowering& lowering, const Op& copy) { CopyLowering(lowering, copy).run(); }

void lower_copy_alone(RoleLowering& lowering, const Op& copy, const TensorLoad& tensor) {
  CopyLowering(lowering, copy).by_tensor_map(tensor, false);
}

}  // namespace tw::cuda
