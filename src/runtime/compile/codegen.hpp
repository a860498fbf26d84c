// The steps from optimized tile IR to a binary, for any target, with no device and no cache.
#pragma once

#include "runtime/compile/variant.hpp"
#include "runtime/kernel/arguments.hpp"
#include "target/options.hpp"

namespace tw::runtime {

/// What a back end makes.
struct Generated {
  Variant variant;     ///< All but `binary` and `function`.
  std::string source;  ///< C or CUDA C++; none for the simulator.
  Remarks remarks;
  std::string schedule;
};

/// `optimized` is the output of passes::optimize. The target is not the interpreter.
Generated generate(const ir::Function& optimized, const Knowledge& knowledge, const CodegenOptions& options,
                   const Target& target, bool print_schedule = false);

/// What NVRTC or the C compiler makes of that.
struct Assembled {
  std::string binary;
  std::string ptx;
  std::string log;  ///< For a GPU it has the report of ptxas: registers, spills and notes.
};

Assembled assemble(const std::string& source, const CodegenOptions& options, const Target& target);

/// Whether the compiler that such a device needs is installed.
bool has_compiler(Device::Kind device);

/// Differs whenever `assemble` might make something else of the same source.
std::string toolchain_identity(const CodegenOptions& options, const Target& target);

}  // namespace tw::runtime
