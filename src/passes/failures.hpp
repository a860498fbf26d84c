// What a program does after it has failed an assert: no access, no message, and no further iteration of any loop.
#pragma once

#include "ir/rewriter.hpp"

namespace tw::passes {

/// The checks of checked mode, which have details as further operands, mask their own access and end nothing.
inline bool ends_program(const ir::Op& op) { return op.kind == ir::OpKind::Assert && count(op.operands) == 1; }

/// Carries one bool through the control flow, which says that the program has not failed. A function with no assert
/// is copied as it is, and so are the loops that have none.
class FailureRewriter : public ir::Rewriter {
 public:
  explicit FailureRewriter(const ir::Function& function);

 protected:
  void rewrite(const ir::Op& op) override;

  /// `mask`, but all false once the program has failed.
  ir::Value* unless_failed(ir::Value* mask);
  /// The program ends here if the scalar `condition` is true.
  void fail_if(ir::Value* condition);
  /// Builds a bool scalar: whether any program of the launch has failed.
  virtual ir::Value* has_any_failed() = 0;

 private:
  using Step = std::function<ir::Values(const ir::Values&)>;

  bool may_fail(const ir::Op& op) const;
  bool may_fail(const ir::Block& block) const;
  ir::Value* alive();

  /// The results of `then` if `condition` holds, or else `otherwise`.
  ir::Values either(ir::Value* condition, const std::function<ir::Values()>& then, const ir::Values& otherwise);
  void copy_unless_failed(const ir::Op& op, const ir::Values& otherwise);
  /// Rewrites a region that is entered with `alive`, and adds to its yields whether the program still is.
  ir::Values rewrite_region(const ir::Block& from, const ir::Values& arguments, ir::Value* alive);
  void rewrite_branch(const ir::Op& op);
  void rewrite_for(const ir::Op& op);
  void rewrite_while(const ir::Op& op);
  /// A While that also carries, after `inits`, whether the program is alive, and the number of the iteration.
  void loop_until_failure(const ir::Op& op, ir::Values inits, const Step& test, const Step& body);
  /// Now and then, ends the program if another has failed, since that may be the one that it waits for.
  void stop_waiting(ir::Value* iteration);

  bool has_asserts_ = false;
  ir::Value* alive_ = nullptr;  ///< Null where it is known to be true.
};

}  // namespace tw::passes
