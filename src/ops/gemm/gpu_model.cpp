// The cost of a product on a GPU. The figures are fitted to timings of tiles and splits on Hopper, so as to rank them
// well; memory is an H200's. Other GPUs are taken to be like it for each multiprocessor, with tensor cores of half the
// speed.
#include <algorithm>
#include <cmath>

#include "cuda/schedule/ring_depth.hpp"
#include "ops/gemm/gpu_tiles.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/repack.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

constexpr double kLaunchSeconds = 1.98e-6;
constexpr double kPairSeconds = 0.49e-6;
constexpr double kFinishSeconds = 2.09e-6;
/// For the slices of a last wave, which start only when all whole tiles have ended.
constexpr double kSecondLaunchSeconds = 4.2e-6;
/// Between two tiles of a block, and for each of their sums that goes to D.
constexpr double kTileSeconds = 0.107e-6;
constexpr double kSumSeconds = 51e-12;
/// How much longer a sum takes to a part, from a tile whose rows are no whole boxes of TMA, and from a transposed one.
constexpr double kSumsToPart = 1.78;
constexpr double kSumsByThreads = 1.04;
constexpr double kTransposedSums = 1.4;
/// Two crews hide all epilogues but the last, which one warpgroup makes alone.
constexpr double kCrewsEnd = 1.35;
constexpr double kCrewsStep = 0.94;
/// For each element of a part, over the whole GPU.
constexpr double kPartSeconds = 1.7e-12;
/// From the start of a copy to its stage's release, but for the products.
constexpr double kStageSeconds = 1.05e-6;
/// For each multiplication, and each byte of its operand.
constexpr double kWgmmaSeconds = 0.135e-12;
/// Where threads load the operands of tensor cores, and where they scale each step's product.
constexpr double kStepSeconds = 51e-9;
constexpr double kScaledStepSeconds = 90e-9;
/// For each weight.
constexpr double kUnpackSeconds = 30e-12;
constexpr double kPackedUnpackSeconds = 21e-12;
/// How much longer wgmma takes when every multiprocessor runs it than when one does.
constexpr double kCrowding = 0.19;
/// For each step after the first wave, and its bytes. Long work holds a card at its power limit, where small tiles cost
/// more.
constexpr double kHotStepSeconds = 14e-9;
constexpr double kHotByteSeconds = 0.09e-12;

// Bytes a second, for each multiprocessor.
constexpr double kMemoryRate = 34e9;
constexpr double kCacheRate = 120e9;
constexpr double kCopyRate = 261e9;  ///< Of one that has L2 to itself.

/// How the compiler will lay a tile's stages out.
struct Stages {
  Stages(const GemmProblem& problem, const GemmTile& tile) {
    constexpr int kShared = 227 << 10;
    const double b_bytes = problem.can_unpack_in_loop() ? 1 : size_of(problem.b.multiplied_as);
    const int bytes = tile.k * static_cast<int>(std::bit_ceil<unsigned>(tile.m) * size_of(problem.a.multiplied_as) +
                                                std::bit_ceil<unsigned>(tile.n) * b_bytes);
    // The compiler transposes a tile of few rows.
    warpgroups = tile.m > 64 || (tile.m < 64 && tile.n > 64) ? 2 : 1;
    has_crews = is_for_hopper(problem) && tile.num_warps == kWarpsOfCrew;
    const int warps = 4 * warpgroups;
    const cuda::RingDepth ring =
        cuda::ring_depth(kShared, cuda::staging_bytes(warps), bytes, tile.m <= 64 && tile.n <= 64);
    blocks = ring.blocks_per_multiprocessor;
    depth = is_for_hopper(problem) ? ring.stages : 4;
    may_pair = is_for_hopper(problem) && cuda::is_worth_pairing(bytes, warps);
  }

  int warpgroups;
  int blocks;  ///< On a multiprocessor.
  int depth;
  bool may_pair;
  bool has_crews;
};

/// Of things that overlap, but not perfectly.
double overlapped(std::initializer_list<double> times) {
  double powers = 0;
  for (const double time : times) powers += time * time * time * time;
  return std::sqrt(std::sqrt(powers));
}

class Estimator {
 public:
  Estimator(const GemmProblem& problem, const GemmConfig& config)
      : problem_(problem),
        tile_(config.tile),
        at_(problem, config),
        stages_(problem, config.tile),
        multiprocessors_(problem.attempt.multiprocessors),
        tiles_down_(at_.likely_tiles_down),
        is_bound_by_threads_(multiplier_of(problem) == Multiplier::Scalar || (problem.weights && !config.repacks_b)) {
    step_seconds_ = multiply_seconds();
    take(problem.a, config.repacks_a, problem.m / std::max(1.0, tiles_down_), tile_.m);
    take(problem.b, config.repacks_b, problem.n / std::max<double>(1, at_.tiles_across), tile_.n);
    // With few stages, copies wait for the products.
    if (stages_.depth <= 3 && multiplier_of(problem) == Multiplier::TensorCores)
      step_seconds_ *= step_split_bytes_ > 0 ? 1.21 : 1.04;
  }

