#include "front/triton/sources.hpp"

#include <sys/stat.h>

#include "front/source_file.hpp"
#include "front/triton/limits.hpp"

namespace tw::triton {
namespace {

/// Only regular files count as files: a pipe or a device might never end.
bool has_type(const std::string& path, mode_t type) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

std::string joined(const std::string& folder, std::string_view name) {
  if (name == "." || folder == ".") return name == "." ? folder : std::string(name);
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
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
  const std::string own = folder_of(root_->file->path);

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

Sources::Sources(std::shared_ptr<const Host> host) : root_(parse_module({"<python>", ""})), host_(std::move(host)) {}

std::optional<ModulePlace> Sources::find_in(const std::string& folder, std::string_view name) {
  const std::string path = joined(folder, name);
  if (std::string file = joined(path, "__init__.py"); has_type(file, S_IFREG))
    return ModulePlace{std::move(file), path};
  if (name != "." && has_type(path + ".py", S_IFREG)) return ModulePlace{.file = path + ".py"};
  return has_type(path, S_IFDIR) ? std::optional(ModulePlace{.folder = path}) : std::nullopt;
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
  const std::lock_guard lock(mutex_);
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
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Tree>& tree = trees_[fmt::format("{}\n{}", origin, text)];
  if (tree == nullptr) tree = parse_expression(std::move(origin), text);
  return *tree;
}

const Tree& Sources::host_function(int number) const {
  // The host takes a lock of its own, so it is asked outside ours.
  SourceFile source = host_->source(number);
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Tree>& tree = trees_[fmt::format("\n{}", number)];
  if (tree == nullptr) tree = parse_module(std::move(source));
  return *tree;
}

}  // namespace tw::triton
