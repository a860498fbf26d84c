// Tile IR: SSA values and structured control flow. A value is visible after its definition, in its block and in the
// blocks nested there. Nothing is implicit: operands already have the types and shapes that an operation needs.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/elementwise.hpp"
#include "ir/type.hpp"
#include "support/diagnostics.hpp"
#include "support/scalar.hpp"

namespace tw::ir {

enum class OpKind : std::uint8_t {
  Const,        ///< A scalar: `bits`.
  ProgramId,    ///< The i32 coordinate on grid `axis`. It is below `bits`, unless that is 0.
  NumPrograms,  ///< The i32 extent of grid `axis`.
  Iota,         ///< The i32 tile 0, 1, ..., of rank 1.
  Elementwise,  ///< `fn` over operands of one shape.
  MultipleOf,   ///< (x): x, an integer or pointer that the author says `bits` divides (in bytes for a pointer).
  Broadcast,    ///< (x): stretches a scalar, or the extents of 1 of a tile of the result's rank.
  Reshape,      ///< (x): the same elements in row-major order. A scalar counts as one element.
  Permute,      ///< (x): result axis i is axis `order[i]` of x.
  Gather,       ///< (x, i32 indices): x with its `axis` coordinate replaced by the index, clamped into range. The
                ///< result is shaped as the indices, which match x on the other axes.
  Reduce,       ///< (x...): drops `axis`. The region takes (left..., right...) scalars and yields their combination.
                ///< It is pure, associative and commutative, and uses no value from outside.
  Scan,         ///< (x...): inclusive, along `axis`, backwards if `reverse`. As Reduce, but need not commute: the left
                ///< arguments are the elements met earlier.
  Dot,          ///< (a, b, c): c + a b, for [M, K], [K, N] and [M, N], or with one batch axis in front of each. The
                ///< type of c is dot_result(a); a and b have one type, or are both fp8.
  Load,         ///< (pointer, mask, other): `other` where the mask is false. Any nonzero byte is a true bool.
  Store,        ///< (pointer, value, mask). Of several elements bound for one address, any one lands.
  Atomic,       ///< (pointer, value, mask[, expected]): the old values, 0 where the mask is false.
  Barrier,      ///< Orders all the program's accesses before it with all those after it.
  Assert,       ///< (bool): the host reports `text` if any element is true. passes::finish lowers it.
  Print,        ///< (mask, x...), of one shape: the host prints `text` and each x where the mask is true. Likewise.
  InlinePtx,    ///< (x...), shaped as the results: `text`, as CUDA C++ writes it, on `bits` elements at a time. Each of
                ///< `constraints` is a register's letter, the results' first. It has effects only if `is_volatile`.
  For,          ///< (i64 count, init...): the region takes (i64 iteration, carried...) and yields the next carried
                ///< values; the results are the last ones. It does not run when count <= 0.
  While,        ///< (init...): both regions take (carried...). The first yields a bool scalar; while that is true, the
                ///< second yields the next carried values. The results are the last ones.
  If,           ///< (bool scalar): two regions without arguments yield the results.
  Target,       ///< A back end's own operation, told apart by `code`. It always counts as having effects.
};

/// Add takes 32- and 64-bit integers, f16, bf16, f32 and f64. Exchange and CompareExchange take any 32- or 64-bit type,
/// and the latter, which compares bits, u16 too. The others take 32- and 64-bit integers.
enum class AtomicKind : std::uint8_t { Add, Min, Max, And, Or, Xor, Exchange, CompareExchange };
enum class MemoryOrder : std::uint8_t { Relaxed, Acquire, Release, AcquireRelease };
enum class MemoryScope : std::uint8_t { Program, Device, System };

/// Changes speed, never a result.
enum class CacheHint : std::uint8_t { None, BypassL1, Streaming, EvictFirst, EvictLast };

/// What the author says of the indices or pointers that a Load or a Reduce gives. It may be false, so it is tested.
enum class Hint : std::uint8_t {
  None,
  Aligned,     ///< The addresses that they go into start on vectors.
  Contiguous,  ///< That, and they count up along a vector.
};

struct Attrs {
  Fn fn = Fn::Add;
  /// Elementwise: on a narrowing integer cast, the value fits; on a comparison, its operands' arithmetic is exact.
  bool exact = false;
  bool reverse = false;
  bool allow_tf32 = false;   ///< Dot: f32 operands may lose all but 10 bits of their fractions.
  bool is_volatile = false;  ///< Load, Store: never merged, repeated, moved or dropped.
  bool hex = false;          ///< Print: shows bits.
  bool is_template = false;  ///< Print: `text` is a format of fmt, with a field for each value.
  CacheHint cache = CacheHint::None;
  Hint hint = Hint::None;
  AtomicKind atomic = AtomicKind::Add;
  MemoryOrder memory_order = MemoryOrder::Relaxed;
  MemoryScope scope = MemoryScope::Device;
  int axis = 0;
  int code = 0;
  Bits bits = 0;
  std::vector<int> order;
  std::string text;
  std::string constraints;

