#include "ops/gemm/product.hpp"

#include <algorithm>
#include <numeric>

#include "ops/gemm/lookups.hpp"
#include "ops/gemm/one_row.hpp"
#include "ops/sources.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

/// The piece of a tile that one program of gemm_finish adds up.
constexpr GemmTile kPiece{.m = 8, .n = 64, .k = 8, .num_warps = 4};

/// On a GPU, only a tile of so many rows is loaded ahead of its step.
constexpr int kScalesInStep = 8;

constexpr int kTilesInBand = 8;

/// The number of that schedule. A tile with no room for it gets the usual one.
constexpr int kDotsInPairs = 12;

/// As gemm_strips.tc has them.
constexpr int kStripFields = 4;

std::uint64_t reciprocal_of(std::int64_t divisor) { return divisor == 0 ? 0 : (std::uint64_t{1} << 63) / divisor + 1; }

/// Such a kernel is slower if it lets the next start early. Weights of 4 bits take longer to unpack than to fetch.
bool is_bound_by_memory(const GemmProblem& problem) {
  constexpr std::int64_t kMostRows = 128;
  constexpr std::int64_t kLeastElements = 8 << 20;
  const bool has_nibbles = problem.packed ? problem.packed->form.bits == 4 : problem.b.packing == GemmPacking::Nibbles;
  return problem.m <= kMostRows && problem.n * problem.k >= kLeastElements && !has_nibbles && !problem.is_grouped();
}

void append(Constants& constants, const Constants& more) {
  constants.insert(constants.end(), more.begin(), more.end());
}

Constants tile_constants(const GemmTile& tile, int halves = 1) {
  return {{"TM", tile.m}, {"TN", tile.n / halves}, {"TK", tile.k}, {"TILES_IN_BAND", kTilesInBand}};
}

}  // namespace

Product::Product(const GemmProblem& problem, const GemmConfig& config)
    : problem_(problem),
      config_(config),
      division_(problem, config),
      epilogue_(problem.epilogue, config.tile.m, config.tile.n, layout_) {
  if (config.repacks_a) repacked_a_.emplace(problem, problem.a, config.tile, layout_);
  if (config.repacks_b) repacked_b_.emplace(problem, problem.b, config.tile, layout_);
  if (division_.split_tiles > 0) {
    const Grid grid = batch_grid(division_.split_tiles, problem.epilogue.d);
    const std::int64_t tiles = problem.group_sizes ? division_.all_tiles : grid.x * grid.y * grid.z;
    parts_ = tiles * division_.slices * config.tile.m * config.tile.n;
    parts_offset_ = layout_.add(parts_ * size_of(problem.epilogue.sum_type));
    arrivals_ = is_split(SplitKMode::Serial) ? tiles : 0;
    arrivals_offset_ = layout_.add(arrivals_ * size_of(i32));
  }
  if (problem.group_sizes) strips_offset_ = layout_.add(strips() * kStripFields * size_of(i32));
  const std::string epilogue = problem.epilogue.source();
  kernel_ = make_kernel(epilogue);
  if (is_split(SplitKMode::Parallel)) finish_ = make_finish(epilogue);
}

Constants Product::type_constants() const {
  const DType a_type = repacked_a_ ? repacked_a_->form().type : problem_.a.multiplied_as;
  const DType b_type = repacked_b_ ? repacked_b_->form().type : problem_.b.multiplied_as;
  Constants constants = {{"A_TYPE", a_type},
                         {"B_TYPE", b_type},
                         {"ESTIMATES", problem_.epilogue.has_estimates()},
                         {"A_IN_TILES", repacked_a_ && repacked_a_->form().is_in_tiles},
                         {"B_IN_TILES", repacked_b_ && repacked_b_->form().is_in_tiles},
                         {"SUM", problem_.epilogue.sum_type},
                         {"TF32", problem_.allows_tf32},
                         {"XOR_BITS", problem_.counts_different_bits},
                         {"GATED", problem_.epilogue.is_gated},
                         {"BATCHED", problem_.batches() > 1 || problem_.attempt.is_general}};
  // One step's sum of bytes fits 32 bits, however long k is.
  const bool are_wide_integers = is_integer(problem_.a.view.dtype()) && size_of(problem_.a.view.dtype()) > 1;
  if (are_wide_integers) {
    constants.push_back({"WIDENS_TO", problem_.epilogue.sum_type});
  } else if (a_type != b_type && !(is_fp8(a_type) && is_fp8(b_type))) {
    constants.push_back({"WIDENS_TO", is_integer(a_type) ? i32 : problem_.epilogue.sum_type});
  }
  return constants;
}

Constants Product::array_forms() const {
  const GemmArrays& arrays = *problem_.arrays;
  const Epilogue& epilogue = problem_.epilogue;
  Constants constants = array_constants(arrays);
  append(constants, {{"A_FORM", repacked_a_ ? "STRIDED" : array_form(arrays, problem_.a.view, "a")},
                     {"B_FORM", repacked_b_ ? "STRIDED" : array_form(arrays, problem_.b.view, "b")},
                     {"C_FORM", epilogue.c ? array_form(arrays, with_usual_strides(*epilogue.c), "c") : "STRIDED"},
                     {"D_FORM", array_form(arrays, with_usual_strides(epilogue.d), "out")}});
  return constants;
}

