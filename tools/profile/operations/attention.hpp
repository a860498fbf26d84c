// What the workload of attention and its reference share.
#pragma once

#include "profile/operations/rows.hpp"
#include "tilewright/attention.hpp"

namespace tw::profile {

/// A sequence's tokens in buffers of [batch, head, token, feature].
struct TokenRange {
  std::int64_t batch;
  std::int64_t first;
  std::int64_t count;
};

struct AttentionSpec {
  /// The places of the buffers. Those that a problem lacks are left out, and have -1 here.
  int q = 0, k = 1, v = -1, o = -1, sinks = -1, query_starts = -1, key_starts = -1, page_table = -1;
  int log_sum_exp = -1, d_o = -1, dq = -1, dk = -1, dv = -1;

  AttentionOptions options;  ///< All but the tensors.
  std::int64_t value_features = 0;
  std::int64_t page = 0;
  std::vector<TokenRange> queries;
  std::vector<TokenRange> keys;

  bool is_backward() const { return d_o >= 0; }
  /// The keys that a query sees but for the mask, from the first to before the second.
  std::pair<std::int64_t, std::int64_t> window_of(std::size_t sequence, std::int64_t query) const;
};

Reference attention_reference(const AttentionSpec& spec, const HostTensors& tensors);

}  // namespace tw::profile
