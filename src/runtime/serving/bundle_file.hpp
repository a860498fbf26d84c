// The file of a bundle: a line with its version, a line with the digest of the rest, a line of JSON that lists the
// variants with their launch plans, and then their binaries. An entry of the disk cache is a bundle of one variant.
//
// Every later release must read it, so nothing here depends on how this build lays out a struct or numbers an
// enumeration. A new member of the JSON needs a default that suits the older files. The version changes when older
// releases would misread a file, or when a binary is called in another way; this reader must then go on serving the
// earlier versions. The bundles in tests/serving and tests/python/release-0.1 hold it to that.
#pragma once

#include <map>
#include <set>

#include "runtime/compile/variant.hpp"
#include "runtime/serving/prepared_calls.hpp"

namespace tw::runtime {

/// What identifies a kernel with its constants and options, in any process. One equal hash is a match.
struct ProgramName {
  /// Of the front end's IR, which a later release may spell otherwise.
  std::string code;
  /// Of the user's source text, which it cannot. Empty where the text does not settle what the binary does, as in
  /// Python, where imports and the environment have a say.
  std::string source;
};

struct ProgramNames {
  ProgramName current;
  ProgramName in_version_1;  ///< With that version's shorter hash, which its variants keep when they are saved again.
};

/// Counts the releases that have fixed a miscompile. known_faults.cpp says what the earlier ones got wrong.
inline constexpr int kCompilerRevision = 1;

struct BundledVariant {
  std::string kernel;  ///< For people.
  ProgramName name;
  Target target;
  std::shared_ptr<const Variant> variant;
  int revision = kCompilerRevision;  ///< Of the compiler that made it.
};

struct Bundle {
  std::vector<BundledVariant> variants;
  std::map<std::string, std::string> choices;  ///< The names of tuning's winners, by what was tuned.
  std::set<int> machine_sizes;                 ///< The multiprocessors that its operators were planned for.
  PreparedCalls::All calls;
};

/// "sm_90" or "avx2".
std::string name_of(const Target& target);

/// Equal for guards that ask the same questions and hold the same answers.
std::string name_of(const Guard& guard);

std::string encode_bundle(const Bundle& bundle);

/// Throws a CallError that names `path` if the bytes are no bundle, are damaged, or are of a later version.
Bundle decode_bundle(std::string_view bytes, const std::string& path);

}  // namespace tw::runtime
