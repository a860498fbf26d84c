#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "cuda/schedule/access_plan.hpp"
#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Tiles in an address are evaluated by recursion, which this bounds.
constexpr int kMaxAddressTiles = 256;

bool is_write(const Op& op) { return op.kind == OpKind::Store || op.kind == OpKind::Atomic; }

bool orders_memory(const Op& op) {
  return (op.kind == OpKind::Atomic && op.attrs.memory_order != MemoryOrder::Relaxed) || op.attrs.is_volatile;
}

/// Such an operation runs where it stands, in the layout of that tile, and keeps its result in registers.
bool joins_held_tile(const Op& op) {
  return std::any_of(op.operands.begin(), op.operands.end(), [](const Value* operand) {
    return slot_of(operand) || defined_by(operand, OpKind::Dot) != nullptr;
  });
}

class PipelineFinder {
 public:
  PipelineFinder(const Function& function, analysis::IndexAnalysis& analysis, Fetcher fetcher)
      : analysis_(analysis), fetcher_(fetcher), uses_(function) {
    walk(function.body(), [&](const Op& op) {
      positions_[&op] = count(ops_);
      ops_.push_back(&op);
    });
  }

  Pipelines run() {
    std::vector<std::pair<Stream, const Op*>> candidates;
    for (const Op* op : ops_) {
      const Op* loop = op->parent->parent;
      if (op->kind != OpKind::Load || loop == nullptr || !is_loop(*loop)) continue;
      std::string refusal;
      const std::optional<Stream> stream = trace_uses(*op, *loop, refusal);
      if (!refusal.empty()) refuse(*op, refusal);
      if (stream && refusal.empty()) candidates.emplace_back(*stream, loop);
    }
    if (candidates.empty()) return std::move(found_);

    // Copies run ahead of everything up to here, so nothing up to here may change what they read.
    horizon_ = end_of_loops_round(*candidates.back().second);
    for (auto& [stream, loop] : candidates) {
      std::vector<const Op*> reads;
      // The producer fills stages in the order of the iterations, so pipelines cannot nest.
      const auto is_nested = [outer = loop](const auto& other) { return is_inside(other.second->parent, *outer); };
      std::string refusal = std::any_of(candidates.begin(), candidates.end(), is_nested)
                                ? "a loop inside its own is pipelined instead"
                                : trace_address(*stream.load, loop, reads);
      if (refusal.empty()) refusal = check_order(*stream.load, reads);
      if (refusal.empty()) refusal = choose_layout(stream);
      if (!refusal.empty()) {
        refuse(*stream.load, refusal);
        continue;
      }
      note_late_writes(reads);
      pipeline_of(loop).streams.push_back(stream);
    }
    for (const Op* op : ops_) {
      if (op->kind == OpKind::Load && fetcher_ == Fetcher::Producer) try_resident(*op);
    }
    return std::move(found_);
  }

 private:
  void refuse(const Op& load, const std::string& reason) {
    found_.refusals.push_back({load.loc, "this load is not started ahead of its iteration: " + reason});
  }

  void try_resident(const Op& load) {
    Stream stream{&load, nullptr, nullptr, nullptr, {}};
    std::vector<const Op*> reads;
    if (!feeds_later_loops(load.result(), stream) || stream.first_dot == nullptr) return;
    if (!trace_address(load, load.parent->parent, reads).empty() || !check_order(load, reads).empty()) return;
    // wgmma could not read others in either direction.
    if (!choose_layout(stream).empty() || stream.layout.element_bytes != 2) return;
    note_late_writes(reads);
    found_.residents.push_back(stream);
    std::erase_if(found_.refusals, [&](const Remark& remark) { return to_string(remark.loc) == to_string(load.loc); });
  }

  /// Whether the tile, transposed or not, is only ever multiplied, in pipelined loops that its load is outside of.
  bool feeds_later_loops(const Value* tile, Stream& stream) const {
    const std::vector<const Op*>& users = uses_.users(tile);
    return std::all_of(users.begin(), users.end(), [&](const Op* user) {
      if (user->kind == OpKind::Permute) {
        note_use(stream, user);
        return feeds_later_loops(user->result(), stream);
      }
      if (user->kind != OpKind::Dot || user->operands[2] == tile || user->parent == stream.load->parent) return false;
      note_use(stream, user);
      stream.first_dot = user;
      return found_.of(user->parent->parent) != nullptr;
    });
  }

  void note_use(Stream& stream, const Op* user) const {
    while (user->parent != stream.load->parent) user = user->parent->parent;
    if (stream.first_use == nullptr || is_before(user, stream.first_use)) stream.first_use = user;
    if (stream.last_use == nullptr || is_before(stream.last_use, user)) stream.last_use = user;
  }

  bool is_before(const Op* a, const Op* b) const { return positions_.at(a) < positions_.at(b); }

