// Products whose matrices come in lists, and so lie anywhere.
#pragma once

#include "operator_call.hpp"
#include "tilewright/gemm.hpp"

namespace tw::python {

/// The matrices of one operand. They have one type.
class MatrixList {
 public:
  explicit MatrixList(std::string name) : name_(std::move(name)) {}

  /// What the next matrix is called in messages.
  std::string next_name() const { return name_at(size()); }
  std::string name_at(std::size_t i) const;
  void add(const TensorView& matrix);

  std::size_t size() const { return matrices_.size(); }
  const TensorView& operator[](std::size_t i) const { return matrices_[i]; }
  /// Whether they all have the same shape and strides.
  bool is_uniform() const;
  /// A view of no memory with their greatest sizes, for which `pitch` gives each one's stride.
  TensorView envelope() const;
  std::int64_t pitch(std::size_t i) const { return matrices_[i].strides()[is_by_rows_ ? 0 : 1]; }

 private:
  std::string name_;
  std::vector<TensorView> matrices_;
  bool is_by_rows_ = true;
  bool is_by_columns_ = true;
};

struct MatrixLists {
  MatrixList a{"a"};
  MatrixList b{"b"};
  MatrixList c{"c"};  ///< It may be empty.
  MatrixList d{"out"};

  /// Checks what `gemm` cannot, and sets `options.arrays` and `options.c`. Returns what stands for d, a and b.
  std::array<TensorView, 3> describe(OperatorCall& call, GemmOptions& options) const;
};

}  // namespace tw::python
