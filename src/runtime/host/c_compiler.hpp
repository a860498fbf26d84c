#pragma once

#include <string>
#include <vector>

namespace tw::runtime {

/// The path of the program that TILEWRIGHT_CC names, or else of cc, gcc or clang on the PATH. Empty if there is none.
std::string find_c_compiler();

/// What to do when that finds none.
std::string c_compiler_advice();

/// Changes when that program is replaced. It does not run the compiler, which would cost more than a cache hit.
std::string c_compiler_identity();

/// The bytes of a shared object. Throws a BackendError with the compiler's log.
std::string compile_c(const std::string& source, const std::vector<std::string>& flags);

}  // namespace tw::runtime
