// What stands behind the public Module, Kernel and Call.
#pragma once

#include "runtime/access.hpp"
#include "runtime/program.hpp"
#include "runtime/promises.hpp"

namespace tw {

struct Module::State {
  SourceFile source;
  Constants constants;
  std::vector<std::string> include_dirs;
};

struct Kernel::State {
  /// What `precompile` adds.
  struct Frozen {
    runtime::Backend* backend;
    runtime::Promises promises;
    std::vector<const runtime::Executable*> executables;  ///< For each configuration; `programs` owns them.
  };

  Module module;
  KernelOptions options;  ///< With at least one configuration.
  runtime::Signature signature;
  std::vector<std::shared_ptr<runtime::Program>> programs;  ///< For each configuration.
  std::optional<Frozen> frozen;

  /// Checks the arguments, and finds or makes the variant for them.
  const runtime::Executable& executable(runtime::Backend& backend, std::size_t config,
                                        const runtime::Arguments& arguments) const;

  void launch(const Stream& stream, const Grid& grid, std::size_t config, const runtime::Arguments& arguments) const;
};

struct Call::State {
  Kernel kernel;
  std::vector<Bits> values;
  std::vector<runtime::Extent> extents;
  std::optional<std::size_t> pinned;

  runtime::Arguments arguments() const { return {values, extents.data()}; }
};

}  // namespace tw
