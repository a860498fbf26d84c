// A kernel is a specializer: it gives the program for a configuration and a kind of arguments. A Triton kernel has no
// types until it has arguments, and makes a program for each kind. A Tile-C kernel, and a precompiled one, has one
// program for each configuration.
#pragma once

#include "front/triton/triton.hpp"
#include "runtime/compile/program.hpp"
#include "runtime/kernel/promises.hpp"

namespace tw::runtime {

/// What `precompile` adds to a specialization.
struct Precompiled {
  Backend* backend;
  Promises promises;
  const Executable* executable = nullptr;  ///< The program owns it.
  std::exception_ptr misfit;               ///< Its OutOfResources, if there is no executable.
};

struct Specialization {
  Signature signature;  ///< Of the scalars and pointers that remain at run time.
  std::shared_ptr<Program> program;
  Config config;                        ///< For Triton, with every constant argument, whoever gave it.
  std::vector<int> read_by_heuristics;  ///< The scalars of `signature` whose values led to the constants.
  std::vector<int> origins;             ///< For Triton: the kernel's parameter that each of `signature` comes from.
  std::optional<Precompiled> precompiled;
};

/// The configurations that a launch may take.
struct Candidates {
  std::vector<std::size_t> configs;  ///< Never empty.
  std::vector<int> read;             ///< The kernel's parameters whose run-time values decided this.

  static Candidates all(std::size_t configs);
};

/// Threads may share it. The arguments past the end of `args` are omitted.
class Specializer {
 public:
  virtual ~Specializer() = default;

  /// As the source declares it.
  virtual const Signature& signature() const = 0;
  /// Whether the source gives each parameter its type, so that `find` needs no arguments.
  virtual bool has_types() const = 0;
  /// Whether the configurations are those of `@triton.autotune`.
  virtual bool has_authors_configs() const { return false; }

  /// It takes no lock and allocates nothing for a kind of arguments that it has seen. The result lives as long as this
  /// object. Without a device, a kernel that depends on one is refused.
  virtual const Specialization& find(std::span<const Arg> args, std::size_t config, std::optional<Device> device) = 0;
  /// For arguments of the promised types. Parameters with no promise are left to their constants, or else are i32.
  virtual const Specialization& find(const std::vector<Promise>& promises, std::size_t config, Device device) = 0;

  /// Those that the author gives the device, and does not prune.
  virtual Candidates candidates(std::span<const Arg> args, std::optional<Device> device) const = 0;
  virtual Candidates candidates(const std::vector<Promise>& promises, Device device) const = 0;

  /// Checks the run-time values in `args`, and lays them out in arrays of kMaxParameters.
  virtual Arguments bind(const Specialization& specialization, std::span<const Arg> args, Bits* values,
                         Extent* extents) const = 0;

  /// The argument as a parameter with a type holds it, which also checks it. It allocates nothing.
  virtual Arg converted(int index, const Arg& arg) const = 0;
  /// What stands for an omitted argument. Null if nothing does.
  virtual const Constant* fallback(int index) const = 0;
};

/// With one for each configuration. Throws a CallError unless they all have the same parameters.
std::shared_ptr<Specializer> fixed_specializer(std::vector<Specialization> specializations);

/// `unit` already has the module's constants as bindings. It completes `options` with what the source says of
/// configurations and tuning.
std::shared_ptr<Specializer> triton_specializer(ContextState& context, const triton::Unit& unit,
                                                const std::string& kernel, const Constants& of_module,
                                                KernelOptions& options);

}  // namespace tw::runtime
