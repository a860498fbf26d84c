#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/ir.hpp"

namespace tw::tilec {

struct SourceOptions {
  std::vector<std::pair<std::string, std::string>> defines;  ///< Name and replacement text.
  std::vector<std::string> include_dirs;
  std::span<const SourceFile> files_in_memory;  ///< An include finds these before any on disk.
};

/// A preprocessed and parsed Tile-C file. It never changes, so threads may share it. Mistakes throw KernelError.
class Unit {
 public:
  Unit(SourceFile source, const SourceOptions& options);

  /// The functions that can be launched, in order of definition.
  std::vector<std::string> kernel_names() const;

  /// Those of `kernel_names` that no other function calls.
  std::vector<std::string> entry_names() const;

  /// Its tokens after preprocessing, with a space after each. Paths, comments and layout do not show in it.
  const std::string& text() const;

  /// Type-checks one kernel and returns it as verified tile IR, before any pass.
  ir::Function lower(const std::string& kernel) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace tw::tilec
