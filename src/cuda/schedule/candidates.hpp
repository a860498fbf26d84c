// The schedules that a kernel with dots could have, and the pick among them.
#pragma once

#include <memory>

#include "cuda/schedule/choice.hpp"

namespace tw::cuda {

/// A kernel with its dots arranged for wgmma, or for mma.sync.
struct Arrangement {
  Arrangement(ir::Function arranged, Facts& facts, const Target& gpu);

  Target target;
  ir::Function function;
  Census census;
  analysis::IndexAnalysis analysis;
};

struct Candidate {
  int number = kUsualSchedule;  ///< As CodegenOptions::schedule names it.
  std::shared_ptr<Arrangement> arrangement;
  Choice choice;
  int stages = 0;
  int persistent_blocks = 0;  ///< On a multiprocessor.
  double cost = 0;
  std::string traits;  ///< What the cost was worked out from, as ` name=value` for each that is not 0.
};

/// The one to take comes first.
std::vector<Candidate> rank_candidates(const ir::Function& function, Facts& facts, const CodegenOptions& options,
                                       const Target& gpu, int max_stages);

/// Sets its cost and traits.
void estimate_cost(Candidate& candidate);

}  // namespace tw::cuda
