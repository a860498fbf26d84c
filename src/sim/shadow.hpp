// The last accesses to each byte that a block has touched.
#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/clock.hpp"

namespace tw::sim {

struct Cell {
  Access write;
  /// Reads since, and stores that repeated the value. Of more than fit, a changing sample stays.
  std::array<Access, 3> reads;
  /// Several threads stored this value, so a reader need not be ordered after the one in `write`.
  bool is_repeated = false;
  bool lost_a_repeat = false;

  bool operator==(const Cell&) const = default;
};

class Shadow {
 public:
  static constexpr int kMaxBytes = 16;

  /// The cells that cover exactly `bytes` at `address`, which lie within one aligned run of kMaxBytes.
  std::span<Cell> cells(std::uint64_t address, int bytes) {
    const std::uint64_t number = address / kPageBytes;
    Page*& page = recent_[number % recent_.size()];
    const int grain_log2 = std::countr_zero(address | static_cast<std::uint64_t>(bytes));
    if (page == nullptr || page->number != number || page->grain_log2 > grain_log2) page = &find(number, grain_log2);
    return {&page->cells[address % kPageBytes >> page->grain_log2],
            static_cast<std::size_t>(bytes) >> page->grain_log2};
  }

 private:
  static constexpr int kPageBytes = 256;

  /// A cell covers as many bytes as the finest access to its page has allowed, so wide accesses cost one cell.
  struct Page {
    std::uint64_t number = 0;
    int grain_log2 = 0;
    std::vector<Cell> cells;
  };

  Page& find(std::uint64_t number, int grain_log2);

  std::unordered_map<std::uint64_t, Page> pages_;
  std::array<Page*, 1021> recent_{};  ///< Its size is prime because strides are often powers of two.
};

}  // namespace tw::sim
