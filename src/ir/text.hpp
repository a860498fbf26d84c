#pragma once

#include "ir/ir.hpp"

namespace tw::ir {

struct PrintOptions {
  bool locations = false;
  /// A back end's name for one of its Target operations.
  std::function<std::string(const Op&)> target_name;
  /// A comment for the end of an operation's line, or "".
  std::function<std::string(const Op&)> annotate;
};

/// Values are numbered in order of appearance, so equal functions print equally.
std::string print(const Function& function, const PrintOptions& options = {});

/// Reads and verifies what `print` wrote. Throws a KernelError that names `path`.
Function parse(std::string text, std::string path = "<ir>");

}  // namespace tw::ir
