// A stage is filled by TMA where the access is affine, by cp.async where it has aligned runs, and through registers
// otherwise.
#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/ring_depth.hpp"
#include "cuda/schedule/steps.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// The others are for stores, and for the pieces of tiles at an edge.
constexpr int kMaxLoadMaps = kMaxTensorMaps * 3 / 4;

/// A thread's copies of a run are unrolled.
constexpr int kLongestRowRun = 16;

// What a producer's threads need: to issue TMA, for cp.async or a few loads, and for many loads in flight.
constexpr int kRegistersForTma = 40;
constexpr int kRegistersForCopies = 56;
constexpr int kRegistersForLoads = 88;

std::optional<TensorAccess> raise(Role& role, const Op& copy, int inner_axis, std::string& refusal) {
  const CopyOperands in = CopyOperands::of(copy);
  if (constant_bits(in.other) != Bits{0}) {
    refusal = "its masked elements are not zero";
    return std::nullopt;
  }
  std::optional<TensorAccess> access =
      raise_to_tensor_map(role.analysis, in.pointer, in.mask, inner_axis, false, refusal);
  if (access && in.iteration != nullptr) test_ranges_once(*access, {in.iteration, in.iterations});
  return access;
}

/// Sets the threads' way, and describes it.
std::string plan_for_threads(Role& role, const Op& copy, const OperandLayout& layout, Feed& feed) {
  if (feed.use == Feed::Use::Seldom) return "plain loads";
  const CopyOperands in = CopyOperands::of(copy);
  const Shape& shape = layout.space.shape();
  const analysis::Access access = role.analysis.access(in.pointer, in.mask, analysis::Reach::Certain);
  const VectorPlan plan = plan_vectors(role.analysis, access, shape, kVectorBytes);
  const int bytes = plan.length * layout.element_bytes;
  const std::string why_short = explain_short_vectors(role.analysis, access, shape, plan);
  if (bytes < 4 || plan.axis != layout.inner_axis) {
    feed.vectors = plan_load(role.analysis, access, shape, kVectorBytes);
    if (feed.vectors.axis != layout.inner_axis) feed.vectors = {};
    return fmt::format("plain loads{}, because {}", feed.vectors.is_shifted ? ", shifted out of aligned vectors" : "",
                       why_short);
  }
  feed.vectors = plan;
  const std::string why_not = explain_no_async(role.analysis, access, plan, in.other);
  feed.is_async = why_not.empty();
  if (!feed.is_async) return "plain loads, because " + why_not;
  if (feed.use == Feed::Use::Always && !plan.is_tested && count(shape) == 2) {
    const int vectors_of_thread = shape[0] * shape[1] / plan.length / (role.warps * kLanes);
    const int limit = std::bit_floor<unsigned>(std::min(vectors_of_thread, kLongestRowRun));
    feed.rows = plan_row_runs(role.analysis, access, shape, 1 - plan.axis, limit);
  }
  return fmt::format("cp.async, {} bytes a thread{}{}{}", bytes,
                     feed.rows.length > 1 ? fmt::format(", with one lookup for {} rows", feed.rows.length) : "",
                     plan.is_tested ? ", where a test finds them aligned" : "",
                     why_short.empty() ? "" : ", no more because " + why_short);
}

/// Two blocks can share a ring if they take the same path through the producer, and each can tell what the other
/// fetches from program ids alone. Blocks that wait for other programs must stay free of each other.
bool can_pair(const Schedule& schedule) {
  int stage_bytes = 0;
  for (const SharedTile& buffer : schedule.buffers) stage_bytes += buffer.ring >= 0 ? buffer.layout.bytes() : 0;
  bool can = schedule.target.has_multicast && is_worth_pairing(stage_bytes, schedule.roles[1]->first_warp) &&
             schedule.blocks_per_multiprocessor == 1;
  walk(schedule.roles[0]->function.body(), [&](const Op& op) { can = can && op.kind != OpKind::While; });
  const Function& producer = schedule.roles[1]->function;
  std::vector<bool> varies(producer.value_count());
  walk(producer.body(), [&](const Op& op) {
    const bool has_varying = std::ranges::any_of(op.operands, [&](const Value* v) { return varies[v->id]; });
    for (const Value* result : op.results) varies[result->id] = has_varying || op.kind == OpKind::ProgramId;
    if (is_control_flow(op)) can = can && op.kind != OpKind::While && !has_varying && op.results.empty();
    if (op.kind == OpKind::Load) can = can && !op.result()->type.is_scalar();
  });
  return can;
}

