// Keeps index, pointer and mask tiles symbolic, for both back ends. It expects the IR that `optimize` leaves, in which
// offsets are 64 bits wide and what a loop advances is a function of its iteration.
#pragma once

#include <map>
#include <unordered_map>

#include "analysis/facts.hpp"
#include "analysis/intervals.hpp"
#include "analysis/poly.hpp"
#include "analysis/provenance.hpp"

namespace tw::analysis {

/// A mask's condition on one coordinate: coordinate < limit, or, for a lower bound, coordinate >= limit.
struct Bound {
  int axis = 0;
  bool is_upper = true;
  Poly limit;  ///< Uniform, and of any size or sign.
};

/// A condition to test at run time, once for a tile: 0 <= least and greatest < limit. All three are uniform.
struct Proviso {
  Poly least;
  Poly greatest;
  Poly limit;

  bool operator==(const Proviso&) const = default;
};

/// The proviso that `poly` lies in [0, limit) all over a tile of that shape. Empty unless its strides are constants.
std::optional<Proviso> within(const Poly& poly, const ir::Shape& shape, const Poly& limit);

/// Appends `proviso` unless it is there already, or holds whatever the arguments. False if it can never hold.
bool add_proviso(std::vector<Proviso>& provisos, const Proviso& proviso);

/// A mask as a conjunction.
struct MaskForm {
  std::vector<Bound> bounds;
  std::vector<Atom> others;  ///< bool scalars and tiles.

  bool is_all_true() const { return bounds.empty() && others.empty(); }
};

/// Where a Load, Store or Atomic goes: base + offset, in elements, wherever the mask holds. That is so only if every
/// proviso holds; otherwise a back end uses the operation's own operands, which are always right.
struct Access {
  Atom base;  ///< Pointers: a scalar, unless they were loaded or selected element by element.
  Poly offset;
  MaskForm mask;
  std::vector<Proviso> provisos;
};

/// How hard `access` tries to see through indices that are not sums and products.
enum class Reach : std::uint8_t {
  Certain,   ///< No provisos.
  Interior,  ///< Takes `i % n`, `min(i, n)` and 32-bit arithmetic for `i` itself, provided that nothing wraps.
};

/// What an answer about alignment and contiguity may rest on.
enum class Trust : std::uint8_t {
  Proofs,
  /// Also what the author says of loaded values, and that loaded pointers are aligned. Such an answer is only likely.
  Hints,
};

class IndexAnalysis {
 public:
  /// The function may gain values while this lives, but must not change the ones that it has.
  IndexAnalysis(const ir::Function& function, Facts& facts) : function_(function), facts_(facts) {}

  /// An integer value as a polynomial that equals it modulo 2^bits of its type. Any other value is one atom.
  Poly form(const ir::Value* value);

  /// An integer value as a polynomial that equals it, without wrapping unless its type has 64 bits.
  Poly exact_form(const ir::Value* value);

  Interval interval(const ir::Value* value) { return intervals_.of(value); }

  MaskForm mask(const ir::Value* mask);

  /// The form of an operation whose operands are these. Strides that are 1 in this launch appear as 1.
  Access access(const ir::Value* pointer, const ir::Value* mask, Reach reach);
  Access access(const ir::Op& op, Reach reach) { return access(op.operands[0], ir::mask_of(op), reach); }

  // The next four speak of runs: `length` neighbours along `axis`, from a coordinate that `length` divides. Lengths
  // and divisors are powers of two. An answer may rest on provisos, which are appended; pass null to allow none.

  /// Contiguity: each run counts up in steps of 1.
  bool is_contiguous(const Poly& poly, int axis, int length, std::vector<Proviso>* provisos);
  /// Constancy: each run repeats one value.
  bool is_constant(const Poly& poly, int axis, int length, std::vector<Proviso>* provisos);
  /// Divisibility: `divisor` divides the first value of each run.
  bool starts_on_multiple(const Poly& poly, int axis, int length, std::int64_t divisor, std::vector<Proviso>* provisos);
  /// Each run of the access is one piece of memory, aligned to its own size.
  bool is_vector(const Access& access, int axis, int length, std::vector<Proviso>* provisos,
                 Trust trust = Trust::Proofs);

  /// Whether `divisor`, a power of two, divides every element. For a pointer atom, its address in bytes.
  bool is_multiple(const Poly& poly, std::int64_t divisor);

  /// The parameter that a scalar atom is, if it is one.
  std::optional<int> parameter(const Atom& atom) const;

  /// The parameters that a pointer may come from, as Provenance has them.
  std::vector<int> origins(const ir::Value* pointer) { return provenance_of(pointer).origins(pointer); }

  /// False only if accesses through the two pointer values cannot touch the same byte.
  bool may_alias(const ir::Value* first, const ir::Value* second);

 private:
  friend class Runs;

  const Provenance& provenance_of(const ir::Value* value);
  Poly derive_form(const ir::Value* value);
  Access split_pointer(const ir::Value* pointer);
  Poly with_unit_strides(const Poly& offset);
  Poly interior_form(const Poly& poly, std::vector<Proviso>& provisos, int depth);
  std::optional<Poly> interior_form(const ir::Value* value, std::vector<Proviso>& provisos, int depth);
  void add_conjunct(const Atom& atom, MaskForm& form, int& steps);
  std::optional<Bound> as_bound(const ir::Op& comparison, bool negated);

  const ir::Function& function_;
  Facts& facts_;
  std::unordered_map<const ir::Value*, Poly> forms_;
  std::unordered_map<const ir::Value*, Access> pointers_;  ///< Bases and offsets, which a later pointer may build on.
  std::optional<Provenance> provenance_;
  Intervals intervals_;
  /// By value, axis and length: whether its runs are constant with no proviso and no hint.
  std::map<std::tuple<const ir::Value*, int, int>, bool> constant_runs_;
};

}  // namespace tw::analysis