  double seconds() const {
    const double batches = problem_.group_sizes ? 1 : problem_.batches();
    const double tiles_each = problem_.group_sizes && at_.tiles_down > 0 ? tiles_down_ / at_.tiles_down : batches;
    const double whole = tiles_each * at_.whole_tiles;
    const double parts = tiles_each * at_.split_tiles * at_.slices;
    const double all_steps = std::max(1.0, whole * at_.steps + parts * at_.slice_steps);
    const double result_bytes = batches * problem_.m * problem_.n * size_of(real_type_of(problem_.epilogue.d.dtype()));
    const double step_memory = (operand_bytes_ + result_bytes) / all_steps;
    const double sum_cost = !is_power_of_two(tile_.m) ? kTransposedSums : (tile_.n % 64 == 0 ? 1 : kSumsByThreads);
    const double unsplit = repack_seconds_ + kLaunchSeconds + launch(whole, at_.steps, sum_cost, step_memory);
    if (parts == 0) return unsplit;
    return unsplit + (whole > 0 ? kSecondLaunchSeconds : 0) + launch(parts, at_.slice_steps, kSumsToPart, step_memory) +
           kFinishSeconds + parts * tile_.m * tile_.n * kPartSeconds;
  }

 private:
  bool is_bound_by_wgmma() const {
    return is_for_hopper(problem_) && multiplier_of(problem_) == Multiplier::TensorCores && !is_bound_by_threads_;
  }

  double multiply_seconds() const {
    const double products = static_cast<double>(tile_.m) * tile_.n * tile_.k;
    const double loads = 1.0 / tile_.m + 1.0 / tile_.n;
    const int bytes = size_of(problem_.a.multiplied_as);
    switch (multiplier_of(problem_)) {
      case Multiplier::Scalar: return products * 4.4e-12 * (1 + 20 * loads);
      case Multiplier::Doubles: return products * 3e-12 * (1 + 24 * loads);
      case Multiplier::TensorCores: break;
    }
    const double by_wgmma = products * bytes * kWgmmaSeconds;
    // One warpgroup leaves the tensor cores idle while it scales.
    if (is_bound_by_wgmma() && problem_.block_scales)
      return kScaledStepSeconds + by_wgmma * (stages_.warpgroups == 1 ? 1.7 : 1);
    if (is_bound_by_wgmma()) return by_wgmma * (stages_.has_crews ? kCrewsStep : 1);
    if (problem_.packed && is_for_hopper(problem_)) {
      const double unpacking = tile_.n * tile_.k * kPackedUnpackSeconds;
      // Of two warpgroups, one unpacks while the other multiplies.
      const bool overlaps = tile_.n > 64 || stages_.blocks > 1;
      return kStepSeconds + (overlaps ? std::hypot(by_wgmma, unpacking) : by_wgmma + unpacking);
    }
    return kStepSeconds + products * bytes * (is_for_hopper(problem_) ? 0.153e-12 : 0.25e-12 * (1 + 20 * loads));
  }

  /// Counts the loads of an operand, of which a tile has `rows` of `side` inside the matrix.
  void take(const Factor& factor, bool repacks, double rows, int side) {
    const bool is_b = &factor == &problem_.b;
    const double stored_size = factor.packing == GemmPacking::None ? size_of(real_type_of(factor.view.dtype())) : 0.5;
    const double size = repacks ? size_of(factor.multiplied_as) : stored_size;
    const double matrices = problem_.group_sizes ? (is_b ? std::min(problem_.batches(), problem_.m) : 1)
                                                 : distinct_matrices(problem_, factor);
    operand_bytes_ += matrices * (is_b ? problem_.n : problem_.m) * problem_.k * size;
    double bytes = rows * tile_.k * size;
    // Columns are fetched in whole lines, whatever the tile's width.
    if (is_b && column_stride_of(factor.view) != 1 && tile_.n % 64 != 0) bytes *= 1.96;
    // Even the rows that a short tile lacks take time.
    step_bytes_ += is_b ? bytes : side * tile_.k * size;
    if (is_b && tiles_down_ > 1) step_shared_bytes_ = bytes;
    if (repacks) {
      const double packed = PackedForm(problem_, factor, tile_).bytes();
      repack_seconds_ += kLaunchSeconds + packed * (1 + stored_size / size) / (kMemoryRate * multiprocessors_);
      return;
    }
    const std::int64_t alignment = alignment_of(problem_, factor);
    if (alignment < 128) step_split_bytes_ += bytes * (alignment < 32 ? 2.16 : 0.43);
    // With two warpgroups, one unpacks while the other multiplies.
    if (is_b && problem_.weights && !(problem_.packed && is_for_hopper(problem_)))
      step_seconds_ += tile_.n * tile_.k * kUnpackSeconds / stages_.warpgroups;
    step_seconds_ += side * tile_.k * copy_seconds(factor);
  }

