#pragma once

#include "runtime/kernel/arguments.hpp"

namespace tw::runtime {

/// What a precompiled kernel may take for granted.
class Promises {
 public:
  /// Adds what the attributes of `function` declare.
  Promises(const Signature& signature, const ir::Function& function, const std::vector<Promise>& promises);

  Knowledge knowledge() const;

  /// Throws a CallError that names the argument which breaks a promise.
  void check(const Signature& signature, const Arguments& arguments) const;

 private:
  struct Terms {
    Bits multiple_of = 1;
    FactSet facts = 0;
    bool is_pointer = false;
    bool unaliased = false;
  };

  void check_unaliased(const Signature& signature, const Arguments& arguments, int index) const;

  std::vector<Terms> terms_;
};

}  // namespace tw::runtime
