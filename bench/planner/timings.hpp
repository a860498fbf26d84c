// Timings of the candidates for many products, by which a cost model is judged where there is no GPU.
#pragma once

#include <istream>
#include <string>

#include "tilewright/gemm.hpp"

namespace tw::bench {

/// A bf16 product whose A and D are in row-major order.
struct Shape {
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  bool b_by_columns = true;

  /// What `name` gives, or nothing at the end of the input.
  static std::optional<Shape> read(std::istream& input);

  std::string name() const;
  std::int64_t elements() const;

  bool operator<(const Shape& other) const { return name() < other.name(); }
};

/// The matrices of a shape, each on lines of its own, in `Shape::elements()` of some memory.
struct Matrices {
  Matrices(const TensorView& memory, std::int64_t first, const Shape& shape);

  TensorView a, b, d;
};

/// Stands for the peer where a timing names its configuration.
inline constexpr std::string_view kPeer = "cuBLAS";

/// Prints sizes that models have, and others.
void list_shapes(int count, unsigned seed);

/// Times the peer and the likeliest candidates for each shape. Prints the shape, microseconds and the configuration.
void collect(Device device, std::istream& shapes);

/// Prints how far this build's choices for an H100 fall behind the fastest that was timed, and behind the peer.
void score(std::istream& timings);

}  // namespace tw::bench
