#pragma once

#include <atomic>
#include <deque>

#include "runtime/compile/codegen.hpp"
#include "runtime/context/context.hpp"
#include "support/locks.hpp"

namespace tw::runtime {

/// What a front end made its output of.
struct Origin {
  std::string text;  ///< All of the user's words that shaped it. Empty if something else may have too.
  Constants constants;
  bool is_users = true;  ///< An operator describes its misses itself, in the words of its call.
};

/// What is thrown when the freeze forbids a compile. Nothing has been queued, so the caller may try another kernel.
class Unprepared : public CallError {
 public:
  using CallError::CallError;
};

/// A variant whose source has yet to meet NVRTC or the C compiler.
struct Draft {
  Backend* backend;
  Knowledge knowledge;
  CodegenOptions options;
  Generated generated;
};

/// A kernel with its constants and options fixed, and the variants that have been made of it.
class Program {
 public:
  /// The program for a front end's output: the context's own, if it has one with the same source, IR and options.
  static std::shared_ptr<Program> intern(ContextState& context, ir::Function lowered, const CodegenOptions& options,
                                         const Origin& origin);

  /// `text` spells out `lowered` and `options`.
  Program(ContextState& context, ir::Function lowered, const CodegenOptions& options, const std::string& text,
          const Origin& origin);

  ContextState& context() const { return *context_; }
  const ir::Function& lowered() const { return lowered_; }
  /// What the passes take: `lowered`, with its checks if it is checked.
  const ir::Function& to_compile() const { return with_checks_ ? *with_checks_ : lowered_; }
  const CodegenOptions& options() const { return options_; }
  const std::string& identity() const { return identity_; }

  /// Null unless the variant is loaded. It takes no lock and allocates nothing. `source` is as for `matches`.
  template <class Source>
  const Executable* find(const Backend& backend, const Source& source) const {
    for (const Loaded* loaded = newest_.load(std::memory_order_acquire); loaded != nullptr; loaded = loaded->next) {
      if (loaded->backend != &backend || !matches(loaded->guard, source)) continue;
      if (!loaded->is_only_while_frozen || context_->is_frozen()) return loaded->executable.get();
    }
    return nullptr;
  }

  /// Loads the variant from memory, a bundle or the disk cache, or else compiles it. Only this program's other compiles
  /// wait for it. Where nothing may or can be compiled, a more general variant stands in.
  const Executable& executable(Backend& backend, const Knowledge& knowledge);

  /// The same in two halves, of which the second may run beside others. There is no draft if nothing is left to do.
  std::optional<Draft> start(Backend& backend, const Knowledge& knowledge);
  void finish(Draft draft);

  /// These make the binary for a CPU or a GPU, and keep it here and on disk. They load nothing, so no GPU need be
  /// there. The first gives the launch plan, and a source only if the second is needed. A launch waits for a second
  /// that runs.
  Generated start_ahead(const Target& target, const Knowledge& knowledge);
  void finish_ahead(Generated generated, const Target& target, const Knowledge& knowledge);

  /// The variant or a stand-in, from memory or a bundle. Null if there is neither.
  const Executable* find_ready(Backend& backend, const Knowledge& knowledge);
  /// For a message about that: "", or what the bundles have instead.
  std::string alternatives(const Backend& backend) const;

  void add_binaries_to(Bundle& bundle) const;

 private:
  struct Loaded {
    const Backend* backend;
    Guard guard;
    std::shared_ptr<const Variant> variant;
    std::shared_ptr<const Executable> executable;
    bool is_only_while_frozen;
    const Loaded* next;
  };

  // These are called with `compiling_` held.
  /// Those in memory and in bundles.
  Variants ready_for(const Backend& backend, bool is_last_resort) const;
  const Executable* load_ready(Backend& backend, const Knowledge& knowledge, bool takes_stand_in);
  [[noreturn]] void refuse_frozen(const Backend& backend, const Knowledge& knowledge) const;
  std::shared_ptr<const ir::Function> reference();
  std::shared_ptr<const ir::Function> optimized();
  std::optional<Draft> draft_or_load(Backend& backend, const Knowledge& knowledge, CodegenOptions options);
  /// Returns another draft if the GPU cannot start this one's clusters.
  std::optional<Draft> load_assembled(Draft draft);
  const Variant* variant_for(const Target& target, const Knowledge& knowledge) const;
  const Variant& keep(const Target& target, Variant made);
  void adopt(Backend& backend, Variant made);
  /// It then serves the arguments that match `guard`.
  const Executable& load(Backend& backend, const std::shared_ptr<const Variant>& variant, const Guard& guard,
                         bool is_only_while_frozen = false);

  void assemble(Generated& generated, const CodegenOptions& options, const Target& target) const;
  void assemble(Draft& draft) const;
  std::string cache_key(const CodegenOptions& options, const Target& target) const;

  const std::shared_ptr<ContextState> context_;
  const ir::Function lowered_;
  const CodegenOptions options_;
  const std::string identity_;
  const ProgramNames names_;
  const Details details_;  ///< Its parameters and constants.
  std::optional<ir::Function> with_checks_;

  /// The head of a list through `loaded_`, which only grows, so launches can read it while a compile runs.
  std::atomic<const Loaded*> newest_ = nullptr;

  WorkMutex compiling_;  ///< Guards the rest, which is changed under a BriefLock too.
  std::deque<Loaded> loaded_;
  std::vector<std::pair<Target, std::shared_ptr<const Variant>>> variants_;
  std::shared_ptr<const ir::Function> reference_;
  std::shared_ptr<const ir::Function> optimized_;
};

inline constexpr int kMaxWarps = 32;

/// What `config` and `options` say of the code, of which the first prevails. Throws for a hint that is out of range.
CodegenOptions codegen_options(const KernelOptions& options, const Config& config);

}  // namespace tw::runtime
