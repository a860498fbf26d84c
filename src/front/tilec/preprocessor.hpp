#pragma once

#include "front/tilec/tilec.hpp"
#include "front/tilec/token.hpp"

namespace tw::tilec {

/// C's preprocessor, with the predefined macros and then the host's installed first. The result ends with an End token.
Tokens preprocess(SourceFile source, const SourceOptions& options, TextPool& pool);

}  // namespace tw::tilec
