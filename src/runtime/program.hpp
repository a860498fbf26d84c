#pragma once

#include <atomic>
#include <deque>

#include "runtime/arguments.hpp"
#include "runtime/backend.hpp"
#include "runtime/serving/bundle_file.hpp"
#include "runtime/serving/freeze.hpp"
#include "runtime/serving/stand_in.hpp"
#include "target/options.hpp"

namespace tw::runtime {

/// What a front end made its output of.
struct Origin {
  std::string text;       ///< All of the user's words that shaped it. Empty if something else may have too.
  std::string constants;  ///< For messages: "BLOCK=64".
};

/// "BLOCK=64, TYPE=f16".
std::string to_string(const Constants& constants);

/// A kernel with its constants and options fixed, and the variants that have been made of it.
class Program {
 public:
  /// The program for a front end's output: one that is still in memory if it has the same source, IR and options.
  static std::shared_ptr<Program> intern(ir::Function lowered, const CodegenOptions& options, const Origin& origin);

  /// `identity` is the text of `lowered` and `options`.
  Program(ir::Function lowered, const CodegenOptions& options, std::string identity, const Origin& origin);

  const ir::Function& lowered() const { return lowered_; }
  /// What the passes take: `lowered`, with its checks if it is checked.
  const ir::Function& to_compile() const { return with_checks_ ? *with_checks_ : lowered_; }
  const CodegenOptions& options() const { return options_; }
  const std::string& identity() const { return identity_; }

  /// Takes no lock and allocates nothing if the variant is loaded.
  const Executable& executable(Backend& backend, const Arguments& arguments) {
    const Executable* loaded = find(backend, arguments);
    return loaded != nullptr ? *loaded : executable(backend, knowledge_of(arguments));
  }

  /// Loads the variant from memory, a bundle or the disk cache, or else compiles it. Only this program's other compiles
  /// wait for it. Where nothing may or can be compiled, a more general variant stands in.
  const Executable& executable(Backend& backend, const Knowledge& knowledge);

  void add_binaries_to(Bundle& bundle);

 private:
  struct Loaded {
    const Backend* backend;
    Guard guard;
    std::shared_ptr<const Variant> variant;
    std::shared_ptr<const Executable> executable;
    bool is_only_while_frozen;
    const Loaded* next;
  };

  template <class Source>
  const Executable* find(const Backend& backend, const Source& source) const {
    for (const Loaded* loaded = newest_.load(std::memory_order_acquire); loaded != nullptr; loaded = loaded->next) {
      if (loaded->backend != &backend || !matches(loaded->guard, source)) continue;
      if (!loaded->is_only_while_frozen || is_frozen()) return loaded->executable.get();
    }
    return nullptr;
  }

  /// Those in memory and in bundles.
  Variants ready_for(const Backend& backend) const;
  /// Null if none is right. Throws instead while compiling is frozen.
  const Executable* load_stand_in(Backend& backend, const Variants& ready, const Knowledge& knowledge);
  const Executable& load_or_compile(Backend& backend, const Knowledge& knowledge, const CodegenOptions& options);
  /// It then serves the arguments that match `guard`.
  const Executable& load(Backend& backend, const std::shared_ptr<const Variant>& variant, const Guard& guard,
                         bool is_only_while_frozen = false);
  Variant compile(const Target& target, const Knowledge& knowledge, const CodegenOptions& options);

  const ir::Function lowered_;
  const CodegenOptions options_;
  const std::string identity_;
  const ProgramName name_;
  const std::string constants_;
  std::optional<ir::Function> with_checks_;

  /// The head of a list through `loaded_`, which only grows, so launches can read it while a compile runs.
  std::atomic<const Loaded*> newest_ = nullptr;

  std::mutex mutex_;  ///< Guards the rest.
  std::deque<Loaded> loaded_;
  std::vector<std::pair<Target, std::shared_ptr<const Variant>>> variants_;
  std::shared_ptr<const ir::Function> reference_;
  std::shared_ptr<const ir::Function> optimized_;
};

/// What `config` and `options` say of the code, of which the first prevails. Throws for a hint that is out of range.
CodegenOptions codegen_options(const KernelOptions& options, const Config& config);

/// Counts since the process started.
struct Statistics {
  std::atomic<std::int64_t> compiles = 0;
  std::atomic<std::int64_t> disk_hits = 0;
};
Statistics& statistics();

std::vector<std::shared_ptr<Program>> live_programs();

/// It stays, even when no kernel uses it.
void keep_warm(const std::shared_ptr<Program>& program);

/// Drops the programs that no kernel uses. Otherwise the warm ones are kept, and a few more for callers that load a
/// module again and again.
void forget_unused_programs();

}  // namespace tw::runtime
