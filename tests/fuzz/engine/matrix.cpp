#include "fuzz/engine/products.hpp"

namespace tw::fuzz {

Matrix::Matrix(Draft& draft, std::string_view name, DType type, Role role, std::array<Axis, 2> axes, int summed,
               const std::string& batch)
    : draft_(draft), choices_(draft.choices), axes_(std::move(axes)) {
  choices_.nested([&] {
    pointer_ = draft.buffer(name, type, Contents::Whole, false, choices_.chance(6) ? choices_.between(1, 7) : 0);
    choose_edges(role, summed);
    lay_out(batch);
  });
}

void Matrix::choose_edges(Role role, int summed) {
  for (int axis = 0; axis < 2; ++axis) {
    const bool is_ragged = axes_[axis].extent != axes_[axis].padded();
    const int free = role == Role::Factor && axis != summed && axes_[axis].extent > 0 ? 1 : 0;
    const int unmasked = is_ragged ? 2 * free : 12;
    edges_[axis] = static_cast<Edge>(choices_.weighted({16, unmasked, 3 * free, free, 3 * free, free}));
    if (role == Role::Factor && !is_ragged && choices_.chance(5)) edges_[axis] = Edge::Shared;
    if (edges_[axis] == Edge::Shared) sharers_ = choices_.pick({2, 8, 8, 128});
    if (role == Role::Factor && choices_.chance(4))
      lower_bounds_[axis] = draft_.integer(choices_.pick({1, 8, 19}), "low");
    if (edges_[axis] != Edge::Gathered) continue;
    const Pointer table = draft_.buffer("rows", i32, Contents::Permutation);
    draft_.reach(table, {0, axes_[axis].padded() - 1});
    tables_[axis] = table.name;
  }
  if (role == Role::Owned) return;
  if (choices_.chance(6)) fill_ = "1";
  is_transposed_ = choices_.chance(15);
  if (choices_.chance(6))
    condition_ = choices_.pick({"get_program_id(0) != 1", "{0} % 3 != 0", "{0} >= {1}", "{1} / 8 != 1"});
}

void Matrix::lay_out(const std::string& batch) {
  std::array<int, 2> extents{};
  for (int axis = 0; axis < 2; ++axis) {
    const bool overhangs = edges_[axis] == Edge::Unmasked || edges_[axis] == Edge::Gathered;
    extents[axis] = overhangs ? axes_[axis].padded() : std::max(axes_[axis].extent, 1);
  }
  const int inner = choices_.chance(45) ? 0 : 1;
  const int step = choices_.chance(2) ? 2 : 1;
  const int dense = extents[inner] * step;
  const int aligned = round_up(dense, 16);
  const int pitches[] = {aligned, aligned + 16, dense, dense + 1, -aligned};
  const int pitch = pitches[choices_.weighted({20, 4, 4, 1, 1})];
  strides_[inner] = draft_.integer(step, "stride");
  strides_[1 - inner] = draft_.integer(pitch, "stride");
  Range offsets = Range{0, extents[inner] - 1} * step + Range{0, extents[1 - inner] - 1} * pitch;
  if (!batch.empty()) {
    const int size = round_up(offsets.span(), choices_.chance(10) ? 1 : 16);
    offset_ = fmt::format(" + {} * {}", batch, draft_.integer(size, "stride"));
    offsets = offsets + Range{0, draft_.sample.grid[2] - 1} * size;
  }
  if (choices_.chance(4)) {
    // A start that only the device knows.
    const Pointer table = draft_.buffer("start", i32, Contents::Whole);
    const bool is_reduced = choices_.chance(30);
    draft_.reach(table, {0, 3});
    offset_ +=
        is_reduced ? fmt::format(" + (*({} + 0 ... 4))[max] * 16", table.name) : fmt::format(" + *{} * 16", table.name);
    offsets = offsets + Range{-kWholeBound, kWholeBound} * 16;
  }
  draft_.reach(pointer_, offsets);
}

std::string Matrix::coordinates(int axis, const std::string& index) const {
  switch (edges_[axis]) {
    case Edge::Wrapped: return fmt::format("({} % {})", index, axes_[axis].limit);
    case Edge::Clamped: return fmt::format("min({}, {} - 1)", index, axes_[axis].limit);
    case Edge::Gathered: return fmt::format("(*({} + {}))", tables_[axis], index);
    case Edge::Zeroed: return fmt::format("({0} < {1} ? {0} : 0)", index, axes_[axis].limit);
    case Edge::Shared: return fmt::format("({} / {})", index, sharers_);
    default: return index;
  }
}

std::string Matrix::addresses(const std::string& start, const std::array<std::string, 2>& indices) const {
  std::string text = start + offset_;
  for (int axis = 0; axis < 2; ++axis) {
    text += fmt::format(" + {}{}", coordinates(axis, indices[axis]), subscript(axis));
    if (strides_[axis] != "1") text += " * " + strides_[axis];
  }
  return text;
}

std::string Matrix::mask() const {
  std::string text;
  for (int axis = 0; axis < 2; ++axis) {
    const std::string index = axes_[axis].index + subscript(axis);
    if (edges_[axis] == Edge::Masked) text += fmt::format(" && {} < {}", index, axes_[axis].limit);
    if (!lower_bounds_[axis].empty()) text += fmt::format(" && {} >= {}", index, lower_bounds_[axis]);
  }
  if (!condition_.empty()) {
    text +=
        " && " + fmt::format(fmt::runtime(condition_), axes_[0].index + subscript(0), axes_[1].index + subscript(1));
  }
  return text.empty() ? "" : text.substr(4);
}

Shape Matrix::loaded_shape() const {
  return is_transposed_ ? Shape{axes_[1].tile, axes_[0].tile} : Shape{axes_[0].tile, axes_[1].tile};
}

void Matrix::prepare(int moving, const std::string& first) {
  if (!choices_.chance(55) || edges_[moving] > Edge::Unmasked) return;
  moving_ = moving;
  carried_ = draft_.fresh_name("p");
  std::array indices = {axes_[0].index, axes_[1].index};
  indices[moving] = first;
  draft_.line("{}* {}{} = {};", spelling(pointer_.type), carried_, brackets(loaded_shape()),
              addresses(pointer_.name, indices));
}

std::string Matrix::load(DType type) {
  std::string tile = fmt::format("*({})", carried_.empty() ? addresses(pointer_.name) : carried_);
  if (const std::string condition = mask(); !condition.empty())
    tile = fmt::format("{} ? {} : {}", condition, tile, fill_);
  const std::string name = draft_.fresh_name("t");
  draft_.line("{} {}{} = {}({});", spelling(type), name, brackets({axes_[0].tile, axes_[1].tile}),
              is_transposed_ ? "^" : "", tile);
  return name;
}

void Matrix::advance() {
  if (!carried_.empty()) draft_.line("{} += {} * {};", carried_, axes_[moving_].tile, strides_[moving_]);
}

}  // namespace tw::fuzz