/// The kernel's parameters for the call's B and its scales. A group finds its B in memory, and a copy is not constant.
std::vector<std::string> Product::constant_tensors() const {
  const bool is_copied = (problem_.is_transposed ? repacked_a_ : repacked_b_).has_value();
  if (!problem_.has_constant_b || !problem_.is_for_gpu() || problem_.is_grouped() || is_copied) return {};
  std::vector<std::string> names = {problem_.is_transposed ? "a" : "b"};
  if (problem_.packed || (unpacks_in_loop() && problem_.weights->scale)) names.emplace_back("scale");
  if (unpacks_in_loop() && problem_.weights->zero) names.emplace_back("zero");
  if (problem_.block_scales) names.emplace_back("b_scale");
  return names;
}

Kernel Product::make_kernel(const std::string& epilogue) const {
  LibraryKernel wanted{.file = "gemm.tc", .name = "gemm", .constants = type_constants(), .generated = epilogue};
  wanted.num_warps = config_.tile.num_warps;
  wanted.num_stages = config_.tile.num_stages;
  wanted.dependent_launch = !is_bound_by_memory(problem_);
  wanted.constant_tensors = constant_tensors();
  // A tile of 64 rows is slower so.
  if (problem_.block_scales && config_.tile.m != 64) wanted.schedule = kDotsInPairs;
  wanted.fuse_multiply_add = problem_.epilogue.may_fuse();
  append(wanted.constants, tile_constants(config_.tile, problem_.halves()));
  append(wanted.constants, lookup_constants(problem_, config_.tile.n / problem_.halves()));
  if (unpacks_in_loop() && problem_.streams_weights(config_.tile)) {
    append(wanted.constants, {{"FEW_ROWS", true}, {"HAS_16_LANES", problem_.isa().has(cpu::Feature::Avx512)}});
  }
  if (problem_.packed) {
    append(wanted.constants, problem_.packed->form.constants());
    append(wanted.constants, {{"FOR_GPU", problem_.is_for_gpu()}, {"GROUP", problem_.packed->form.group}});
  } else if (unpacks_in_loop()) {
    if (is_fp8(problem_.b.view.dtype())) wanted.constants.push_back({"FP8_TYPE", problem_.b.view.dtype()});
    append(wanted.constants,
           {{"WEIGHT_BITS", problem_.b.packing == GemmPacking::Nibbles ? 4 : 8},
            {"IS_SIGNED", problem_.b.view.dtype() == i8},
            {"FOR_GPU", problem_.is_for_gpu()},
            {"SPAN", std::gcd(problem_.weights->group, config_.tile.k / (problem_.is_for_gpu() ? kScalesInStep : 1))}});
    append_scale_constants(wanted.constants, *problem_.weights);
  }
  if (problem_.is_grouped()) {
    wanted.file = "gemm_groups.tc";
    wanted.name = problem_.arrays ? "gemm_arrays" : "gemm_row_groups";
    append(wanted.constants, problem_.arrays ? array_forms() : Constants{{"HAS_STRIPS", true}});
  }
  if (config_.tile == one_row_tile(problem_)) {
    shape_for_one_row(problem_, config_.tile, wanted);
  } else if (is_split(SplitKMode::Serial)) {
    wanted.constants.push_back({"SPLIT", "SERIAL"});
  } else {
    // On a GPU one kernel serves with and without a split, which halves those that a server compiles.
    const bool may_split =
        problem_.is_for_gpu() && problem_.can_split() && !problem_.group_sizes && !problem_.epilogue.is_gated;
    wanted.constants.push_back({"SPLIT", may_split || is_split(SplitKMode::Parallel) ? "PARALLEL" : "NEVER"});
  }
  return library_kernel(wanted);
}

Kernel Product::make_finish(const std::string& epilogue) const {
  Constants constants = type_constants();
  append(constants, tile_constants(kPiece));
  constants.push_back({"SPLIT", "PARALLEL"});
  return library_kernel({.file = "gemm.tc",
                         .name = "gemm_finish",
                         .constants = constants,
                         .generated = epilogue,
                         .num_warps = kPiece.num_warps,
                         .fuse_multiply_add = problem_.epilogue.may_fuse(),
                         // Such products come in chains, and the next can prefetch only if this admits it.
                         .is_sequel = problem_.has_constant_b});
}

void Product::queue(const Stream& stream) const {
  const Scratch scratch(stream, layout_.bytes());
  // Each tile's last slice leaves its counter at 0 again.
  scratch.clear(arrivals_offset_, arrivals_ * size_of(i32));
  epilogue_.start(stream, scratch);
  run(stream, scratch);
  epilogue_.finish(stream, scratch);
}

