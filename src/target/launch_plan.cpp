#include "target/launch_plan.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace tw {

std::int64_t HostExpr::evaluate(std::span<const Bits> arguments) const {
  // Two spare slots let every function be handed three operands.
  std::array<Bits, kMaxDepth + 2> stack{};
  int depth = 0;
  for (const Step& step : steps) {
    if (step.kind == Step::Kind::Apply) {
      depth -= ir::info(step.fn.fn).operands;
      stack[depth] = ir::evaluate(step.fn, stack[depth], stack[depth + 1], stack[depth + 2]);
    } else {
      stack[depth] = step.kind == Step::Kind::Argument ? arguments[step.value] : step.value;
    }
    ++depth;
  }
  return static_cast<std::int64_t>(stack[0]);
}

std::optional<TensorMap> TensorMapPlan::evaluate(std::span<const Bits> arguments) const {
  // Coordinates are i32, which keeps extents below the 2^32 that the encoder would take.
  constexpr std::int64_t kMaxExtent = (std::int64_t{1} << 31) - 1;
  constexpr std::int64_t kStrideLimit = std::int64_t{1} << 40;
  TensorMap map{count(dimensions), element_bytes, swizzle_bytes, static_cast<Bits>(base.evaluate(arguments))};
  if (map.base == 0 || map.base % 16 != 0) return std::nullopt;
  for (int i = 0; i < map.rank; ++i) {
    const std::int64_t extent = dimensions[i].extent.evaluate(arguments);
    const std::int64_t stride = dimensions[i].stride.evaluate(arguments);
    if (extent < 1 || extent > kMaxExtent) return std::nullopt;
    if (i > 0 && (stride <= 0 || stride >= kStrideLimit || stride % 16 != 0)) return std::nullopt;
    map.extents[i] = extent;
    map.strides[i] = stride;
    map.box[i] = dimensions[i].box;
  }
  return map;
}

std::optional<BlockGrid> LaunchPlan::block_grid(const GridSize& programs, int multiprocessors,
                                                std::int64_t number) const {
  BlockGrid grid{.params = {.programs = programs}};
  if (blocks_per_multiprocessor > 0) {
    if (number > 0) return std::nullopt;
    std::int64_t resident = std::int64_t{multiprocessors} * blocks_per_multiprocessor;
    const std::int64_t plane = std::min(resident, std::int64_t{programs[0]} * programs[1]);
    resident = std::min(resident, plane * programs[2]);
    const bool even = programs[0] % 2 == 0 || programs[1] % 2 == 0 || programs[2] % 2 == 0;
    if (pairs && even && resident > 1) grid.cluster = 2;
    grid.blocks = {static_cast<std::uint32_t>(resident - resident % grid.cluster), 1, 1};
    return grid;
  }
  constexpr std::int64_t kMaxSide = 65535;
  const std::int64_t most_y = kMaxSide / blocks;
  const std::int64_t slices_y = ceil_div<std::int64_t>(programs[1], most_y);
  // Programs start in order, x fastest, since one may wait for an earlier one. So a plane that is cut goes alone.
  const std::int64_t most_z = slices_y > 1 ? 1 : kMaxSide;
  const std::int64_t y = number % slices_y * most_y;
  const std::int64_t z = number / slices_y * most_z;
  if (z >= programs[2]) return std::nullopt;
  grid.blocks = {static_cast<std::uint32_t>(programs[0]),
                 static_cast<std::uint32_t>(std::min(programs[1] - y, most_y) * blocks),
                 static_cast<std::uint32_t>(std::min(programs[2] - z, most_z))};
  grid.cluster = blocks;
  grid.cluster_axis = 1;
  grid.params.first_y = static_cast<std::int32_t>(y);
  grid.params.first_z = static_cast<std::int32_t>(z);
  return grid;
}

}  // namespace tw
