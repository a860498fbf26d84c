// A running Python process, which knows the values that a file's kernels would have to work out from its text.
#pragma once

#include <optional>

#include "support/diagnostics.hpp"
#include "tilewright/constant.hpp"

namespace tw::triton {

/// It gives each value as a Python expression. There `__host__(N)` is an object of which only the host knows more, and
/// `__host_function__(N)` a @triton.jit function. The attributes of a function's object are the names that it sees,
/// "default of NAME" for each parameter with a default, and "annotation of NAME", which is the string 'constexpr' for a
/// constexpr. Objects that compare equal have the same third argument, if that is not 0. Any thread may call; a
/// CallError reports the host's error.
class Host {
 public:
  virtual ~Host() = default;

  /// Empty if there is no such attribute.
  virtual std::optional<std::string> attribute(int object, std::string_view name) const = 0;

  /// What is no plain constant among the arguments comes as an expression.
  virtual std::string call(int object, const std::vector<Constant>& positional, const Constants& named) const = 0;

  /// A file that holds only the function, at its own line and column: so under an `if` where it is indented.
  virtual SourceFile source(int function) const = 0;
};

}  // namespace tw::triton
