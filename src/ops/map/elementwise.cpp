#include "ops/map/elementwise.hpp"

#include <algorithm>

#include "ops/map/tiling.hpp"
#include "runtime/plans/recorder.hpp"
#include "support/bits.hpp"

namespace tw::ops {
namespace {

/// What kernels/map.tc peels to.
constexpr int kLineBytes = 128;
constexpr TileShape kFlatTile = {1, 512, 4};
/// Past this many lanes for each element, dividing to find coordinates is the lesser waste.
constexpr double kWorstOverhang = 5;

int first_output(const Space& space) {
  return static_cast<int>(std::ranges::find_if(space.ports, &Port::is_output) - space.ports.begin());
}

/// The fastest axis of the first tensor for which that is not axis 0, or else 0.
int transposed_axis(const Space& space) {
  for (const Port& port : space.ports) {
    int fastest = 0;
    for (int axis = 1; axis < space.rank; ++axis) {
      if (port.strides[axis] != 0 && std::abs(port.strides[axis]) < std::abs(port.strides[fastest])) fastest = axis;
    }
    if (fastest != 0) return fastest;
  }
  return 0;
}

bool starts_on_sectors(const Space& space, const Port& port) {
  constexpr int kSectorBytes = 32;
  std::int64_t starts = port.origin();
  for (int axis = 1; axis < space.rank; ++axis) starts |= port.strides[axis];
  return starts % (kSectorBytes / size_of(port.dtype)) == 0;
}

TileFamily tiles_for(Device device, const Space& space, bool transposes) {
  if (!is_gpu(device)) {
    if (transposes) return {16384, 64, 0};
    return device.kind() == Device::Kind::Cpu ? TileFamily{16384, 16384, 0} : TileFamily{1024, 1024, 0};
  }
  const auto [least, most] = element_sizes(space, 0);
  // Rows that start inside a sector share it with another tile, so fewer and longer rows are better.
  if (transposes && !starts_on_sectors(space, space.ports[first_output(space)])) {
    return most == 1 ? TileFamily{4096, 128, 8} : TileFamily{8192, 256, 8};
  }
  // DRAM wants long runs on the side that is read, whose neighbouring tiles are far apart in time.
  if (transposes) return {most > 2 ? 4096 : 8192, 64, 8};
  // Two vectors a thread.
  const int elements = std::min(4096 / least, 8192 / most);
  return {elements, elements, 4};
}

/// The first output's lines can always be peeled to start on a vector. The others go along if they all then do too.
void plan_peeling(const Space& space, Form& form) {
  const int leader = first_output(space);
  if (form.tile.rows > 1 || form.ports[leader].steps[0] != Step::One) return;
  const Port& output = space.ports[leader];
  bool are_alike = true;
  for (int i = 0; i < count(space.ports); ++i) {
    const Port& port = space.ports[i];
    if (form.ports[i].steps[0] != Step::One) continue;
    std::int64_t differences = port.origin() - output.origin();
    for (int axis = 1; axis < space.rank; ++axis) differences |= port.strides[axis] - output.strides[axis];
    are_alike &= differences % (kVectorBytes / size_of(port.dtype)) == 0;
  }
  form.peels = true;
  for (int i = 0; i < count(form.ports); ++i) {
    form.ports[i].is_aligned = i == leader || (are_alike && form.ports[i].steps[0] == Step::One);
  }
}

void launch(const Stream& stream, const Form& form, const Space& space, std::string_view functions, const Grid& grid,
            std::int64_t size) {
  std::vector<Arg> args;
  args.reserve(2 + Dims::kMaxRank + space.ports.size() * (1 + space.rank));
  args.emplace_back(size);
  append_extents(args, space, 0, space.rank);
  launch_form(stream, form, space, functions, grid, std::move(args));
}

}  // namespace

void run_elementwise(const Stream& stream, Space& space, std::string_view functions, bool any_layout) {
  any_layout |= runtime::current_attempt(stream.device()).is_general;
  const int given_rank = space.rank;
  const int leader = first_output(space);
  space.simplify(leader);
  while (space.rank < std::max(any_layout ? given_rank : 0, 1)) space.add_axis(false);
  std::int64_t size = 1;
  for (int axis = 0; axis < space.rank; ++axis) size *= space.axes[axis].extent;

  const int across = transposed_axis(space);
  if (across > 1) space.move_axis(across, 1);
  const std::int64_t columns = space.axes[0].extent;
  const std::int64_t rows = space.rank > 1 ? space.axes[1].extent : 1;
  const std::int64_t planes = size / (rows * columns);
  Form form = general_form(space);
  form.tile = tiles_for(stream.device(), space, across != 0).fit(rows, columns);

  const double overhang = covered(form.tile, rows, columns) / static_cast<double>(rows * columns);
  // A CPU skips what lies past the bounds, and has no vector division.
  const bool tiles_waste = is_gpu(stream.device()) && planes > 1 && overhang > kWorstOverhang;
  if (any_layout || tiles_waste) {
    form.walk = Walk::Flat;
    form.tile = kFlatTile;
    return launch(stream, form, space, functions, cdiv(size, kFlatTile.columns), size);
  }

  form.has_aliases = space.has_aliases();
  learn_steps(space, 0, form.tile.rows > 1 && space.rank > 1 ? 1 : -1, form);
  if (is_gpu(stream.device()) && !learn_alignment(space, form)) plan_peeling(space, form);
  const std::int64_t peel = form.peels ? kLineBytes / size_of(space.ports[leader].dtype) - 1 : 0;
  launch(stream, form, space, functions, {cdiv(columns + peel, form.tile.columns), cdiv(rows, form.tile.rows), planes},
         size);
}

}  // namespace tw::ops
