#include "front/triton/sources.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "front/source_file.hpp"
#include "front/triton/limits.hpp"
#include "support/locks.hpp"

namespace tw::triton {
namespace {

namespace fs = std::filesystem;

/// Only regular files count as files: a pipe or a device might never end.
bool has_type(const std::string& path, mode_t type) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

std::string joined(const std::string& folder, std::string_view name) {
  if (name == "." || folder == ".") return name == "." ? folder : std::string(name);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::string identity_of(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

bool has_many_modules(const std::string& folder) {
  int modules = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (entry->path().extension() == ".py" && ++modules > kMaxEagerModules) return true;
  }
  return false;
}

}  // namespace

std::string folder_of(const std::string& path) {
  if (path == "." || path == ".." || path.ends_with("/..") || path.ends_with("/.")) return joined(path, "..");
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return path.substr(0, std::max<std::size_t>(slash, 1));
}

Sources::Sources(SourceFile root, const std::vector<std::string>& search_path) : root_(parse_module(std::move(root))) {
  const auto is_package = [](const std::string& folder) { return has_type(joined(folder, "__init__.py"), S_IFREG); };
  const std::string& path = root_->file->path;
  const std::string own = folder_of(path);
  root_place_ = {path, fs::path(path).filename() == "__init__.py" ? own : "", identity_of(path)};
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos) environment_.emplace(text.substr(0, equals), text.substr(equals + 1));
  }

  // Any folder above that is a package may be the one that absolute imports name. Those between need not be packages.
  constexpr int kMostLevels = 12;
  std::string folder = own;
  for (int level = 0; level < kMostLevels && folder != "/"; ++level, folder = folder_of(folder)) {
    if (is_package(folder)) search_path_.insert(search_path_.begin(), folder_of(folder));
  }
  for (auto given = search_path.rbegin(); given != search_path.rend(); ++given) {
    search_path_.insert(search_path_.begin(), given->empty() ? "." : *given);
  }
  // Inside a package, a neighbour such as pack/pack.py must not hide the package itself.
  search_path_.insert(is_package(own) ? search_path_.end() : search_path_.begin(), own);
}

Sources::Sources(std::shared_ptr<const Host> host)
    : root_(parse_module({"<python>", ""})), root_place_{"<python>"}, host_(std::move(host)) {}

const std::string* Sources::environment_variable(std::string_view name) const {
  const auto found = environment_.find(name);
  return found != environment_.end() ? &found->second : nullptr;
}

bool Sources::is_in_large_package(const std::string& identity) const {
  std::string top;
  for (fs::path folder = identity; folder.has_relative_path(); folder = folder.parent_path()) {
    if (has_type(folder / "__init__.py", S_IFREG)) top = folder;
  }
  if (top.empty()) return false;
  const auto [entry, is_new] = is_large_.try_emplace(top);
  if (is_new) entry->second = has_many_modules(top);
  return entry->second;
}

std::optional<ModulePlace> Sources::find_in(const std::string& folder, std::string_view name) const {
  const std::string path = joined(folder, name);
  const BriefLock lock(this);
  const auto [entry, is_new] = places_.try_emplace(name == "." ? path + "/" : path);
  std::optional<ModulePlace>& place = entry->second;
  if (!is_new) return place;
  if (std::string file = joined(path, "__init__.py"); has_type(file, S_IFREG)) {
    place = ModulePlace{std::move(file), path};
  } else if (name != "." && has_type(path + ".py", S_IFREG)) {
    place = ModulePlace{.file = path + ".py"};
  } else if (has_type(path, S_IFDIR)) {
    place = ModulePlace{.folder = path};
  }
  if (!place) return place;
  place->identity = identity_of(place->file.empty() ? place->folder : place->file);
  place->is_in_large_package = is_in_large_package(place->identity);
  return place;
}

std::optional<ModulePlace> Sources::find(std::string_view name) const {
  std::optional<ModulePlace> bare_folder;
  for (const std::string& folder : search_path_) {
    const std::optional<ModulePlace> place = find_in(folder, name);
    if (place && !place->file.empty()) return place;
    if (!bare_folder) bare_folder = place;
  }
  return bare_folder;
}

const Tree& Sources::file(const std::string& path, const Loc& wanted_at) const {
  const BriefLock lock(this);
  std::shared_ptr<const Tree>& tree = trees_[path];
  if (tree != nullptr) return *tree;
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && static_cast<std::size_t>(status.st_size) > kMaxSourceBytes) {
    fail_at(wanted_at, "'{}' is too long: the limit is {} bytes", path, kMaxSourceBytes);
  }
  tree = parse_module(front::read_source(path, status.st_size, wanted_at));
  return *tree;
}

const Tree& Sources::expression(std::string origin, std::string_view text) const {
  const BriefLock lock(this);
  std::shared_ptr<const Tree>& tree = trees_[fmt::format("{}\n{}", origin, text)];
  if (tree == nullptr) tree = parse_expression(std::move(origin), text);
  return *tree;
}

const Tree& Sources::host_function(int number) const {
  // The host takes a lock of its own, so it is asked outside ours.
  SourceFile source = host_->source(number);
  const BriefLock lock(this);
  std::shared_ptr<const Tree>& tree = trees_[fmt::format("\n{}", number)];
  if (tree == nullptr) tree = parse_module(std::move(source));
  return *tree;
}

}  // namespace tw::triton
