// Loads and stores. Block pointers and tensor descriptors become plain pointers and masks, in the form that
// the index analysis reads, so the back ends treat all three alike.
#include <algorithm>
#include <cmath>

#include "front/builtins/atomics.hpp"
#include "front/builtins/libdevice.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using ir::Fn;
using ir::Value;
using ir::Values;

constexpr const char* kBlockPointer = "block pointer";
constexpr const char* kDescriptor = "descriptor";

struct Access {
  Value* pointer;
  Value* mask;
  ir::Shape shape;  ///< As the kernel sees it, which may have more axes of extent 1.
};

/// From `cache_modifier` and `eviction_policy`, which follow each other.
ir::Attrs hints_of(Call& call, int modifier) {
  using enum ir::CacheHint;
  constexpr std::pair<std::string_view, ir::CacheHint> kModifiers[] = {
      {"", None},        {".ca", None},     {".wb", None},     {".wt", None},
      {".cg", BypassL1}, {".cv", BypassL1}, {".cs", Streaming}};
  ir::Attrs attrs{.is_volatile = call.word(modifier) == ".cv"};
  bool is_known = false;
  for (const auto& [word, hint] : kModifiers) {
    if (word == call.word(modifier)) std::tie(attrs.cache, is_known) = std::pair(hint, true);
  }
  if (!is_known) call.refuse(modifier, "'.ca', '.cg', '.cs', '.cv', '.wb' or '.wt'");
  const std::string_view policy = call.word(modifier + 1);
  if (policy != "" && policy != "evict_first" && policy != "evict_last") {
    call.refuse(modifier + 1, "'evict_first' or 'evict_last'");
  }
  if (policy != "") attrs.cache = policy == "evict_first" ? EvictFirst : EvictLast;
  return attrs;
}

/// One integer scalar for each axis, in a type that is at least `least`.
Object index_tuple(Evaluator& evaluator, const Object& given, std::size_t rank, DType least, std::string_view what) {
  const Objects items = given.is_sequence() ? given.items() : Objects{given};
  if (items.size() != rank)
    evaluator.fail("{} must have {} items, one for each axis, not {}", what, rank, items.size());
  Values indices;
  for (const Object& item : items) {
    Value* index = to_tensor(evaluator, item);
    if (index->type.size() != 1 || index->type.is_pointer() || is_float(index->type.dtype)) {
      evaluator.fail("{} must be integer scalars, not {}", what, describe(item));
    }
    const DType type = size_of(index->type.dtype) == 8 || index->type.dtype == u32 ? i64 : least;
    indices.push_back(emitter_of(evaluator).cast(emitter_of(evaluator).reshape(index, {}), type));
  }
  return tuple_of(evaluator, indices);
}

/// The fields that block pointers and descriptors share.
Keywords window_fields(Evaluator& evaluator, const Object& base, const Object& shape, const Object& strides,
                       const Object& block_shape, DType least_extent) {
  if (!base.is_tensor() || !base.tensor->type.is_pointer() || !base.tensor->type.is_scalar()) {
    evaluator.fail("the base must be one pointer, not {}", describe(base));
  }
  const ir::Shape block = to_shape(evaluator, block_shape);
  if (block.empty()) evaluator.fail("a block needs at least one axis");
  return {{"base", base},
          {"shape", index_tuple(evaluator, shape, block.size(), least_extent, "the shape")},
          {"strides", index_tuple(evaluator, strides, block.size(), i64, "the strides")},
          {"block_shape", evaluator.shape(block)}};
}

