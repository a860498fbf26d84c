// The tool's commands, apart from the parsing of its command line. Each throws a tw::Error for what is wrong.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tilewright/error.hpp"
#include "tilewright/kernel.hpp"

namespace tw::tool {

/// The two sides of a NAME=TEXT word.
using Assignments = std::vector<std::pair<std::string, std::string>>;

/// What `run` and `compile` share.
struct KernelRequest {
  std::string file;
  std::string kernel;
  Assignments arguments;
  Assignments defines;  ///< Of -D and --bind.
  std::vector<std::string> include_dirs;
  KernelOptions options;
  std::optional<int>
      arch;  ///< What a Triton file is told that it is compiled for, if no launch will say. 0 is the CPU.
};

struct RunRequest {
  std::string grid;
  std::string device = "auto";
  std::uint64_t seed = 0;
  Assignments saves;
  std::vector<std::string> prints;
  bool bench = false;
  bool no_tuning = false;
  bool show_tuning = false;
};

struct CompileRequest {
  int arch = 0;      ///< 0 for the CPU.
  std::string emit;  ///< ir, schedule, source, ptx, binary, aot, or nothing.
  std::string output;
  bool explain = false;
  bool dump_passes = false;
  bool time_passes = false;

  // For aot.
  std::string name;
  std::vector<std::string> alternatives;  ///< Each has NAME=VALUE words that replace those of the request.
  bool adds_general = false;
  bool unaliased = false;
};

/// A mistake in the command line that shows only once the kernel is known.
class UsageError : public Error {
 public:
  using Error::Error;
};

void run(const KernelRequest& kernel, const RunRequest& request);
void compile(KernelRequest kernel, const CompileRequest& request);
/// Whether everything is supported. Of the request it takes the definitions and the folders.
bool check(const std::vector<std::string>& paths, const KernelRequest& request);
void info();
void cache(bool clears);

}  // namespace tw::tool
