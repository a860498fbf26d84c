// What stands behind the public Module, Kernel and Call.
#pragma once

#include "runtime/access.hpp"
#include "runtime/kernel/specializer.hpp"

namespace tw {

namespace tuning {
class Tuner;
}

struct Module::State {
  SourceFile source;
  Constants constants;
  std::vector<std::string> include_dirs;
  std::optional<triton::Unit> python;       ///< Stands for the folders, if the file is Triton.
  std::vector<SourceFile> files_in_memory;  ///< What a kernel of the library may include.
  bool is_users = true;
  bool is_sequel = false;  ///< As in CodegenOptions.
};

struct Kernel::State {
  Module module;
  KernelOptions options;  ///< With at least one configuration.
  std::shared_ptr<runtime::ContextState> context;
  std::shared_ptr<runtime::Specializer> specializer;
  std::shared_ptr<tuning::Tuner> tuner;  ///< Null if there is one configuration, or the caller chooses.
  bool is_precompiled = false;
  /// For an operator's kernel whose constants and attributes say all that the compiler is to know of its arguments.
  bool assumes_nothing = false;

  const runtime::Signature& signature() const { return specializer->signature(); }
  /// The same source in the same context.
  Kernel with_options(KernelOptions other) const;
};

struct Call::State {
  Kernel kernel;
  std::vector<Arg> args;  ///< One for each parameter. They keep their tensors alive.
  std::optional<std::size_t> pinned;
  /// What `prepare` last chose without a grid, or -1. Threads may share a const Call, so it is accessed atomically.
  mutable int announced = -1;

  /// The configurations that it may take, whether or not one is pinned. Never empty.
  std::vector<std::size_t> candidates(std::optional<Device> device) const;
  /// Sets the leading arguments, and clears the others.
  void reset(std::span<const Arg> leading);
};

namespace runtime {

/// Checks the arguments, finds or makes the variant for them, and queues it, or records it, or warms it up. With no
/// grid it only compiles.
void launch(const Kernel& kernel, const Specialization& specialization, const Stream& stream, const Grid* grid,
            std::span<const Arg> args);

}  // namespace runtime
}  // namespace tw
