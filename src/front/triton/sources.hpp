#pragma once

#include <map>
#include <optional>

#include "front/triton/host.hpp"
#include "front/triton/python/ast.hpp"

namespace tw::triton {

/// Where a module lies. A package has a folder, and a file too unless it is a namespace package.
struct ModulePlace {
  std::string file;
  std::string folder;
  std::string identity;  ///< The same however its path is spelled.
  bool is_in_large_package = false;
};

/// A file with all that it may import. Each is read and parsed once, when it is first needed. Threads may share it.
class Sources {
 public:
  Sources(SourceFile root, const std::vector<std::string>& search_path);
  /// With an empty root file.
  explicit Sources(std::shared_ptr<const Host> host);

  const Tree& root() const { return *root_; }
  const ModulePlace& root_place() const { return root_place_; }
  /// As the process had it when this was made. Null if it was not set.
  const std::string* environment_variable(std::string_view name) const;
  /// Null unless there is one.
  const Host* host() const { return host_.get(); }

  /// A top-level module: beside the root file, then on the search path, then beside the packages that hold it.
  std::optional<ModulePlace> find(std::string_view name) const;
  std::optional<ModulePlace> find_in(const std::string& folder, std::string_view name) const;

  /// `wanted_at` is the place of errors that have none in the file itself.
  const Tree& file(const std::string& path, const Loc& wanted_at) const;
  const Tree& expression(std::string origin, std::string_view text) const;
  const Tree& host_function(int number) const;

 private:
  bool is_in_large_package(const std::string& identity) const;

  std::shared_ptr<const Tree> root_;
  ModulePlace root_place_;
  std::map<std::string, std::string, std::less<>> environment_;
  std::vector<std::string> search_path_;
  std::shared_ptr<const Host> host_;

  // A BriefLock guards these.
  mutable std::map<std::string, std::shared_ptr<const Tree>> trees_;
  mutable std::map<std::string, std::optional<ModulePlace>> places_;
  mutable std::map<std::string, bool> is_large_;  ///< By the folders of top-level packages.
};

std::string folder_of(const std::string& path);

}  // namespace tw::triton
