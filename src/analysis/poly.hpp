#pragma once

#include <compare>
#include <functional>

#include "ir/ir.hpp"

namespace tw::analysis {

/// An unknown of a polynomial that describes a tile: a coordinate of that tile, or a value that is taken as given.
struct Atom {
  /// Null for a coordinate. Otherwise its elements count as the integers that they are in their own type.
  const ir::Value* value = nullptr;
  /// For a coordinate, its axis. For a value, the axis of the described tile along which each of its own axes runs,
  /// or -1 where its extent is 1.
  std::vector<int> axes;

  static Atom coordinate(int axis) { return {nullptr, {axis}}; }
  /// A value, described in its own shape.
  static Atom of(const ir::Value* value);

  bool is_coordinate() const { return value == nullptr; }
  bool is_scalar() const { return axes.empty(); }
  bool varies_along(int axis) const;
  /// Which of its own axes runs along `axis` of the described tile, or -1.
  int own_axis(int axis) const;
  /// The same atom in a tile whose axis `map[i]` is axis i of the described one.
  Atom moved(const std::vector<int>& map) const;
  /// The same elements, taken from the value as it was before any broadcast, permutation or new axis.
  Atom before_shape_ops() const;

  /// Scalars come first, in order of definition, so that sorting is the same in every run.
  std::strong_ordering operator<=>(const Atom& other) const;
  bool operator==(const Atom&) const = default;
};

struct Term {
  std::int64_t coefficient = 1;
  std::vector<Atom> factors;  ///< Sorted.

  bool is_uniform() const;
  bool varies_along(int axis) const;
  bool operator==(const Term&) const = default;
};

/// A sum of products of atoms, in a normal form. Coefficients wrap at 64 bits.
class Poly {
 public:
  Poly() = default;
  Poly(std::int64_t constant);  // NOLINT(google-explicit-constructor): integers are polynomials.
  explicit Poly(Atom atom);
  explicit Poly(std::vector<Term> terms);

  const std::vector<Term>& terms() const { return terms_; }
  bool is_zero() const { return terms_.empty(); }
  std::optional<std::int64_t> as_constant() const;
  /// Null unless it is just one atom.
  const Atom* as_atom() const;

  /// Whether it is the same for all the tile's elements: it holds scalars only.
  bool is_uniform() const;
  bool varies_along(int axis) const;

  Poly filter(const std::function<bool(const Term&)>& keep) const;
  Poly uniform_part() const;
  Poly substitute(const std::function<Poly(const Atom&)>& replace) const;
  Poly moved(const std::vector<int>& map) const;

  /// The uniform s for which this is s times the coordinate on `axis`, plus something that is constant along `axis`.
  std::optional<Poly> stride(int axis) const;

  friend Poly operator+(const Poly& a, const Poly& b);
  friend Poly operator-(const Poly& a, const Poly& b);
  friend Poly operator*(const Poly& a, const Poly& b);
  bool operator==(const Poly&) const = default;

 private:
  std::vector<Term> terms_;  ///< Sorted by factors, which are distinct; no coefficient is zero.
};

std::string to_string(const Poly& poly);

}  // namespace tw::analysis
