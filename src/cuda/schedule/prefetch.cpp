#include <algorithm>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

class Prefetcher : public Rewriter {
 public:
  Prefetcher(const Function& function, const Pipelines& pipelines, int stages)
      : Rewriter(function), pipelines_(pipelines), stages_(stages) {}

 private:
  void rewrite(const Op& op) override {
    const Pipeline* pipeline = pipelines_.of(&op);
    if (pipeline == nullptr) return copy(op);

    const int ahead = stages_ - 1;
    for (const Stream& stream : pipeline->streams) build_action(*this, Action::Reserve, stream.buffer);
    for_loop(integer({i64}, ahead), {}, region({{i64}}, [&](const Values& args) {
               fetch(*pipeline, args[0]);
               return Values{};
             }));
    build_action(*this, Action::Collect, ahead - 1);
    const Block& body = *op.regions[0];
    Block* consuming = region(types_of(body.args), [&](const Values& args) {
      fetch(*pipeline, apply(Fn::Add, {args[0], integer({i64}, ahead)}));
      map(body.args, args);
      consume(*pipeline, stage_of(args[0]));
      // The next iteration's copies have landed, and the stage that this one read is free for further ones.
      build_action(*this, Action::Collect, ahead - 1);
      return mapped(body.yields);
    });
    map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), {consuming}));
    for (const Stream& stream : pipeline->streams) build_action(*this, Action::Retire, stream.buffer);
  }

  Value* stage_of(Value* iteration) {
    return cast(apply(Fn::Rem, {cast(iteration, u32), integer({u32}, stages_)}), i32);
  }

  /// Starts the copies of an iteration, if the loop has it. A group is closed either way, to keep the count.
  void fetch(const Pipeline& pipeline, Value* iteration) {
    const Block& body = *pipeline.loop->regions[0];
    // Only what the addresses need survives the removal of dead code, and they need no carried value.
    Value* is_wanted = apply(Fn::Lt, {iteration, mapped(pipeline.loop->operands[0])});
    map(body.args, mapped(pipeline.loop->operands));
    map(body.args[0], iteration);
    for (const Op* op : body.ops) {
      set_loc(op->loc);
      if (is_formula_step(*op)) {
        copy(*op);
      } else if (op->kind == OpKind::Load && !op->attrs.is_volatile) {
        const Values in = mapped(op->operands);
        map(op->result(),
            load(in[0], apply(Fn::And, {in[1], broadcast(is_wanted, in[1]->type.shape)}), in[2], op->attrs));
      } else {
        for (const Value* result : op->results) map(result, constant(result->type, 0));
      }
    }
    for (const Stream& stream : pipeline.streams) {
      Values operands = mapped(stream.load->operands);
      operands.insert(operands.end(), {stage_of(iteration), is_wanted});
      set_loc(stream.load->loc);
      build_action(*this, Action::Copy, stream.buffer, operands);
    }
    build_action(*this, Action::Commit, 0);
  }

  void consume(const Pipeline& pipeline, Value* stage) {
    const auto& streams = pipeline.streams;
    for (const Op* op : pipeline.loop->regions[0]->ops) {
      set_loc(op->loc);
      const auto stream = std::find_if(streams.begin(), streams.end(), [&](const Stream& s) { return s.load == op; });
      if (stream == streams.end()) {
        copy(*op);
      } else {
        map(op->results, build_action(*this, Action::View, stream->buffer, {stage}, types_of(op->results)));
      }
    }
  }

  const Pipelines& pipelines_;
  int stages_;
};

}  // namespace

Function prefetch_in_place(const Function& function, const Pipelines& pipelines, Schedule& schedule) {
  return passes::remove_dead_code(Prefetcher(function, pipelines, schedule.stages).run());
}

}  // namespace tw::cuda
