// Triton's environment variables, as far as they change what a kernel does.
#pragma once

#include "tilewright/kernel.hpp"

namespace tw::runtime {

struct TritonSettings {
  bool debug = false;
  bool fuse_multiply_add = true;
  bool never_fuses = false;  ///< Whatever a launch says.
  bool interprets = false;
  std::string f32_default;  ///< The `input_precision` of a `tl.dot` that names none. Empty for Triton's own choice.

  /// Quick enough for each launch. Throws a CallError for a variable that cannot be honoured.
  static TritonSettings from_environment();

  /// The front end gets them as constants named for `triton.knobs`, so they are in every key that constants are in.
  /// A constant of that name in `options` or `of_module` prevails.
  void apply_to(KernelOptions& options, const Constants& of_module = {}) const;

  bool operator==(const TritonSettings&) const = default;
};

}  // namespace tw::runtime
