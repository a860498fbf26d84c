#include "ops/attention/sweep.hpp"

#include <algorithm>
#include <cmath>

#include "ops/expression.hpp"
#include "ops/matrices.hpp"
#include "support/bits.hpp"
#include "support/report.hpp"

namespace tw::ops::attn {
namespace {

constexpr std::int64_t kRecordFields = 8;
/// The tokens before the first start, and those after the last.
constexpr std::int64_t kSpareSequences = 2;

Constants sequence_constants(const AttentionOptions& options) {
  return {{"PACKS_QUERIES", options.query_starts.has_value()},
          {"PACKS_KEYS", options.key_starts.has_value()},
          {"HAS_LENGTHS", options.lengths.has_value()}};
}

}  // namespace

int padded(std::int64_t features) { return std::max(32, static_cast<int>(std::bit_ceil<std::uint64_t>(features))); }

Arguments& Arguments::tensor(const std::optional<TensorView>& tensor) {
  list_.push_back(tensor ? Arg(*tensor) : Arg(nullptr));
  // The stride of a single element is never used, so it gets a value that costs no speed.
  constexpr std::array<std::int64_t, 4> kUnused = {0, 0, 2 * kMaxValueFeatures, 1};
  for (int axis = 0; axis < 4; ++axis) {
    const bool is_used = tensor && axis < tensor->shape().rank() && tensor->shape()[axis] > 1;
    list_.emplace_back(is_used ? tensor->strides()[axis] : kUnused[axis]);
  }
  return *this;
}

Arguments& Arguments::table(const std::optional<TensorView>& tensor, int rank) {
  list_.push_back(tensor ? Arg(*tensor) : Arg(nullptr));
  for (int axis = 0; axis < rank; ++axis) list_.emplace_back(tensor ? tensor->strides()[axis] : 0);
  return *this;
}

Arguments& Arguments::add(std::initializer_list<Arg> more) {
  list_.insert(list_.end(), more);
  return *this;
}

Sweep::Sweep(const Problem& problem, const Expressions& expressions, const Shape& shape, ScratchLayout& layout)
    : problem_(problem), expressions_(expressions), shape_(shape) {
  const AttentionOptions& options = problem.options;
  // Where the work grows from tile to tile and there are enough of them, a program takes two, which evens it out.
  const std::int64_t tiles = programs_for(span());
  const std::int64_t all_tiles = tiles * grid_heads() * (problem.is_packed() ? 1 : problem.batches);
  takes_pairs_ = shape.may_take_pairs && shape.splits == 1 && problem.bounds_ahead() && !options.window.left &&
                 !problem.attempt.is_general && tiles > 1 &&
                 all_tiles > std::int64_t{3} * problem.attempt.multiprocessors / 2;
  programs_ = programs_for(span());

  if (problem.is_packed()) {
    if (programs_ * problem.heads > kLongestSide) {
      refuse("'{}' has too many sequences for {} heads", options.query_starts ? "query_starts" : "key_starts",
             problem.heads);
    }
    slots_ = layout.add(programs_ * kRecordFields * sizeof(int));
    sequences_ = layout.add((problem.batches + kSpareSequences) * kRecordFields * sizeof(int));
  }
  if (options.mask.empty()) return;
  const bool differs_by_batch = !problem.is_packed() && (expressions.mask_differs_by_batch || options.lengths);
  const std::int64_t steps =
      shape.owns_keys ? cdiv(problem.queries, shape.tiling.queries) : cdiv(problem.keys, shape.tiling.keys);
  list_shape_ = {differs_by_batch ? problem.batches : 1, expressions.mask_differs_by_head ? problem.heads / fold() : 1,
                 programs_ * (takes_pairs_ ? 2 : 1), shape.splits * (1 + cdiv(steps, shape.splits))};
  lists_ = layout.add(product_of(list_shape_) * sizeof(int));
}

std::int64_t Sweep::span() const {
  return (shape_.owns_keys ? shape_.tiling.keys : shape_.tiling.queries) * (takes_pairs_ ? 2 : 1);
}

std::int64_t Sweep::programs_for(std::int64_t span) const {
  const std::int64_t rows = shape_.owns_keys ? problem_.keys : problem_.queries * fold();
  if (!problem_.is_packed()) return cdiv(rows, span);
  if (!(shape_.owns_keys ? problem_.options.key_starts : problem_.options.query_starts)) {
    return cdiv(rows, span) * problem_.batches;
  }
  // Each sequence that has a token may end in a tile that is nearly empty.
  const std::int64_t sequences = std::min(problem_.batches + kSpareSequences, rows / fold());
  return (rows + sequences * (span - 1)) / span;
}

Grid Sweep::grid(std::int64_t heads, std::int64_t batches) const {
  return {programs_, heads, (problem_.is_packed() ? 1 : batches) * shape_.splits};
}

Arg Sweep::records(const Scratch& scratch, std::size_t offset, std::int64_t count) const {
  return problem_.is_packed() ? Arg(scratch.tensor(offset, i32, {count, kRecordFields})) : Arg(nullptr);
}

std::optional<TensorView> Sweep::lists(const Scratch& scratch) const {
  if (problem_.options.mask.empty()) return std::nullopt;
  return scratch.tensor(lists_, i32, list_shape_);
}

void Sweep::prepare(const Scratch& scratch) const {
  const AttentionOptions& options = problem_.options;
  const Arg slots = records(scratch, slots_, programs_);
  if (problem_.is_packed()) {
    Arguments arguments;
    arguments.add({slots, records(scratch, sequences_, problem_.batches + kSpareSequences)});
    arguments.table(options.query_starts, 1).table(options.key_starts, 1).table(options.lengths, 1);
    arguments.add({problem_.batches, problem_.queries, problem_.keys, shape_.owns_keys, fold(), span(), programs_});
    library_kernel({.file = "attention_sequences.tc",
                    .name = "share_out",
                    .constants = sequence_constants(options),
                    .assumes_nothing = true})
        .launch(problem_.stream, 1, arguments.list());
  }
  if (options.mask.empty()) return;
  Arguments arguments;
  if (!shape_.owns_keys) arguments.add({shape_.splits, split_step()});
  append_problem(arguments, slots, lists(scratch), list_shape_[0]);
  kernel("attention_lists.tc", shape_.owns_keys ? "list_query_tiles" : "list_key_tiles",
         {shape_.tiling.queries, shape_.tiling.keys}, {})
      .launch(problem_.stream, grid(list_shape_[1], list_shape_[0]), arguments.list());
}

void Sweep::launch(const Scratch& scratch, std::string_view file, std::string_view name, Constants constants,
                   Arguments own) const {
  append_problem(own, records(scratch, slots_, programs_), lists(scratch), problem_.batches);
  kernel(file, name, shape_.tiling, std::move(constants))
      .launch(problem_.stream, grid(grid_heads(), problem_.batches), own.list());
}

void Sweep::launch_for_sequences(const Scratch& scratch, std::string_view file, std::string_view name,
                                 const Tiling& tiling, std::int64_t programs, Constants constants,
                                 Arguments own) const {
  const std::int64_t sequences = problem_.batches + (problem_.is_packed() ? kSpareSequences : 0);
  append_problem(own, records(scratch, sequences_, sequences), std::nullopt, problem_.batches);
  kernel(file, name, tiling, std::move(constants))
      .launch(problem_.stream, {programs, problem_.key_heads, sequences}, own.list());
}

void Sweep::append_problem(Arguments& arguments, const Arg& records, const std::optional<TensorView>& lists,
                           std::int64_t batches) const {
  const AttentionOptions& options = problem_.options;
  const auto side = [](const std::optional<std::int64_t>& keys) { return std::min(keys.value_or(0), kMaxTokens); };
  const double cap = options.softcap.value_or(1);
  const TensorView* seed = tensor_in(options.seed);
  arguments.table(options.lengths, 1).add({records, batches, problem_.queries, problem_.keys});
  arguments.add({problem_.heads, problem_.group, problem_.features, problem_.value_features, problem_.softmax_scale(),
                 problem_.scale / cap, cap, side(options.window.left), side(options.window.right),
                 static_cast<std::uint32_t>(std::ldexp(options.dropout, 32)),
                 factor_in(options.v_scale) / (1 - options.dropout),
                 options.seed && seed == nullptr ? runtime::number_argument(*options.seed->number()) : Arg(0),
                 seed != nullptr ? Arg(*seed) : Arg(nullptr)});
  arguments.tensor(lists).add({kMinusZero});
  for (int i = 0; i < count(options.inputs); ++i) {
    if (const TensorView* tensor = expressions_.inputs[i].tensor()) {
      arguments.tensor(*tensor);
    } else {
      arguments.add({runtime::number_argument(*options.inputs[i].value.number())});
    }
  }
}

Kernel Sweep::kernel(std::string_view file, std::string_view name, const Tiling& tiling, Constants constants,
                     bool is_sequel) const {
  const AttentionOptions& options = problem_.options;
  std::ranges::copy(sequence_constants(options), std::back_inserter(constants));
  constants.insert(constants.end(), {{"T", problem_.dtype},
                                     {"KV", problem_.k.dtype()},
                                     {"FACTOR", problem_.rescales_queries() ? f16 : problem_.dtype},
                                     {"SINK", options.sinks ? options.sinks->dtype() : f32},
                                     {"D", shape_.key_width},
                                     {"DV", padded(problem_.value_features)},
                                     {"TM", tiling.queries},
                                     {"TN", tiling.keys},
                                     {"FOLDS_HEADS", shape_.folds_heads},
                                     {"TAKES_PAIRS", takes_pairs_},
                                     {"SPLITS_KEYS", shape_.splits > 1},
                                     {"CAUSAL", options.causal},
                                     {"BOUNDS_AHEAD", problem_.bounds_ahead()},
                                     {"BOUNDS_BEHIND", options.window.left.has_value()},
                                     {"CHANGES_SCORES", problem_.changes_scores()},
                                     {"HAS_CAP", options.softcap.has_value()},
                                     {"HAS_TANH_UNIT", problem_.arch() > 0},
                                     {"HAS_SCORE", !options.score.empty()},
                                     {"HAS_MASK", !options.mask.empty()},
                                     {"HAS_SINKS", options.sinks.has_value()},
                                     {"HAS_DROPOUT", options.dropout > 0},
                                     {"SEED_IS_ON_DEVICE", tensor_in(options.seed) != nullptr}});
  return library_kernel({.file = file,
                         .name = name,
                         .constants = std::move(constants),
                         .generated = expressions_.source,
                         .num_warps = tiling.warps,
                         .num_stages = tiling.stages,
                         // Few queries make short kernels, between which the gaps count.
                         .dependent_launch = shape_.splits > 1,
                         .is_sequel = is_sequel});
}

}  // namespace tw::ops::attn