/// base + sum of (offset + arange) * stride. A tile in place of an offset gives that axis its indices. Axes of extent 1
/// are left out, so that a [1, M, K] block is a matrix to the back ends.
Access window_at(Evaluator& evaluator, const Object& window, const Objects& offsets, const std::vector<bool>& checked) {
  front::Emitter& emit = emitter_of(evaluator);
  Access access{window.find("base")->tensor, emit.integer({boolean}, 1),
                to_shape(evaluator, *window.find("block_shape"))};
  ir::Shape& block = access.shape;
  for (int axis = 0; axis < count(block); ++axis) {
    if (!offsets[axis].tensor->type.is_scalar()) block[axis] = offsets[axis].tensor->type.size();
  }
  ir::Shape line(block.size() - std::count(block.begin(), block.end(), 1), 1);
  for (int axis = 0, kept = 0; axis < count(block); ++axis) {
    Value* index = emit.cast(offsets[axis].tensor, i64);
    if (block[axis] == 1) {
      index = emit.reshape(index, {});
    } else {
      if (index->type.is_scalar()) index = emit.elementwise(Fn::Add, {index, emit.cast(emit.iota(block[axis]), i64)});
      line[kept] = block[axis];
      index = emit.reshape(index, line);
      line[kept++] = 1;
    }
    Value* stride = window.find("strides")->items()[axis].tensor;
    access.pointer = emit.elementwise(Fn::AddPtr, {access.pointer, emit.elementwise(Fn::Mul, {index, stride})});
    if (!checked[axis]) continue;
    Value* extent = emit.cast(window.find("shape")->items()[axis].tensor, i64);
    Value* inside = emit.apply(Fn::And, {emit.elementwise(Fn::Ge, {index, emit.integer({i64}, 0)}),
                                         emit.elementwise(Fn::Lt, {index, extent})});
    access.mask = emit.elementwise(Fn::And, {access.mask, inside});
  }
  access.mask = emit.broadcast(access.mask, access.pointer->type.shape);
  return access;
}

std::size_t rank_of(const Object& window) { return window.find("block_shape")->items().size(); }

Access block_pointer_access(Call& call, int mask, int boundary_check) {
  if (call.has(mask)) call.refuse(mask, "None for a block pointer, which takes 'boundary_check'");
  std::vector<bool> checked(rank_of(call[0]));
  const Object& axes = call[boundary_check];
  for (const Object& axis : axes.is_sequence() ? axes.items() : Objects(axes.is_none() ? 0 : 1, axes)) {
    checked[to_axis(call.evaluator, axis, count(checked))] = true;
  }
  return window_at(call.evaluator, call[0], call[0].find("offsets")->items(), checked);
}

Access descriptor_access(Call& call, const Object& offsets) {
  if (!call[0].is_record(kDescriptor)) call.refuse(0, "a tensor descriptor");
  const std::size_t rank = rank_of(call[0]);
  const Object corner = index_tuple(call.evaluator, offsets, rank, i32, "the offsets");
  return window_at(call.evaluator, call[0], corner.items(), std::vector<bool>(rank, true));
}

/// The rows that a tile names, each from the same column.
Access descriptor_rows(Call& call, int rows) {
  Value* indices = call.number(rows);
  if (rank_of(call[0]) != 2) call.refuse(0, "a descriptor of two axes");
  if (indices->type.rank() != 1 || is_float(indices->type.dtype)) call.refuse(rows, "a row of integers");
  const Object column = index_tuple(call.evaluator, call[rows + 1], 1, i32, "the offset").items()[0];
  return window_at(call.evaluator, call[0], {Object::of(indices), column}, {true, true});
}

bool pads_with_nan(Call& call, int option) {
  if (call.word(option) != "" && call.word(option) != "zero" && call.word(option) != "nan") {
    call.refuse(option, "'zero' or 'nan'");
  }
  return call.word(option) == "nan";
}

/// The padding may be a run-time truth.
Object load_window(Call& call, const Access& access, Value* pads_nan, const ir::Attrs& attrs = {}) {
  front::Emitter& emit = call.emit();
  const ir::Type type = access.pointer->type.pointee();
  const std::optional<Bits> known = ir::constant_bits(pads_nan);
  Value* other = nullptr;
  if (is_float(type.storage()) && known != Bits{0}) {
    other = emit.select(pads_nan, emit.real(type.with_shape({}), NAN), emit.real(type.with_shape({}), 0));
    other = emit.broadcast(other, type.shape);
  } else if (known == Bits{1}) {
    call.evaluator.fail("only floats can be padded with NaN");
  }
  return Object::of(emit.reshape(emit.load(access.pointer, access.mask, other, attrs), access.shape));
}

