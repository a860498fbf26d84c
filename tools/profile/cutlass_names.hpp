// There are no prebuilt kernels to filter, so the name of one of CUTLASS's is read for what it says of the product.
#pragma once

#include "profile/problem.hpp"

namespace tw::profile {

/// The flags of gemm that a name or pattern such as "cutlass_tensorop_s*gemm_f16_*_nt_align8" stands for. Nothing if no
/// word of it is peculiar to CUTLASS. Throws a UsageError for a word that has no meaning here.
std::optional<Problem> flags_of_cutlass_name(std::string_view pattern);

/// `problem` with those flags where it leaves them open. Nothing if it sets one otherwise.
std::optional<Problem> narrowed(Problem problem, const Problem& flags);

}  // namespace tw::profile
