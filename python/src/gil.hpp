// Once Python is exiting, it ends a daemon thread that wants the GIL by unwinding its stack. C++ frames would abort the
// process, or release Python's objects without the GIL. So such a thread waits here for the process to end, as it does
// by itself from Python 3.14 on.
#pragma once

#include <Python.h>
#include <cxxabi.h>
#include <unistd.h>

namespace tw::python {

[[noreturn]] inline void wait_for_exit() {
  while (true) pause();
}

/// For what takes the GIL, or runs Python code, which may give it up and take it again.
template <class Work>
decltype(auto) unless_exiting(const Work& work) {
  try {
    return work();
  } catch (const abi::__forced_unwind&) {
    wait_for_exit();
  }
}

class WithoutGil {
 public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    unless_exiting([&] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class WithGil {
 public:
  WithGil() = default;
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = unless_exiting(PyGILState_Ensure);
};

}  // namespace tw::python
