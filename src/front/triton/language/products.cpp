// tl.dot, and tl.dot_scaled, which widens its operands and then is an ordinary product.
#include <algorithm>

#include "front/builtins/num.hpp"
#include "front/triton/knobs.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using front::Num;
using ir::Value;

/// (input, other, acc, input_precision, allow_tf32, max_num_imprecise_acc, out_dtype).
bool allows_tf32(Call& call) {
  if (call.has(3) && call.has(4)) call.evaluator.fail("give 'input_precision' or 'allow_tf32', not both");
  // As in Triton, the setting prevails over 'allow_tf32'.
  const std::optional<std::string>& setting = call.evaluator.knobs.f32_default;
  if (!call.has(3) && !setting) return call.flag(4, true);
  constexpr std::string_view kPrecisions[] = {"tf32", "ieee", "tf32x3", "bf16x3", "bf16x6"};
  constexpr std::string_view kWanted = "'tf32', 'ieee', 'tf32x3', 'bf16x3' or 'bf16x6'";
  const std::string given = call.has(3) ? std::string(call.word(3)) : *setting;
  std::string precision = given;
  for (char& c : precision) c |= 32;
  if (std::find(std::begin(kPrecisions), std::end(kPrecisions), precision) == std::end(kPrecisions)) {
    if (call.has(3)) call.refuse(3, kWanted);
    call.evaluator.fail("TRITON_F32_DEFAULT is '{}', but must be {}", given, kWanted);
  }
  return precision == "tf32";
}

/// Of the last two axes.
Value* transposed(Call& call, Value* tile) { return call.evaluator.attribute(Object::of(tile), "T").tensor; }

/// `accumulator` and `out_dtype` are positions among the arguments.
Object multiply(Call& call, Value* a, Value* b, int accumulator, int out_dtype, bool may_use_tf32) {
  front::Emitter& emit = call.emit();
  const ir::Type left = a->type;
  const ir::Type right = b->type;
  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) call.evaluator.fail("cannot multiply {} by {}: {}", spell(left), spell(right), rule);
  };
  const int rank = left.rank();
  require(rank >= 2 && rank == right.rank(), "both must be tiles of one rank, 2 or more");
  require(left.dtype == right.dtype || (is_fp8(left.dtype) && is_fp8(right.dtype)), "the element types differ");
  require(is_float(left.dtype) || left.dtype == i8 || left.dtype == u8, "they must be floats or 8-bit integers");
  require(left.shape[rank - 1] == right.shape[rank - 2], "the inner extents differ");
  require(std::equal(left.shape.begin(), left.shape.end() - 2, right.shape.begin()), "the batch extents differ");

  const DType computed = ir::dot_result(left.dtype);
  const DType asked = call.has(out_dtype) ? call.type(out_dtype).dtype
                                          : (call.has(accumulator) ? call.number(accumulator)->type.dtype : computed);
  if (asked == bf16) call.evaluator.fail("tl.dot cannot give bf16; take fp32, and convert that");
  ir::Type result{asked == f16 && (left.dtype == f16 || is_fp8(left.dtype)) ? f16 : computed, left.shape};
  result.shape.back() = right.shape.back();
  if (call.has(accumulator) && call.number(accumulator)->type != result) call.refuse(accumulator, spell(result));

  const auto batched = [&](Value* tile) {
    const ir::Shape& shape = tile->type.shape;
    const int matrix = shape[rank - 2] * shape[rank - 1];
    return rank <= 3 ? tile : emit.reshape(tile, {tile->type.size() / matrix, shape[rank - 2], shape[rank - 1]});
  };
  Value* addend = call.has(accumulator) ? batched(emit.cast(call.number(accumulator), computed)) : nullptr;
  Value* product = emit.dot(batched(a), batched(b), addend, may_use_tf32 && left.dtype == f32);
  return Object::of(emit.cast(emit.reshape(product, result.shape), result.dtype));
}

/// The last two arguments are Triton 2.0's `trans_a` and `trans_b`.
Object dot(Call& call) {
  const auto operand = [&](int index) {
    return call.flag(7 + index) ? transposed(call, call.number(index)) : call.number(index);
  };
  Value* a = operand(0);
  return multiply(call, a, operand(1), 2, 6, allows_tf32(call));
}

/// Of narrow floats. It rounds once, and a GPU takes two at a time.
Num times(Num a, Num b) { return (a.to(f32) * b.to(f32)).to(a.dtype()); }

