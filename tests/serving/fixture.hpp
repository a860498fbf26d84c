#pragma once

#include <gmock/gmock.h>

#include "helpers/devices.hpp"
#include "helpers/errors.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/compile/program.hpp"
#include "tilewright/tilewright.hpp"

namespace tw {

using test::error_of;
using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

/// The GPU back end asks about the alignment of `x` and the divisors of `n`, and the CPU's whether `step` is 1.
inline constexpr const char* kIncrement = R"(__global__ void increment(int* x, int step, int n) {
  int i[1024] = get_program_id(0) * 1024 + 0 ... 1024;
  *?(i < n)(x + i * step) += AMOUNT;
})";

inline Kernel increment_by(int amount) { return Module::parse(kIncrement, {{"AMOUNT", amount}}).kernel(); }

class Serving : public test::OnEachDevice {
 protected:
  void restart() { sandbox_.restart(); }

  static Tensor zeros(const Dims& shape, DType dtype = i32) { return Tensor::zeros(device(), dtype, shape); }

  test::Sandbox sandbox_;
};

}  // namespace tw
