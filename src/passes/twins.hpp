#pragma once

#include "ir/rewriter.hpp"

namespace tw::passes {

/// The base of passes that give some values a *twin*: a further value of the same shape, computed beside it.
class TwinRewriter : public ir::Rewriter {
 protected:
  TwinRewriter(const ir::Function& function, DType twin_type)
      : Rewriter(function), twin_type_(twin_type), twins_(function.value_count()) {}

  virtual bool needs_twin(const ir::Value* value) const = 0;
  /// Builds what serves as the twin of a value that has been given none.
  virtual ir::Value* default_twin(const ir::Value* value) = 0;

  // These take values of the source.
  ir::Value* twin(const ir::Value* value);
  ir::Values twins(const ir::Values& values);
  void set_twin(const ir::Value* value, ir::Value* its_twin) { twins_[value->id] = its_twin; }

  /// Copies a loop or a branch, with a further slot for each result that needs a twin.
  void copy_with_twins(const ir::Op& op);

 private:
  DType twin_type_;
  ir::Values twins_;
};

}  // namespace tw::passes
