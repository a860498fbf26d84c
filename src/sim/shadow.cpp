#include "sim/shadow.hpp"

namespace tw::sim {

Shadow::Page& Shadow::find(std::uint64_t number, int grain_log2) {
  Page& page = pages_[number];
  if (page.cells.empty()) {
    page = {number, grain_log2, std::vector<Cell>(kPageBytes >> grain_log2)};
  } else if (page.grain_log2 > grain_log2) {
    std::vector<Cell> finer(kPageBytes >> grain_log2);
    for (std::size_t i = 0; i < finer.size(); ++i) finer[i] = page.cells[i >> (page.grain_log2 - grain_log2)];
    page = {number, grain_log2, std::move(finer)};
  }
  return page;
}

}  // namespace tw::sim
