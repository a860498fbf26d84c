// Takes Tile-C through the compiler without a runtime, for tests of what the compiler decides.
#pragma once

#include <map>

#include "analysis/facts.hpp"
#include "ir/ir.hpp"

namespace tw::test {

/// The first kernel of `source`, after passes::finish.
ir::Function unoptimized(const std::string& source);
ir::Function optimized(const std::string& source);

/// Arguments by name. One that is left out is 4096, which is also an aligned address.
using Arguments = std::map<std::string, std::int64_t>;

Facts facts_for(const ir::Function& function, const Arguments& arguments, bool are_disjoint = true);

/// How many operations of that kind it has, at any depth.
int count_ops(const ir::Function& function, ir::OpKind kind);

/// Its first operation of that kind.
const ir::Op& first_op(const ir::Function& function, ir::OpKind kind);

}  // namespace tw::test
