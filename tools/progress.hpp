#pragma once

#include <chrono>
#include <string_view>

namespace tw::tool {

/// Tells how far a long job is, on standard error. It shows nothing in the first second. On a terminal it is one line
/// that is redrawn; elsewhere, a line now and then.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(double fraction, std::string_view label);
  /// Makes room for other output, until the next `show`.
  void erase();

 private:
  const bool is_terminal_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double due_seconds_;
  bool is_drawn_ = false;
};

}  // namespace tw::tool
