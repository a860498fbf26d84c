#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "cuda/schedule/dot_plan.hpp"
#include "cuda/schedule/pipelines.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Tiles in an address are evaluated by recursion, which this bounds.
constexpr int kMaxAddressTiles = 256;
/// A smaller tile that no dot multiplies is better kept in registers.
constexpr int kLeastPlainBytes = 2048;

/// Such an operation runs where it stands, in the layout of that tile, and keeps its result in registers.
bool joins_held_tile(const Op& op) {
  return std::ranges::any_of(op.operands, [](const Value* operand) {
    return slot_of(operand) || defined_by(operand, OpKind::Dot) != nullptr;
  });
}

/// The innermost loop in whose body it stands, under branches or not.
const Op* loop_round(const Op& op) {
  const Block* block = op.parent;
  while (block->parent != nullptr && block->parent->kind == OpKind::If) block = block->parent->parent;
  const Op* owner = block->parent;
  return owner != nullptr && is_loop(*owner) && block == owner->regions.back() ? owner : nullptr;
}

/// What becomes of a loaded tile.
struct Trace {
  Stream stream;
  bool is_operand = false;  ///< A dot takes it as it is, or transposed.
  bool outlives = false;    ///< It is kept past its block, or decides another load.
  bool is_spread = false;   ///< It is broadcast.
};

class PipelineFinder {
 public:
  PipelineFinder(const Function& function, analysis::IndexAnalysis& analysis, const Target& target, Fetcher fetcher)
      : analysis_(analysis), target_(target), fetcher_(fetcher), uses_(function), order_(function, uses_, analysis) {
    walk(function.body(), [&](const Op& op) {
      positions_[&op] = count(ops_);
      ops_.push_back(&op);
    });
  }

  Pipelines run(bool takes_loops) {
    if (takes_loops) find_streams();
    if (fetcher_ == Fetcher::Producer && found_.loops.empty()) return std::move(found_);
    for (const Op* op : ops_) {
      if (op->kind == OpKind::Load && found_.stream_of(op) == nullptr) try_resident(*op);
    }
    return std::move(found_);
  }

 private:
  void refuse(const Op& load, const std::string& reason) {
    found_.refusals.push_back({load.loc, "this load is not started ahead of its iteration: " + reason});
  }

  void find_streams() {
    std::vector<std::pair<Stream, const Op*>> candidates;
    for (const Op* op : ops_) {
      const Op* loop = op->kind == OpKind::Load ? loop_round(*op) : nullptr;
      if (loop == nullptr) continue;
      Trace trace = trace_uses(*op);
      if (trace.stream.first_dot == nullptr && is_for_next_dot(*op, *loop)) {
        refuse(*op, "it is fetched by hand for the next iteration, in a way that cannot be undone");
      } else if (trace.stream.first_dot != nullptr && trace.outlives) {
        refuse(*op, "its value is kept past its iteration, or decides another load");
      } else if (trace.stream.first_dot != nullptr || try_beside_dot(trace)) {
        candidates.emplace_back(trace.stream, loop);
      }
    }
    if (candidates.empty()) return;

    // Copies run ahead of everything up to here, so nothing up to here may change what they read.
    horizon_ = end_of_loops_round(*candidates.back().second);
    for (auto& [stream, loop] : candidates) {
      std::vector<const Op*> reads;
      // Stages are filled in the order of the iterations, so pipelines cannot nest.
      const auto is_nested = [outer = loop](const auto& other) { return is_inside(other.second->parent, *outer); };
      std::string refusal = std::ranges::any_of(candidates, is_nested) ? "a loop inside its own is pipelined instead"
                                                                       : trace_address(*stream.load, loop, reads);
      if (refusal.empty()) refusal = check_order(stream, loop, reads);
      if (refusal.empty()) refusal = choose_layout(stream);
      if (refusal.empty()) {
        note_late_writes(reads);
        pipeline_of(loop).streams.push_back(stream);
      } else if (stream.is_multiplied) {
        refuse(*stream.load, refusal);
      }
    }
    // A producer is there for operands.
    std::erase_if(found_.loops, [&](const Pipeline& pipeline) {
      return fetcher_ == Fetcher::Producer && std::ranges::none_of(pipeline.streams, &Stream::is_multiplied);
    });
  }

