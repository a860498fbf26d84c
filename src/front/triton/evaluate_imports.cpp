#include "front/triton/evaluator.hpp"
#include "front/triton/limits.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {

using Kind = Object::Kind;

Object Evaluator::module_at(const ModulePlace& place, std::string_view name) {
  const auto [entry, is_new] = modules_.try_emplace(place.file + '\n' + place.folder);
  if (is_new) {
    if (count(modules_) > kMaxModules) fail("too many modules are needed: the limit is {}", kMaxModules);
    entry->second = make(Kind::Scope, {.text = std::string(name), .scope = &scopes_.emplace_back(Scope{place})});
  }
  return entry->second;
}

Object Evaluator::library_object(std::string path) {
  path = canonical_path(std::move(path));
  if (const auto known = library_objects_.find(path); known != library_objects_.end()) return known->second;
  Object value;
  if (const std::optional<Object> bound = path.find('.') != std::string::npos ? find_bound(path) : std::nullopt) {
    value = *bound;
  } else if (const Native* native = find_native(path)) {
    value = make(Kind::Native, {.text = path, .native = native});
  } else if (const std::optional<DType> dtype = path.starts_with("tl.") ? dtype_named(path.substr(3)) : std::nullopt) {
    value = type({*dtype});
  } else if (const std::string_view text = library_definition(path); !text.empty()) {
    value = evaluate_text(fmt::format("<{}>", path), text, false);
  } else {
    value = make(Kind::Path, {.text = path});
  }
  return library_objects_[path] = value;
}

bool Evaluator::is_missing(const Object& object) const {
  return object.is(Kind::Path) && !is_library_path(object.text());
}

Object Evaluator::import_module(std::string_view name, const Scope& from) {
  const std::string whole(name);
  const auto take_part = [&] {
    const std::string_view part = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(name.size(), part.size() + 1));
    return part;
  };
  Object module;
  if (name.starts_with('.')) {
    std::string folder = folder_of(from.place.file);
    for (name.remove_prefix(1); name.starts_with('.'); name.remove_prefix(1)) folder = folder_of(folder);
    module = module_at(Sources::find_in(folder, ".").value_or(ModulePlace{.folder = folder}), whole);
  } else {
    // The libraries are never read, even where they are installed.
    const std::string_view first = take_part();
    const std::optional<ModulePlace> place = is_library_path(first) ? std::nullopt : sources_.find(first);
    module = place ? module_at(*place, first) : make(Kind::Path, {.text = std::string(first)});
  }
  while (!name.empty()) {
    const std::string_view part = take_part();
    if (module.is(Kind::Path)) {
      module = library_object(fmt::format("{}.{}", module.text(), part));
      continue;
    }
    const bool is_package = module.is(Kind::Scope) && !module.cell->scope->place.folder.empty();
    const auto place = is_package ? Sources::find_in(module.cell->scope->place.folder, part) : std::nullopt;
    if (!place) return make(Kind::Path, {.text = whole});
    module = module_at(*place, part);
  }
  return module;
}

Object Evaluator::import_statement(const Stmt& stmt, const Scope& from) {
  // Projects wrap these two so that they can be imported where Triton is absent.
  if (stmt.member == "tl" || stmt.member == "triton") return library_object(std::string(stmt.member));
  const Object module = import_module(stmt.module, from);
  if (stmt.member.empty()) return module;
  const auto find = [&] {
    const std::optional<Object> member = find_member(module, stmt.member);
    return member ? *member : make(Kind::Path, {.text = fmt::format("{}.{}", stmt.module, stmt.member)});
  };
  if (stmt.member != "tldevice" && stmt.member != "libdevice") return find();
  const std::optional<Object> wrapped = attempt(find);
  return wrapped && wrapped->is(Kind::Scope) ? *wrapped : library_object("libdevice");
}

std::optional<Object> Evaluator::find_member(const Object& module, std::string_view name) {
  if (module.is(Kind::Path)) return library_object(fmt::format("{}.{}", module.text(), name));
  if (!module.is(Kind::Scope)) return std::nullopt;
  Scope& scope = *module.cell->scope;
  const Loc use = loc_;
  const std::optional<Object> value = find_global(scope, name);
  at(use);
  if (value || scope.place.folder.empty()) return value;
  const std::optional<ModulePlace> place = Sources::find_in(scope.place.folder, name);
  return place ? std::optional(module_at(*place, name)) : std::nullopt;
}

}  // namespace tw::triton
