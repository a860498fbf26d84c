// What the profiler needs to know of an operation. Each has a file in operations/.
#pragma once

#include "measure/product.hpp"
#include "profile/tensor_flag.hpp"
#include "profile/verify.hpp"
#include "tilewright/operand.hpp"

namespace tw::profile {

using measure::Unsupported;

/// What a job may use beside its operands.
struct Site {
  Stream stream;
  std::string provider;
  /// The operands are only imagined: the job will be named and compiled, but not run.
  bool is_rehearsal = false;
  /// Memory that all the jobs of a problem share.
  std::function<Workspace(std::size_t bytes)> workspace;
};

/// One provider's way to do a problem, on one copy of its operands.
struct Job {
  std::function<void()> run;
  std::function<void()> compile;  ///< Optional: does ahead of time what the first run would.
  std::string name;               ///< For --kernels and the Operation column. By default that of the operation.
  std::string label;              ///< For people: what was chosen.
  Assignments choices;            ///< For the arguments that were left open.
  /// Optional: settings of arguments that give other kernels for the problem.
  std::function<std::vector<Assignments>()> alternatives;
};

/// A problem, understood. Making one, or a job of it, throws a CallError if it is wrong, or else Unsupported.
struct Workload {
  std::vector<Buffer> buffers;
  double flops = 0;
  double bytes = 0;
  std::optional<ElementType> multiplied_as;  ///< If the flops are those of matrix products.
  Assignments choices;                       ///< For the arguments that were left open.
  /// Optional: overwrites inputs that must fit the others, as those of a backward pass must.
  std::function<void(const Stream&, const Views&)> derive_inputs;
  std::function<Job(const Site&, const Views&)> job;
  /// From the operands as they were before the run, once our job has been made. Throws Unsupported if there is no way
  /// to tell.
  std::function<Reference(const HostTensors&)> reference;
};

/// What an operation's workloads may depend on beside their problem.
struct Setting {
  Device device;
  const Options& options;

  /// Fills from --dist, or else from `usual`. Each input of a problem has its own `number`.
  std::function<void(const Stream&, const TensorView&)> filler(int number, const Distribution& usual) const;
  Buffer input(std::string name, DType dtype, const Dims& shape, int number) const;
  /// The type of a Tensor argument, which must be a plain one. If it is open: `otherwise`, or the device's favourite.
  DType dtype(const Problem& problem, std::string_view name, std::optional<DType> otherwise = {}) const;
};

struct Operation {
  std::string name;
  std::string help;
  std::vector<Argument> arguments;
  std::function<Workload(const Problem&, const Setting&)> make;
  bool has_peers = false;
  Assignments given;  ///< Values of arguments that came by other means than flags.
};

const std::vector<Operation>& library_operations();

/// The one that --operation names.
Operation find_operation(const Options& options);

}  // namespace tw::profile