  /// What an element costs a block whose threads must copy it.
  double copy_seconds(const Factor& factor) const {
    const Feed feed = feed_of(problem_, factor);
    if (feed == Feed::Best) return problem_.arrays ? 2e-12 : 0;
    if (feed != Feed::Unaligned) return feed == Feed::Crosswise ? 150e-12 : 500e-12;
    const double alignment = std::min<double>(16, alignment_of(problem_, factor));
    return alignment < 4 ? 300e-12 : 80e-12 * size_of(factor.view.dtype()) / alignment;
  }

  double launch(double programs, double steps, double sum_cost, double step_memory) const {
    if (programs == 0) return 0;
    const double share = programs / multiprocessors_;
    double turns = problem_.group_sizes ? std::max(1.0, share + 0.5) : std::ceil(share);
    // Where threads do the arithmetic, a small block alone leaves them waiting for their own results.
    if (turns == 1 && is_bound_by_threads_ && tile_.m * tile_.n <= 64 * 64) turns = 1.3;
    const double waves = std::ceil(programs / (multiprocessors_ * stages_.blocks));
    const double steps_each = programs * steps / multiprocessors_;
    const bool is_paired = stages_.may_pair && std::fmod(programs, 2) == 0;
    // Multicast halves what split rows cost a block, and spares L2 a third of B.
    const double bytes = step_bytes_ + step_split_bytes_ * (is_paired ? 0.53 : 1);
    const double from_cache = bytes - (is_paired ? 0.32 * step_shared_bytes_ : 0);
    const double hot_seconds = kHotStepSeconds + from_cache * kHotByteSeconds;
    double busy = turns * steps * step_seconds_;
    if (is_bound_by_wgmma()) busy += steps * (kCrowding * share * step_seconds_ + (turns - 1) * hot_seconds);
    const double waiting = waves * steps * kStageSeconds / (stages_.depth - 1);
    const double loop = overlapped({busy, waiting, turns * steps * bytes / kCopyRate,
                                    steps_each * from_cache / kCacheRate, steps_each * step_memory / kMemoryRate});
    const double ends =
        (stages_.has_crews ? kCrewsEnd : waves) * (kTileSeconds + tile_.m * tile_.n * sum_cost * kSumSeconds);
    return (is_paired ? kPairSeconds : 0) + loop + ends;
  }

  const GemmProblem& problem_;
  const GemmTile& tile_;
  Division at_;
  Stages stages_;
  int multiprocessors_;
  double tiles_down_;
  double step_seconds_ = 0;
  double step_bytes_ = 0;
  /// The further cost of rows that do not start on lines of the cache, or even on its sectors of 32 bytes.
  double step_split_bytes_ = 0;
  double step_shared_bytes_ = 0;  ///< Those that a pair of blocks fetches once.
  bool is_bound_by_threads_;
  double operand_bytes_ = 0;
  double repack_seconds_ = 0;
};

class GpuModel final : public CostModel {
 public:
  std::vector<GemmTile> tiles(const GemmProblem& problem, bool unpacks_in_loop, bool is_tuning) const override {
    return gpu_tiles(problem, unpacks_in_loop, is_tuning);
  }

  std::int64_t wave(const GemmProblem& problem, const GemmTile&) const override {
    return problem.attempt.multiprocessors;
  }

  /// Where B is large, an operand that would take plain loads is always repacked, which keeps the kernels few.
  bool is_worth_weighing(const GemmProblem& problem, const GemmConfig& config) const override {
    constexpr std::int64_t kLargeElements = 1 << 18;
    const auto is_slow = [&](const Factor& factor) { return feed_of(problem, factor) != Feed::Best; };
    if (problem.n * problem.k < kLargeElements || multiplier_of(problem) != Multiplier::TensorCores) return true;
    return (config.repacks_a || problem.a_rows || !is_slow(problem.a)) &&
           (config.repacks_b || problem.weights || !is_slow(problem.b));
  }

  double seconds(const GemmProblem& problem, const GemmConfig& config) const override {
    return Estimator(problem, config).seconds();
  }
};

}  // namespace

const CostModel& gpu_cost_model() {
  static const auto* model = new GpuModel;
  return *model;
}

}  // namespace tw::ops
