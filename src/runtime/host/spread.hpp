// Decides which threads run the programs of a launch: the caller alone, OpenMP's team, or the helpers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <span>

#include "support/scalar.hpp"

namespace tw::runtime {

/// One for each kernel. It learns which of the kernel's launches are too short to share.
class Spreader {
 public:
  struct Programs {
    std::int64_t count;
    std::span<const Bits> arguments;
    /// Whether the thread that asks can run programs. The launching one can.
    std::function<bool()> prepare_thread;
    /// Runs those from `first` to before `last`.
    std::function<void(std::int64_t first, std::int64_t last)> run;
  };

  /// Programs start in order, so the earliest that has not ended is always running, and later ones may wait for it.
  void run(const Programs& programs);

 private:
  /// How short the last launch with arguments of about the same sizes was.
  std::array<std::atomic<std::uint8_t>, 64> brevities_{};
};

}  // namespace tw::runtime
