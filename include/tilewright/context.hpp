#pragma once

#include <cstddef>
#include <memory>

#include "tilewright/export.hpp"

namespace tw {

namespace runtime {
class ContextState;
}

/// Past either bound, what was used longest ago is dropped. Warmed-up kernels and frozen ones stay beside these.
struct ContextOptions {
  std::size_t max_plans = 16384;   ///< Calls of operators, one for each set of sizes, layouts and options.
  std::size_t max_kernels = 1024;  ///< The operators' kernels.
};

/// Owns compiled programs, plans, tuning settings and results, bundles, and the freeze. A library that has its own
/// neither freezes nor fills another's. Copies are the same context, and threads may share it.
///
/// Operators, and the functions of serving.hpp and tuning.hpp, work on the calling thread's context: that of its
/// innermost Scope, or else the default one. A Kernel or a Plan stays with the context in which it was made.
class TW_API Context {
 public:
  explicit Context(const ContextOptions& options = {});

  class Scope;

 private:
  std::shared_ptr<runtime::ContextState> state_;
};

/// Makes a context this thread's for its lifetime.
class TW_API Context::Scope {
 public:
  explicit Scope(Context context);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Context context_;
  runtime::ContextState* before_;
};

}  // namespace tw
