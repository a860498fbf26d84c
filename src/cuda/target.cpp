#include "cuda/target.hpp"

#include <algorithm>
#include <array>

namespace tw::cuda {
namespace {

constexpr int kKiB = 1024;

// clang-format off
constexpr auto kTargets = std::to_array<Target>({
  // arch  shared      threads  fp8    basics TMA    clusters multicast wgmma  setmaxnreg
  {  80,   163 * kKiB, 2048,    false, false, false, false,   false,    false, false},
  {  86,    99 * kKiB, 1536,    false, false, false, false,   false,    false, false},
  {  87,   163 * kKiB, 1536,    false, false, false, false,   false,    false, false},
  {  88,    99 * kKiB, 1536,    false, false, false, false,   false,    false, false},
  {  89,    99 * kKiB, 1536,    true,  false, false, false,   false,    false, false},
  {  90,   227 * kKiB, 2048,    true,  true,  true,  true,    true,     true,  true},
  { 100,   227 * kKiB, 2048,    true,  true,  false, false,   false,    false, false},
  { 120,    99 * kKiB, 1536,    true,  true,  false, false,   false,    false, false},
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
  target.arch = arch;
  if (options.force_sm80_path)
    target.has_tma = target.has_clusters = target.has_multicast = target.has_wgmma = target.moves_registers = false;
  return target;
}

}  // namespace tw::cuda
