// A Triton kernel has no types until it has arguments. Each kind of arguments gets a Program of its own.
#pragma once

#include <shared_mutex>
#include <unordered_map>

#include "runtime/program.hpp"
#include "runtime/readings.hpp"

namespace tw::runtime {

struct Specialization {
  Signature signature;  ///< Of the scalars and pointers that remain at run time.
  std::shared_ptr<Program> program;
  Config config;                        ///< With every constant argument, whoever gave it.
  std::vector<int> read_by_heuristics;  ///< The scalars of `signature` whose values led to the constants.
  std::vector<int> origins;             ///< For each parameter of `signature`, the kernel's that it comes from.
};

/// The configurations that a launch may take.
struct Candidates {
  std::vector<std::size_t> configs;  ///< Never empty.
  std::vector<int> read;             ///< The kernel's parameters whose run-time values decided this.
};

/// Threads may share it.
class Specializer {
 public:
  /// `unit` already has the module's constants as bindings.
  Specializer(const triton::Unit& unit, const std::string& kernel, const Constants& of_module,
              const KernelOptions& options);

  /// As the source declares it.
  const Signature& signature() const { return signature_; }
  const std::vector<Config>& configs() const { return options_.configs; }
  const TuningOptions& tuning() const { return options_.tuning; }
  bool has_authors_configs() const { return has_authors_configs_; }

  /// The arguments past the end of `args` are omitted. It allocates nothing for a kind of arguments that it has seen.
  /// The result lives as long as this object. Without a device, a kernel that depends on one is refused.
  const Specialization& find(std::span<const Arg> args, std::size_t config, std::optional<Device> device = {});

  /// For arguments of the promised types. Parameters with no promise are left to their constants, or else are i32.
  const Specialization& find(const std::vector<Promise>& promises, std::size_t config, Device device);

  /// Those that the author gives the device, and does not prune.
  Candidates candidates(std::span<const Arg> args, std::optional<Device> device) const;
  Candidates candidates(const std::vector<Promise>& promises, Device device) const;

  /// Checks the run-time values in `args`, and lays them out in arrays of kMaxParameters.
  Arguments bind(const Specialization& specialization, std::span<const Arg> args, Bits* values, Extent* extents) const;

  /// The value of `arg`; if it is omitted, that of the parameter's constant or default.
  std::int64_t integer(int index, const Arg& arg) const;

 private:
  /// Arguments that have been seen.
  struct Known {
    std::vector<Arg> args;
    std::size_t config;
    std::optional<Device> device;
    const Specialization* specialization;
  };

  std::size_t hash_of(std::span<const Arg> args, std::size_t config) const;
  const Specialization* find_known(std::span<const Arg> args, std::size_t config, std::optional<Device> device) const;
  std::vector<triton::Argument> arguments_of(std::span<const Arg> args) const;
  std::vector<triton::Argument> arguments_of(const std::vector<Promise>& promises, std::size_t config) const;
  Candidates select(std::vector<triton::Argument> arguments, const Reading& reading) const;
  triton::Argument argument_of(int index, const Arg& arg, const std::optional<ir::Type>& declared) const;
  const Constant* constant_for(int index, std::size_t config) const;
  triton::Completed complete(std::vector<triton::Argument> arguments, std::size_t config, const Reading& reading) const;
  const Specialization& specialize(const triton::Completed& completed, std::size_t config, const Reading& reading);

  Readings readings_;
  const triton::KernelInfo& info_ = readings_.info();
  KernelOptions options_;  ///< With at least one configuration, and with the module's constants in front of its own.
  bool has_authors_configs_ = false;
  Signature signature_;

  /// Guards the next two. Launches hold it for a look-up, and nothing holds it while it compiles.
  mutable std::shared_mutex known_mutex_;
  std::unordered_multimap<std::size_t, Known> known_;
  std::vector<bool> value_matters_;  ///< For each parameter: it is a constexpr, or a heuristic has read it.

  std::mutex making_mutex_;
  std::map<std::string, Specialization>
      made_;  ///< By their completed arguments, and the device if the file asks about it.
};

}  // namespace tw::runtime