  Pipeline& pipeline_of(const Op* loop) {
    auto& loops = found_.loops;
    const auto known = std::find_if(loops.begin(), loops.end(), [&](const Pipeline& p) { return p.loop == loop; });
    return known != loops.end() ? *known : loops.emplace_back(Pipeline{loop, {}});
  }

  int end_of_loops_round(const Op& inner) const {
    const Op* outermost = &inner;
    for (const Op* op = &inner; op != nullptr; op = op->parent->parent) {
      if (is_loop(*op)) outermost = op;
    }
    int end = positions_.at(outermost) + 1;
    while (end < count(ops_) && is_inside(ops_[end]->parent, *outermost)) ++end;
    return end;
  }

  /// Follows the loaded tile through the operations that can work on it where it lies. Empty if it meets no dot.
  std::optional<Stream> trace_uses(const Op& load, const Op& loop, std::string& refusal) const {
    Stream stream{&load, nullptr, nullptr, nullptr, {}};
    std::unordered_set<const Op*> seen;
    std::vector<std::pair<const Value*, bool>> pending = {{load.result(), true}};
    // A matrix that is spread out holds packed elements, or their scales. A vector is not worth a stage.
    const Shape& shape = load.result()->type.shape;
    const bool is_matrix = count(shape) == 2 && shape[0] > 1 && shape[1] > 1;
    bool is_carried = false;
    while (!pending.empty()) {
      const auto [value, is_whole] = pending.back();
      pending.pop_back();
      for (const Op* user : uses_.users(value)) {
        is_carried = is_carried || user == &loop;
        if (user == &loop) continue;
        note_use(stream, user);
        const bool multiplies = user->kind == OpKind::Dot && (user->operands[0] == value || user->operands[1] == value);
        if (multiplies && is_whole && (stream.first_dot == nullptr || is_before(user, stream.first_dot))) {
          stream.first_dot = user;
        }
        const bool stays_whole = is_whole && (user->kind != OpKind::Broadcast || is_matrix) && !user->is(Fn::AddPtr);
        if (is_lazy(*user) && !joins_held_tile(*user) && seen.insert(user).second)
          pending.emplace_back(user->result(), stays_whole);
        // A load is made when its own value is first needed, which may be long after the stage is freed.
        if (user->kind == OpKind::Load) is_carried = true;
      }
    }
    if (stream.first_dot == nullptr) {
      if (is_for_next_dot(load, loop))
        refusal = "it is fetched by hand for the next iteration, in a way that cannot be undone";
      return std::nullopt;
    }
    if (loop.kind != OpKind::For) refusal = "its loop does not count to a bound that is known when it starts";
    if (is_carried) refusal = "its value is kept past its iteration, or decides another load";
    return stream;
  }

  bool is_for_next_dot(const Op& load, const Op& loop) const {
    const Values& yields = loop.regions.back()->yields;
    const auto yielded = std::find(yields.begin(), yields.end(), load.result());
    if (yielded == yields.end()) return false;
    const auto& users = uses_.users(Slot{&loop, static_cast<int>(yielded - yields.begin())}.outputs().back());
    return std::any_of(users.begin(), users.end(), [](const Op* user) { return user->kind == OpKind::Dot; });
  }

