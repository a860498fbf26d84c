#include "ir/verify.hpp"

#include <algorithm>
#include <numeric>

#include "ir/builder.hpp"
#include "ir/spelling.hpp"

namespace tw::ir {
namespace {

/// Ends the check of one operation.
struct Broken {
  const char* rule;
};

void require(bool holds, const char* rule) {
  if (!holds) throw Broken{rule};
}

void require_counts(const Op& op, int operands, int results, int regions = 0) {
  require(count(op.operands) == operands, "wrong number of operands");
  require(count(op.results) == results, "wrong number of results");
  require(count(op.regions) == regions, "wrong number of regions");
}

const Type& operand(const Op& op, int index) { return op.operands[index]->type; }
bool same_element(const Type& a, const Type& b) { return a.dtype == b.dtype && a.indirection == b.indirection; }
bool holds_integers(const Type& type) { return !type.is_pointer() && is_integer(type.dtype); }

void check_type(const Type& type) {
  require(!is_complex(type.dtype), "a type is complex");
  require(type.indirection >= 0, "negative indirection");
  require(type.rank() <= kMaxRank, "a tile has too many axes");
  for (const int extent : type.shape) require(extent > 0, "an extent is not positive");
  require(element_count(type.shape) <= kMaxTileElements, "a tile has too many elements");
}

void check_elementwise(const Op& op) {
  const Fn fn = op.attrs.fn;
  require_counts(op, info(fn).operands, 1);
  const Type& result = op.result()->type;
  const Type& first = operand(op, 0);
  for (const Value* value : op.operands) require(value->type.shape == result.shape, "shapes differ");
  switch (fn) {
    case Fn::Select:
      require(first == result.with_dtype(boolean), "the condition is not bool");
      require(operand(op, 1) == result && operand(op, 2) == result, "the arms lack the result's type");
      break;
    case Fn::Cast: require(!first.is_pointer() && !result.is_pointer(), "a cast takes and gives no pointer"); break;
    case Fn::Bitcast:
      require(first.storage() != boolean && result.storage() != boolean, "a bitcast takes and gives no bool");
      require(size_of(first.storage()) == size_of(result.storage()), "sizes differ");
      break;
    case Fn::AddPtr:
      require(first.is_pointer() && first == result, "the first operand and the result are not one pointer type");
      require(holds_integers(operand(op, 1)), "the index is not an integer");
      break;
    default:
      require(!first.is_pointer() && accepts(fn, first.dtype), "the operands are outside the function's domain");
      for (const Value* value : op.operands) require(value->type == first, "operand types differ");
      require(result == (info(fn).domain == Domain::Compare ? first.with_dtype(boolean) : first), "wrong result type");
  }
}

void check_rearrangement(const Op& op) {
  require_counts(op, op.kind == OpKind::Gather ? 2 : 1, 1);
  const Type& from = operand(op, 0);
  const Type& to = op.result()->type;
  require(same_element(from, to), "the element type changes");
  if (op.kind == OpKind::Reshape) return require(from.size() == to.size(), "the element count changes");
  if (op.kind == OpKind::Broadcast && from.is_scalar()) return;
  require(from.rank() == to.rank(), "the rank changes");
  if (op.kind == OpKind::Permute) {
    std::vector<int> axes(from.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    require(std::is_permutation(axes.begin(), axes.end(), op.attrs.order.begin(), op.attrs.order.end()),
            "the order is no permutation of the axes");
  } else if (op.kind == OpKind::Gather) {
    require(op.attrs.axis >= 0 && op.attrs.axis < from.rank(), "the axis is out of range");
    require(operand(op, 1) == to.with_dtype(i32), "the indices are not i32 of the result's shape");
  }
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int extent = from.shape[op.kind == OpKind::Permute ? op.attrs.order[axis] : axis];
    const bool may_differ =
        (op.kind == OpKind::Broadcast && extent == 1) || (op.kind == OpKind::Gather && axis == op.attrs.axis);
    require(may_differ || extent == to.shape[axis], "an extent changes");
  }
}

void check_region(const Block& region, const std::vector<Type>& arguments, const std::vector<Type>& yields) {
  require(types_of(region.args) == arguments, "a region has the wrong arguments");
  require(types_of(region.yields) == yields, "a region yields the wrong types");
}

void check_combining(const Op& op) {
  require(!op.operands.empty(), "wrong number of operands");
  require_counts(op, count(op.operands), count(op.operands), 1);
  Shape shape = operand(op, 0).shape;
  require(op.attrs.axis >= 0 && op.attrs.axis < count(shape), "the axis is out of range");
  if (op.kind == OpKind::Reduce) shape.erase(shape.begin() + op.attrs.axis);
  std::vector<Type> scalars;
  for (int i = 0; i < count(op.operands); ++i) {
    require(operand(op, i).shape == operand(op, 0).shape, "shapes differ");
    require(op.results[i]->type == operand(op, i).with_shape(shape), "wrong result type");
    scalars.push_back(operand(op, i).with_shape({}));
  }
  std::vector<Type> both_sides = scalars;
  both_sides.insert(both_sides.end(), scalars.begin(), scalars.end());
  check_region(*op.regions[0], both_sides, scalars);

  const auto require_local = [&](const Values& values) {
    for (const Value* value : values) require(is_inside(block_of(value), op), "the combiner uses an outer value");
  };
  require_local(op.regions[0]->yields);
  walk(*op.regions[0], [&](const Op& inner) {
    require(is_pure(inner) || inner.kind == OpKind::If, "the combiner is not pure");
    require_local(inner.operands);
    for (const Block* region : inner.regions) require_local(region->yields);
  });
}

void check_dot(const Op& op) {
  require_counts(op, 3, 1);
  const Type& a = operand(op, 0);
  const Type& b = operand(op, 1);
  require(!a.is_pointer() && !b.is_pointer() && a.dtype != boolean && a.dtype != i16 && a.dtype != u16,
          "the element type has no product");
  require(a.dtype == b.dtype || (is_fp8(a.dtype) && is_fp8(b.dtype)), "element types differ");
  const int rank = a.rank();
  require((rank == 2 || rank == 3) && b.rank() == rank, "the ranks are not both 2 or both 3");
  require(a.shape[rank - 1] == b.shape[rank - 2], "inner extents differ");
  require(rank == 2 || a.shape[0] == b.shape[0], "batch extents differ");
  Type result = a.with_dtype(dot_result(a.dtype));
  result.shape.back() = b.shape.back();
  require(operand(op, 2) == result && op.result()->type == result, "wrong accumulator or result type");
}

bool atomic_accepts(AtomicKind kind, const Type& type) {
  const bool wide = size_of(type.storage()) >= 4;
  if (kind == AtomicKind::Exchange) return wide;
  if (kind == AtomicKind::CompareExchange) return wide || type.storage() == u16;
  if (kind == AtomicKind::Add && is_float(type.storage())) return !is_fp8(type.dtype);
  return wide && holds_integers(type);
}

void check_access(const Op& op) {
  const bool compares = op.kind == OpKind::Atomic && op.attrs.atomic == AtomicKind::CompareExchange;
  require_counts(op, compares ? 4 : 3, op.kind == OpKind::Store ? 0 : 1);
  require(operand(op, 0).is_pointer(), "the first operand is no pointer");
  const Type element = operand(op, 0).pointee();
  require(mask_of(op)->type == element.with_dtype(boolean), "the mask is not bool of the pointer's shape");
  require(operand(op, op.kind == OpKind::Load ? 2 : 1) == element, "the value lacks the pointee's type");
  require(!compares || operand(op, 3) == element, "the expected value lacks the pointee's type");
  require(op.results.empty() || op.result()->type == element, "wrong result type");
  require(op.kind != OpKind::Atomic || atomic_accepts(op.attrs.atomic, element), "the type has no such atomic");
}

void check_message(const Op& op) {
  require_counts(op, std::max(1, count(op.operands)), 0);
  require(operand(op, 0).storage() == boolean, "the first operand is not bool");
  for (const Value* value : op.operands) {
    const bool is_scalar_detail = op.kind == OpKind::Assert && value->type.is_scalar();
    require(is_scalar_detail || value->type.shape == operand(op, 0).shape, "shapes differ");
  }
}

void check_inline_ptx(const Op& op) {
  require_counts(op, count(op.operands), std::max(1, count(op.results)));
  require(op.attrs.bits >= 1 && op.attrs.bits <= kMaxTileElements, "the pack is out of range");
  const int pack = static_cast<int>(op.attrs.bits);
  std::int64_t registers = 0;
  for (const Values* values : {&op.results, &op.operands}) {
    for (const Value* value : *values) {
      require(value->type.shape == op.result()->type.shape, "shapes differ");
      const int sharing = elements_per_register(value->type.storage(), pack);
      require(pack % sharing == 0, "the pack does not fill whole registers");
      registers += pack / sharing;
    }
  }
  require(count(op.attrs.constraints) == registers, "constraints and registers differ in number");
  for (const char letter : op.attrs.constraints) require(register_type(letter).has_value(), "a constraint is unknown");
}

void check_control(const Op& op) {
  const std::vector<Type> results = types_of(op.results);
  std::vector<Type> counted = results;
  counted.insert(counted.begin(), Type{i64});
  require(count(op.regions) == (op.kind == OpKind::For ? 1 : 2), "wrong number of regions");
  if (op.kind == OpKind::For) {
    require(types_of(op.operands) == counted, "the operands are not an i64 count and the results' types");
    check_region(*op.regions[0], counted, results);
  } else if (op.kind == OpKind::While) {
    require(types_of(op.operands) == results, "the operands lack the results' types");
    check_region(*op.regions[0], results, {Type{boolean}});
    check_region(*op.regions[1], results, results);
  } else {
    require(count(op.operands) == 1 && operand(op, 0) == Type{boolean}, "the condition is not one bool scalar");
    for (const Block* region : op.regions) check_region(*region, {}, results);
  }
}

void check_typing(const Op& op) {
  switch (op.kind) {
    case OpKind::Const:
      require_counts(op, 0, 1);
      require(op.result()->type.is_scalar(), "a constant is not a scalar");
      return require(op.attrs.bits == canonical(op.result()->type.storage(), op.attrs.bits), "bits are not canonical");
    case OpKind::ProgramId:
    case OpKind::NumPrograms:
      require_counts(op, 0, 1);
      require(op.attrs.axis >= 0 && op.attrs.axis < 3, "the axis is out of range");
      return require(op.result()->type == Type{i32}, "wrong result type");
    case OpKind::Iota:
      require_counts(op, 0, 1);
      return require(op.result()->type.rank() == 1 && op.result()->type.storage() == i32, "wrong result type");
    case OpKind::Elementwise: return check_elementwise(op);
    case OpKind::MultipleOf:
      require_counts(op, 1, 1);
      require(is_integer(operand(op, 0).storage()), "the operand is no integer or pointer");
      require(static_cast<std::int64_t>(op.attrs.bits) > 0, "the divisor is not positive");
      return require(op.result()->type == operand(op, 0), "wrong result type");
    case OpKind::Broadcast:
    case OpKind::Reshape:
    case OpKind::Permute:
    case OpKind::Gather: return check_rearrangement(op);
    case OpKind::Reduce:
    case OpKind::Scan: return check_combining(op);
    case OpKind::Dot: return check_dot(op);
    case OpKind::Load:
    case OpKind::Store:
    case OpKind::Atomic: return check_access(op);
    case OpKind::Barrier: return require_counts(op, 0, 0);
    case OpKind::Assert:
    case OpKind::Print: return check_message(op);
    case OpKind::InlinePtx: return check_inline_ptx(op);
    case OpKind::For:
    case OpKind::While:
    case OpKind::If: return check_control(op);
    case OpKind::Target: return;
  }
}

std::string type_list(const Values& values) {
  std::string text;
  for (const Value* value : values) text += (text.empty() ? "" : ", ") + (value ? to_string(value->type) : "null");
  return text;
}

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function), visible_(function.value_count()) {}

