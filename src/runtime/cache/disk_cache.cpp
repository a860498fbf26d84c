#include "runtime/cache/disk_cache.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "runtime/cache/upkeep.hpp"
#include "runtime/serving/bundle_file.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/process.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

constexpr std::string_view kSuffix = ".entry";
constexpr std::size_t kMaxEntryBytes = std::size_t{256} << 20;

std::string build_id_in(std::string_view notes, std::size_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = round_up(sizeof note + note.n_namesz, alignment);
    if (start + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      const auto hex = [](char byte) { return fmt::format("{:02x}", static_cast<unsigned char>(byte)); };
      return join(notes.substr(start, note.n_descsz), hex, "");
    }
    notes.remove_prefix(std::min(round_up(start + note.n_descsz, alignment), notes.size()));
  }
  return "";
}

/// For dl_iterate_phdr: stops at the object that holds this function, and gives its build id.
int find_own_build_id(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const auto here = reinterpret_cast<std::uintptr_t>(&find_own_build_id) - object->dlpi_addr;
  bool is_ours = false;
  std::string id;
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    is_ours |= segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    const std::string_view notes(reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
    id = build_id_in(notes, std::max<std::size_t>(segment.p_align, 4));
  }
  if (is_ours) *static_cast<std::string*>(result) = id;
  return is_ours ? 1 : 0;
}

/// The check is made on the open file, so nobody can swap the file after it.
std::optional<std::string> read_private_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return std::nullopt;
  }
  return read_all(file, kMaxEntryBytes);
}

void warn_once(const std::string& root, const std::string& cause) {
  static std::atomic_flag warned;
  if (warned.test_and_set()) return;
  warn(fmt::format("cannot write to the cache in {}: {}; TILEWRIGHT_CACHE_DIR names another", root, cause));
}

}  // namespace

std::string encode_entry(std::string_view key, const Variant& variant) {
  return encode_bundle({{{.name = {digest(key)}, .variant = std::make_shared<const Variant>(variant)}}});
}

std::optional<Variant> decode_entry(std::string_view key, std::string_view bytes) {
  try {
    const Bundle bundle = decode_bundle(bytes, "");
    if (bundle.variants.size() == 1 && bundle.variants[0].name.code == digest(key)) return *bundle.variants[0].variant;
  } catch (const CallError&) {
    // Damage is a miss.
  }
  return std::nullopt;
}

std::string cache_folder() {
  if (std::string named = environment("TILEWRIGHT_CACHE_DIR"); !named.empty()) return named;
  if (const std::string base = environment("XDG_CACHE_HOME"); base.starts_with('/')) return base + "/tilewright";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/tilewright";
}

const std::string& build_id() {
  static const auto* id = [] {
    auto* found = new std::string;
    dl_iterate_phdr(find_own_build_id, found);
    return found;
  }();
  return *id;
}

DiskCache::DiskCache(const std::string& key) : key_(build_id() + '\n' + key) {
  if (build_id().empty() || cache_limit() == 0) return;
  root_ = cache_folder();
  if (const std::string entries = entries_folder(root_); !entries.empty()) {
    folder_ = fmt::format("{}/{:016x}", entries, quick_hash(key_));
  }
}

std::optional<Variant> DiskCache::find(const std::function<bool(const Guard&)>& suits) const {
  if (folder_.empty()) return std::nullopt;
  for (const std::string& name : list_folder(folder_)) {
    if (!name.ends_with(kSuffix)) continue;
    const std::string path = folder_ + '/' + name;
    const std::optional<std::string> bytes = read_private_file(path);
    std::optional<Variant> variant = bytes ? decode_entry(key_, *bytes) : std::nullopt;
    if (!variant || !suits(variant->plan.guard)) continue;
    // What was used last is trimmed last.
    utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    return variant;
  }
  return std::nullopt;
}

void DiskCache::store(const Variant& variant) const {
  if (root_.empty()) return;
  if (folder_.empty()) return warn_once(root_, "its folder v1 is not this user's alone");
  const std::string path = fmt::format("{}/{:016x}{}", folder_, quick_hash(name_of(variant.plan.guard)), kSuffix);
  const std::string bytes = encode_entry(key_, variant);
  const auto publish = [&] { return make_private_folders(folder_) && replace_file(path, bytes); };
  // A process that trims the cache may remove the folder in between.
  if (!publish() && (errno != ENOENT || !publish())) return warn_once(root_, last_system_error());
  count_stored_entry(root_, static_cast<std::int64_t>(bytes.size()));
}

}  // namespace tw::runtime
