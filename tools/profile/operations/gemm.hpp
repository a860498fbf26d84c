#pragma once

#include "profile/operation.hpp"

namespace tw::profile {

/// Each size of a product has these four buffers. The epilogue's inputs follow those of the last, or else the scales of
/// blocks.
enum GemmRole { kA, kB, kC, kD, kRoles, kAScale = kRoles, kBScale };

/// The products of one problem: a batch of one size, or a group of several.
struct GemmSpec {
  struct Size {
    std::int64_t m;
    std::int64_t n;
    std::int64_t k;
  };
  struct Matrix {
    ElementType type;
    bool by_rows = false;
  };

  /// Throws a CallError or Unsupported.
  GemmSpec(const Problem& problem, const Setting& setting, std::vector<Size> all_sizes);

  std::vector<Size> sizes;
  std::int64_t batches;
  Matrix a;
  Matrix b;
  Matrix c;
  Matrix d;
  double alpha;
  double beta;
  std::string epilogue;
  std::vector<std::string> inputs;  ///< Of the epilogue.
  bool is_on_gpu;
  std::int64_t scale_block;  ///< Along k, or 0.
  std::int64_t scaled_columns;

  bool uses_tf32() const { return a.type.is_tf32() || b.type.is_tf32(); }
  ElementType multiplied_as() const;
  DType accumulator() const;
  /// Whether an input of the epilogue has one value for each column, and not for each element.
  static bool is_per_column(std::string_view input) { return input.starts_with("bias"); }

  /// All but the job.
  Workload workload(const Setting& setting) const;
};

Reference gemm_reference(const GemmSpec& spec, const HostTensors& tensors);

Job our_gemm_job(const GemmSpec& spec, const Problem& problem, const Site& site, const Views& views);
Job peer_gemm_job(const GemmSpec& spec, const Site& site, const Views& views);

}  // namespace tw::profile
