#pragma once

#include "tilewright/reduce.hpp"

namespace tw::ops {

/// How kernels/reducers.tc computes a reduction of one type.
struct Reducer {
  std::string_view kind;  ///< An enumerator there.
  DType first = f32;      ///< What is accumulated.
  std::optional<DType> second;
  DType result = f32;
  bool needs_elements = false;  ///< It has no value for none.
  bool reads_index = false;
};

/// `terms` is the number of elements that go into each result.
Reducer choose_reducer(Reduction kind, DType type, double order, std::int64_t terms);

}  // namespace tw::ops
