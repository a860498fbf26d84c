// A kind of schedule, and the rules of thumb for the one that a kernel usually gets.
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
  bool has_other_depth = false;  ///< With no producer: a stage fewer than usual, or three in place of two.
  bool pairs_dots = false;       ///< An iteration starts the scaled dots of two.
  std::string reason;            ///< Why there is no producer.
};

int choose_warps(const Census& census, const CodegenOptions& options, Fetcher fetcher, int blocks);

/// One warpgroup must hold a program's sums, and keep the tensor cores busy on its own until its epilogue.
bool allows_two_crews(const ir::Function& function, const Pipelines& pipelines, const Census& census,
                      const Target& target);

enum class Way : std::uint8_t { Tma, CopyAsync, Tested, Registers };
/// The slowest way in which an operand of the loops would be fetched.
Way slowest_way(analysis::IndexAnalysis& analysis, const Pipelines& pipelines);

/// Why the threads had better fetch these pipelines for themselves; "" if a producer pays.
std::string argue_against_producer(const ir::Function& function, analysis::IndexAnalysis& analysis,
                                   const Pipelines& pipelines, const Census& census, const CodegenOptions& options,
                                   const Target& target);

Choice choose(const ir::Function& function, analysis::IndexAnalysis& analysis, const Census& census,
              const CodegenOptions& options, const Target& target, int max_stages);

}  // namespace tw::cuda
