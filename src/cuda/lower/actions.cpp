// The operations that scheduling adds. rings.cpp has those on rings.
#include <algorithm>

#include "cuda/lower/global_access.hpp"
#include "cuda/lower/rings.hpp"
#include "cuda/lower/shared_access.hpp"
#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

void lower(RoleLowering& lowering, const Op& op, action::Stash stash) {
  Emitter& emitter = lowering.emitter;
  const int buffer = stash.buffer;
  const OperandLayout& shared = lowering.context.schedule.buffers[buffer].layout;
  const Value* value = op.operands[0];
  const DType type = value->type.dtype;
  const Layout layout = lowering.role.homes[value->id].value_or(
      blocked_layout(value->type.shape, shared.inner_axis, kVectorBytes / size_of(type), lowering.role.warps));
  const Tile tile = lowering.tile(value, layout);
  emitter.touch_buffer(buffer, true);
  SharedAccess writer(emitter, layout, shared.offset, type, emitter.buffer_address(buffer),
                      SharedAccess::Purpose::Write, emitter.thread_lacks(layout.copy_bits()));
  writer.write_all([&](Index at) { return emitter.select(emitter.is_inside(layout, at), tile[at], zero_of(type)); });
  if (is_read_by_wgmma(lowering.context.schedule, buffer)) emitter.emit({.opcode = Opcode::ProxyFence});
  // One barrier here spares each later dot its own, and serves the stashes just before too.
  const std::vector<Op*>& ops = op.parent->ops;
  const auto next = std::ranges::find(ops, &op) + 1;
  if (next == ops.end() || !is<action::Stash>(*next)) {
    for (auto own = std::reverse_iterator(next); own != ops.rend() && is<action::Stash>(*own); ++own)
      emitter.touch_buffer(*buffer_of((*own)->result()), false);
  }
  lowering.define(op.result(), emitter.buffer_address(buffer));
}

void lower(RoleLowering& lowering, const Op& op, action::Warm warm) {
  constexpr int kLineBytes = 128;
  Emitter& emitter = lowering.emitter;
  analysis::IndexAnalysis& analysis = lowering.role.analysis;
  const analysis::Access access = analysis.access(op.operands[0], op.operands[1], analysis::Reach::Certain);
  const Shape& shape = op.operands[0]->type.shape;
  const int axis = fast_axis(analysis, access, shape);
  // One request brings a whole line, but it is quicker when every block of a cluster asks for its own part.
  const int share = (element_bytes(access) << IndexSpace(shape).bits()) / (lowering.role.warps * kLanes);
  int line = std::clamp(share, kSectorBytes, kLineBytes) / element_bytes(access);
  const auto has_lines = [&] {
    return shape[axis] >= line && analysis.is_contiguous(access.offset, axis, line, nullptr);
  };
  // Threads that would only wait have time for shorter runs.
  while (warm.when == action::Warm::When::BeforeWait && line > 1 && !has_lines()) line /= 2;
  if (!has_lines()) return;
  const Layout layout = blocked_layout(shape, axis, line, lowering.role.warps);
  GlobalAccess lines(lowering, access, layout, axis, line);
  for (const Index first : lines.vectors()) {
    const Address where = lines.address(first);
    const Operand guard = emitter.both(emitter.thread_lacks(layout.copy_bits()), lines.is_live(first, 0));
    emitter.emit({.opcode = Opcode::PrefetchL2, .in = {where.base}, .guard = guard, .offset = where.offset});
  }
  switch (warm.when) {
    case action::Warm::When::BeforeLoop: return lowering.remark("load: fetched into L2 before the loop");
    case action::Warm::When::IterationAhead: return lowering.remark("load: fetched into L2 an iteration ahead");
    case action::Warm::When::BeforeWait:
      return lowering.remark("load: fetched into L2 before the wait for the earlier kernel");
  }
}

void lower(RoleLowering& lowering, const Op& op, action::Settle settle) {
  Operands sums;
  for (const Value* value : op.operands) {
    const Layout layout = lowering.layout_of(value);
    for (const Index at : layout.registers()) sums.push_back(lowering.element(value, layout, at));
  }
  lowering.emitter.emit({.opcode = Opcode::WgmmaWait, .out = sums, .amount = settle.pending});
  for (const Value* value : op.operands) {
    if (defined_by(value, OpKind::Dot) != nullptr) touch_stashes(lowering, *value->def);
    // A conversion goes where its tile was defined, which must be after the wait.
    lowering.define(value, lowering.tile(value, lowering.layout_of(value)));
  }
}

void lower(RoleLowering& lowering, const Op& op, action::View view) {
  lowering.define(op.result(), lowering.stage_address(view.buffer, lowering.scalar(op.operands[0])));
}

void lower(RoleLowering& lowering, const Op& op, action::Copy copy) {
  const SharedTile& buffer = lowering.context.schedule.buffers[copy.buffer];
  lowering.remark(fmt::format("load: {} of {} bytes, filled by {}",
                              buffer.stages == 1 ? "1 stage" : fmt::format("{} stages", buffer.stages),
                              buffer.layout.bytes(), lowering.role.feeds.at(&op).description));
  lowering.make_copy ? lowering.make_copy(op) : lower_copy(lowering, op);
}

}  // namespace

void lower_action(RoleLowering& lowering, const Op& op) {
  std::visit([&](const auto& action) { lower(lowering, op, action); }, action_of(op));
}

}  // namespace tw::cuda
