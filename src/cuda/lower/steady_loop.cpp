// A producer's loop is steady if what TMA can do for it is known before it starts. Each copy then has a warp to itself,
// and that warp a loop for each way of fetching. A lone warp is slow at jumps, and those of the general loop would
// outlast the products of a small tile.
#include <algorithm>

#include "cuda/lower/tensor_load.hpp"
#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

struct SteadyCopy {
  const Op* op;
  TensorLoad tensor;
};

class SteadyLoop {
 public:
  SteadyLoop(RoleLowering& lowering, const Op& loop, std::vector<SteadyCopy> copies, const Emitter::Action& emit_loop)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        loop_(loop),
        copies_(std::move(copies)),
        emit_loop_(emit_loop) {
    for (SteadyCopy& copy : copies_) {
      // racecheck reports threads' reads of the zeros, although the ring's barriers order them.
      if (idle_warps() > 0 && only_wgmma_reads(lowering.context.schedule, as<action::Copy>(copy.op)->buffer))
        copy.tensor.find_edge(loop);
    }
  }

  void run() {
    lowering_.remark("loop: each load has a producer warp of its own");
    emitter_.branch(
        are_possible(Whose::Own), [&] { run_warps_from(0); },
        [&] { loop_with([&](const SteadyCopy& copy) { lower_copy_alone(lowering_, *copy.op, copy.tensor); }); });
  }

 private:
  int idle_warps() const { return lowering_.role.warps - count(copies_); }

  Operand are_possible(Whose whose) const {
    Operand all = kTrue;
    for (const SteadyCopy& copy : copies_) all = emitter_.both(all, copy.tensor.is_possible(whose));
    return all;
  }

  void loop_with(const std::function<void(const SteadyCopy&)>& make) {
    lowering_.make_copy = [&](const Op& op) {
      const auto copy = std::ranges::find(copies_, &op, &SteadyCopy::op);
      copy != copies_.end() ? make(*copy) : lower_copy(lowering_, op);
    };
    emit_loop_();
    lowering_.make_copy = nullptr;
  }

  void run_warps_from(int number) {
    if (number == count(copies_)) return run_idle_warps();
    const Operand is_own = number + 1 == lowering_.role.warps ? kTrue : lowering_.is_warp(number);
    emitter_.branch(
        is_own, [&] { run_warp_of(copies_[number]); }, [&] { run_warps_from(number + 1); });
  }

  // Two blocks with the same tile come to the same answers here.
  void run_warp_of(const SteadyCopy& own) {
    const TensorLoad& tensor = own.tensor;
    const auto loop_by = [&](void (TensorLoad::*fetch)() const) {
      return [&, fetch] {
        loop_with([&](const SteadyCopy& copy) {
          if (&copy == &own) (tensor.*fetch)();
        });
      };
    };
    emitter_.branch(tensor.is_short(), loop_by(&TensorLoad::fetch_to_edge), [&] {
      const Operand shares =
          !tensor.can_share()
              ? kFalse
              : emitter_.both(are_possible(Whose::Partner),
                              tensor.partner_agrees(end_corners(tensor.access(), Iterations::of(loop_))));
      emitter_.branch(shares, loop_by(&TensorLoad::fetch_half), loop_by(&TensorLoad::fetch_whole));
    });
  }

  /// These keep step with the ring. In its first lap they clear what no later one will write.
  void run_idle_warps() {
    const int first_thread = (lowering_.role.first_warp + count(copies_)) * kLanes;
    const auto clear = [&](const SteadyCopy& copy) {
      const int stages = lowering_.context.schedule.buffers[as<action::Copy>(copy.op)->buffer].stages;
      const Operand is_first_lap = emitter_.apply(Fn::Lt, lowering_.scalar(loop_.regions[0]->args[0]), stages);
      emitter_.branch(emitter_.both(copy.tensor.is_short(), is_first_lap), [&] {
        copy.tensor.clear_past_edge(emitter_.apply(Fn::Sub, emitter_.thread_id(), first_thread), idle_warps() * kLanes);
      });
    };
    Operand any_is_short = kFalse;
    for (const SteadyCopy& copy : copies_) any_is_short = emitter_.either(any_is_short, copy.tensor.is_short());
    emitter_.branch(
        any_is_short, [&] { loop_with(clear); }, [&] { loop_with([](const SteadyCopy&) {}); });
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Op& loop_;
  std::vector<SteadyCopy> copies_;
  const Emitter::Action& emit_loop_;
};

}  // namespace

bool try_steady_loop(RoleLowering& lowering, const Op& loop, const Emitter::Action& emit_loop) {
  if (!lowering.context.schedule.has_producer()) return false;
  std::vector<const Op*> raised;
  for (const Op* op : loop.regions[0]->ops) {
    if (op->kind == OpKind::Load || !op->regions.empty()) return false;
    // Every warp takes its share of a vector.
    const auto copy = as<action::Copy>(op);
    if (!copy || lowering.context.schedule.buffers[copy->buffer].layout.is_vector()) continue;
    const std::optional<TensorAccess>& access = lowering.role.feeds.at(op).tensor;
    if (!access || !is_steady(*access, Iterations::of(loop))) return false;
    raised.push_back(op);
  }
  if (raised.empty() || count(raised) > lowering.role.warps) return false;
  std::vector<SteadyCopy> copies;
  copies.reserve(raised.size());
  for (const Op* op : raised) copies.push_back({op, {lowering, *op}});
  SteadyLoop(lowering, loop, std::move(copies), emit_loop).run();
  return true;
}

}  // namespace tw::cuda
