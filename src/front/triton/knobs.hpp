// The bindings through which Triton's settings reach the front end. One that is not bound has Triton's default.
#pragma once

namespace tw::triton {

inline constexpr const char* kDebugKnob = "triton.knobs.runtime.debug";
inline constexpr const char* kF32DefaultKnob = "triton.knobs.language.fp32_default";

}  // namespace tw::triton
