// The built-ins that are composed of other operations, and asserts and prints.
#include "fuzz/engine/general.hpp"
#include "ir/ir.hpp"

namespace tw::fuzz {

std::string General::operation(DType type, const Shape& shape) {
  const int tile = shape.empty() ? 0 : 1;
  switch (choices_.weighted({2 * tile, 3 * tile, count(shape) < 3 ? 3 : 0, 2 * tile, count(shape) == 1 ? 2 : 0, 2})) {
    case 0: return sorting(type, shape);
    case 1: return combination(type, shape);
    case 2: return search(type, shape);
    case 3: {
      const char* direction = choices_.pick({"scan", "reverse_scan"});
      const std::string tile_name = named(i32, shape);
      return cast(type, shape, fmt::format("{}({}, last_odd, {})", direction, tile_name, choices_.below(count(shape))));
    }
    case 4: {
      const Shape counted = any_shape(1);
      const std::string keys = fmt::format("{} % {}", named(integer_type(), counted), shape[0] + 2);
      return cast(type, shape, fmt::format("histogram({}, {}, {})", keys, shape[0], named(boolean, counted)));
    }
    default: return scrambling(type, shape);
  }
}

std::string General::sorting(DType type, const Shape& shape) {
  const int axis = choices_.below(count(shape));
  const int kind = choices_.below(3);
  Shape source = shape;
  if (kind == 2 && 4 * ir::element_count(shape) <= max_elements_) source[axis] *= choices_.between(1, 4);
  const std::string tile = named(type, source);
  if (kind == 2) return fmt::format("{}({}, {}, {})", type == i32 ? "argtopk" : "topk", tile, shape[axis], axis);
  return fmt::format("{}({}, {})", kind == 0 ? "sort" : "sort_descending", tile, axis);
}

std::string General::combination(DType type, const Shape& shape) {
  const int axis = choices_.below(count(shape));
  const int kind = choices_.weighted({1, shape[axis] > 1 ? 2 : 0, shape.back() % 2 == 0 ? 2 : 0});
  if (kind == 0) return fmt::format("flip({}, {})", named(type, shape), axis);
  Shape front = shape;
  if (kind == 2) {
    front.back() /= 2;
    const std::string even = named(type, front);
    return fmt::format("interleave({}, {})", even, named(type, front));
  }
  Shape back = shape;
  front[axis] = choices_.chance(50) ? choices_.between(1, shape[axis] - 1) : shape[axis] / 2;
  back[axis] -= front[axis];
  const std::string first = named(type, front);
  return fmt::format("cat({}, {}, {})", first, named(type, back), axis);
}

/// Each of these drops an axis.
std::string General::search(DType type, const Shape& shape) {
  const int kind = choices_.below(5);
  Shape source = shape;
  if (kind == 0) {
    source.push_back(2);
    const std::string pairs = named(type, source);
    return fmt::format("split({}, {})", pairs, choices_.below(2));
  }
  const int axis = choices_.below(count(shape) + 1);
  const int extent = choices_.pick(extents_);
  source.insert(source.begin() + axis, ir::element_count(shape) * extent > max_elements_ ? 2 : extent);
  const std::string tile = named(kind <= 2 ? any_type() : integer_type(), source);
  constexpr std::string_view kCalls[] = {"argmax({}, {})", "argmin({}, {})", "xor_sum({}, {})",
                                         "reduce({}, either, {})"};
  return cast(type, shape, fmt::format(fmt::runtime(kCalls[kind - 1]), tile, axis));
}

/// Elementwise functions whose every bit is fixed.
std::string General::scrambling(DType type, const Shape& shape) {
  const std::string_view formula = choices_.pick({"randint({1}, {0})", "rand({1}, {0}, 3)", "brev({0})", "ffs({0})",
                                                  "byte_perm({0}, {1}, {1})", "rhadd({0}, {1})", "cast_rz<bf16>({0})",
                                                  "cast_ru<half>({0})", "ll2float_rd({0})", "div_rz({0}, {1})"});
  const std::string first = named(integer_type(), shape);
  return cast(type, shape, fmt::format(fmt::runtime(formula), first, named(i32, shape)));
}

/// The log is compared as memory is, so one program writes it, and it holds no NaN.
void General::message() {
  const Shape shape = any_shape();
  if (choices_.chance(50)) return draft_.line("assert({});", value(boolean, shape));
  const std::string first = named(integer_type(), shape);
  draft_.line("print(\"\", {}, {});", first, loose_value(boolean, shape));
}

}  // namespace tw::fuzz