/// With two warpgroups of consumers an even share of the registers is too little for them.
void share_registers(Schedule& schedule) {
  Role& consumer = *schedule.roles[0];
  Role& producer = *schedule.roles[1];
  const int computing = producer.first_warp;
  const bool is_uneven = computing > producer.warps || schedule.blocks_per_multiprocessor > 1;
  if (!schedule.target.moves_registers || !is_uneven) return;
  producer.registers = kRegistersForTma;
  for (const auto& [copy, feed] : producer.feeds) {
    const bool has_many_loads = !feed.is_async && feed.use == Feed::Use::Always;
    const bool is_vector = schedule.buffers[as<action::Copy>(copy)->buffer].layout.is_vector();
    if (feed.use != Feed::Use::Seldom && !is_vector)
      producer.registers = std::max(producer.registers, has_many_loads ? kRegistersForLoads : kRegistersForCopies);
  }
  const int each = kRegistersPerMultiprocessor / schedule.blocks_per_multiprocessor / schedule.threads() / 8 * 8;
  const int pool = each * (computing + producer.warps);
  consumer.registers = (pool - producer.registers * producer.warps) / computing / 8 * 8;
}

}  // namespace

void choose_feeds(Schedule& schedule) {
  Role& role = *schedule.roles.back();
  if (schedule.has_producer()) schedule.pairs = can_pair(schedule);
  int maps = 0;
  walk(role.function.body(), [&](const Op& op) {
    const auto copy = as<action::Copy>(&op);
    if (!copy) return;
    const SharedTile& buffer = schedule.buffers[copy->buffer];
    Feed& feed = role.feeds[&op];
    std::string refusal;
    if (schedule.target.has_tma && copy->may_use_tma) {
      if (maps == kMaxLoadMaps) refusal = "the kernel has too many tensor maps";
      if (refusal.empty()) feed.tensor = raise(role, op, buffer.layout.inner_axis, refusal);
    }
    if (feed.tensor) feed.use = feed.tensor->provisos.empty() ? Feed::Use::Seldom : Feed::Use::AtEdges;
    maps += feed.tensor ? 1 : 0;
    const std::string by_threads = plan_for_threads(role, op, buffer.layout, feed);
    feed.description = refusal.empty() ? by_threads : by_threads + "; no TMA, because " + refusal;
    if (feed.tensor) {
      feed.description = fmt::format(
          "TMA{}{}",
          schedule.pairs && has_two_boxes(buffer.layout) ? ", multicast when two blocks need the same tile" : "",
          feed.use == Feed::Use::AtEdges ? ", and in tiles that wrap or that a bound cuts by " + by_threads : "");
    }
    Ring& ring = schedule.rings[buffer.ring];
    ring.has_tensor_copies = ring.has_tensor_copies || feed.tensor;
    ring.has_thread_copies = ring.has_thread_copies || feed.is_async;
    const bool goes_to_wgmma = is_read_by_wgmma(schedule, copy->buffer);
    feed.meets_async_proxy =
        (schedule.target.has_tma && copy->may_use_tma && (feed.tensor || schedule.has_producer())) || goes_to_wgmma;
    const bool stays_with_threads = feed.use != Feed::Use::Seldom && !goes_to_wgmma;
    ring.is_released_by_threads = ring.is_released_by_threads || stays_with_threads;
    ring.needs_proxy_fence = ring.needs_proxy_fence || (feed.is_async && feed.meets_async_proxy);
  });
  // One meeting of the threads may serve several residents.
  const auto is_fenced = [](const Ring& ring) { return ring.is_resident && ring.needs_proxy_fence; };
  const bool fences_residents = !schedule.has_producer() && std::ranges::any_of(schedule.rings, is_fenced);
  for (Ring& ring : schedule.rings)
    ring.needs_proxy_fence = ring.needs_proxy_fence || (ring.is_resident && fences_residents);
  if (schedule.has_producer()) share_registers(schedule);
}

}  // namespace tw::cuda
