#pragma once

#include <atomic>
#include <deque>

#include "runtime/arguments.hpp"
#include "runtime/backend.hpp"
#include "target/options.hpp"

namespace tw::runtime {

/// A kernel with its constants and options fixed, and the variants that have been made of it.
class Program {
 public:
  /// The program for a front end's output: one that is still in memory if it has the same source, IR and options.
  static std::shared_ptr<Program> intern(ir::Function lowered, const CodegenOptions& options);

  /// `identity` is the text of `lowered` and `options`.
  Program(ir::Function lowered, const CodegenOptions& options, std::string identity);

  const ir::Function& lowered() const { return lowered_; }
  /// What the passes take: `lowered`, with its checks if it is checked.
  const ir::Function& to_compile() const { return with_checks_ ? *with_checks_ : lowered_; }
  const CodegenOptions& options() const { return options_; }

  /// Takes no lock and allocates nothing if the variant is loaded.
  const Executable& executable(Backend& backend, const Arguments& arguments) {
    const Executable* loaded = find(backend, arguments);
    return loaded != nullptr ? *loaded : executable(backend, knowledge_of(arguments));
  }

  /// Loads the variant from memory or from disk, or else compiles it. Only this program's other compiles wait for it.
  const Executable& executable(Backend& backend, const Knowledge& knowledge);

 private:
  struct Loaded {
    const Backend* backend;
    Guard guard;
    std::unique_ptr<Executable> executable;
    const Loaded* next;
  };

  template <class Source>
  const Executable* find(const Backend& backend, const Source& source) const {
    for (const Loaded* loaded = newest_.load(std::memory_order_acquire); loaded != nullptr; loaded = loaded->next) {
      if (loaded->backend == &backend && matches(loaded->guard, source)) return loaded->executable.get();
    }
    return nullptr;
  }

  const Executable& load(Backend& backend, const std::shared_ptr<const Variant>& variant);
  Variant compile(const Target& target, const Knowledge& knowledge);

  const ir::Function lowered_;
  const CodegenOptions options_;
  const std::string identity_;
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

/// Drops the programs that no kernel uses. A few are otherwise kept, for callers that load a module again and again.
void forget_unused_programs();

}  // namespace tw::runtime
