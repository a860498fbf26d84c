// The product family: loops that load tiles and multiply them, which become rings of stages. All data are small whole
// numbers, so every order of summation gives the same result.
#pragma once

#include "fuzz/engine/draft.hpp"

namespace tw::fuzz {

void write_product(Draft& draft);

/// One axis of the problem, as the kernel sees it.
struct Axis {
  std::string index;  ///< The vector of this tile's coordinates.
  std::string limit;  ///< The extent, as the kernel spells it.
  int tile = 16;
  int extent = 16;

  int padded() const { return std::max(round_up(extent, tile), tile); }
};

/// A matrix in memory, and one way to address a tile of it.
class Matrix {
 public:
  enum class Role : std::uint8_t {
    Factor,  ///< Its edges are handled in any way that a real kernel might choose.
    Owned,   ///< It is written, so a tile covers its own elements and no others.
  };

  /// `batch` is the batch's number, or empty. `summed` is the axis that a dot sums over, or -1.
  Matrix(Draft& draft, std::string_view name, DType type, Role role, std::array<Axis, 2> axes, int summed,
         const std::string& batch);

  const Pointer& pointer() const { return pointer_; }
  /// Writes what belongs before the loop along axis `moving`. `first` is that axis's coordinates in the first step.
  void prepare(int moving, const std::string& first);
  /// Declares a variable with the current tile as `type`, and returns its name.
  std::string load(DType type);
  /// Writes what belongs at the end of the loop.
  void advance();
  /// `start` is the matrix's pointer or an alias.
  std::string addresses(const std::string& start) const { return addresses(start, {axes_[0].index, axes_[1].index}); }
  std::string mask() const;

 private:
  enum class Edge : std::uint8_t { Masked, Unmasked, Wrapped, Clamped, Gathered, Zeroed, Shared };

  void choose_edges(Role role, int summed);
  void lay_out(const std::string& batch);
  std::string coordinates(int axis, const std::string& index) const;
  std::string addresses(const std::string& start, const std::array<std::string, 2>& indices) const;
  std::string subscript(int axis) const { return along(is_transposed_ ? 1 - axis : axis, 2); }
  Shape loaded_shape() const;

  Draft& draft_;
  Choices& choices_;
  std::array<Axis, 2> axes_;
  Pointer pointer_;
  std::array<Edge, 2> edges_{};
  std::array<std::string, 2> strides_;
  std::array<std::string, 2> lower_bounds_;
  std::array<std::string, 2> tables_;
  std::string offset_;
  std::string fill_ = "0";
  int sharers_ = 1;             ///< The neighbours that read one element, where an edge is Shared.
  std::string condition_;       ///< A further part of the mask, over the indices {0} and {1}.
  bool is_transposed_ = false;  ///< The tile is loaded the other way round, and turned in registers.
  std::string carried_;
  int moving_ = 0;
};

}  // namespace tw::fuzz
