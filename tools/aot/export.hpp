// `compile --emit aot`: kernels as a C file that needs nothing of ours.
#pragma once

#include <map>

#include "commands.hpp"
#include "runtime/compile/variant.hpp"

namespace tw::tool::aot {

struct ExportedParameter {
  std::string name;
  bool is_pointer = false;
  DType dtype = i32;
};

/// A constant that differs among the specializations, and so is a parameter of the launcher.
struct Selector {
  std::string name;
  bool is_integer = true;  ///< Else it goes as text.
};

/// What one argument must be.
struct Requirement {
  enum class Kind { MultipleOf, Equal, Positive, Apart };

  Kind kind;
  int param;
  Bits value = 0;  ///< The divisor, the value, or the other parameter.

  bool operator==(const Requirement&) const = default;
};

struct Specialization {
  std::map<std::string, Constant> constants;
  std::vector<Requirement> requirements;
  runtime::Target target;
  runtime::Variant variant;
};

struct Export {
  std::string kernel;
  std::string prefix;  ///< Of the C functions.
  bool is_for_gpu = false;
  int max_multiprocessors = 0;
  std::vector<ExportedParameter> parameters;
  std::vector<Selector> selectors;
  std::vector<Specialization> specializations;  ///< The first that fits a call is the best for it.
};

/// Compiles every specialization that the command line asks for.
Export collect(const KernelRequest& kernel, const CompileRequest& request);

std::string print_header(const Export& exported);
/// It starts with a copy of the header, so it builds wherever either is put.
std::string print_source(const Export& exported);

void write_export(const KernelRequest& kernel, const CompileRequest& request);

}  // namespace tw::tool::aot
