#pragma once

#include "ir/builder.hpp"

namespace tw::ir {

/// A base class, so that the new function exists before the Builder that writes to it.
struct RewriterOutput {
  Function output;
};

/// The base of passes: builds a new function from an old one, operation by operation. By default it copies.
class Rewriter : private RewriterOutput, public Builder {
 public:
  explicit Rewriter(const Function& source);

  /// Call it once.
  Function run();

 protected:
  const Function& source() const { return source_; }

  /// Builds what stands for `op`, and maps its results.
  virtual void rewrite(const Op& op) { copy(op); }
  /// Builds what stands for the function's body.
  virtual void rewrite_body() { rewrite_ops(source_.body()); }

  void copy(const Op& op);
  Block* copy_region(const Block& region);
  /// Rewrites a block's operations into the current one, and returns what stands for its yields.
  Values rewrite_ops(const Block& from);

  /// What stands for a value of the source in the new function.
  Value* mapped(const Value* old) const { return mapping_[old->id]; }
  Values mapped(const Values& old) const;
  void map(const Value* old, Value* replacement) { mapping_[old->id] = replacement; }
  /// Maps each of `old` to the replacement at its position. Further replacements are ignored.
  void map(const Values& old, const Values& replacements);

 private:
  const Function& source_;
  Values mapping_;
};

}  // namespace tw::ir
