#include "cuda/schedule/pipelines.hpp"

#include <algorithm>

#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

bool reads_ring(const Pipeline& pipeline, const Op& dot, int side) {
  const Value* operand = dot.operands[side];
  int k_axis = 1 - side;
  for (; defined_by(operand, OpKind::Permute) != nullptr; operand = operand->def->operands[0]) k_axis = 1 - k_axis;
  return std::ranges::any_of(pipeline.streams, [&](const Stream& stream) {
    return stream.load == operand->def && (stream.layout.inner_axis == k_axis || stream.layout.element_bytes == 2);
  });
}

/// In a loop over both tiles and k, one arm of a branch stores the sum and starts the next, and the other hands it on.
std::optional<int> slot_behind_branch(const Op& dot, const Block& body, const Uses& uses) {
  const Value* sum = dot.operands[2];
  const int slot = sum->position - 1;
  if (body.parent->kind != OpKind::For || sum->owner != &body || slot < 0 || !uses.has_one_use(sum))
    return std::nullopt;
  const Value* next = body.yields[slot];
  const Op* branch = defined_by(next, OpKind::If);
  if (branch == nullptr || dot.parent != &body || branch->parent != &body || !uses.has_one_use(next))
    return std::nullopt;
  const auto is_in_first_arm = [&](const Op* user) {
    while (user->parent->parent != branch && is_inside(user->parent, *branch)) user = user->parent->parent;
    return user == branch || user->parent == branch->regions[0];
  };
  const Values& handed_on = branch->regions[1]->yields;
  const bool suits = !branch->regions[0]->ops.empty() && handed_on[next->position] == dot.result() &&
                     std::ranges::count(handed_on, dot.result()) == 1 &&
                     std::ranges::count(branch->regions[0]->yields, dot.result()) == 0 &&
                     std::ranges::all_of(uses.users(dot.result()), is_in_first_arm);
  return suits ? std::optional(slot) : std::nullopt;
}

}  // namespace

int Pipeline::stage_bytes() const {
  int bytes = 0;
  for (const Stream& stream : streams) bytes += stream.layout.bytes();
  return bytes;
}

std::optional<std::int64_t> Pipeline::trips() const {
  const std::optional<Bits> bits = loop->kind == OpKind::For ? constant_bits(loop->operands[0]) : std::nullopt;
  return bits ? std::optional(static_cast<std::int64_t>(*bits)) : std::nullopt;
}

const Pipeline* Pipelines::of(const Op* loop) const {
  const auto found = std::ranges::find(loops, loop, &Pipeline::loop);
  return found == loops.end() ? nullptr : &*found;
}

const Stream* Pipelines::stream_of(const Op* load) const {
  const auto find_in = [&](const std::vector<Stream>& streams) {
    const auto found = std::ranges::find(streams, load, &Stream::load);
    return found == streams.end() ? nullptr : &*found;
  };
  for (const Pipeline& pipeline : loops) {
    if (const Stream* stream = find_in(pipeline.streams)) return stream;
  }
  return find_in(residents);
}

int Pipelines::operand_bytes() const {
  int bytes = 0;
  for (const Pipeline& pipeline : loops) {
    for (const Stream& stream : pipeline.streams) bytes += stream.is_multiplied ? stream.layout.bytes() : 0;
  }
  return bytes;
}

std::optional<int> private_sum_slot(const Op& dot, const Op& loop, const Uses& uses) {
  const Block& body = *loop.regions[0];
  const Value* sum = dot.operands[2];
  const Value* next = dot.result();
  if (loop.kind != OpKind::For || !uses.has_one_use(sum) || !uses.has_one_use(next)) return std::nullopt;
  // A transposed dot carries its sum between two permutations.
  if (defined_by(sum, OpKind::Permute) != nullptr && uses.users(next)[0]->kind == OpKind::Permute) {
    sum = sum->def->operands[0];
    next = uses.users(next)[0]->result();
    if (!uses.has_one_use(sum) || !uses.has_one_use(next)) return std::nullopt;
  }
  const int slot = sum->position - 1;
  return sum->owner == &body && slot >= 0 && body.yields[slot] == next ? std::optional(slot) : std::nullopt;
}

bool multiplies_stages(const Pipeline& pipeline, DotUnit unit, const Target& target) {
  bool all_do = true;
  walk(*pipeline.loop->regions.back(), [&](const Op& op) {
    all_do = all_do && (op.kind != OpKind::Dot || (choose_unit(op, target) == unit && reads_ring(pipeline, op, 0) &&
                                                   reads_ring(pipeline, op, 1)));
  });
  return all_do;
}

std::vector<int> background_sums(const Pipeline& pipeline, const Uses& uses, const Target& target) {
  const Block& body = *pipeline.loop->regions.back();
  std::vector<int> slots;
  bool all_suit = multiplies_stages(pipeline, DotUnit::Wgmma, target) &&
                  std::ranges::all_of(pipeline.streams, [&](const Stream& s) { return s.load->parent == &body; });
  walk(body, [&](const Op& op) {
    if (op.kind != OpKind::Dot) return;
    std::optional<int> slot = private_sum_slot(op, *pipeline.loop, uses);
    if (!slot) slot = slot_behind_branch(op, body, uses);
    all_suit = all_suit && slot && !is_fp8(op.operands[0]->type.dtype);
    slots.push_back(slot.value_or(0));
  });
  return all_suit ? slots : std::vector<int>{};
}

bool stay_in_flight(const Function& function, const Pipelines& pipelines, const Target& target) {
  const Uses uses(function);
  return std::ranges::none_of(pipelines.loops,
                              [&](const Pipeline& loop) { return background_sums(loop, uses, target).empty(); });
}

Values sums_read_from(const Op& op, const Block* body) {
  const Op* branch = op.parent->parent;
  if (branch == nullptr || branch->kind != OpKind::If || branch->parent != body) return {};
  if (op.parent != branch->regions[0] || &op != op.parent->ops.front()) return {};
  Values sums = branch->regions[1]->yields;
  std::erase_if(sums, [](const Value* value) { return defined_by(value, OpKind::Dot) == nullptr; });
  return sums;
}

}  // namespace tw::cuda
