#pragma once

#include "ir/ir.hpp"

namespace tw::analysis {

/// Which parameters each pointer may have been computed from. It follows an address that is held in a 64-bit integer.
class Provenance {
 public:
  /// Stands for every other source, such as a load or a constant.
  static constexpr int kUnknown = -1;

  explicit Provenance(const ir::Function& function);

  /// Positions of parameters, and kUnknown, in ascending order. Only the values inside a combiner have none.
  const std::vector<int>& origins(const ir::Value* value) const { return origins_[value->id]; }

  /// The operands from which the result of `op`, which is not control flow, takes its origin.
  ir::Values carriers(const ir::Op& op) const;

 private:
  void visit(const ir::Block& block);
  void visit_control_flow(const ir::Op& op);
  void add(const ir::Value* value, const std::vector<int>& more);
  bool may_be_address(const ir::Value* value) const {
    return !origins(value).empty() && origins(value).back() != kUnknown;
  }

  std::vector<std::vector<int>> origins_;
  bool has_grown_ = false;
};

}  // namespace tw::analysis
