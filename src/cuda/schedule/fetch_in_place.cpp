// With no producer, the threads that compute also fetch. A loop runs the part of its body that makes addresses twice:
// some iterations ahead, on carried values of its own, to fill stages; and in step, for whatever else needs it.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "cuda/schedule/early_values.hpp"
#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// Residents that start early all live at once. With this much, four blocks still share a multiprocessor.
constexpr int kMostEarlyBytes = 48 << 10;

Values values_in(const Op& loop) {
  Values values;
  const auto add_arguments = [&](const Op& op) {
    for (const Block* region : op.regions) values.insert(values.end(), region->args.begin(), region->args.end());
  };
  add_arguments(loop);
  for (const Block* region : loop.regions) {
    walk(*region, [&](const Op& op) {
      values.insert(values.end(), op.results.begin(), op.results.end());
      add_arguments(op);
    });
  }
  return values;
}

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class InPlaceFetcher : public Rewriter {
 public:
  InPlaceFetcher(const Function& function, analysis::IndexAnalysis& analysis, const Pipelines& pipelines,
                 const Schedule& schedule)
      : Rewriter(function),
        pipelines_(pipelines),
        schedule_(schedule),
        uses_(function),
        order_(function, uses_, analysis) {
    std::map<const Block*, int> lengths;
    walk(function.body(), [&](const Op& op) { positions_[&op] = lengths[op.parent]++; });
    for (const Stream& stream : pipelines.residents) earliest_[&stream] = find_earliest(*stream.load);
  }

 private:
  /// While it is set, operations are rewritten for the addresses of a later iteration.
  struct Fetching {
    const Pipeline* pipeline;
    CopyOperands copy;
  };

  /// A loop whose body is being rewritten.
  struct Using {
    Value* stage;
    const Op* fetches_after;
    std::function<void()> fetch;
    const Block* background;  ///< The body, if its dots stay in flight.
  };

  int ring_of(const Stream& stream) const { return schedule_.buffers[stream.buffer].ring; }
  int ring_of(const Pipeline& pipeline) const { return ring_of(pipeline.streams[0]); }
  Value* truth(bool value) { return constant({boolean}, value ? 1 : 0); }

  void rewrite(const Op& op) override {
    if (fetching_) return rewrite_for_addresses(op);
    start_residents(op);
    set_loc(op.loc);
    const Stream* stream = pipelines_.stream_of(&op);
    if (const Pipeline* pipeline = pipelines_.of(&op)) {
      rewrite_loop(*pipeline);
    } else if (stream == nullptr) {
      const Values sums = sums_read_from(op, using_ ? using_->background : nullptr);
      if (!sums.empty()) build(*this, action::Settle{0}, mapped(sums));
      await_residents(op);
      copy(op);
      if (op.kind == OpKind::Dot && using_ && op.parent == using_->background)
        set_mode(*mapped(op.result())->def, DotMode::Background);
    } else if (!schedule_.rings[ring_of(*stream)].is_resident) {
      view(*stream, using_->stage);
    } else {
      // It has no value until its first use, which may be a loop whose addresses are worked out before that.
      map(op.result(), constant(op.result()->type, 0));
    }
    if (using_ && using_->fetches_after == &op) using_->fetch();
    close_residents(op);
  }

  void view(const Stream& stream, Value* stage) {
    map(stream.load->results, build(*this, action::View{stream.buffer}, {stage}, types_of(stream.load->results)));
  }

  void publish(int ring, Value* is_wanted) {
    build(*this, action::Publish{ring}, {is_wanted});
    published_[&block()].push_back(ring);
  }

  // Residents.

  /// Starts those whose load this is, and the later ones of its block that can start here.
  void start_residents(const Op& op) {
    const int position = positions_.at(&op);
    const auto at_hand = [&](const Value* value) {
      return value->def == nullptr || value->def->parent != op.parent || positions_.at(value->def) < position;
    };
    for (const Stream& stream : pipelines_.residents) {
      const auto start = earliest_.find(&stream);
      if (stream.load->parent != op.parent || start == earliest_.end() || position < start->second) continue;
      Steps steps;
      const bool has_room = early_bytes_ + stream.layout.bytes() <= kMostEarlyBytes;
      if (stream.load != &op && (!has_room || !list_steps(stream.load->operands, at_hand, steps))) continue;
      earliest_.erase(start);
      early_bytes_ += stream.layout.bytes();
      for (const Op* step : steps) copy(*step);
      set_loc(stream.load->loc);
      const int ring = ring_of(stream);
      build(*this, action::Open{ring});
      const Values in = mapped(stream.load->operands);
      Value* stage = build(*this, action::Acquire{ring}, {}, {{i32}})[0];
      build(*this, action::Copy{stream.buffer, false}, CopyOperands{in[0], in[1], in[2], stage, truth(true)}.list());
      publish(ring, truth(true));
    }
  }

  /// The position in its block just after the last write that it may read, and after the last loop, whose ring is
  /// better left the shared memory.
  int find_earliest(const Op& load) const {
    const auto stops = [&](const Op& op) { return is_loop(op) || !order_.may_pass(load, op); };
    int position = positions_.at(&load);
    for (bool is_stopped = false; position > 0 && !is_stopped; position -= is_stopped ? 0 : 1) {
      const Op& op = *load.parent->ops[position - 1];
      is_stopped = stops(op);
      for (const Block* region : op.regions)
        walk(*region, [&](const Op& inner) { is_stopped = is_stopped || stops(inner); });
    }
    return position;
  }

  /// `later` groups of copies have been closed since the last that `published_` has.
  void await_residents(const Op& op, int later = 0) {
    const std::vector<int>& published = published_[&block()];
    std::vector<const Stream*> needed;
    std::optional<action::Meet> meet;
    for (const Stream& stream : pipelines_.residents) {
      if (stream.first_read != &op) continue;
      needed.push_back(&stream);
      const int pending =
          static_cast<int>(std::find(published.rbegin(), published.rend(), ring_of(stream)) - published.rbegin());
      if (!meet || later + pending < meet->pending) meet = {ring_of(stream), later + pending};
    }
    if (meet) build(*this, *meet);
    for (const Stream* stream : needed) {
      view(*stream, build(*this, action::Await{ring_of(*stream)}, {}, {{i32}})[0]);
      redo_shapes(stream->load->result(), op);
    }
  }

  /// Those before `op` were made of the value that stood in for the tile.
  void redo_shapes(const Value* tile, const Op& op) {
    for (const Op* user : uses_.users(tile)) {
      if (user->parent != op.parent || positions_.at(user) >= positions_.at(&op)) continue;
      copy(*user);
      redo_shapes(user->result(), op);
    }
  }

  void close_residents(const Op& op) {
    for (const Stream& stream : pipelines_.residents) {
      if (stream.last_use != &op) continue;
      build(*this, action::Close{ring_of(stream)});
      early_bytes_ -= stream.layout.bytes();
    }
  }

  // Loops.

  void rewrite_loop(const Pipeline& pipeline) {
    const Op& loop = *pipeline.loop;
    const int ring = ring_of(pipeline);
    const int stages = schedule_.rings[ring].stages;
    // A ring that holds every iteration is filled once.
    const bool holds_all = pipeline.trips() && *pipeline.trips() <= stages;
    const int ahead = holds_all ? stages : stages - 1;
    const int first_slot = loop.kind == OpKind::For ? 1 : 0;

    build(*this, action::Open{ring});
    // The fetcher's copy of each carried value is dead code unless an address needs it.
    Values state;
    for (int i = first_slot; i < count(loop.operands); ++i) {
      const Value* init = loop.operands[i];
      state.push_back(init->type.is_scalar() ? mapped(init) : constant(init->type, 0));
    }
    state.push_back(truth(true));
    state = for_loop(integer({i64}, ahead), state,
                     region(types_of(joined({integer({i64}, 0)}, state)), [&](const Values& args) {
                       return fetch(pipeline, args[0], {args.begin() + 1, args.end()});
                     }));
    await_residents(loop, ahead);
    // With fewer stages, what threads write would have no barrier before its use.
    const std::vector<int> sums = stages > 2 ? background_sums(pipeline, uses_, schedule_.target) : std::vector<int>{};
    if (!sums.empty()) build(*this, action::Free{ring});

    std::vector<Block*> regions;
    for (const Block* old : loop.regions) {
      regions.push_back(region(types_of(joined(old->args, state)), [&](const Values& args) {
        map(old->args, args);
        if (old != loop.regions.back()) return rewrite_ops(*old);
        Values next(args.begin() + count(old->args), args.end());
        build(*this, sums.empty() ? Action(action::Meet{ring, ahead - 1}) : action::Land{ring, ahead - 1});
        const auto fetch_next = [&] {
          if (!sums.empty()) {
            build(*this, action::Settle{count(sums)});
            if (!holds_all) build(*this, action::Free{ring});
          }
          if (holds_all) {
            build(*this, action::Acquire{ring}, {}, {{i32}});
            return publish(ring, truth(false));
          }
          next = fetch(pipeline, first_slot == 0 ? nullptr : opaque(apply(Fn::Add, {args[0], integer({i64}, ahead)})),
                       next);
        };
        const Op* fetches_after = sums.empty() ? first_dot_from_rings(*old, stages) : old->ops.back();
        if (fetches_after == nullptr) fetch_next();
        using_ = {build(*this, action::Await{ring}, {}, {{i32}})[0], fetches_after, fetch_next,
                  sums.empty() ? nullptr : old};
        const Values yields = rewrite_ops(*old);
        using_.reset();
        return joined(yields, next);
      }));
    }
    set_loc(loop.loc);
    map(loop.results, create(loop.kind, loop.attrs, joined(mapped(loop.operands), state),
                             types_of(joined(loop.results, state)), regions));
    Values results;
    for (const int slot : sums) results.push_back(mapped(loop.results[slot]));
    if (!sums.empty()) build(*this, action::Settle{0}, results);
    build(*this, action::Close{ring});
  }

  /// The copies are issued while a dot runs, unless that would leave the only stage ahead too little time.
  const Op* first_dot_from_rings(const Block& body, int stages) const {
    const auto dot = std::ranges::find(body.ops, OpKind::Dot, &Op::kind);
    if (dot == body.ops.end() || !can_be_launched(**dot, schedule_.target)) return nullptr;
    const auto is_ready = [&](const Value* operand) {
      while (defined_by(operand, OpKind::Permute) != nullptr) operand = operand->def->operands[0];
      return block_of(operand) != &body || pipelines_.stream_of(operand->def) != nullptr;
    };
    return stages > 2 || (is_ready((*dot)->operands[0]) && is_ready((*dot)->operands[1])) ? *dot : nullptr;
  }

  /// To the index analysis, the iterations that are fetched before the loop and in it then look alike, and they get the
  /// same tensor maps.
  Value* opaque(Value* value) {
    return create(OpKind::Elementwise, {.fn = Fn::Bitcast}, {value}, {value->type}, {})[0];
  }

  /// Starts the copies of an iteration, if the loop has it. The state is the carried values, and then whether the loop
  /// has lasted so far.
  Values fetch(const Pipeline& pipeline, Value* iteration, const Values& state) {
    const Op& loop = *pipeline.loop;
    const Values inner = values_in(loop);
    const Values in_step = mapped(inner);
    const int ring = ring_of(pipeline);
    fetching_ = {&pipeline, {.stage = build(*this, action::Acquire{ring}, {}, {{i32}})[0], .is_wanted = state.back()}};
    CopyOperands& copy = fetching_->copy;
    if (loop.kind == OpKind::For) {
      copy.iteration = iteration;
      copy.iterations = mapped(loop.operands[0]);
      copy.is_wanted = apply(Fn::Lt, {iteration, copy.iterations});
      map(loop.regions[0]->args, joined({iteration}, state));
    } else {
      for (const Block* region : loop.regions) map(region->args, state);
      copy.is_wanted = apply(Fn::And, {copy.is_wanted, rewrite_ops(*loop.regions[0])[0]});
    }
    const Values next = joined(rewrite_ops(*loop.regions.back()), {copy.is_wanted});
    publish(ring, copy.is_wanted);
    fetching_.reset();
    map(inner, in_step);
    return next;
  }

  /// Only what the addresses need survives the removal of dead code, so any value serves in place of the rest.
  void rewrite_for_addresses(const Op& op) {
    CopyOperands operands = fetching_->copy;
    const auto zeros = [&] {
      Values values;
      for (const Value* result : op.results) values.push_back(constant(result->type, 0));
      return values;
    };
    const auto& streams = fetching_->pipeline->streams;
    if (const auto stream = std::ranges::find(streams, &op, &Stream::load); stream != streams.end()) {
      operands.pointer = mapped(op.operands[0]);
      operands.mask = mapped(op.operands[1]);
      operands.other = mapped(op.operands[2]);
      build(*this, action::Copy{stream->buffer, stream->may_use_tma}, operands.list());
      map(op.results, zeros());
    } else if (is_formula_step(op) || op.kind == OpKind::If) {
      copy(op);
    } else if (op.kind == OpKind::Load && !op.attrs.is_volatile) {
      const Values in = mapped(op.operands);
      Value* mask = apply(Fn::And, {in[1], broadcast(operands.is_wanted, in[1]->type.shape)});
      map(op.result(), load(in[0], mask, in[2], op.attrs));
    } else if (is_loop(op)) {
      // Past the last iteration it might never end.
      Block* runs = region({}, [&](const Values&) {
        copy(op);
        return mapped(op.results);
      });
      map(op.results, branch(operands.is_wanted, runs, region({}, [&](const Values&) { return zeros(); })));
    } else {
      map(op.results, zeros());
    }
  }

  const Pipelines& pipelines_;
  const Schedule& schedule_;
  Uses uses_;
  analysis::AccessOrder order_;
  std::optional<Fetching> fetching_;
  std::optional<Using> using_;
  std::unordered_map<const Op*, int> positions_;  ///< In their blocks.
  std::map<const Stream*, int> earliest_;         ///< Of the residents that have yet to start.
  int early_bytes_ = 0;
  /// By block: the ring of each Publish that stands directly in it.
  std::map<const Block*, std::vector<int>> published_;
};

}  // namespace

Function fetch_in_place(const Function& function, analysis::IndexAnalysis& analysis, const Pipelines& pipelines,
                        const Schedule& schedule) {
  return passes::remove_dead_code(InPlaceFetcher(function, analysis, pipelines, schedule).run());
}

}  // namespace tw::cuda
