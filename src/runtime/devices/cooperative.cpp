#include "runtime/devices/cooperative.hpp"

#include "support/report.hpp"

namespace tw::runtime {

void refuse_cooperative(const GridSize& grid, std::string_view reason) {
  refuse("a cooperative launch needs all of its {} programs to run at once, but {}: use a smaller grid",
         programs_in(grid), reason);
}

}  // namespace tw::runtime