/// Each byte holds two numbers that are neighbours along `axis`, the first in its low half. They become the halves of
/// a word. With its sign and exponent at the ends of a float's, an e2m1 is a tiny number, also if it is subnormal.
Value* unpack_e2m1(front::Emitter& emit, Value* bytes, int axis, DType type) {
  ir::Shape shape = bytes->type.shape;
  shape.insert(shape.begin() + axis + 1, 1);
  const Num codes = (Num(emit, emit.reshape(bytes, shape)).to(u32) * 0x1001) & 0x000F000F;
  const Num words =
      type == bf16 ? (codes * 0x1040) & 0x81C081C0 : ((codes & 0x00080008) << 12) | ((codes & 0x00070007) << 9);
  shape[axis + 1] = 2;
  const Num half = front::coordinates(emit, shape, axis + 1).to(u32);
  const Num tiny = (Num(emit, emit.broadcast(words.value(), shape)) >> (half * 16)).to(u16).bitcast(type);
  Value* numbers = times(tiny, tiny.like(type == bf16 ? 0x1p126 : 0x1p14)).value();
  shape.erase(shape.begin() + axis + 1);
  shape[axis] *= 2;
  return emit.reshape(numbers, shape);
}

/// The operand at `index`, whose format is two places on.
Value* decode(Call& call, int index, int packed_axis, DType common) {
  constexpr std::pair<std::string_view, DType> kFormats[] = {
      {"e2m1", u8}, {"e4m3", e4m3}, {"e5m2", e5m2}, {"bf16", bf16}, {"fp16", f16}};
  Value* tile = call.number(index);
  for (const auto& [format, type] : kFormats) {
    if (format != call.word(index + 2)) continue;
    const DType own = tile->type.dtype;
    if (own != type && own != unsigned_of_size(size_of(type))) call.refuse(index, "a tile of " + spell({type}));
    return type == u8 ? unpack_e2m1(call.emit(), tile, packed_axis, common) : call.emit().bitcast(tile, type);
  }
  call.refuse(index + 2, "'e2m1', 'e4m3', 'e5m2', 'bf16' or 'fp16'");
}

/// Bytes are e8m0: a bf16's exponent, but that 0 is 2^-127 and 255 is NaN.
Value* factors_of(Call& call, int index) {
  const Num given(call.emit(), call.number(index));
  if (is_float(given.dtype())) return given.value();
  if (size_of(given.dtype()) != 1) call.refuse(index, "a tile of bytes or of floats");
  const Num exponent = given.to(u8).to(u32);
  return ((exponent << 7) | select((exponent == 0) | (exponent == 255), 1 << 6, exponent.like(0)))
      .to(u16)
      .bitcast(bf16)
      .value();
}

/// The scales of both operands have a row for each line of the result, and a column for each group along K.
Value* scale(Call& call, Value* tile, int index, int inner_axis) {
  front::Emitter& emit = call.emit();
  const ir::Shape shape = tile->type.shape;
  Value* factors = factors_of(call, index);
  if (factors->type.size() == 1)
    return emit.elementwise(ir::Fn::Mul, {emit.cast(tile, f32), emit.cast(emit.reshape(factors, {}), f32)});
  if (factors->type.rank() != count(shape)) call.refuse(index, "of the rank of its operand");
  if (inner_axis != count(shape) - 1) factors = transposed(call, factors);
  ir::Shape groups = factors->type.shape;
  ir::Shape spread = shape;
  spread[inner_axis] = groups[inner_axis];
  if (spread != groups || shape[inner_axis] % groups[inner_axis] != 0) {
    call.refuse(index, fmt::format("{} rows of one scale for each equal part of {} elements",
                                   shape[2 * count(shape) - 3 - inner_axis], shape[inner_axis]));
  }
  spread.insert(spread.begin() + inner_axis + 1, shape[inner_axis] / groups[inner_axis]);
  groups.insert(groups.begin() + inner_axis + 1, 1);
  factors = emit.reshape(emit.broadcast(emit.reshape(factors, groups), spread), shape);
  return emit.apply(ir::Fn::Mul, {emit.cast(tile, f32), emit.cast(factors, f32)});
}

/// (lhs, lhs_scale, lhs_format, rhs, rhs_scale, rhs_format, acc, fast_math, lhs_k_pack, rhs_k_pack, out_dtype).
Object dot_scaled(Call& call) {
  const DType common = call.word(2) == "fp16" || call.word(5) == "fp16" ? f16 : bf16;
  const auto operand = [&](int side) {
    const int index = 3 * side;
    const int rank = call.number(index)->type.rank();
    if (rank < 2) call.refuse(index, "a tile of two axes or more");
    const int inner_axis = rank - 1 - side;
    Value* tile = decode(call, index, call.flag(8 + side, true) ? inner_axis : rank - 2 + side, common);
    return call.emit().cast(call.has(index + 1) ? scale(call, tile, index + 1, inner_axis) : tile, common);
  };
  Value* a = operand(0);
  return multiply(call, a, operand(1), 6, 10, false);
}

}  // namespace

void add_products(Natives& table) {
  table.insert({
      {"tl.dot",
       {"input, other, acc=, input_precision=, allow_tf32=, max_num_imprecise_acc=, out_dtype=, trans_a=, trans_b=",
        dot}},
      {"tl.dot_scaled",
       {"lhs, lhs_scale, lhs_format, rhs, rhs_scale, rhs_format, acc=, fast_math=, lhs_k_pack=, rhs_k_pack=, "
        "out_dtype=",
        dot_scaled}},
  });
}

}  // namespace tw::triton
