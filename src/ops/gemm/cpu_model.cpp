// The cost of a product on a CPU. Only the ratios among these figures matter, and they vary little between processors.
#include <algorithm>
#include <cmath>

#include "cpu/few_rows.hpp"
#include "cpu/isa.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/repack.hpp"
#include "support/bits.hpp"

namespace tw::ops {
namespace {

constexpr double kVectorProductSeconds = 0.19e-9;
/// In inner products: for a vector of weights, and for each sum at the end of a step.
constexpr double kUnpackingSeconds = 0.4e-9;
constexpr double kSumOfLanesSeconds = 2e-9;
constexpr double kLaunchSeconds = 3e-6;
constexpr double kProgramSeconds = 0.1e-6;
/// For an element of an operand that is read where it lies, of a sum that is cleared or stored, and of a part.
constexpr double kInPlaceSeconds = 0.04e-9;
constexpr double kSumSeconds = 0.15e-9;
constexpr double kPartSeconds = 0.5e-9;
/// To start reading a row of a tile of B, where those are contiguous: the hardware's prefetcher has not seen it coming.
constexpr double kRowSeconds = 5e-9;
/// What an element costs beyond its packing, when it is packed once for all programs and so goes through memory.
constexpr double kSharingSeconds = 0.35e-9;

/// The one tile that is planned with shared packing, which keeps the kernels few.
constexpr GemmTile kSharingTile{192, 256, 128};

/// For so few rows B is not packed, and the sums are added in another order than in any other tile.
bool has_inner_products(const GemmProblem& problem, const GemmTile& tile) {
  return tile.m <= cpu::kMostInnerProductRows ||
         (problem.elements_in_word() > 1 && cpu::has_rows_for_long_words(tile.m, tile.k / problem.elements_in_word()));
}

std::vector<GemmTile> inner_product_tiles(const GemmProblem& problem) {
  constexpr int kLeastDepth = 128;
  // Each tile of rows unpacks the weights anew, which is dearest where they must be scaled and then rounded.
  const int most_rows = !problem.weights ? 32 : (problem.weights->scale ? cpu::kMostInnerProductRows : 16);
  const bool suits = problem.k >= kLeastDepth && !problem.is_row_invariant && !problem.is_asked_to_split &&
                     !problem.block_scales && problem.m <= most_rows * (problem.group_sizes ? problem.batches() : 1) &&
                     !must_repack(problem, problem.b) && feed_of(problem, problem.b) == Feed::Crosswise;
  if (!suits) return {};
  // Long steps read B in long runs. But each program widens a whole step of A, so a short k gets a short one.
  const int step = problem.k <= 1024 ? 1024 : 4096;
  if (problem.weights) return {{1, 64, step}, {cpu::kMostInnerProductRows, 64, step}};
  // With nothing to unpack, it pays more to keep the rows of A near.
  const int in_word = problem.elements_in_word();
  std::vector<GemmTile> tiles = {{1, 64, 4096}, {cpu::kMostInnerProductRows, 32, 1024 * in_word}};
  if (in_word > 1 && !problem.uses_amx()) tiles.push_back({16, 64, 1024 * in_word});
  return tiles;
}

/// It multiplies 16 vectors of words in a cycle, where a core otherwise takes two.
constexpr double kGainOfAmx = 8;

double packing_seconds(const GemmProblem& problem, const Factor& factor) {
  const Feed feed = feed_of(problem, factor);
  if (feed == Feed::Gathered || (problem.weights && &factor == &problem.b)) return 1e-9;
  return (feed == Feed::Crosswise ? 0.35e-9 : 0.2e-9) / problem.elements_in_word();
}

class Estimator {
 public:
  Estimator(const GemmProblem& problem, const GemmConfig& config)
      : problem_(problem), config_(config), at_(problem, config), threads_(problem.attempt.multiprocessors) {}

  double seconds() {
    const double a_element = take(problem_.a, config_.repacks_a);
    const GemmTile& tile = config_.tile;
    const bool reads_rows = !config_.repacks_b && feed_of(problem_, problem_.b) == Feed::Best;
    const double b_element = take(problem_.b, config_.repacks_b) + (reads_rows ? kRowSeconds / tile.n : 0);
    const int vector_bytes = cpu::register_bytes(problem_.isa());
    const double lanes = static_cast<double>(vector_bytes) / size_of(problem_.epilogue.sum_type);
    const auto program = [&](double rows, double columns, double depth) {
      if (has_inner_products(problem_, tile))
        return kProgramSeconds + columns * inner_products_seconds(rows, depth, lanes);
      const double products = rows * std::max(columns, 2 * lanes) * depth * kVectorProductSeconds / lanes /
                              problem_.elements_in_word() / (problem_.uses_amx() ? kGainOfAmx : 1);
      // What lies outside the matrix is filled with zeros, for a part of the cost.
      const double padded_depth = std::max<double>(depth, tile.k);
      const double packing = (0.75 * rows * depth + 0.25 * tile.m * padded_depth) * a_element +
                             (0.75 * columns * depth + 0.25 * tile.n * padded_depth) * b_element;
      return kProgramSeconds + products + packing + tile.m * tile.n * kSumSeconds;
    };
    const double depth = static_cast<double>(problem_.k) / static_cast<double>(at_.slices);
    const double longest = program(std::min<double>(problem_.m, tile.m), std::min<double>(problem_.n, tile.n), depth);
    const double mean =
        program(mean_of(problem_.m, at_.likely_tiles_down), mean_of(problem_.n, at_.tiles_across), depth);
    const double programs = at_.likely_tiles * at_.slices;
    // Threads take programs as they become free, so they end within about half a program of each other.
    const double shared_out = mean * programs / threads_ + longest * (threads_ - 1) / (2 * threads_);
    total_ += std::max(longest, std::min(longest * std::ceil(programs / threads_), shared_out));
    if (at_.slices > 1) total_ += kLaunchSeconds + programs * tile.m * tile.n * kPartSeconds / threads_;
    return total_;
  }

