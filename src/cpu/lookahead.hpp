// A program loads, then computes, then stores, and a core overlaps none of these by itself. So loops that only compute
// prefetch what the accesses round them will touch next.
#pragma once

#include <algorithm>

#include "cpu/body.hpp"

namespace tw::cpu {

/// How far ahead to fetch rows that are read one after another: about what memory delivers while a request is under
/// way.
inline constexpr int kBytesAhead = 4096;

/// How many rows of that length that is, but at least `least`.
inline int rows_ahead(int row_bytes, int least) { return std::max(std::min(kBytesAhead / row_bytes, 32), least); }

/// The memory that an access touches when it next runs.
struct Stream {
  const ir::Op* access;
  analysis::Atom base;
  analysis::Poly offset;  ///< In bytes.
  int axis;               ///< Along which it is contiguous.

  const ir::Shape& shape() const { return access->operands[0]->type.shape; }
  std::string address(Body& body, const Point& point) const;
  /// Fetches one of so many equal shares of it. `number` is a C expression.
  void prefetch_share(Kernel& kernel, Code& code, const std::string& number, std::int64_t shares) const;
};

/// A few streams of the block of `op` whose addresses are known where it stands, and which `suits` takes. Each is
/// handed out once. For a load that has run, this looks to the next iteration or else to the next program.
std::vector<Stream> claim_streams(Kernel& kernel, const ir::Op& op, const std::function<bool(const Stream&)>& suits);

}  // namespace tw::cpu
