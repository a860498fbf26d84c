#pragma once

#include <map>

#include "analysis/poly.hpp"

namespace tw::passes {

/// Tells an index, which a mask compares with its limit, from other arithmetic such as a hash. It works on a front
/// end's output, in which one expression may stand several times and loops still advance their pointers.
class AddressTerms {
 public:
  explicit AddressTerms(const ir::Function& function);

  /// Whether the integer `value` is made of terms of the address in `pointer`, or of their factors, and of plain
  /// scalars. The counter of a loop that advances the pointer counts as such a term.
  bool is_index_of(const ir::Value* value, const ir::Value* pointer) const;
  /// Whether it is made of plain scalars alone.
  bool is_limit(const ir::Value* value) const;

 private:
  struct Address {
    std::vector<analysis::Term> terms;
    std::vector<const ir::Op*> loops;  ///< Those that advance it.
  };

  void expand(const ir::Op& op);
  const ir::Value* first_of_its_kind(const ir::Op& op);
  analysis::Poly sum_of(const ir::Value* value) const;
  const Address& address_of(const ir::Value* pointer) const;

  /// By value: the first one that is computed in the same way, shapes and widenings apart.
  std::vector<const ir::Value*> representatives_;
  std::map<std::vector<Bits>, const ir::Value*> kinds_;
  std::vector<std::optional<analysis::Poly>> sums_;  ///< By value, over representatives.
  mutable std::map<const ir::Value*, Address> addresses_;
};

/// Whether the exact value of `op` follows from the exact values of its operands.
bool keeps_exactness(const ir::Op& op);

inline bool is_signed_number(const ir::Value* value) {
  return !value->type.is_pointer() && is_signed(value->type.dtype);
}

}  // namespace tw::passes
