#pragma once

#include "harness/suite.hpp"

namespace tw::bench {

/// Makes a call from nothing, starting with reading the source.
using CallMaker = std::function<Call()>;

/// For a row: the time from the source file to the text that NVRTC or the C compiler gets.
void report_own_compile(Suite& suite, Device device, const CallMaker& make_call, double target_ms);

/// For a row: the time from the source file to a loaded kernel, with every cache empty.
void report_cold_compile(Suite& suite, Device device, const CallMaker& make_call, double target_ms);

/// For a row: the same when only the disk cache has the kernel.
void report_disk_hit(Suite& suite, Device device, const CallMaker& make_call, double target_ms);

/// The rows of our own share and of a disk hit, for add.tc and for softmax.tc.
void compile_time_rows(Suite& suite, Device device);

}  // namespace tw::bench
