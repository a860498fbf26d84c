#include "front/builtins/builtins.hpp"

#include <algorithm>

#include "front/builtins/atomics.hpp"
#include "front/builtins/table.hpp"

namespace tw::front {
namespace {

/// Sorted by name. It is never destroyed, because a thread may still compile while the process exits.
const Table& table() {
  static const Table* const all = [] {
    auto* rows = new Table;
    for (const auto add :
         {add_arithmetic, add_real_functions, add_special_functions, add_tile_functions, add_atomics, add_arrangements,
          add_folds, add_random_numbers, add_roundings, add_libdevice, add_bessel_functions}) {
      add(*rows);
    }
    std::sort(rows->begin(), rows->end(), [](const Builtin& a, const Builtin& b) { return a.name < b.name; });
    return rows;
  }();
  return *all;
}

const Builtin* find_exactly(std::string_view name) {
  const auto precedes = [](const Builtin& row, std::string_view wanted) { return row.name < wanted; };
  const auto found = std::lower_bound(table().begin(), table().end(), name, precedes);
  return found != table().end() && found->name == name ? &*found : nullptr;
}

/// C's `modf` is not `mod` for floats. These few functions of C's are not Takes::Reals, yet have a form with `f`.
bool has_float_form(const Builtin& builtin) {
  constexpr std::string_view kOthers[] = {"fabs",  "fmin", "fmax",      "fmod",  "floor", "ceil",
                                          "trunc", "rint", "nearbyint", "round", "ldexp", "scalbn"};
  return builtin.takes == Takes::Reals ||
         std::find(std::begin(kOthers), std::end(kOthers), builtin.name) != std::end(kOthers);
}

void check_count(const Call& call) {
  const int least = call.builtin.least_arguments;
  const int most = call.builtin.most_arguments;
  if (count(call.arguments) >= least && count(call.arguments) <= most) return;
  fail_at(call.emit.loc(), "'{}' takes {} argument{}, not {}", call.name,
          least == most ? std::to_string(least) : fmt::format("{} to {}", least, most), most == 1 ? "" : "s",
          call.arguments.size());
}

DType common_type_of(const Call& call) {
  DType type = call.number(0)->type.dtype;
  for (int i = 0; i < count(call.arguments); ++i) {
    const DType own = (call.builtin.takes == Takes::Integers ? call.integer(i) : call.number(i))->type.dtype;
    type = call.dialect.common_type(type, own);
  }
  return type;
}

}  // namespace

const Builtin* find_builtin(std::string_view name) {
  if (const Builtin* builtin = find_exactly(name)) return builtin;
  const Builtin* plain = name.ends_with('f') ? find_exactly(name.substr(0, name.size() - 1)) : nullptr;
  return plain != nullptr && has_float_form(*plain) ? plain : nullptr;
}

void Call::refuse(int index, std::string_view wanted) const {
  fail_at(emit.loc(), "argument {} of '{}' must be {}, not {}", index + 1, name, wanted,
          dialect.spell(arguments[index]->type));
}

ir::Value* Call::number(int index) const {
  if (arguments[index]->type.is_pointer()) refuse(index, "a number");
  return arguments[index];
}

ir::Value* Call::integer(int index) const {
  if (arguments[index]->type.is_pointer() || is_float(arguments[index]->type.dtype)) refuse(index, "an integer");
  return arguments[index];
}

int Call::constant(int index, int least, int most) const {
  const std::optional<std::int64_t> value = constant_integer(arguments[index]);
  if (!value || *value < least || *value > most) {
    fail_at(emit.loc(), "argument {} of '{}' must be an integer constant from {} to {}", index + 1, name, least, most);
  }
  return static_cast<int>(*value);
}

int Call::axis(int index) const {
  const int rank = arguments[0]->type.rank();
  if (rank == 0) refuse(0, "a tile");
  return has(index) ? (constant(index, -rank, rank - 1) + rank) % rank : rank - 1;
}

std::pair<ir::Value*, ir::Value*> Call::of_one_type(int first, int second) const {
  ir::Value* a = arguments[first];
  ir::Value* b = arguments[second];
  if (a->type.with_shape({}) == b->type.with_shape({})) return {a, b};
  const DType type = dialect.common_type(number(first)->type.dtype, number(second)->type.dtype);
  return {emit.cast(a, type), emit.cast(b, type)};
}

Builtin primitive(std::string_view name, Takes takes, ir::Fn fn) {
  const int operands = ir::info(fn).operands;
  return {name,
          takes,
          operands,
          operands,
          [](const Call& call) { return call.emit.apply(call.builtin.fn, call.arguments); },
          fn};
}

bool is_builtin(std::string_view name) { return find_builtin(name) != nullptr; }

std::vector<std::string_view> builtin_names() {
  std::vector<std::string_view> names;
  for (const Builtin& builtin : table()) names.push_back(builtin.name);
  return names;
}

ir::Value* call_builtin(Emitter& emit, std::string_view name, ir::Values arguments, const Dialect& dialect) {
  const Builtin* builtin = find_builtin(name);
  ensure(builtin != nullptr, "a front end called an unknown built-in");
  Call call{emit, dialect, *builtin, name, std::move(arguments)};
  check_count(call);
  const bool is_float_form = name != builtin->name;
  if (builtin->takes == Takes::Raw) {
    if (is_float_form) call.arguments[0] = emit.cast(call.number(0), f32);
    return builtin->build(call);
  }

  DType type = builtin->takes == Takes::Truths ? boolean : common_type_of(call);
  if (is_float_form || (builtin->takes == Takes::Reals && type != f64)) type = f32;
  const DType computed = is_narrow_float(type) ? f32 : type;
  for (ir::Value*& argument : call.arguments) {
    argument = type == boolean ? emit.truth(argument) : emit.cast(emit.cast(argument, type), computed);
  }
  call.arguments = emit.broadcast_together(call.arguments);
  ir::Value* result = builtin->build(call);
  return result->type.dtype == computed ? emit.cast(result, type) : result;
}

ir::Value* call_atomic(Emitter& emit, std::string_view name, ir::Values arguments, ir::MemoryOrder order,
                       ir::MemoryScope scope, const Dialect& dialect) {
  const Builtin* builtin = find_exactly(name);
  ensure(builtin != nullptr && name.starts_with("atomic_"), "a front end called an unknown atomic");
  const Call call{emit, dialect, *builtin, name, std::move(arguments), order, scope};
  check_count(call);
  return builtin->build(call);
}

}  // namespace tw::front
