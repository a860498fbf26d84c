#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace tw::profile {

/// A sum in f64, which knows how far one in a narrower type may stray from it.
struct Sum {
  double total = 0;
  double squares = 0;
  double sizes = 0;
  double terms = 0;
  bool is_whole = true;  ///< Every term that `add` was given is.

  static Sum of_products(const std::vector<double>& left, const std::vector<double>& right) {
    Sum sum;
    for (std::size_t i = 0; i < left.size(); ++i) sum.add(left[i] * right[i]);
    return sum;
  }

  void add(double term) {
    total += term;
    squares += term * term;
    sizes += std::abs(term);
    ++terms;
    is_whole &= term == std::floor(term);
  }

  /// If each term may be off by `epsilon` of itself: by chance, or all the same way.
  double slack_of_terms(double epsilon) const {
    return epsilon * std::min(sizes, 3 * std::sqrt(squares) + std::abs(total));
  }

  /// If each addition may be off by `epsilon` of the sum so far. Tensor cores truncate, so those errors need not
  /// cancel.
  double slack_of_additions(double epsilon) const {
    return epsilon * (8 + terms / 4) * (std::sqrt(squares) + std::abs(total));
  }

  /// For kernels that add in a tree, or in many short chains.
  double slack_of_tree(double epsilon) const {
    return epsilon * (8 + std::sqrt(terms)) * (std::sqrt(squares) + std::abs(total));
  }
};

}  // namespace tw::profile