 private:
  static double mean_of(double length, double tiles) { return length / std::max(1.0, tiles); }

  /// For one column of B, by those rows and the rest of their blocks.
  double inner_products_seconds(double rows, double depth, double lanes) const {
    const int block = std::min(config_.tile.m, cpu::kMostInnerProductRows);
    const double vectors = depth / lanes / (problem_.weights ? 1 : problem_.elements_in_word());
    const double to_fetch = problem_.weights ? kUnpackingSeconds : kVectorProductSeconds;
    return vectors * to_fetch +
           std::ceil(rows / block) * block *
               (vectors * kVectorProductSeconds + std::ceil(depth / config_.tile.k) * kSumOfLanesSeconds);
  }

  /// Counts the repacking, and returns what each element then costs a program.
  double take(const Factor& factor, bool repacks) {
    const double packing = packing_seconds(problem_, factor);
    if (!repacks) return packing;
    const PackedForm form(problem_, factor, config_.tile);
    total_ += kLaunchSeconds + form.bytes() * (packing + kSharingSeconds) / size_of(form.type) / threads_;
    return form.is_in_tiles && size_of(form.type) >= 4 ? kInPlaceSeconds : 0.2e-9 / problem_.elements_in_word();
  }

  const GemmProblem& problem_;
  const GemmConfig& config_;
  Division at_;
  int threads_;
  double total_ = 0;
};

class CpuModel final : public CostModel {
 public:
  std::vector<GemmTile> tiles(const GemmProblem& problem, bool, bool is_tuning) const override {
    // The interpreter computes every element of a tile.
    if (problem.device.kind() == Device::Kind::Interpreter) return {{32, 32, 128}};
    std::vector<GemmTile> tiles = {{16, 64, 128}, {64, 64, 128},   {128, 128, 128},
                                   kSharingTile,  {256, 256, 128}, {problem.uses_amx() ? 512 : 384, 512, 128}};
    if (is_tuning || feed_of(problem, problem.b) == Feed::Best) tiles.push_back({16, 512, 128});
    if (problem.uses_amx()) tiles.push_back({64, 16, 128});
    if (is_tuning) tiles.insert(tiles.end(), {{16, 256, 128}, {96, 256, 128}, {512, 512, 128}});
    // A longer step loads and stores the sums less often, and cores with AVX-512 have the cache for it.
    const int least_factor = problem.isa().has(cpu::Feature::Avx512) && problem.a.multiplied_as == f32 ? 2 : 1;
    for (GemmTile& tile : tiles)
      tile.k *= std::max(least_factor, problem.elements_in_word()) * (problem.uses_amx() ? 2 : 1);
    std::ranges::copy(inner_product_tiles(problem), std::back_inserter(tiles));
    return tiles;
  }

  std::int64_t wave(const GemmProblem& problem, const GemmTile&) const override {
    return problem.attempt.multiprocessors;
  }

  bool is_worth_weighing(const GemmProblem& problem, const GemmConfig& config) const override {
    const bool shares_a = config.repacks_a && !must_repack(problem, problem.a);
    const bool shares_b = config.repacks_b && !must_repack(problem, problem.b);
    if (has_inner_products(problem, config.tile) && (shares_a || config.repacks_b)) return false;
    // AMX outruns the fetching of a shared copy, so a large tile that packs for itself is faster.
    if (problem.uses_amx() && (shares_a || shares_b)) return false;
    // A program copies contiguous rows of A for less than it would cost to fetch them from a shared copy.
    if (config.splits_last_wave || (shares_a && feed_of(problem, problem.a) == Feed::Best)) return false;
    return (!shares_a && !shares_b) || (config.tile.m == kSharingTile.m && config.repacks_b);
  }

  double seconds(const GemmProblem& problem, const GemmConfig& config) const override {
    return Estimator(problem, config).seconds();
  }
};

}  // namespace

const CostModel& cpu_cost_model() {
  static const auto* model = new CpuModel;
  return *model;
}

}  // namespace tw::ops