  /// A matrix that meets the sums of a dot, such as a gate or a bias, comes through the ring as the operands do. With a
  /// producer so do scales, which take longer than an iteration to arrive while TMA keeps L2 busy.
  bool try_beside_dot(Trace& trace) const {
    Stream& stream = trace.stream;
    const Type& type = stream.load->result()->type;
    const bool is_large = type.size() * size_of(type.storage()) >= kLeastPlainBytes;
    const bool is_scale = suits_as_vector(*stream.load);
    if (trace.outlives || stream.first_use == nullptr || (!is_scale && (trace.is_spread || !is_large))) return false;
    for (const Op* op : stream.load->parent->ops) {
      const bool is_nearer = stream.first_dot == nullptr || is_before(op, stream.first_use);
      if (op->kind == OpKind::Dot && is_nearer) stream.first_dot = op;
    }
    stream.is_multiplied = false;
    return stream.first_dot != nullptr && (is_scale || has_async_vectors(*stream.load));
  }

  /// One cp.async of each of the producer's threads, or two, takes it all.
  bool suits_as_vector(const Op& load) const {
    constexpr int kMostElements = 256;
    const Type& type = load.result()->type;
    return fetcher_ == Fetcher::Producer && type.dtype == f32 && !type.is_pointer() && !load.attrs.is_volatile &&
           std::ranges::count(type.shape, type.size()) > 0 && is_power_of_two(type.size()) &&
           type.size() <= kMostElements && constant_bits(load.operands[2]) == Bits{0} &&
           (type.size() <= kLanes || is_one_run(load) || !creeps(load));
  }

  bool is_one_run(const Op& load) const {
    const analysis::Access access = analysis_.access(load, analysis::Reach::Certain);
    const Type& type = load.result()->type;
    return analysis_.is_contiguous(access.offset, fast_axis(analysis_, access, type.shape), type.size(), nullptr);
  }

  /// Whether each iteration takes the next elements of the last one's sectors, which are then in L1.
  bool creeps(const Op& load) const {
    const Op& loop = *loop_round(load);
    const auto is_fixed = [&](const analysis::Atom& atom) {
      return !atom.is_scalar() || !is_inside(block_of(atom.value), loop);
    };
    return std::ranges::all_of(analysis_.access(load, analysis::Reach::Certain).offset.terms(), [&](const auto& term) {
      return std::ranges::all_of(term.factors, is_fixed) || (term.coefficient == 1 && count(term.factors) == 1);
    });
  }

  bool has_async_vectors(const Op& load) const {
    const analysis::Access access = analysis_.access(load, analysis::Reach::Certain);
    const VectorPlan plan = plan_vectors(analysis_, access, load.result()->type.shape, kVectorBytes);
    return explain_no_async(analysis_, access, plan, load.operands[2]).empty() &&
           plan.length * element_bytes(access) == kVectorBytes;
  }

  void try_resident(const Op& load) {
    Trace trace = trace_uses(load);
    Stream& stream = trace.stream;
    if (!trace.is_operand || trace.outlives || load.attrs.is_volatile || !choose_layout(stream).empty()) return;
    // wgmma could not read others in either direction.
    if (stream.layout.element_bytes != 2) return;
    std::vector<const Op*> reads;
    if (fetcher_ == Fetcher::Self) {
      if (!has_async_vectors(load) || !trace_address(load, nullptr, reads).empty()) return;
      // The copy makes the loads of its address again, and is under way until its first use.
      reads.push_back(&load);
      const int start = count(reads) > 1 ? 0 : positions_.at(&load);
      if (!find_obstacle(start, end_of(*stream.first_read), reads).empty()) return;
      stream.may_use_tma = false;
    } else {
      if (!feeds_only_pipelines(load.result()) || !trace_address(load, nullptr, reads).empty()) return;
      if (!check_order(stream, nullptr, reads).empty()) return;
      note_late_writes(reads);
      std::erase_if(found_.refusals,
                    [&](const Remark& remark) { return to_string(remark.loc) == to_string(load.loc); });
    }
    found_.residents.push_back(stream);
  }

  /// Whether the tile, transposed or not, is only ever multiplied, in pipelined loops that its load is outside of.
  bool feeds_only_pipelines(const Value* tile) const {
    return std::ranges::all_of(uses_.users(tile), [&](const Op* user) {
      if (user->kind == OpKind::Permute) return feeds_only_pipelines(user->result());
      const Pipeline* pipeline = user->kind == OpKind::Dot ? found_.of(user->parent->parent) : nullptr;
      const Value* loaded = tile;
      while (defined_by(loaded, OpKind::Permute) != nullptr) loaded = loaded->def->operands[0];
      return pipeline != nullptr && user->operands[2] != tile && !is_inside(block_of(loaded), *pipeline->loop);
    });
  }

