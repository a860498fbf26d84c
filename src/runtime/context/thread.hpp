// What becomes of the work that a thread queues.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "tilewright/argument.hpp"
#include "tilewright/operand.hpp"

namespace tw::runtime {

class ContextState;
class Recorder;
class WarmUp;

struct ThreadState {
  ContextState* context = nullptr;  ///< Null for the default one.
  /// Takes the work instead of its stream.
  Recorder* recorder = nullptr;
  /// Unless a recorder takes it, the work is compiled and does not run.
  WarmUp* warm_up = nullptr;
  /// That warm-up is a Plan's, whose tensors have no memory: so it writes no constants, and copies nothing.
  bool has_stand_ins = false;
  /// Gets each tensor that the work uses, for a graph or a plan to keep alive.
  std::vector<Arg>* used_tensors = nullptr;
  /// Serves the operators that are given no workspace, as a framework's allocator does.
  const std::function<Workspace(std::size_t bytes)>* workspace_source = nullptr;
};

inline thread_local constinit ThreadState this_thread;

/// Gives a variable another value for its lifetime.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace tw::runtime
