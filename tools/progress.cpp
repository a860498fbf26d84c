#include "progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace tw::tool {
namespace {

constexpr double kSecondsBetweenLines = 10;
constexpr int kBarWidth = 24;

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar()
    : is_terminal_(isatty(STDERR_FILENO) != 0), due_seconds_(is_terminal_ ? 1 : kSecondsBetweenLines) {}

void ProgressBar::show(double fraction, std::string_view label) {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  if (seconds < due_seconds_) return;
  const int filled = std::clamp(static_cast<int>(fraction * kBarWidth), 0, kBarWidth);
  const std::string line =
      fmt::format("[{:{}}] {:3.0f}% {:.0f} s  {}", std::string(filled, '#'), kBarWidth, 100 * fraction, seconds, label);
  if (is_terminal_) {
    fmt::print(stderr, "\r{}\x1b[K", line.substr(0, terminal_width() - 1));
    is_drawn_ = true;
  } else {
    fmt::print(stderr, "{}\n", line);
    due_seconds_ = seconds + kSecondsBetweenLines;
  }
}

void ProgressBar::erase() {
  if (std::exchange(is_drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace tw::tool
