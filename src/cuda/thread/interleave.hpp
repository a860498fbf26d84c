#pragma once

#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

/// Where a group of copies is followed, without a branch, by reads of other stages and then by a wait, moves it behind
/// the first quarter of the reads. The assembler keeps copies and reads in order, and the first products wait for
/// those.
void interleave_copies(Code& code);

}  // namespace tw::cuda::thread
