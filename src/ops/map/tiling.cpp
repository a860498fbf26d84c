#include "ops/map/tiling.hpp"

#include <algorithm>

#include "support/bits.hpp"

namespace tw::ops {
namespace {

/// Lanes past the end move no memory, so a good deal of them is cheaper than shorter runs.
constexpr double kHarmlessOverhang = 1.7;

Step step_of(std::int64_t stride) { return stride >= 0 && stride <= 2 ? static_cast<Step>(stride) : Step::Any; }

bool wants_vectors(const Form& form, const PortForm& port) {
  const bool counts = port.role == Role::Input || (port.role >= Role::Output && form.fold.kind.empty());
  return counts && std::ranges::count(port.steps, Step::One) > 0;
}

bool is_aligned(const Port& port, const PortForm& known, int rank) {
  std::int64_t starts = port.origin();
  for (int axis = 0; axis < rank; ++axis) {
    if (known.steps[axis] != Step::One) starts |= port.strides[axis];
  }
  return starts % (kVectorBytes / size_of(port.dtype)) == 0;
}

}  // namespace

double covered(const TileShape& tile, std::int64_t rows, std::int64_t columns) {
  return static_cast<double>(cdiv(rows, tile.rows) * tile.rows) *
         static_cast<double>(cdiv(columns, tile.columns) * tile.columns);
}

TileShape TileFamily::fit(std::int64_t rows, std::int64_t columns) const {
  std::array<TileShape, 16> choices;
  int number = 0;
  const auto offer = [&](int width) {
    if (width >= 1 && width <= elements) choices[number++] = {elements / width, width, warps};
  };
  offer(best_columns);
  for (int factor = 4; factor < 4 * elements; factor *= 4) {
    if (best_columns < elements && best_columns * factor / 4 < elements)
      offer(std::min(best_columns * factor, elements));
    if (best_columns > 1 && factor / 4 < best_columns) offer(std::max(best_columns / factor, 1));
  }
  double least = covered(choices[0], rows, columns);
  for (int i = 1; i < number; ++i) least = std::min(least, covered(choices[i], rows, columns));
  return *std::ranges::find_if(
      choices, [&](const TileShape& tile) { return covered(tile, rows, columns) <= kHarmlessOverhang * least; });
}

std::pair<int, int> element_sizes(const Space& space, int axis) {
  int least = 8;
  int most = 1;
  for (const Port& port : space.ports) {
    if (port.tensor == nullptr || port.strides[axis] == 0) continue;
    least = std::min(least, size_of(port.dtype));
    most = std::max(most, size_of(port.dtype));
  }
  return {std::min(least, most), most};
}

void learn_steps(const Space& space, int column_axis, int row_axis, Form& form) {
  for (int i = 0; i < count(space.ports); ++i) {
    const Port& port = space.ports[i];
    PerAxis<Step>& steps = form.ports[i].steps;
    // An output keeps its axes, and with them its mask, also where their extent is 1.
    const auto learn = [&](int axis, bool any_constant) {
      const Step step = step_of(port.strides[axis]);
      if (steps[axis] == Step::Any && (step == Step::Zero ? !port.is_output() : any_constant)) steps[axis] = step;
    };
    learn(column_axis, true);
    if (row_axis >= 0) learn(row_axis, steps[column_axis] == Step::Any);
  }
}

bool learn_alignment(const Space& space, Form& form) {
  for (int i = 0; i < count(space.ports); ++i) {
    if (wants_vectors(form, form.ports[i]) && !is_aligned(space.ports[i], form.ports[i], space.rank)) return false;
  }
  for (PortForm& port : form.ports) port.is_aligned = wants_vectors(form, port);
  return true;
}

}  // namespace tw::ops
