// Loads in loops, in branches and for dots cannot start while the kernel before still runs. So a dependent launch
// follows the program as far as it can without reading memory, and prefetches those tiles into L2.
#include <algorithm>

#include "cuda/schedule/steps.hpp"
#include "ir/rewriter.hpp"
#include "passes/passes.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

/// An H100's memory takes about 3 us for this, which is a gap between kernels or two.
constexpr int kBytesOfGap = 8 << 20;
/// A program's share of that, with one on each multiprocessor.
constexpr int kBytesOfProgram = kBytesOfGap / 128;
/// A third of an H100's L2. Programs beyond this start late, or would evict what the first ones asked for.
constexpr int kBytesOfGrid = 16 << 20;
constexpr int kMostIterations = 16;

class PreludePlanner : public Rewriter {
 public:
  PreludePlanner(const Function& function, analysis::IndexAnalysis& analysis, Schedule& schedule)
      : Rewriter(function), analysis_(analysis), schedule_(schedule) {}

 private:
  void rewrite_body() override {
    int bytes = 0;
    Block* prefetches = follow_as_region(source().body(), kBytesOfProgram, bytes);
    if (bytes == 0) return;
    set_loc(source().loc);
    Value* is_early = apply(Fn::Lt, {program_number(), integer({i64}, kBytesOfGrid / bytes)});
    branch(is_early, prefetches, region({}, [](const Values&) { return Values{}; }));
  }

  /// In the order in which programs start.
  Value* program_number() {
    Value* number = cast(program_id(2), i64);
    for (const int axis : {1, 0})
      number = apply(Fn::Add, {apply(Fn::Mul, {number, cast(num_programs(axis), i64)}), cast(program_id(axis), i64)});
    return number;
  }

  /// Sets `bytes` to what the region prefetches. It stops once that reaches the budget.
  Block* follow_as_region(const Block& from, int budget, int& bytes) {
    return region({}, [&](const Values&) {
      bytes = follow(from, budget);
      return Values{};
    });
  }

  int follow(const Block& from, int budget) {
    int bytes = 0;
    for (const Op* op : from.ops) {
      if (bytes >= budget) break;
      set_loc(op->loc);
      if (is_formula(*op, *op)) {
        copy(*op);
      } else if (op->kind == OpKind::Load) {
        bytes += prefetch(*op);
      } else if (op->kind == OpKind::If && is_known(op->operands[0])) {
        bytes += follow_branch(*op, budget - bytes);
      } else if (op->kind == OpKind::For && is_known(op->operands[0])) {
        bytes += follow_loop(*op, budget - bytes);
      } else {
        remark_on_loads_in(*op);
      }
    }
    return bytes;
  }

  int follow_branch(const Op& op, int budget) {
    std::array<int, 2> bytes{};
    Block* then_arm = follow_as_region(*op.regions[0], budget, bytes[0]);
    Block* else_arm = follow_as_region(*op.regions[1], budget, bytes[1]);
    branch(mapped(op.operands[0]), then_arm, else_arm);
    return std::ranges::max(bytes);
  }

  int follow_loop(const Op& op, int budget) {
    const Block& body = *op.regions[0];
    int bytes = 0;
    Block* prefetches = region({body.args[0]->type}, [&](const Values& args) {
      map(body.args[0], args[0]);
      bytes = follow(body, budget);
      return Values{};
    });
    set_loc(op.loc);
    const auto known_trips = static_cast<std::int64_t>(constant_bits(op.operands[0]).value_or(kMostIterations));
    const int most = static_cast<int>(std::clamp<std::int64_t>(known_trips, 1, kMostIterations));
    const int trips = std::clamp(budget / std::max(bytes, 1), 1, most);
    Value* limit = integer({i64}, trips);
    if (bytes > 0 && trips < most && !contains(body, OpKind::For)) limit = apply(Fn::Max, {limit, share_of_gap(bytes)});
    for_loop(apply(Fn::Min, {mapped(op.operands[0]), limit}), {}, prefetches);
    // The later iterations come before anything after the loop, and have the rest of the budget.
    return bytes > 0 && trips < known_trips ? std::max(budget, bytes) : trips * bytes;
  }

