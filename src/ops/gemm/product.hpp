#pragma once

#include "ops/gemm/planner.hpp"
#include "ops/gemm/repack.hpp"

namespace tw::ops {

/// The kernels and the scratch memory that compute a problem in one configuration.
class Product {
 public:
  /// `problem` must outlive this.
  Product(const GemmProblem& problem, const GemmConfig& config);

  /// For an operator's plan.
  void queue(const Stream& stream) const;

 private:
  /// A and B as the kernels read them.
  struct Operands {
    TensorView a;
    TensorView b;
  };

  bool unpacks_in_loop() const { return problem_.weights && !config_.repacks_b; }
  bool is_split(SplitKMode mode) const { return division_.split_tiles > 0 && config_.split_k_mode == mode; }
  /// The most rows of tiles that groups of rows may have together.
  std::int64_t strips() const { return division_.all_tiles / std::max<std::int64_t>(1, division_.tiles_across); }
  Constants type_constants() const;
  Constants array_forms() const;
  std::vector<std::string> constant_tensors() const;
  Kernel make_kernel(const std::string& epilogue) const;
  Kernel make_finish(const std::string& epilogue) const;

  void run(const Stream& stream, const Scratch& scratch) const;
  std::vector<Arg> operand_arguments(const Operands& operands, std::int64_t number) const;
  Arg parts_in(const Scratch& scratch) const;
  Arg arrivals_in(const Scratch& scratch) const;
  void run_tiles(const Stream& stream, const Operands& operands, std::int64_t number, const Scratch& scratch) const;
  TensorView list_strips(const Stream& stream, const Scratch& scratch) const;
  void run_groups(const Stream& stream, const Operands& operands, const Scratch& scratch) const;

  const GemmProblem& problem_;
  GemmConfig config_;
  Division division_;
  ScratchLayout layout_;
  EpilogueLaunch epilogue_;
  std::optional<Repacking> repacked_a_;
  std::optional<Repacking> repacked_b_;
  std::int64_t parts_ = 0;     ///< Elements.
  std::int64_t arrivals_ = 0;  ///< Counters.
  std::size_t parts_offset_ = 0;
  std::size_t arrivals_offset_ = 0;
  std::size_t strips_offset_ = 0;
  std::optional<Kernel> kernel_;
  std::optional<Kernel> finish_;
};

}  // namespace tw::ops