void Product::run(const Stream& stream, const Scratch& scratch) const {
  if (problem_.epilogue.d.size() == 0) return;
  Operands operands{problem_.a.view, problem_.b.view};
  if (repacked_a_) {
    operands.a = repacked_a_->run(stream, scratch);
  } else if (problem_.is_complex()) {
    operands.a = reinterpreted(operands.a, problem_.a.multiplied_as);
  }
  if (repacked_b_) {
    operands.b = repacked_b_->run(stream, scratch);
  } else if (unpacks_in_loop()) {
    operands.b = reinterpreted(operands.b, u32);
  }
  if (problem_.is_grouped()) return run_groups(stream, operands, scratch);
  for (std::int64_t number = 0; number < launches_for(problem_.epilogue.d); ++number) {
    run_tiles(stream, operands, number, scratch);
  }
}

std::vector<Arg> Product::operand_arguments(const Operands& operands, std::int64_t number) const {
  std::vector<Arg> args;
  args.reserve(48);
  append_matrices(args, operands.a, number, repacked_a_ ? repacked_a_->form().run() : 1);
  append_matrices(args, operands.b, number, repacked_b_ ? repacked_b_->form().run() : 1);
  if (const std::optional<Packed>& packed = problem_.packed) {
    append_matrices(args, reinterpreted(packed->scales, packed->form.scale_word()), number);
  } else if (unpacks_in_loop()) {
    append_scale_arguments(args, *problem_.weights, number);
  }
  append_lookups(args, problem_, number);
  return args;
}

Arg Product::parts_in(const Scratch& scratch) const {
  return parts_ > 0 ? Arg(scratch.tensor(parts_offset_, problem_.epilogue.sum_type, {parts_})) : nullptr;
}

Arg Product::arrivals_in(const Scratch& scratch) const {
  return arrivals_ > 0 ? Arg(scratch.tensor(arrivals_offset_, i32, {arrivals_})) : nullptr;
}

void Product::run_tiles(const Stream& stream, const Operands& operands, std::int64_t number,
                        const Scratch& scratch) const {
  const Division& at = division_;
  const TensorView& d = problem_.epilogue.d;
  const Arg parts = parts_in(scratch);
  const Arg arrivals = arrivals_in(scratch);
  const auto append_tiles = [&](std::vector<Arg>& args, std::int64_t first, std::int64_t tiles, std::int64_t slices) {
    args.insert(args.end(), {problem_.m, problem_.n / problem_.halves(), problem_.k, at.tiles_down, at.tiles_across,
                             reciprocal_of(kTilesInBand * at.tiles_across), reciprocal_of(at.tiles_down % kTilesInBand),
                             first, tiles, slices});
  };
  const auto multiply = [&](std::int64_t first, std::int64_t tiles, std::int64_t slices, std::int64_t steps) {
    if (tiles == 0) return;
    std::vector<Arg> args = operand_arguments(operands, number);
    append_tiles(args, first, tiles, slices);
    args.insert(args.end(), {steps, reciprocal_of(tiles), parts, arrivals});
    epilogue_.append_arguments(args, scratch, number);
    kernel_->launch(stream, batch_grid(tiles * slices, d), args);
  };
  multiply(0, at.whole_tiles, 1, at.steps);
  multiply(at.whole_tiles, at.split_tiles, at.slices, at.slice_steps);
  if (!finish_) return;

  std::vector<Arg> args;
  append_tiles(args, at.whole_tiles, at.split_tiles, at.slices);
  args.insert(args.end(), {config_.tile.m, config_.tile.n, parts});
  epilogue_.append_arguments(args, scratch, number);
  const std::int64_t pieces = at.split_tiles * cdiv(config_.tile.m, kPiece.m) * cdiv(config_.tile.n, kPiece.n);
  finish_->launch(stream, batch_grid(pieces, d), args);
}

TensorView Product::list_strips(const Stream& stream, const Scratch& scratch) const {
  const TensorView& sizes = *problem_.group_sizes;
  const TensorView table = scratch.tensor(strips_offset_, i32, {strips(), kStripFields});
  library_kernel({.file = "gemm_strips.tc", .name = "list_strips", .constants = {{"SIZE_TYPE", sizes.dtype()}}})
      .launch(stream, problem_.batches() + 1, table, strips(), sizes, sizes.strides()[0], problem_.m, config_.tile.m);
  return table;
}

void Product::run_groups(const Stream& stream, const Operands& operands, const Scratch& scratch) const {
  std::vector<Arg> args = operand_arguments(operands, 0);
  args.insert(args.end(), {problem_.m, problem_.n / problem_.halves(), problem_.k});
  if (const auto& arrays = problem_.arrays) {
    args.insert(args.end(), {arrays->a, arrays->b, pointer_to(arrays->c), arrays->d, pointer_to(arrays->sizes),
                             pointer_to(arrays->pitches), problem_.batches()});
  } else {
    args.insert(args.end(),
                {list_strips(stream, scratch), division_.slice_steps, parts_in(scratch), arrivals_in(scratch)});
  }
  epilogue_.append_arguments(args, scratch);
  kernel_->launch(stream, {division_.all_tiles, division_.slices}, args);
}

}  // namespace tw::ops