  std::optional<Violation> run() {
    try {
      const Block& body = function_.body();
      require(body.args.size() == function_.params.size(), "parameters and arguments differ in number");
      require(body.yields.empty(), "a kernel yields nothing");
      for (const Value* value : body.args) require(value->type.is_scalar(), "a parameter is not a scalar");
      for (const Param& param : function_.params) require(param.multiple_of > 0, "the divisor is not positive");
      check_block(body);
      return std::nullopt;
    } catch (const Broken& broken) {
      if (current_ == nullptr) return Violation{function_.loc, broken.rule};
      return Violation{current_->loc,
                       fmt::format("{}({}) -> ({}): {}", spelling::name_of(*current_), type_list(current_->operands),
                                   type_list(current_->results), broken.rule)};
    }
  }

 private:
  void define(const Values& values, const Op* op, const Block* block) {
    for (int i = 0; i < count(values); ++i) {
      const Value* value = values[i];
      require(value->def == op && value->owner == block && value->position == i, "a value names another definition");
      require(value->id < count(visible_) && visible_[value->id] == nullptr, "a value is defined twice");
      check_type(value->type);
      visible_[value->id] = value;
    }
  }

  void require_visible(const Values& values, const char* rule) const {
    for (const Value* value : values) {
      require(value != nullptr && value->id < count(visible_) && visible_[value->id] == value, rule);
    }
  }

  void check_block(const Block& block) {
    define(block.args, nullptr, &block);
    for (const Op* op : block.ops) {
      current_ = op;
      require(op->parent == &block, "the operation names another block as its parent");
      require_visible(op->operands, "an operand is not visible here");
      for (const Block* region : op->regions) {
        require(region->parent == op, "a region names another operation as its parent");
        check_block(*region);
      }
      define(op->results, op, nullptr);
      check_typing(*op);
    }
    current_ = block.parent;
    require_visible(block.yields, "a yielded value is not visible here");
    for (const Value* value : block.args) visible_[value->id] = nullptr;
    for (const Op* op : block.ops) {
      for (const Value* value : op->results) visible_[value->id] = nullptr;
    }
  }

  const Function& function_;
  std::vector<const Value*> visible_;  ///< By id.
  const Op* current_ = nullptr;
};

}  // namespace

std::optional<Violation> find_violation(const Function& function) { return Verifier(function).run(); }

void verify(const Function& function, std::string_view producer) {
  if (const std::optional<Violation> violation = find_violation(function)) {
    internal_error(fmt::format("{} made invalid IR for kernel '{}' at {}: {}", producer, function.name,
                               to_string(violation->loc), violation->rule));
  }
}

}  // namespace tw::ir
