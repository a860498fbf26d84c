#pragma once

#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "tilewright/error.hpp"

namespace tw::triton {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;

using Floats = std::vector<float>;
using Ints = std::vector<std::int32_t>;
using Longs = std::vector<std::int64_t>;

/// The file kernel.py: one line that imports `triton` and `tl`, then `source` from its second line.
inline Module module_of(const std::string& source, const Constants& constants = {}) {
  return Module::parse("import triton, triton.language as tl" + source, constants, "kernel.py");
}

template <class T>
std::vector<T> counting(int size, T first = 0) {
  std::vector<T> values(size);
  for (T& value : values) value = first++;
  return values;
}

class OnDevice : public test::OnEachDevice {
 protected:
  static void run(const std::string& source, const Grid& grid, const std::vector<test::HostArg>& args) {
    test::run(device(), module_of(source).kernel("k"), grid, args);
  }
};

}  // namespace tw::triton
