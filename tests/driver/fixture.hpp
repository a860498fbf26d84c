#pragma once

#include <gtest/gtest.h>

#include "driver/mock/mock_driver.hpp"
#include "helpers/sandbox.hpp"
#include "runtime/gpu/gpu_kernel.hpp"

namespace tw::runtime {

class MockDriver : public testing::Test {
 protected:
  MockDriver() { mock_ = {}; }

  /// A persistent kernel of (pointer, rows, row bytes), with a tensor map of 64 columns of 2 bytes over them.
  static Variant persistent_variant() {
    using Kind = HostExpr::Step::Kind;
    const auto argument = [](Bits position) { return HostExpr{{{Kind::Argument, position}}}; };
    const auto constant = [](Bits value) { return HostExpr{{{Kind::Constant, value}}}; };
    const TensorMapPlan map{2, 128, argument(0), {{constant(64), constant(2), 64}, {argument(1), argument(2), 8}}};
    return {{.threads = 384,
             .shared_bytes = 200 << 10,
             .blocks_per_multiprocessor = 1,
             .pairs = true,
             .tensor_maps = {map}}};
  }

  test::Sandbox sandbox_;
  mock::State& mock_ = mock::state();
};

}  // namespace tw::runtime
