#pragma once

#include "cuda/thread/thread_ir.hpp"

namespace tw::cuda::thread {

/// Where a group of copies is followed, without a branch, by reads of other stages and then by a wait, moves it in
/// among the reads. The assembler keeps copies and reads in order, and the products wait only for the reads.
void interleave_copies(Code& code);

}  // namespace tw::cuda::thread
