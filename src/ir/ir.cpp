#include "ir/ir.hpp"

#include <algorithm>

namespace tw::ir {

Function::Function() { make_block(); }

Value* Function::add_param(Param param, Type type) {
  params.push_back(std::move(param));
  return add_argument(body(), std::move(type));
}

Block* Function::make_block() { return &blocks_.emplace_back(); }

Value* Function::add_argument(Block& block, Type type) {
  values_.push_back({std::move(type), nullptr, &block, count(block.args), value_count()});
  return block.args.emplace_back(&values_.back());
}

Op* Function::make_op(OpKind kind, Attrs attrs, Values operands, std::vector<Block*> regions, Loc at) {
  ops_.push_back({kind, std::move(attrs), std::move(operands), {}, std::move(regions), nullptr, at});
  Op* op = &ops_.back();
  for (Block* region : op->regions) region->parent = op;
  return op;
}

Value* Function::add_result(Op& op, Type type) {
  values_.push_back({std::move(type), &op, nullptr, count(op.results), value_count()});
  return op.results.emplace_back(&values_.back());
}

void walk(const Block& block, const std::function<void(Op&)>& visit) {
  for (Op* op : block.ops) {
    visit(*op);
    for (const Block* region : op->regions) walk(*region, visit);
  }
}

bool contains(const Block& block, OpKind kind) {
  bool found = false;
  walk(block, [&](const Op& op) { found |= op.kind == kind; });
  return found;
}

bool is_inside(const Block* block, const Op& op) {
  for (; block != nullptr && block->parent != nullptr; block = block->parent->parent) {
    if (block->parent == &op) return true;
  }
  return false;
}

Op* defined_by(const Value* value, OpKind kind) {
  return value->def != nullptr && value->def->kind == kind ? value->def : nullptr;
}

Op* defined_by(const Value* value, Fn fn) { return value->def != nullptr && value->def->is(fn) ? value->def : nullptr; }

std::optional<Bits> constant_bits(const Value* value) {
  while (const Op* op = value->def) {
    if (op->kind == OpKind::Const) return op->attrs.bits;
    if (op->kind != OpKind::Broadcast && op->kind != OpKind::Reshape && op->kind != OpKind::Permute) break;
    value = op->operands[0];
  }
  return std::nullopt;
}

bool is_pure(OpKind kind) {
  switch (kind) {
    case OpKind::Const:
    case OpKind::ProgramId:
    case OpKind::NumPrograms:
    case OpKind::Iota:
    case OpKind::Elementwise:
    case OpKind::MultipleOf:
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute:
    case OpKind::Gather:
    case OpKind::Reduce:
    case OpKind::Scan:
    case OpKind::Dot: return true;
    default: return false;
  }
}

int elements_per_register(DType type, int pack) { return std::clamp(4 / size_of(type), 1, pack); }

std::optional<DType> register_type(char constraint) {
  const std::size_t position = std::string_view("hrlfd").find(constraint);
  return position != std::string_view::npos ? std::optional(std::array{u16, u32, u64, f32, f64}[position])
                                            : std::nullopt;
}

DType dot_result(DType operand) {
  if (is_narrow_float(operand)) return f32;
  return size_of(operand) == 1 ? i32 : operand;
}

}  // namespace tw::ir
