// A Triton kernel has no types until it has arguments. Each kind of arguments gets a Program of its own.
#pragma once

#include <shared_mutex>
#include <unordered_map>

#include "front/triton/triton.hpp"
#include "runtime/program.hpp"

namespace tw::runtime {

struct Specialization {
  Signature signature;  ///< Of the scalars and pointers that remain at run time.
  std::shared_ptr<Program> program;
  Config config;                        ///< With every constant argument, whoever gave it.
  std::vector<int> read_by_heuristics;  ///< The scalars of `signature` whose values led to the constants.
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
  /// The result lives as long as this object.
  const Specialization& find(std::span<const Arg> args, std::size_t config);

  /// For arguments of the promised types. Parameters with no promise are left to their constants, or else are i32.
  const Specialization& find(const std::vector<Promise>& promises, std::size_t config);

  /// Checks the run-time values in `args`, and lays them out in arrays of kMaxParameters.
  Arguments bind(const Specialization& specialization, std::span<const Arg> args, Bits* values, Extent* extents) const;

  /// The value of `arg`; if it is omitted, that of the parameter's constant or default.
  std::int64_t integer(int index, const Arg& arg) const;

 private:
  /// Arguments that have been seen.
  struct Known {
    std::vector<Arg> args;
    std::size_t config;
    const Specialization* specialization;
  };

  std::size_t hash_of(std::span<const Arg> args, std::size_t config) const;
  const Specialization* find_known(std::span<const Arg> args, std::size_t config) const;
  triton::Argument argument_of(int index, const Arg& arg, const std::optional<ir::Type>& declared) const;
  const Constant* constant_for(int index, std::size_t config) const;
  triton::Completed complete(std::vector<triton::Argument> arguments, std::size_t config) const;
  const Specialization& specialize(const triton::Completed& completed, std::size_t config);

  triton::Unit unit_;
  triton::KernelInfo info_;
  KernelOptions options_;  ///< With at least one configuration, and with the module's constants in front of its own.
  bool has_authors_configs_ = false;
  Signature signature_;

  /// Guards the next two. Launches hold it for a look-up, and nothing holds it while it compiles.
  mutable std::shared_mutex known_mutex_;
  std::unordered_multimap<std::size_t, Known> known_;
  std::vector<bool> value_matters_;  ///< For each parameter: it is a constexpr, or a heuristic has read it.

  std::mutex making_mutex_;
  std::map<std::string, Specialization> made_;  ///< By the text of their completed arguments.
};

}  // namespace tw::runtime
