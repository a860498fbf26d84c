// What a kernel needs, and which kind of schedule it gets.
#pragma once

#include "cuda/schedule/pipelines.hpp"

namespace tw::cuda {

struct Census {
  int largest_tile = 1;
  int longest_side = 1;
  int sums = 0;  ///< The most words in a dot's result.
  int shorter_side = 0;  ///< The longest such side of a dot's result.
  int wgmma_rows = 0;
  int operand_bytes = 0;  ///< The most that one dot multiplies.
  int depth_bytes = 0;    ///< The most along k.
  int work = 0;    ///< The most sums times bytes of k.
  bool uses_fma = false;
  bool rows_stay_in_warps = false;
  bool chains_dots = false;
  bool computes_operands = false;  ///< Some operand of a dot is more than a load.
  bool adds_atomically_in_loop = false;  ///< Beside a dot.
  bool is_recurrent = false;  ///< A loop multiplies the sums of its earlier iteration.
  /// It has PTX of its own with effects, which may count the block's threads, as a bar.sync does.
  bool knows_its_threads = false;
};

Census take_census(const ir::Function& function, const Target& target);

/// The GPU, without wgmma if mma.sync suits the kernel better.
Target choose_instructions(const Census& census, const CodegenOptions& options, Target target);

struct Choice {
  Fetcher fetcher = Fetcher::Self;
  Pipelines pipelines;
  int warps = 4;   ///< Those of one block that compute a program.
  int crews = 1;
  bool stays_in_flight = false;  ///< Every pipelined loop leaves its dots running from one iteration to the next.
  int blocks = 1;  ///< Those of a cluster.
  std::string reason;
};

Choice choose(const ir::Function& function, analysis::IndexAnalysis& analysis, const Census& census,
              const CodegenOptions& options, const Target& target, int max_stages);

}  // namespace tw::cuda