  /// Checks that the fetcher can work out the load's operands, and lists the other loads that this takes.
  std::string trace_address(const Op& load, const Op* round_it, std::vector<const Op*>& reads) const {
    Values pending = load.operands;
    const auto need_control = [&](const Op* op) {
      for (; op != nullptr && fetcher_ == Fetcher::Producer; op = op->parent->parent) {
        pending.push_back(op->kind == OpKind::While ? op->regions[0]->yields[0] : op->operands[0]);
      }
    };
    need_control(round_it);
    std::unordered_set<const Value*> seen;
    int tiles = 0;
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      const bool is_scalar = value->type.is_scalar();
      const bool is_at_hand = fetcher_ == Fetcher::Self && is_scalar && !is_inside(block_of(value), *round_it);
      if (is_at_hand || !seen.insert(value).second) continue;
      if (!is_scalar && ++tiles > kMaxAddressTiles) return "its address takes too many steps";
      if (const std::optional<Slot> slot = slot_of(value)) {
        if (!is_scalar) return "its address or mask is a tile that changes unevenly, or in a branch";
        if (fetcher_ == Fetcher::Self) return "its address depends on earlier iterations";
        for (Value* input : slot->inputs()) pending.push_back(input);
        need_control(slot->op);
        continue;
      }
      const Op* op = value->def;
      if (op == nullptr) continue;
      const bool is_formula = is_formula_step(*op) && (!is_shape_op(*op) || (!is_scalar && operand_index_map(*op)));
      if (op->kind == OpKind::Load) reads.push_back(op);
      if (op->kind != OpKind::Load && !is_formula) {
        return fmt::format("its address or mask needs the result of line {}, which takes all the threads",
                           op->loc.line);
      }
      pending.insert(pending.end(), op->operands.begin(), op->operands.end());
    }
    return "";
  }

  bool may_change(const Op& write, const std::vector<const Op*>& reads) const {
    return is_write(write) && std::any_of(reads.begin(), reads.end(), [&](const Op* read) {
             return analysis_.may_alias(write.operands[0], read->operands[0]);
           });
  }

  std::string check_order(const Op& load, std::vector<const Op*> reads) const {
    reads.push_back(&load);
    for (int i = 0; i < horizon_; ++i) {
      const Op& op = *ops_[i];
      const bool is_passed =
          fetcher_ == Fetcher::Producer || count(reads) > 1 || is_inside(op.parent, *load.parent->parent);
      if (is_passed && orders_memory(op)) return fmt::format("it must not pass the access on line {}", op.loc.line);
      if (is_passed && may_change(op, reads)) {
        return fmt::format("line {} may write what it reads; if it cannot, mark the pointer __noalias", op.loc.line);
      }
    }
    return "";
  }

  void note_late_writes(const std::vector<const Op*>& reads) {
    for (int i = horizon_; i < count(ops_) && !reads.empty(); ++i) {
      if (may_change(*ops_[i], reads) || orders_memory(*ops_[i])) found_.late_writes.push_back(ops_[i]);
    }
  }

  /// wgmma takes any multiple of 16 columns straight from a stage, and then looks at no others.
  bool has_unread_padding(const Stream& stream, int inner_axis) const {
    const Op& dot = *stream.first_dot;
    const Value* b = dot.operands[1];
    const bool is_transposed = defined_by(b, OpKind::Permute) != nullptr;
    const Value* loaded = is_transposed ? b->def->operands[0] : b;
    const Shape& shape = b->type.shape;
    const bool is_k_major = inner_axis == (is_transposed ? 1 : 0);
    return fetcher_ == Fetcher::Producer && loaded->def == stream.load && uses_.has_one_use(loaded) &&
           uses_.has_one_use(b) && choose_unit(dot, {.is_hopper = true}) == DotUnit::Wgmma &&
           dot.result()->type.shape[0] > 64 && is_power_of_two(shape[0]) && shape[1] % 16 == 0 && shape[1] < 256 &&
           (is_k_major || size_of(b->type.dtype) == 2);
  }

  std::string choose_layout(Stream& stream) const {
    const Type& type = stream.load->result()->type;
    const int bytes = size_of(type.storage());
    if (type.rank() != 2 || type.storage() == boolean) return "it is not a matrix of numbers";

    const int inner = fast_axis(analysis_, analysis_.access(*stream.load, analysis::Reach::Certain), type.shape);
    if (type.shape[inner] * bytes < kVectorBytes || type.shape[1 - inner] < 8) return "it is under 8 rows of 16 bytes";
    const bool is_padded = !is_power_of_two(type.shape[0]) || !is_power_of_two(type.shape[1]);
    if (is_padded && !has_unread_padding(stream, inner)) return "its sides are not powers of two";
    stream.layout = operand_layout(type.shape, bytes, inner);
    return "";
  }

  analysis::IndexAnalysis& analysis_;
  Fetcher fetcher_;
  Uses uses_;
  std::vector<const Op*> ops_;
  std::unordered_map<const Op*, int> positions_;
  int horizon_ = 0;
  Pipelines found_;
};

}  // namespace

const Pipeline* Pipelines::of(const Op* loop) const {
  const auto found = std::find_if(loops.begin(), loops.end(), [&](const Pipeline& each) { return each.loop == loop; });
  return found == loops.end() ? nullptr : &*found;
}

std::optional<int> private_sum_slot(const Op& dot, const Op& loop, const Uses& uses) {
  const Block& body = *loop.regions[0];
  const Value* sum = dot.operands[2];
  const Value* next = dot.result();
  if (!uses.has_one_use(sum) || !uses.has_one_use(next)) return std::nullopt;
  // A transposed dot carries its sum between two permutations.
  if (defined_by(sum, OpKind::Permute) != nullptr && uses.users(next)[0]->kind == OpKind::Permute) {
    sum = sum->def->operands[0];
    next = uses.users(next)[0]->result();
    if (!uses.has_one_use(sum) || !uses.has_one_use(next)) return std::nullopt;
  }
  const int slot = sum->position - 1;
  return sum->owner == &body && slot >= 0 && body.yields[slot] == next ? std::optional(slot) : std::nullopt;
}

Pipelines find_pipelines(const Function& function, analysis::IndexAnalysis& analysis, Fetcher fetcher) {
  return PipelineFinder(function, analysis, fetcher).run();
}

}  // namespace tw::cuda
