#include "planner/timings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/bits.hpp"
#include "support/report.hpp"

namespace tw::bench {
namespace {

std::int64_t in_lines(std::int64_t elements) { return round_up<std::int64_t>(elements, 128); }

TensorView matrix_at(const TensorView& memory, std::int64_t first, const Dims& shape, const Dims& strides) {
  return {memory.device(), static_cast<std::uint16_t*>(memory.data()) + first, bf16, shape, strides};
}

}  // namespace

std::optional<Shape> Shape::read(std::istream& input) {
  if ((input >> std::ws).eof()) return std::nullopt;
  Shape shape;
  std::string layout;
  input >> shape.m >> shape.n >> shape.k >> layout;
  if (std::min({shape.m, shape.n, shape.k}) < 1 || (layout != "NT" && layout != "NN"))
    refuse("a line must start with a shape, such as '128 4096 1024 NT'");
  shape.b_by_columns = layout == "NT";
  return shape;
}

std::string Shape::name() const { return fmt::format("{} {} {} {}", m, n, k, b_by_columns ? "NT" : "NN"); }

std::int64_t Shape::elements() const { return in_lines(m * k) + in_lines(k * n) + in_lines(m * n); }

Matrices::Matrices(const TensorView& memory, std::int64_t first, const Shape& shape)
    : a(matrix_at(memory, first, {shape.m, shape.k}, {shape.k, 1})),
      b(matrix_at(memory, first + in_lines(shape.m * shape.k), {shape.k, shape.n},
                  shape.b_by_columns ? Dims{1, shape.k} : Dims{shape.n, 1})),
      d(matrix_at(memory, first + shape.elements() - in_lines(shape.m * shape.n), {shape.m, shape.n}, {shape.n, 1})) {}

}  // namespace tw::bench
