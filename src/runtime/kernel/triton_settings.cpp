#include "runtime/kernel/triton_settings.hpp"

#include <unistd.h>

#include <algorithm>

#include "front/triton/knobs.hpp"
#include "support/report.hpp"

namespace tw::runtime {

using triton::is_switched_on;

TritonSettings TritonSettings::from_environment() {
  TritonSettings settings;
  bool interprets = false;
  // One pass, where getenv would make one for each name.
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if ((*entry)[0] != 'T' || (*entry)[1] != 'R') continue;
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const char* value = *entry + name.size();
    if (name == "TRITON_DEBUG=") settings.debug = is_switched_on(value);
    if (name == "TRITON_DEFAULT_FP_FUSION=") settings.fuse_multiply_add = is_switched_on(value);
    if (name == "TRITON_FORCE_DISABLE_FP_FUSION=") settings.never_fuses = is_switched_on(value);
    if (name == "TRITON_F32_DEFAULT=") settings.f32_default = value;
    if (name == "TRITON_INTERPRET=") interprets = is_switched_on(value);
    if (name == "TRITON_KERNEL_OVERRIDE=" && is_switched_on(value)) {
      refuse("TRITON_KERNEL_OVERRIDE is set, but a kernel cannot be replaced by a file of Triton's IR: unset it");
    }
  }
  // Triton's interpreter is Python and NumPy: it checks every assert, rounds every product, and has no tf32.
  if (interprets) return {.debug = true, .never_fuses = true, .interprets = true, .f32_default = "ieee"};
  return settings;
}

void TritonSettings::apply_to(KernelOptions& options, const Constants& of_module) const {
  const auto bind = [&](const char* name, Constant value) {
    const auto is_it = [&](const NamedConstant& given) { return given.name == name; };
    if (std::ranges::none_of(options.constants, is_it) && std::ranges::none_of(of_module, is_it))
      options.constants.push_back({name, std::move(value)});
  };
  if (debug) bind(triton::kDebugKnob, true);
  if (!f32_default.empty()) bind(triton::kF32DefaultKnob, f32_default);
  options.fuse_multiply_add &= fuse_multiply_add && !never_fuses;
  options.interpreted |= interprets;
  options.checked |= interprets;
}

}  // namespace tw::runtime