  void note_use(Stream& stream, const Op* user) const {
    const bool reads = !is_shape_op(*user) || !operand_index_map(*user);
    while (user->parent != stream.load->parent) user = user->parent->parent;
    if (reads && (stream.first_read == nullptr || is_before(user, stream.first_read))) stream.first_read = user;
    if (stream.first_use == nullptr || is_before(user, stream.first_use)) stream.first_use = user;
    if (stream.last_use == nullptr || is_before(stream.last_use, user)) stream.last_use = user;
  }

  bool is_before(const Op* a, const Op* b) const { return positions_.at(a) < positions_.at(b); }

  Pipeline& pipeline_of(const Op* loop) {
    const auto known = std::ranges::find(found_.loops, loop, &Pipeline::loop);
    return known != found_.loops.end() ? *known : found_.loops.emplace_back(Pipeline{loop, {}});
  }

  int end_of(const Op& op) const {
    int end = positions_.at(&op) + 1;
    while (end < count(ops_) && is_inside(ops_[end]->parent, op)) ++end;
    return end;
  }

  int end_of_loops_round(const Op& inner) const {
    const Op* outermost = &inner;
    for (const Op* op = &inner; op != nullptr; op = op->parent->parent) {
      if (is_loop(*op)) outermost = op;
    }
    return end_of(*outermost);
  }

  /// Follows the loaded tile through the operations that can work on it where it lies.
  Trace trace_uses(const Op& load) const {
    Trace trace{{&load, nullptr, nullptr, nullptr, {}}};
    Stream& stream = trace.stream;
    struct Step {
      const Value* value;
      bool is_whole;
      bool is_unchanged;
    };
    std::unordered_set<const Op*> seen;
    // A matrix that is spread out holds packed elements, or their scales. A vector is not worth a stage.
    const Shape& shape = load.result()->type.shape;
    const bool is_matrix = count(shape) == 2 && shape[0] > 1 && shape[1] > 1;
    for (std::vector<Step> pending = {{load.result(), true, true}}; !pending.empty();) {
      const Step step = pending.back();
      pending.pop_back();
      for (const Op* user : uses_.users(step.value)) {
        // A load is made when its own value is first needed, which may be long after the stage is freed.
        trace.outlives = trace.outlives || user == load.parent->parent || user->kind == OpKind::Load;
        if (user == load.parent->parent) continue;
        note_use(stream, user);
        const bool multiplies =
            user->kind == OpKind::Dot && (user->operands[0] == step.value || user->operands[1] == step.value);
        if (multiplies && step.is_whole && (stream.first_dot == nullptr || is_before(user, stream.first_dot)))
          stream.first_dot = user;
        trace.is_operand = trace.is_operand || (multiplies && step.is_unchanged);
        if (!is_lazy(*user) || joins_held_tile(*user) || !seen.insert(user).second) continue;
        const bool spreads = user->kind == OpKind::Broadcast;
        trace.is_spread = trace.is_spread || spreads || user->is(Fn::AddPtr);
        pending.push_back({user->result(), step.is_whole && (!spreads || is_matrix) && !user->is(Fn::AddPtr),
                           step.is_unchanged && user->kind == OpKind::Permute});
      }
    }
    return trace;
  }

  bool is_for_next_dot(const Op& load, const Op& loop) const {
    const Values& yields = loop.regions.back()->yields;
    const auto yielded = std::ranges::find(yields, load.result());
    if (yielded == yields.end()) return false;
    const auto& users = uses_.users(Slot{&loop, static_cast<int>(yielded - yields.begin())}.outputs().back());
    return std::ranges::any_of(users, [](const Op* user) { return user->kind == OpKind::Dot; });
  }

