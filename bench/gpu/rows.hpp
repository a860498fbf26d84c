#pragma once

#include "harness/suite.hpp"

namespace tw::bench {

/// add.tc and softmax.tc, beside a copy of as many bytes.
void memory_rows(Suite& suite, const Stream& stream);

/// The host's time for a warm launch, beside the bare driver's.
void launch_rows(Suite& suite, const Stream& stream);

/// matmul.tc in bf16, beside cuBLASLt.
void matmul_rows(Suite& suite, const Stream& stream);

}  // namespace tw::bench
