#include "cuda/target.hpp"

#include <algorithm>
#include <array>

#include "support/bits.hpp"

namespace tw::cuda {
namespace {

constexpr int kKiB = 1024;

// clang-format off
constexpr auto kTargets = std::to_array<Target>({
  // arch  shared      threads blocks fp8    basics TMA    clusters multicast wgmma  setmaxnreg
  {  80,   163 * kKiB, 2048,   32,    false, false, false, false,   false,    false, false},
  {  86,    99 * kKiB, 1536,   16,    false, false, false, false,   false,    false, false},
  {  87,   163 * kKiB, 1536,   16,    false, false, false, false,   false,    false, false},
  {  88,    99 * kKiB, 1536,   16,    false, false, false, false,   false,    false, false},
  {  89,    99 * kKiB, 1536,   24,    true,  false, false, false,   false,    false, false},
  {  90,   227 * kKiB, 2048,   32,    true,  true,  true,  true,    true,     true,  true},
  { 100,   227 * kKiB, 2048,   32,    true,  true,  true,  true,    true,     false, true},
  { 120,    99 * kKiB, 1536,   24,    true,  true,  true,  true,    false,    false, true},
});
// clang-format on

/// A GPU that has no row counts as the latest before it that has.
Target row_of(int arch) {
  const auto later = std::ranges::upper_bound(kTargets, arch, {}, &Target::arch);
  return later == kTargets.begin() ? kTargets.front() : later[-1];
}

}  // namespace

Target Target::of(int arch, const CodegenOptions& options) {
  Target target = row_of(arch);
  // It belongs to one family of GPUs at a time.
  target.moves_registers = target.moves_registers && arch / 10 == target.arch / 10;
  target.arch = arch;
  if (options.path_of_arch > 0) {
    const Target other = row_of(options.path_of_arch);
    target.shared_limit = std::min(target.shared_limit, other.shared_limit);
    target.threads_per_multiprocessor = std::min(target.threads_per_multiprocessor, other.threads_per_multiprocessor);
    for (bool Target::*has : {&Target::has_fp8, &Target::has_sm90_basics, &Target::has_tma, &Target::has_clusters,
                              &Target::has_multicast, &Target::has_wgmma, &Target::moves_registers})
      target.*has = target.*has && other.*has;
  }
  if (options.force_sm80_path)
    target.has_tma = target.has_clusters = target.has_multicast = target.has_wgmma = target.moves_registers = false;
  return target;
}

int Target::blocks_with(int shared_bytes, int threads, int registers) const {
  // Each of four schedulers has a quarter of the registers, and gives them to warps in eights.
  const int warps = kRegistersPerMultiprocessor / 4 / (32 * round_up(std::max(registers, 1), 8)) * 4;
  return std::min({blocks_with(shared_bytes), threads_per_multiprocessor / threads, blocks_per_multiprocessor,
                   warps * 32 / threads});
}

}  // namespace tw::cuda
