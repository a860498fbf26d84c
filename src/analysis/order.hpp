// Which loads may be made earlier than they stand.
#pragma once

#include "analysis/index_analysis.hpp"
#include "ir/flow.hpp"

namespace tw::analysis {

inline bool is_write(const ir::Op& op) { return op.kind == ir::OpKind::Store || op.kind == ir::OpKind::Atomic; }

/// Whether it orders the program's accesses with those of others.
inline bool orders_memory(const ir::Op& op) {
  return op.attrs.is_volatile || (op.kind == ir::OpKind::Atomic && op.attrs.memory_order != ir::MemoryOrder::Relaxed);
}

class AccessOrder {
 public:
  AccessOrder(const ir::Function& function, const ir::Uses& uses, IndexAnalysis& analysis);

  /// Whether nothing changes that memory while the kernel runs: it never writes there, nor waits for anyone who might.
  bool reads_constants(const ir::Op& load) const;
  /// Whether the load and `other`, without its regions, may change places.
  bool may_pass(const ir::Op& load, const ir::Op& other) const;

 private:
  IndexAnalysis& analysis_;
  std::vector<const ir::Op*> writes_;
  bool may_wait_ = false;
};

}  // namespace tw::analysis
