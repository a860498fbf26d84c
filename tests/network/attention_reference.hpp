#pragma once

#include "network/tensors.hpp"

namespace tw::test {

/// Attention and its gradients by the definition, in f64. All are in row-major order.
struct AttentionReference {
  AttentionReference(const Tensor4& q, const Tensor4& k, const Tensor4& v, const Tensor4& d_o, bool causal,
                     double scale, const std::vector<int>& lengths);

  std::vector<double> o;
  std::vector<double> dq;
  std::vector<double> dk;
  std::vector<double> dv;
};

}  // namespace tw::test
