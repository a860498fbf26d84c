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

  /// What an access through `pointer` may touch, in the same form. Beside its origins, those are the parameters to
  /// which an offset was measured, and, if it is of unknown origin, those whose addresses were lost from sight.
  std::vector<int> targets(const ir::Value* pointer) const;

  bool knows(const ir::Value* value) const { return value->id < count(origins_); }

  /// The operands from which the result of `op`, which is not control flow, takes its origin.
  ir::Values carriers(const ir::Op& op) const;

 private:
  void visit(const ir::Block& block);
  void visit_control_flow(const ir::Op& op);
  void follow_distances(const ir::Op& op);
  void note_escapes(const ir::Op& op, const ir::Values& carried);
  void add(const ir::Value* value, const std::vector<int>& more) { unite(origins_[value->id], more); }
  void unite(std::vector<int>& known, const std::vector<int>& more);
  bool may_be_address(const ir::Value* value) const {
    return !origins(value).empty() && origins(value).back() != kUnknown;
  }

  std::vector<std::vector<int>> origins_;
  std::vector<std::vector<int>> distances_;  ///< By value: the ends of the differences of addresses that went into it.
  std::vector<int> escaped_;                 ///< Parameters that were stored, or went into other arithmetic.
  bool has_grown_ = false;
};

}  // namespace tw::analysis