Value* fitted_to(Call& call, const Access& access, const Object& value) {
  Value* elements =
      stretch(call.evaluator, as_element(call.evaluator, value, access.pointer), access.shape, "the value");
  return call.emit().reshape(elements, access.pointer->type.shape);
}

Object store_to(Call& call, const Access& access, const Object& value, const ir::Attrs& attrs = {}) {
  Value* stored = fitted_to(call, access, value);
  call.emit().store(access.pointer, stored, stretch(call.evaluator, access.mask, stored->type.shape, "the mask"),
                    attrs);
  return {};
}

bool is_given(Call& call, int index) {
  return call.has(index) && !(call[index].is_sequence() && call[index].items().empty());
}

/// (pointer, mask, other, boundary_check, padding_option, cache_modifier, eviction_policy, volatile).
Object load(Call& call) {
  ir::Attrs attrs = hints_of(call, 5);
  attrs.is_volatile |= call.flag(7);
  if (call[0].is_record(kBlockPointer)) {
    if (call.has(2)) call.refuse(2, "None for a block pointer, which takes 'padding_option'");
    return load_window(call, block_pointer_access(call, 1, 3), call.emit().integer({boolean}, pads_with_nan(call, 4)),
                       attrs);
  }
  Value* pointer = pointer_of(call);
  if (is_given(call, 3) || call.word(4) != "") {
    call.evaluator.fail("'boundary_check' and 'padding_option' are for block pointers; use 'mask' and 'other'");
  }
  if (call.has(2) && !call.has(1)) call.evaluator.fail("'other' needs a 'mask'");
  Value* other = as_element(call.evaluator, call.has(2) ? call[2] : Object::of_int(0), pointer);
  const Values operands = call.emit().broadcast_together({pointer, mask_of(call, 1), other});
  return Object::of(call.emit().load(operands[0], operands[1], operands[2], attrs));
}

/// (pointer, value, mask, boundary_check, cache_modifier, eviction_policy).
Object store(Call& call) {
  const ir::Attrs attrs = hints_of(call, 4);
  if (call[0].is_record(kBlockPointer)) return store_to(call, block_pointer_access(call, 2, 3), call[1], attrs);
  if (is_given(call, 3)) call.evaluator.fail("'boundary_check' is for block pointers; use 'mask'");
  return store_to(call, {pointer_of(call), mask_of(call, 2), pointer_of(call)->type.shape}, call[1], attrs);
}

Object make_block_pointer(Call& call) {
  Evaluator& evaluator = call.evaluator;
  Keywords fields = window_fields(evaluator, call[0], call[1], call[2], call[4], i64);
  const ir::Type& pointer = call[0].tensor->type;
  fields.emplace_back("offsets", index_tuple(evaluator, call[3], fields[1].second.items().size(), i32, "the offsets"));
  fields.emplace_back("dtype", evaluator.type(pointer));
  fields.emplace_back("type", evaluator.type(pointer));
  return evaluator.record(kBlockPointer, fields);
}

Object advance(Call& call) {
  if (!call[0].is_record(kBlockPointer)) call.refuse(0, "a block pointer");
  front::Emitter& emit = call.emit();
  const Object steps = index_tuple(call.evaluator, call[1], rank_of(call[0]), i32, "the offsets");
  Values offsets = tensors_of(call.evaluator, *call[0].find("offsets"));
  for (int axis = 0; axis < count(offsets); ++axis) {
    Value* step = emit.cast(steps.items()[axis].tensor, offsets[axis]->type.dtype);
    if (ir::constant_bits(step) != 0) offsets[axis] = emit.apply(Fn::Add, {offsets[axis], step});
  }
  const Object moved = call.evaluator.make(Object::Kind::Record, *call[0].cell);
  *moved.find("offsets") = tuple_of(call.evaluator, offsets);
  return moved;
}

Object descriptor_in_kernel(Call& call) {
  return make_descriptor(call.evaluator, call[0], call[1], call[2], call[3], pads_with_nan(call, 4));
}

