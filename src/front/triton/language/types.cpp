// Types as values: their names, their attributes, and conversions between them.
#include "front/builtins/libdevice.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

constexpr int set_of(DType first, DType last) { return (2 << static_cast<int>(last)) - (1 << static_cast<int>(first)); }

/// `detail` has a bit for each type that passes.
Object is_one_of(Call& call) {
  const ir::Type& type = call.type(0);
  return Object::of_bool(!type.is_pointer() && type.is_scalar() &&
                         (call.detail >> static_cast<int>(type.dtype) & 1) != 0);
}

int bitwidth(const ir::Type& type) { return type.storage() == boolean ? 1 : bits_of(type.storage()); }

Object integer_bound(Call& call) {
  const ir::Type& type = call.type(0);
  if (is_float(type.storage())) call.refuse(0, "an integer type");
  const Integer span = Integer{1} << bitwidth(type);
  return Object::of_int((is_signed(type.storage()) ? -span / 2 : 0) + (call.detail != 0 ? span - 1 : 0));
}

Object pointer_type(Call& call) {
  constexpr int kMaxIndirection = 8;
  const ir::Type& element = call.type(0);
  if (element.indirection >= kMaxIndirection) call.refuse(0, "a type with fewer levels of pointers");
  return call.evaluator.type({element.dtype, {}, element.indirection + 1});
}

Object with_element_type(Call& call) { return call.evaluator.type(call.type(1).with_shape(call.type(0).shape)); }

Object block_type(Call& call) {
  return call.evaluator.type(call.type(0).with_shape(to_shape(call.evaluator, call[1])));
}

Object slice(Call& call) {
  return call.evaluator.record("slice", {{"start", call[0]}, {"stop", call[1]}, {"step", call[2]}});
}

Object type_by_name(Call& call) {
  const std::optional<DType> dtype = dtype_named(call.word(0));
  if (!dtype) call.refuse(0, "the name of a type");
  return call.evaluator.type({*dtype});
}

Object integer_type(Call& call) {
  const Integer bits = call.integer(0);
  const std::optional<DType> dtype = dtype_named(fmt::format("{}int{}", call.flag(1) || bits == 1 ? "" : "u", bits));
  if (!dtype) call.refuse(0, "1, 8, 16, 32 or 64");
  return call.evaluator.type({*dtype});
}

/// (input, dtype, fp_downcast_rounding, bitcast).
Object cast(Call& call) {
  ir::Value* value = call.tensor(0);
  const ir::Type& to = call.type(1);
  const bool has_pointer = value->type.is_pointer() || to.is_pointer();
  if (call.flag(3) && !has_pointer) {
    if (bitwidth(value->type) != bitwidth(to)) {
      call.evaluator.fail("cannot bitcast {} to {}: their sizes differ", spell(value->type), spell({to.dtype}));
    }
    return Object::of(call.emit().bitcast(value, to.dtype));
  }
  const std::string_view rounding = call.word(2);
  if (rounding != "" && rounding != "rtne" && rounding != "rtz") call.refuse(2, "'rtne' or 'rtz'");
  if (rounding == "rtz" && !has_pointer && is_float(to.dtype) && size_of(to.dtype) < size_of(value->type.dtype)) {
    return Object::of(front::round_to_float(call.emit(), value, to.dtype, front::Rounding::TowardZero));
  }
  return Object::of(convert(call.evaluator, Object::of(value), to));
}

Object only_a_class(Call& call) { call.evaluator.fail("'{}' cannot be called", call.name); }

std::optional<Object> property_of_type(Heap& heap, const ir::Type& type, std::string_view name) {
  if (name == "scalar") return heap.type(type.with_shape({}));
  if (name == "element_ty")
    return heap.type(type.is_scalar() && type.is_pointer() ? type.pointee() : type.with_shape({}));
  if (name == "shape") return heap.shape(type.shape);
  if (name == "numel") return Object::of_int(type.size());
  if (name == "name") return heap.string(spell(type));
  if (name == "itemsize") return Object::of_int(size_of(type.storage()));
  if (name == "primitive_bitwidth" || name == "int_bitwidth") return Object::of_int(bitwidth(type));
  if (!is_float(type.storage()) || (name != "fp_mantissa_width" && name != "exponent_bias")) return std::nullopt;
  constexpr int kFractionBits[] = {10, 7, 23, 52, 3, 2};
  const int fraction = kFractionBits[static_cast<int>(type.dtype) - static_cast<int>(f16)];
  return Object::of_int(name == "exponent_bias" ? (1 << (bitwidth(type) - fraction - 2)) - 1 : fraction);
}

}  // namespace

