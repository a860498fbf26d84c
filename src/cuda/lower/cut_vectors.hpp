#pragma once

#include "cuda/lower/global_access.hpp"
#include "cuda/lower/words.hpp"

namespace tw::cuda {

/// The vectors in which an access's bounds end. A row has two at most, so a thread works out which those are at run
/// time, and the code that goes element by element is not repeated for each of its vectors.
class CutVectors {
 public:
  /// Emits the access of one element.
  using Single = std::function<void(Operand value, const Address& where, Operand guard)>;

  CutVectors(Emitter& emitter, GlobalAccess& vectors, const Words& form);

  /// Whether this way is possible, and shorter.
  bool is_suitable() const { return vectors_.has_plain_rows() && count(firsts_) > 2 * count(rows_); }

  /// `words` are those of each of the access's vectors.
  void load(const std::vector<Operands>& words, Operand fill, const Single& single);
  void store(const std::vector<Operands>& words, const Single& single);

 private:
  /// `visit` gets the first register of a row, and the i32 coordinate at which a cut vector of this thread starts.
  void for_each_cut(const std::function<void(Index, Operand)>& visit);
  void access_elements(Index row, Operand start, const Operands& values, const Single& single);
  Operand is_at(Index row, Index first, Operand start);
  Operand past_own_first(Operand start);

  Emitter& emitter_;
  GlobalAccess& vectors_;
  const Layout& layout_;
  int axis_;
  int length_;
  Words form_;
  std::vector<Index> firsts_;
  std::vector<Index> rows_;
};

}  // namespace tw::cuda