Object load_padded(Call& call, const Access& access) {
  const Object tile = load_window(call, access, call[0].find("pads_with_nan")->tensor);
  return call[0].find("rounds_to_tf32")->integer != 0 ? Object::of(front::round_to_tf32(call.emit(), tile.tensor))
                                                      : tile;
}

Object descriptor_load(Call& call) { return load_padded(call, descriptor_access(call, call[1])); }
Object descriptor_gather(Call& call) { return load_padded(call, descriptor_rows(call, 1)); }
Object descriptor_store(Call& call) { return store_to(call, descriptor_access(call, call[1]), call[2]); }
Object descriptor_scatter(Call& call) { return store_to(call, descriptor_rows(call, 2), call[1]); }

Object descriptor_atomic(Call& call) {
  const Access access = descriptor_access(call, call[1]);
  Value* value = fitted_to(call, access, call[2]);
  front::call_atomic(call.emit(), call.name, {access.pointer, value, access.mask}, ir::MemoryOrder::Relaxed,
                     ir::MemoryScope::Device, kDialect);
  return {};
}

Object barrier(Call& call) {
  call.emit().barrier();
  return {};
}

}  // namespace

Value* pointer_of(Call& call) {
  if (!call[0].is_tensor() || !call[0].tensor->type.is_pointer()) call.refuse(0, "a pointer");
  return call[0].tensor;
}

Value* mask_of(Call& call, int index) {
  return call.has(index) ? call.emit().truth(call.tensor(index)) : call.emit().integer({boolean}, 1);
}

Value* as_element(Evaluator& evaluator, const Object& value, const Value* pointer) {
  return convert(evaluator, Object::of(to_tensor(evaluator, value)), pointer->type.pointee());
}

Object make_descriptor(Evaluator& evaluator, const Object& base, const Object& shape, const Object& strides,
                       const Object& block_shape, bool pads_with_nan, bool rounds_to_tf32) {
  Keywords fields = window_fields(evaluator, base, shape, strides, block_shape, i32);
  const ir::Type element = base.tensor->type.pointee();
  fields.emplace_back("dtype", evaluator.type(element));
  fields.emplace_back("block_type", evaluator.type(element.with_shape(to_shape(evaluator, block_shape))));
  fields.emplace_back("pads_with_nan", Object::of(emitter_of(evaluator).integer({boolean}, pads_with_nan)));
  if (rounds_to_tf32 && element != ir::Type{f32}) evaluator.fail("only float32 can be rounded to tf32");
  fields.emplace_back("rounds_to_tf32", Object::of_bool(rounds_to_tf32));
  return evaluator.record(kDescriptor, fields);
}

void add_memory(Natives& table) {
  for (const char* kind : {"add", "min", "max", "and", "or", "xor"}) {
    table[fmt::format("descriptor:atomic_{}", kind)] = {"desc, offsets, value", descriptor_atomic};
  }
  table.insert({
      {"tl.load",
       {"pointer, mask=, other=, boundary_check=, padding_option=, cache_modifier=, eviction_policy=, volatile=",
        load}},
      {"tl.store", {"pointer, value, mask=, boundary_check=, cache_modifier=, eviction_policy=", store}},
      {"tl.make_block_ptr", {"base, shape, strides, offsets, block_shape, order", make_block_pointer}},
      {"tl.advance", {"base, offsets", advance}},
      {"tl.make_tensor_descriptor", {"base, shape, strides, block_shape, padding_option=", descriptor_in_kernel}},
      {"tl.load_tensor_descriptor", {"desc, offsets", descriptor_load}},
      {"tl.store_tensor_descriptor", {"desc, offsets, value", descriptor_store}},
      {"descriptor:load", {"desc, offsets", descriptor_load}},
      {"descriptor:store", {"desc, offsets, value", descriptor_store}},
      {"descriptor:gather", {"desc, x_offsets, y_offset", descriptor_gather}},
      {"descriptor:scatter", {"desc, value, x_offsets, y_offset", descriptor_scatter}},
      {"tl.debug_barrier", {"", barrier}},
  });
}

}  // namespace tw::triton
