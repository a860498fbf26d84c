// Which kind of schedule a kernel gets.
#pragma once

#include "cuda/schedule/census.hpp"
#include "cuda/schedule/pipelines.hpp"

namespace tw::cuda {

inline constexpr int kMaxConsumerWarps = 8;

/// The GPU, without wgmma if mma.sync suits the kernel better.
Target choose_instructions(const Census& census, const CodegenOptions& options, Target target);

struct Choice {
  Fetcher fetcher = Fetcher::Self;
  Pipelines pipelines;
  int warps = 4;  ///< Those of one block that compute a program.
  int crews = 1;
  bool stays_in_flight = false;  ///< Every pipelined loop leaves its dots running from one iteration to the next.
  int blocks = 1;                ///< Those of a cluster.
  std::string reason;            ///< Why there is no producer.
};

/// Why the threads had better fetch these pipelines for themselves; "" if a producer pays.
std::string argue_against_producer(const ir::Function& function, analysis::IndexAnalysis& analysis,
                                   const Pipelines& pipelines, const Census& census, const CodegenOptions& options,
                                   const Target& target);

Choice choose(const ir::Function& function, analysis::IndexAnalysis& analysis, const Census& census,
              const CodegenOptions& options, const Target& target, int max_stages);

}  // namespace tw::cuda
