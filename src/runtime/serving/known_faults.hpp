// What earlier compilers got wrong. Their binaries live on in bundles, and a kernel's IR tells which are at risk.
#pragma once

#include "ir/ir.hpp"
#include "runtime/serving/bundle_file.hpp"

namespace tw::runtime {

struct KnownFault {
  std::string_view cause;  ///< Completes "a release which ...".
  Loc loc;
  /// If not, the binary is right for all but rare arguments, and serves where nothing can be compiled.
  bool is_likely = true;
};

/// A likely fault comes before any other. `lowered` is the front end's output that `variant` was compiled from.
std::optional<KnownFault> known_fault(const ir::Function& lowered, const BundledVariant& variant);

}  // namespace tw::runtime
