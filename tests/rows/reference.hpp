// The row operators by their definitions, on one row.
#pragma once

#include "rows/arrays.hpp"

namespace tw::test::reference {

/// Of x * scale, over the first `length` elements.
Row softmax(const Row& x, double scale, std::size_t length, bool logarithmic);
Row softmax_backward(const Row& dy, const Row& y, double scale, std::size_t length, bool logarithmic);

/// Before the weight and the bias.
Row normalized(const Row& x, double eps, bool centers);
Row norm_backward(const Row& dy, const Row& x, const Row& weight, double eps, bool centers);

double cross_entropy(const Row& logits, std::int64_t label, double smoothing);
Row cross_entropy_backward(double dloss, const Row& logits, std::int64_t label, double smoothing);

}  // namespace tw::test::reference
