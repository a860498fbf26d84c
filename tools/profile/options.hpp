// The profiler's command line.
#pragma once

#include "profile/problem.hpp"
#include "tilewright/distribution.hpp"

namespace tw::profile {

struct TimingOptions {
  bool enabled = true;
  std::optional<int> warmup_iterations;
  int iterations = 0;  ///< 0 means as many as fill the duration.
  double duration_seconds = 0.06;
  int min_iterations = 4;
  double sleep_seconds = 0;
  std::optional<bool> use_graphs;
  int copies = 0;                ///< Of the operands. 0 means as many as outrun the cache.
  std::int64_t cache_bytes = 0;  ///< 0 means the device's own.
};

struct VerificationOptions {
  bool enabled = true;
  bool required = false;
  std::optional<double> epsilon;  ///< Replaces the derived tolerance with cutlass_profiler's rule.
  double nonzero_floor = 1.0 / 256;
  bool plants_error = false;
  std::string save_workspace = "never";
};

struct OutputOptions {
  std::string csv;
  bool append = false;
  std::string json;
  std::string junit;
  std::string html;
  std::string chart;
  std::string from_json;
  Assignments tags;
  bool verbose = true;
  bool sort_by_speed = false;
  bool sort_by_intensity = false;
};

/// For a user's kernel, beside its arguments.
struct KernelFileOptions {
  std::string kernel;
  std::string grid;
  std::string flops;
  std::string bytes;
  Assignments arguments;
  Assignments defines;
  Assignments variables;
  Assignments expected_files;
  std::vector<std::string> include_dirs;
  std::vector<Config> configs;
};

struct Options {
  std::string operation = "gemm";
  std::string mode = "profile";
  std::string device = "auto";
  bool shows_help = false;
  bool shows_devices = false;
  bool shows_version = false;
  std::vector<std::string> peers;
  std::vector<std::string> kernels;  ///< Patterns, as are the next.
  std::vector<std::string> ignored_kernels;
  std::vector<Problem> cutlass_kernels;  ///< What the patterns that are CUTLASS's stand for.
  std::string problem_list;
  bool measures_roofline = true;

  std::optional<Distribution> distribution;
  std::uint64_t seed = 2019;
  bool initializes = true;

  TimingOptions timing;
  VerificationOptions verification;
  OutputOptions output;
  KernelFileOptions kernel_file;
  Assignments others;  ///< The flags that only the operation can know, in order. A bare one is "true".
};

/// Throws a UsageError.
Options parse_options(const std::vector<std::string>& words);

/// The flags that every operation takes.
std::string common_help();
std::vector<std::string> common_flag_names();

}  // namespace tw::profile
