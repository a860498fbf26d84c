#pragma once

#include "ir/builder.hpp"

namespace tw::passes {

/// A simpler value that equals the pure operation with these parts, or null. It may build operations.
ir::Value* fold(ir::Builder& builder, ir::OpKind kind, const ir::Attrs& attrs, const ir::Values& operands,
                const ir::Type& result);

}  // namespace tw::passes