  bool operator==(const Attrs&) const = default;
};

struct Op;
struct Block;

struct Value {
  Type type;
  Op* def = nullptr;       ///< Null for a block's argument.
  Block* owner = nullptr;  ///< The block of which it is an argument, else null.
  int position = 0;        ///< Among its operation's results or its block's arguments.
  int id = 0;              ///< Dense within the function, for side tables.
};

using Values = std::vector<Value*>;

struct Op {
  OpKind kind = OpKind::Const;
  Attrs attrs;
  Values operands;
  Values results;
  std::vector<Block*> regions;
  Block* parent = nullptr;
  Loc loc;

  Value* result() const { return results.front(); }
  bool is(Fn fn) const { return kind == OpKind::Elementwise && attrs.fn == fn; }
};

struct Block {
  Values args;
  std::vector<Op*> ops;
  Values yields;
  Op* parent = nullptr;  ///< Null for the function's body.
};

/// What a kernel says of a parameter. Its type is that of the body's argument at the same position.
struct Param {
  std::string name;
  bool noalias = false;
  int multiple_of = 1;  ///< As the author declared it, in bytes for a pointer. Passes ask Facts instead.
};

/// A kernel. It owns its blocks, operations and values, whose addresses survive a move.
class Function {
 public:
  Function();
  Function(Function&&) = default;
  Function& operator=(Function&&) = default;

  std::string name;
  Loc loc;
  std::vector<Param> params;
  std::vector<std::shared_ptr<const SourceFile>> sources;  ///< Keeps every Loc valid.

  Block& body() { return blocks_.front(); }
  const Block& body() const { return blocks_.front(); }
  int value_count() const { return count(values_); }

  Value* add_param(Param param, Type type);
  Block* make_block();
  Value* add_argument(Block& block, Type type);
  /// Creates an operation that is in no block yet, and adopts its regions.
  Op* make_op(OpKind kind, Attrs attrs, Values operands, std::vector<Block*> regions, Loc at);
  Value* add_result(Op& op, Type type);

 private:
  std::deque<Block> blocks_;
  std::deque<Op> ops_;
  std::deque<Value> values_;
};

/// Visits every operation in program order, each before those in its regions.
void walk(const Block& block, const std::function<void(Op&)>& visit);

/// Whether an operation of that kind is in `block`, at any depth.
bool contains(const Block& block, OpKind kind);

/// The block in which `value` is defined.
inline Block* block_of(const Value* value) { return value->def != nullptr ? value->def->parent : value->owner; }

/// Whether `block` is one of the regions of `op`, at any depth.
bool is_inside(const Block* block, const Op& op);

/// The definition of `value` if it is of that kind or that function, else null.
Op* defined_by(const Value* value, OpKind kind);
Op* defined_by(const Value* value, Fn fn);

/// The value of a constant scalar, or of a tile that repeats one.
std::optional<Bits> constant_bits(const Value* value);

/// Load, Store or Atomic. Their first operand is the pointer.
inline bool is_access(const Op& op) {
  return op.kind == OpKind::Load || op.kind == OpKind::Store || op.kind == OpKind::Atomic;
}
inline Value* mask_of(const Op& access) { return access.operands[access.kind == OpKind::Load ? 1 : 2]; }

/// Whether the results depend on the operands alone and nothing else happens. Loads and control flow are not pure.
bool is_pure(OpKind kind);
inline bool is_pure(const Op& op) { return is_pure(op.kind); }

/// InlinePtx: how many elements of `type` share a register, and the type of the register that a letter asks for.
int elements_per_register(DType type, int pack);
std::optional<DType> register_type(char constraint);

/// f32 for narrow floats, i32 for 8-bit integers, else the type itself. bool and 16-bit integers have no Dot.
DType dot_result(DType operand);

}  // namespace tw::ir
