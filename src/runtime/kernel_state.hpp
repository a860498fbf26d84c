// What stands behind the public Module, Kernel and Call.
#pragma once

#include "runtime/access.hpp"
#include "runtime/program.hpp"
#include "runtime/promises.hpp"
#include "runtime/specializer.hpp"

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
};

struct Kernel::State {
  /// What `precompile` adds.
  struct Frozen {
    runtime::Backend* backend;
    runtime::Promises promises;
    std::vector<const runtime::Executable*> executables;  ///< For each configuration; `programs` owns them.
    std::vector<std::exception_ptr> misfits;  ///< For each configuration without an executable, its OutOfResources.
  };

  Module module;
  KernelOptions options;  ///< With at least one configuration.
  runtime::Signature signature;
  std::vector<std::shared_ptr<runtime::Program>> programs;  ///< For each configuration.
  std::optional<Frozen> frozen;
  /// A Triton kernel has this instead of `programs`, until it is precompiled.
  std::shared_ptr<runtime::Specializer> specializer;
  std::shared_ptr<tuning::Tuner> tuner;  ///< Null if there is one configuration, or the caller chooses.

  /// Checks the arguments, and finds or makes the variant for them.
  const runtime::Executable& executable(runtime::Backend& backend, std::size_t config,
                                        const runtime::Arguments& arguments) const;

  void launch(const Stream& stream, const Grid& grid, std::size_t config, const runtime::Arguments& arguments) const;

  /// For a Triton kernel. With no grid it only compiles.
  void launch(const Stream& stream, const Grid* grid, const runtime::Specialization& specialization,
              std::span<const Arg> args) const;
};

struct Call::State {
  Kernel kernel;
  std::vector<Bits> values;
  std::vector<runtime::Extent> extents;
  std::vector<Arg> args;  ///< They keep their tensors alive. A Triton kernel has only these.
  std::optional<std::size_t> pinned;
  /// What `prepare` last chose without a grid, or -1. Threads may share a const Call, so it is accessed atomically.
  mutable int announced = -1;

  runtime::Arguments arguments() const { return {values, extents.data()}; }
  /// The configurations that it may take, whether or not one is pinned. Never empty.
  std::vector<std::size_t> candidates(std::optional<Device> device) const;
  /// Sets the leading arguments, and clears the others.
  void reset(std::span<const Arg> leading);
};

}  // namespace tw