std::optional<DType> dtype_named(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (name == kDTypeNames[static_cast<int>(dtype)] || name == spell({dtype})) return dtype;
  }
  return std::nullopt;
}

std::optional<Object> find_property(Evaluator& evaluator, const Object& object, std::string_view name) {
  if (object.is(Kind::Type)) return property_of_type(evaluator, object.cell->type, name);
  if (name == "type" && evaluator.lowering != nullptr && object.is_sequence()) {
    Objects types;
    for (const Object& item : object.items()) types.push_back(evaluator.attribute(item, name));
    return evaluator.call(evaluator.library_object("tl.tuple_type"), {{evaluator.tuple(std::move(types))}});
  }
  if (name == "type" && evaluator.lowering != nullptr &&
      (object.is_number() || object.is_none() || object.is(Kind::String)))
    return evaluator.call(evaluator.library_object("tl.constexpr_type"), {{object}});
  if (!object.is_tensor()) return std::nullopt;
  const ir::Type& type = object.tensor->type;
  if (name == "dtype") return evaluator.type(type.with_shape({}));
  if (name == "type") return evaluator.type(type);
  if (name == "shape" || name == "numel") return property_of_type(evaluator, type, name);
  if (name != "T") return std::nullopt;
  return call_native(evaluator, *find_native("tl.trans"), "T", {{object}});
}

void add_types(Natives& table) {
  for (const DType dtype : kAllDTypes) table["dtype:is_" + spell({dtype})] = {"self", is_one_of, set_of(dtype, dtype)};
  constexpr std::string_view kCastFormals = "input, dtype, fp_downcast_rounding=, bitcast=";
  table.insert({
      {"dtype:is_bool", {"self", is_one_of, set_of(boolean, boolean)}},
      {"dtype:is_int", {"self", is_one_of, set_of(boolean, u64)}},
      {"dtype:is_int_signed", {"self", is_one_of, set_of(i8, i64)}},
      {"dtype:is_int_unsigned", {"self", is_one_of, set_of(boolean, boolean) | set_of(u8, u64)}},
      {"dtype:is_floating", {"self", is_one_of, set_of(f16, e5m2)}},
      {"dtype:is_standard_floating", {"self", is_one_of, set_of(f16, f64)}},
      {"dtype:is_fp8", {"self", is_one_of, set_of(e4m3, e5m2)}},
      {"dtype:is_fp8e4b8", {"self", is_one_of}},
      {"dtype:is_fp8e4b15", {"self", is_one_of}},
      {"dtype:is_fp8e5b16", {"self", is_one_of}},
      {"dtype:is_void", {"self", is_one_of}},
      {"dtype:is_const", {"self", is_one_of}},
      {"dtype:is_block", {"self", [](Call& call) { return Object::of_bool(!call.type(0).is_scalar()); }}},
      {"dtype:is_ptr",
       {"self", [](Call& call) { return Object::of_bool(call.type(0).is_pointer() && call.type(0).is_scalar()); }}},
      {"dtype:get_block_shapes", {"self", [](Call& call) { return call.evaluator.shape(call.type(0).shape); }}},
      {"dtype:with_element_ty", {"self, scalar_ty", with_element_type}},
      {"dtype:get_int_min_value", {"self", integer_bound, 0}},
      {"dtype:get_int_max_value", {"self", integer_bound, 1}},
      {"tl.pointer_type", {"element_ty, address_space=, const=", pointer_type}},
      {"tl.block_type", {"element_ty, shape", block_type}},
      {"tl.slice", {"start, stop, step", slice}},
      {"tl.dtype", {"name", type_by_name}},
      {"tl.get_int_dtype", {"bitwidth, signed", integer_type}},
      {"tl.constexpr", {"value", [](Call& call) { return call[0]; }}},
      {"tl.tuple", {"items", [](Call& call) { return call.evaluator.tuple(iterate(call.evaluator, call[0])); }}},
      {"tl.tensor", {"*any, **", only_a_class}},
      {"tl.tensor_descriptor", {"*any, **", only_a_class}},
      {"stand-in for Triton's own compiler:to_tensor",
       {"self, x", [](Call& call) { return Object::of(call.tensor(1)); }}},
      {"tl.to_tensor", {"x", [](Call& call) { return Object::of(call.tensor(0)); }}},
      {"tl.cast", {kCastFormals, cast}},
      {"tl.to", {kCastFormals, cast}},
  });
}

}  // namespace tw::triton
