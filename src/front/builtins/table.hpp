// How built-ins are written. Each file of this folder adds one family to the table.
#pragma once

#include <limits>
#include <type_traits>

#include "front/builtins/builtins.hpp"
#include "front/builtins/num.hpp"

namespace tw::front {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// What is done to the arguments before a built-in sees them. All but Raw broadcast them together.
enum class Takes : std::uint8_t {
  Reals,     ///< f64 if that is their common type, else f32. Adding an `f` to the name asks for f32.
  Numbers,   ///< Their common type. Narrow floats are computed in f32, and the result is rounded once.
  Integers,  ///< Their common type, which must be an integer.
  Truths,    ///< Bool.
  Raw,
};

struct Builtin;

struct Call {
  Emitter& emit;
  const Dialect& dialect;
  const Builtin& builtin;
  std::string_view name;
  ir::Values arguments;
  std::optional<ir::MemoryOrder> order;  ///< Of an atomic, if the caller chose one.
  ir::MemoryScope scope = ir::MemoryScope::Device;

  Num operator[](int index) const { return {emit, arguments[index]}; }
  bool has(int index) const { return index < count(arguments); }

  /// "argument N of 'name' must be `wanted`, not its type".
  [[noreturn]] void refuse(int index, std::string_view wanted) const;
  ir::Value* number(int index) const;
  ir::Value* integer(int index) const;
  /// An integer constant from `least` to `most`.
  int constant(int index, int least, int most) const;
  /// The axis of the first argument that argument `index` names: by default the last. A negative one counts from the
  /// end.
  int axis(int index) const;
  /// Two arguments, converted to their common type unless they have one already.
  std::pair<ir::Value*, ir::Value*> of_one_type(int first, int second) const;
};

struct Builtin {
  std::string_view name;
  Takes takes;
  int least_arguments;
  int most_arguments;
  ir::Value* (*build)(const Call&);
  // For a `build` that serves several names.
  ir::Fn fn = ir::Fn::Add;
  DType from = f32;
  DType to = f32;
};

using Table = std::vector<Builtin>;

/// Null if there is none of that name.
const Builtin* find_builtin(std::string_view name);

void add_arithmetic(Table& table);
void add_real_functions(Table& table);
void add_special_functions(Table& table);
void add_tile_functions(Table& table);
void add_atomics(Table& table);
void add_arrangements(Table& table);
void add_folds(Table& table);
void add_random_numbers(Table& table);
void add_roundings(Table& table);
void add_libdevice(Table& table);
void add_bessel_functions(Table& table);

/// A built-in that is one elementwise operation.
Builtin primitive(std::string_view name, Takes takes, ir::Fn fn);

/// A built-in that is a function of one, two or three Nums.
template <auto kFormula>
Builtin formula(std::string_view name, Takes takes) {
  if constexpr (std::is_invocable_v<decltype(kFormula), Num>) {
    return {name, takes, 1, 1, [](const Call& call) { return kFormula(call[0]).value(); }};
  } else if constexpr (std::is_invocable_v<decltype(kFormula), Num, Num>) {
    return {name, takes, 2, 2, [](const Call& call) { return kFormula(call[0], call[1]).value(); }};
  } else {
    return {name, takes, 3, 3, [](const Call& call) { return kFormula(call[0], call[1], call[2]).value(); }};
  }
}

}  // namespace tw::front
