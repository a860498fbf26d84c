#pragma once

#include "cpu/isa.hpp"
#include "ir/ir.hpp"
#include "target/launch_plan.hpp"
#include "target/options.hpp"

namespace tw::cpu {

/// The generated code's one export. It runs the programs numbered from `first` to before `last`, x fastest. `args`
/// holds the arguments, then the grid's three extents. `scratch` is 64-byte aligned and this thread's own.
inline constexpr const char* kEntryName = "run";
using Entry = void (*)(const Bits* args, std::int64_t first, std::int64_t last, void* scratch);

/// With this macro the source calls glibc's libmvec, and without it libm lane by lane.
inline constexpr const char* kVectorMathMacro = "WITH_LIBMVEC";

struct Compiled {
  std::string source;  ///< Header-free C.
  LaunchPlan plan;
  Remarks remarks;
};

/// `function` is the output of passes::optimize.
Compiled compile(const ir::Function& function, Facts& facts, const CodegenOptions& options, Isa isa);

/// What the C compiler needs to make a shared object of that source. They go after the input file.
std::vector<std::string> compiler_flags(const CodegenOptions& options, Isa isa);

}  // namespace tw::cpu