  /// In iterations of that size. The programs of a small grid must each ask for more to keep memory busy.
  Value* share_of_gap(int bytes) {
    Value* share = integer({i32}, kBytesOfGap / bytes);
    for (int axis = 0; axis < 3; ++axis) share = apply(Fn::Div, {share, num_programs(axis)});
    return cast(apply(Fn::Min, {share, integer({i32}, kMostIterations)}), i64);
  }

  int prefetch(const Op& load) {
    if (!is_named(load)) return 0;
    if (!is_known(load.operands[0]) || !is_known(load.operands[1]))
      return pass_over(load, "its address or its mask depends on memory, or on an earlier iteration");
    // `start_early_loads` moves the load itself.
    if (!schedule_.has_dots && load.parent == &source().body()) return 0;
    const Type& type = load.result()->type;
    const analysis::Access access = analysis_.access(load, analysis::Reach::Certain);
    if (type.is_scalar() || !has_runs(access, type.shape))
      return pass_over(load, "its elements are not known to be neighbours");
    build(*this, action::Warm{action::Warm::When::BeforeWait}, {mapped(load.operands[0]), mapped(load.operands[1])});
    return type.size() * size_of(type.storage());
  }

  /// Whether one request can serve each sector of a row.
  bool has_runs(const analysis::Access& access, const Shape& shape) {
    const int axis = fast_axis(analysis_, access, shape);
    const int run = std::min<int>(std::bit_floor<unsigned>(shape[axis]), kSectorBytes / element_bytes(access));
    return analysis_.is_contiguous(access.offset, axis, run, nullptr);
  }

  int pass_over(const Op& load, std::string_view reason) {
    schedule_.remarks.push_back({load.loc, fmt::format("load: not fetched before the wait, because {}", reason)});
    return 0;
  }

  void remark_on_loads_in(const Op& op) {
    for (const Block* inner : op.regions) {
      walk(*inner, [&](const Op& load) {
        if (load.kind == OpKind::Load && is_named(load)) pass_over(load, "it is not known by then whether it runs");
      });
    }
  }

  bool is_named(const Op& load) const { return reads_constant_tensor(schedule_, source(), analysis_, load); }

  bool is_known(const Value* value) const { return mapped(value) != nullptr; }

  /// Whether each thread can work `op` out alone, from known values and those inside `whole`. A branch may be so too.
  bool is_formula(const Op& op, const Op& whole) const {
    const auto is_at_hand = [&](const Value* value) { return is_known(value) || is_inside(block_of(value), whole); };
    if (!std::ranges::all_of(op.operands, is_at_hand)) return false;
    if (op.kind != OpKind::If) return is_formula_step(op) && (!is_shape_op(op) || operand_index_map(op));
    return std::ranges::all_of(op.regions, [&](const Block* arm) {
      return std::ranges::all_of(arm->ops, [&](const Op* inner) { return is_formula(*inner, whole); }) &&
             std::ranges::all_of(arm->yields,
                                 [&](const Value* one) { return one->type.is_scalar() && is_at_hand(one); });
    });
  }

  analysis::IndexAnalysis& analysis_;
  Schedule& schedule_;
};

}  // namespace

bool reads_constant_tensor(const Schedule& schedule, const Function& function, analysis::IndexAnalysis& analysis,
                           const Op& load) {
  if (schedule.constant_tensors.empty() || load.attrs.is_volatile) return false;
  return std::ranges::all_of(analysis.origins(load.operands[0]), [&](int origin) {
    return origin != analysis::Provenance::kUnknown &&
           std::ranges::count(schedule.constant_tensors, function.params[origin].name) > 0;
  });
}

std::optional<Function> plan_prelude(const Function& function, analysis::IndexAnalysis& analysis, Schedule& schedule) {
  Function prelude = passes::remove_dead_code(PreludePlanner(function, analysis, schedule).run());
  if (!contains(prelude.body(), OpKind::Target)) return std::nullopt;
  return prelude;
}

}  // namespace tw::cuda
