#include "ops/map/fold.hpp"

#include <algorithm>

#include "ops/map/tiling.hpp"
#include "runtime/plans/recorder.hpp"
#include "support/bits.hpp"

namespace tw::ops {
namespace {

/// The most terms that one accumulator adds in a row, which bounds the rounding error of a sum.
constexpr std::int64_t kLongestChain = 512;

struct FoldPlan {
  Walk walk = Walk::Tiles;
  TileShape tile;
  bool along_columns = true;
  int kept_rank = 0;
  std::int64_t results = 1;
  std::int64_t terms = 1;
  std::int64_t programs = 1;  ///< For each split.
  std::int64_t steps = 1;     ///< Of all splits together.

  int column_axis() const { return along_columns ? kept_rank : 0; }
  int row_axis() const { return along_columns ? 0 : kept_rank; }
  double lanes() const { return static_cast<double>(programs) * static_cast<double>(steps) * tile.rows * tile.columns; }
};

int largest_input(const Space& space) {
  const auto bytes = [](const Port& port) {
    return port.role == Role::Input ? port.tensor->size() * size_of(port.dtype) : 0;
  };
  return static_cast<int>(std::ranges::max_element(space.ports, {}, bytes) - space.ports.begin());
}

int count_axes(const Space& space, bool is_reduced) {
  const std::span axes(space.axes.data(), space.rank);
  return static_cast<int>(std::ranges::count(axes, is_reduced, &Axis::is_reduced));
}

/// Leaves at least one kept axis, and after them at least one reduced one. With `keeps_ranks`, as many as there were.
FoldPlan arrange(Space& space, bool keeps_ranks = false) {
  FoldPlan plan;
  const std::array given = {count_axes(space, false), count_axes(space, true)};
  space.simplify(largest_input(space));
  plan.along_columns = space.rank == 0 || space.axes[0].is_reduced;
  for (const bool is_reduced : {false, true}) {
    while (count_axes(space, is_reduced) < std::max(keeps_ranks ? given[is_reduced] : 0, 1)) space.add_axis(is_reduced);
  }
  for (int axis = 0; axis < space.rank; ++axis) {
    (space.axes[axis].is_reduced ? plan.terms : plan.results) *= space.axes[axis].extent;
    if (!space.axes[axis].is_reduced) space.move_axis(axis, plan.kept_rank++);
  }
  return plan;
}

TileFamily tiles_for(Device device, const Space& space, const FoldPlan& plan, bool merges) {
  const bool transposes = std::ranges::any_of(space.ports, [&](const Port& port) {
    return port.role == Role::Input && port.strides[plan.row_axis()] == 1 && port.strides[plan.column_axis()] > 1;
  });
  if (!is_gpu(device)) {
    if (transposes) return {4096, 64, 0};
    if (!plan.along_columns)
      return device.kind() == Device::Kind::Cpu ? TileFamily{4096, 4096, 0} : TileFamily{1024, 1024, 0};
    // Each step is a pass over the accumulators, so a short row should take one.
    return {512, 1 << ceil_log2(std::clamp<std::int64_t>(space.axes[plan.column_axis()].extent, 8, 512)), 0};
  }
  constexpr int kElements = 2048;
  if (transposes) return {kElements, 64, 4};
  if (plan.along_columns) return {kElements, kElements, 4};
  // A merge has few results and little memory to read, so what counts is to keep its loop short.
  if (merges) return {kElements, 4, 4};
  return {element_sizes(space, plan.column_axis()).second == 1 ? 2 * kElements : kElements, 256, 4};
}

/// Fits a tile to `kept` results by `reduced` terms, which are the first of each kind if there are more.
FoldPlan tiled(FoldPlan plan, const TileFamily& family, std::int64_t kept, std::int64_t reduced) {
  plan.tile = plan.along_columns ? family.fit(kept, reduced) : family.fit(reduced, kept);
  const int tile_kept = plan.along_columns ? plan.tile.rows : plan.tile.columns;
  plan.programs = cdiv(kept, tile_kept) * (plan.results / kept);
  plan.steps = plan.terms == 0 ? 0 : cdiv(reduced, family.elements / tile_kept) * (plan.terms / reduced);
  return plan;
}

FoldPlan plan_fold(Device device, Space& space, bool merges) {
  const FoldPlan arranged = arrange(space);
  const TileFamily family = tiles_for(device, space, arranged, merges);
  const FoldPlan plan = tiled(arranged, family, space.axes[0].extent, space.axes[arranged.kept_rank].extent);
  if (space.rank == 2) return plan;
  FoldPlan flat = tiled(arranged, family, arranged.results, arranged.terms);
  flat.walk = Walk::Flat;
  // What dividing to find coordinates, and going without vectors, costs.
  const double flat_cost = is_gpu(device) ? 4 : 24;
  return flat.lanes() * flat_cost < plan.lanes() ? flat : plan;
}

FoldPlan general_plan(Space& space) {
  constexpr TileShape kTile = {4, 128, 4};
  FoldPlan plan = arrange(space, true);
  plan.walk = Walk::Flat;
  plan.tile = kTile;
  plan.along_columns = true;
  plan.programs = cdiv(plan.results, kTile.rows);
  plan.steps = cdiv(plan.terms, kTile.columns);
  return plan;
}

}  // namespace

std::int64_t choose_splits(Device device, Space inputs) {
  const FoldPlan plan = plan_fold(device, inputs, false);
  // These are constants, so that results do not depend on the number of threads or multiprocessors.
  const std::int64_t enough_programs = is_gpu(device) ? 1024 : 64;
  const std::int64_t fewest_steps = is_gpu(device) ? 4 : 32;
  const std::int64_t wanted = std::min(enough_programs / plan.programs, plan.steps / fewest_steps);
  const std::int64_t splits = std::max(wanted, cdiv(plan.steps, kLongestChain));
  return splits <= 1 ? 1 : cdiv(plan.steps, cdiv(plan.steps, splits));
}

void run_fold(const Stream& stream, Space& space, const FoldForm& fold, const FoldArguments& arguments) {
  const bool is_general = runtime::current_attempt(stream.device()).is_general;
  const FoldPlan plan = is_general ? general_plan(space) : plan_fold(stream.device(), space, fold.merges);
  Form form = general_form(space);
  form.walk = plan.walk;
  form.tile = plan.tile;
  form.fold = fold;
  form.fold.splits = arguments.splits > 1;
  form.fold.along_columns = plan.along_columns;
  form.fold.reduced_rank = space.rank - plan.kept_rank;
  form.fold.index_rises =
      !is_general && space.rank == plan.kept_rank + 1 && std::ranges::any_of(space.ports, [&](const Port& port) {
        return port.role == Role::Index && port.strides[plan.kept_rank] > 0;
      });
  form.has_aliases = is_general || space.has_aliases();
  if (plan.walk == Walk::Tiles) {
    learn_steps(space, plan.column_axis(), plan.row_axis(), form);
    if (is_gpu(stream.device())) learn_alignment(space, form);
    // A CPU's loops do this by themselves, and wide elements leave a GPU time for the masks.
    form.fold.has_unmasked_steps =
        is_gpu(stream.device()) && !fold.merges && element_sizes(space, plan.column_axis()).first < 4;
  }

  std::vector<Arg> args = {plan.results,      plan.terms,     plan.steps, cdiv(plan.steps, arguments.splits),
                           arguments.divisor, arguments.order};
  args.reserve(args.size() + 1 + 2 * Dims::kMaxRank + space.ports.size() * (1 + space.rank));
  append_extents(args, space, 0, plan.kept_rank);
  append_extents(args, space, plan.kept_rank, space.rank);
  launch_form(stream, form, space, arguments.functions, {plan.programs, arguments.splits}, std::move(args));
}

}  // namespace tw::ops
