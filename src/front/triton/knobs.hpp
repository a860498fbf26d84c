// Triton's settings. The process's reach the front end as bindings, and one that is not bound has Triton's default.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tw::triton {

class Evaluator;

inline constexpr const char* kDebugKnob = "triton.knobs.runtime.debug";
inline constexpr const char* kF32DefaultKnob = "triton.knobs.language.fp32_default";

/// What `triton.__version__` is: the release whose dialect this is, unless TILEWRIGHT_TRITON_VERSION names another.
std::string reported_version();

/// Whether Triton takes that value of a variable for true.
bool is_switched_on(std::string_view text);

struct Knobs {
  bool debug = false;
  bool may_fuse = true;
  std::optional<std::string> f32_default;
  int num_warps = 4;
  bool has_shown_warps = false;  ///< The kernel has asked for `num_warps`.
};

/// What the files have assigned to a knob or to its variable prevails over the process's setting.
Knobs read_knobs(Evaluator& evaluator);

}  // namespace tw::triton