  /// Checks that the fetcher can work out the load's operands, and lists the other loads that this takes. `loop` is
  /// null for a resident.
  std::string trace_address(const Op& load, const Op* loop, std::vector<const Op*>& reads) const {
    Values pending = load.operands;
    const auto follows = [&](const Block* block) {
      return fetcher_ == Fetcher::Producer || (loop != nullptr && is_inside(block, *loop));
    };
    const auto need_control = [&](const Op* op) {
      for (; op != nullptr && follows(op->regions[0]); op = op->parent->parent)
        pending.push_back(op->kind == OpKind::While ? op->regions[0]->yields[0] : op->operands[0]);
    };
    need_control(load.parent->parent);
    std::unordered_set<const Value*> seen;
    int tiles = 0;
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      const bool is_scalar = value->type.is_scalar();
      if ((is_scalar && !follows(block_of(value))) || !seen.insert(value).second) continue;
      if (!is_scalar && ++tiles > kMaxAddressTiles) return "its address takes too many steps";
      if (const std::optional<Slot> slot = slot_of(value)) {
        if (!is_scalar) return "its address or mask is a tile that changes unevenly, or in a branch";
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

  /// Why the loads cannot pass the operations between those positions; "" if they can.
  std::string find_obstacle(int first, int end, const std::vector<const Op*>& loads) const {
    for (int i = first; i < end; ++i) {
      const Op& op = *ops_[i];
      if (std::ranges::all_of(loads, [&](const Op* load) { return order_.may_pass(*load, op); })) continue;
      if (analysis::orders_memory(op)) return fmt::format("it must not pass the access on line {}", op.loc.line);
      return fmt::format("line {} may write what it reads; if it cannot, mark the pointer __noalias", op.loc.line);
    }
    return "";
  }

  std::string check_order(Stream& stream, const Op* loop, std::vector<const Op*> reads) const {
    // Tiles of indices that were loaded before the loop may be loaded again in it.
    const bool starts_with_loop = fetcher_ == Fetcher::Self && std::ranges::all_of(reads, [&](const Op* read) {
                                    return is_inside(read->parent, *loop);
                                  });
    reads.push_back(stream.load);
    std::string obstacle =
        find_obstacle(0, loop != nullptr && fetcher_ == Fetcher::Self ? end_of_loops_round(*loop) : horizon_, reads);
    stream.may_use_tma = obstacle.empty();
    return obstacle.empty() || !starts_with_loop ? obstacle : find_obstacle(positions_.at(loop), end_of(*loop), reads);
  }

  void note_late_writes(const std::vector<const Op*>& reads) {
    for (int i = horizon_; i < count(ops_) && !reads.empty() && fetcher_ == Fetcher::Producer; ++i) {
      if (!find_obstacle(i, i + 1, reads).empty()) found_.late_writes.push_back(ops_[i]);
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
           uses_.has_one_use(b) && choose_unit(dot, target_) == DotUnit::Wgmma &&
           dot.result()->type.shape[0] > kWgmmaRows && is_power_of_two(shape[0]) && shape[1] % 16 == 0 &&
           shape[1] < 256 && (is_k_major || size_of(b->type.dtype) == 2);
  }

  std::string choose_layout(Stream& stream) const {
    const Type& type = stream.load->result()->type;
    const int bytes = size_of(type.storage());
    if (!stream.is_multiplied && suits_as_vector(*stream.load)) {
      stream.layout =
          vector_layout(type.shape, bytes,
                        fast_axis(analysis_, analysis_.access(*stream.load, analysis::Reach::Certain), type.shape));
      stream.may_use_tma = false;
      return "";
    }
    if (type.rank() != 2 || type.storage() == boolean) return "it is not a matrix of numbers";

    const int inner = fast_axis(analysis_, analysis_.access(*stream.load, analysis::Reach::Certain), type.shape);
    if (type.shape[inner] * bytes < kVectorBytes || type.shape[1 - inner] < 8) return "it is under 8 rows of 16 bytes";
    const bool is_padded = !is_power_of_two(type.shape[0]) || !is_power_of_two(type.shape[1]);
    if (is_padded && !has_unread_padding(stream, inner)) return "its sides are not powers of two";
    stream.layout = operand_layout(type.shape, bytes, inner);
    return "";
  }

  analysis::IndexAnalysis& analysis_;
  const Target& target_;
  Fetcher fetcher_;
  Uses uses_;
  analysis::AccessOrder order_;
  std::vector<const Op*> ops_;
  std::unordered_map<const Op*, int> positions_;
  int horizon_ = 0;
  Pipelines found_;
};

}  // namespace

Pipelines find_pipelines(const Function& function, analysis::IndexAnalysis& analysis, const Target& target,
                         Fetcher fetcher, bool takes_loops) {
  return PipelineFinder(function, analysis, target, fetcher).run(takes_loops);
}

}  // namespace tw::cuda
