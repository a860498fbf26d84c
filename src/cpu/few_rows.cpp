#include "cpu/few_rows.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

constexpr int kMostParts = 8;
constexpr int kLeastLength = 16;

}  // namespace

bool has_few_rows(const Op& dot) {
  const Shape& a = dot.operands[0]->type.shape;
  return count(a) == 2 && a[0] <= kMostInnerProductRows && a[1] >= kLeastLength;
}

const Value* in_parts(const Value* matrix) {
  const Op* reshape = defined_by(matrix, OpKind::Reshape);
  if (reshape == nullptr) return nullptr;
  const Shape& from = reshape->operands[0]->type.shape;
  const bool joins_parts = count(from) == 3 && from[0] == matrix->type.shape[0] && from[1] > 1 &&
                           from[1] <= kMostParts && from[2] >= kLeastLength;
  return joins_parts ? reshape->operands[0] : nullptr;
}

const Value* b_in_parts(const Op& op) {
  if (op.kind != OpKind::Dot || !has_few_rows(op)) return nullptr;
  const Op* permute = defined_by(op.operands[1], OpKind::Permute);
  return permute != nullptr && permute->attrs.order[0] == 1 ? in_parts(permute->operands[0]) : nullptr;
}

}  // namespace tw::cpu
