#pragma once

#include <string>
#include <vector>

namespace tw::runtime {

/// The path of the program that TILEWRIGHT_CC names, or else of the first on the PATH that is new enough: cc, gcc,
/// clang, and then names such as gcc-12. Empty if there is none.
std::string find_c_compiler();

/// What to do when that finds none.
std::string c_compiler_advice();

/// Changes when that program is replaced.
std::string c_compiler_identity();

/// The bytes of a shared object. Throws a BackendError with the compiler's log.
std::string compile_c(const std::string& source, const std::vector<std::string>& flags);

}  // namespace tw::runtime
