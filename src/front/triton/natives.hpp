// The functions that have no Python source here: Python's own, those of a few libraries, and `triton.language`.
#pragma once

#include "front/emitter.hpp"
#include "front/triton/evaluator.hpp"
#include "front/triton/triton.hpp"

namespace tw::triton {

struct Call;

struct Native {
  /// As in Python, but with no values after the "=" of optional ones, which are None if left out: "x, axis=, *rest,
  /// **".
  std::string_view formals;
  Object (*run)(Call&);
  int detail = 0;               ///< For a `run` that serves several names.
  bool takes_unknowns = false;  ///< It only keeps its arguments.
};

struct Call {
  Evaluator& evaluator;
  std::string_view name;
  int detail = 0;
  std::vector<std::string_view> names;  ///< Of `arguments`.
  Objects arguments;
  Objects rest;
  Keywords keywords;  ///< Those that "**" took.

  const Object& operator[](int index) const { return arguments[index]; }
  bool has(int index) const { return !arguments[index].is_none(); }

  /// "'NAME' of 'FUNCTION' must be `wanted`, not what it is".
  [[noreturn]] void refuse(int index, std::string_view wanted) const;
  bool flag(int index, bool otherwise = false) const;
  Integer integer(int index) const;
  /// An integer from `least` to `most`.
  int bounded(int index, int least, int most) const;
  double real(int index) const;
  /// "" if it is None.
  std::string_view word(int index) const;
  const ir::Type& type(int index) const;

  // These need a kernel.
  front::Emitter& emit() const;
  /// A constant is typed by its value.
  ir::Value* tensor(int index) const;
  ir::Value* number(int index) const;
};

/// By dotted name, such as "len", "math.log", or "tl.load". A method, such as "str:split", is reached only through its
/// object, which makes sure of the kind of `self`.
using Natives = std::map<std::string, Native, std::less<>>;

void add_python_builtins(Natives& table);
void add_python_methods(Natives& table);
void add_python_namespaces(Natives& table);
void add_libraries(Natives& table);
void add_types(Natives& table);
void add_shapes(Natives& table);
void add_math(Natives& table);
void add_products(Natives& table);
void add_folds(Natives& table);
void add_memory(Natives& table);
void add_debugging(Natives& table);
void add_aggregates(Natives& table);
void add_atomics(Natives& table);
void add_host(Natives& table);

const Natives& natives();
const Native* find_native(std::string_view name);

Object call_native(Evaluator& evaluator, const Native& native, std::string_view name, Arguments arguments);

/// Reports a call whose arguments, by their number and names, could not suit `native`.
void check_arguments(Evaluator& evaluator, const Native& native, std::string_view name, Arguments arguments);

// libraries.cpp

/// One spelling for what has several: "triton.language.core" is "tl".
std::string canonical_path(std::string path);

/// Whether it names a library that is modelled here, or a module or an object in one.
bool is_library_path(std::string_view path);

/// Whether the top-level module is one that is never read from files.
bool is_modelled(std::string_view module);

/// Whether every Python that runs Triton code has it. Of anything else, only that Python could tell.
bool is_installed(std::string_view path);

/// Whether it is a Path to something that the dialect does not have.
bool is_absent(const Object& object);

/// Whether the hint of a `triton.Config` is the author's, and not Triton's default.
bool is_stated(const Object& config, std::string_view hint);

/// "; did you mean 'tl.load'?" for a path that is close to one of the dialect, or "".
std::string suggestion_for(std::string_view path);

/// The Python expression that stands for part of a library, or "".
std::string_view library_definition(std::string_view path);

// evaluate_host.cpp

/// A launch makes its tuple a named one by putting `__fields__(names...)` before the items, and a descriptor by putting
/// `__described__(...)` before a base, a shape and strides. `__constexpr__(value)` keeps an item constant.
Object tuple_of_arguments(Evaluator& evaluator, Objects items);

// language/aggregates.cpp

/// The classes of the Records that stand for these.
inline constexpr const char* kAggregateClass = "class of aggregates";
inline constexpr const char* kAggregate = "aggregate";

/// The function as one that Python runs while a kernel is compiled, and that may take run-time values.
Object as_builtin(Heap& heap, const Object& function);

/// Triton gives its built-ins these keywords, which reach its own compiler.
inline bool is_triton_internal(std::string_view keyword) {
  return keyword == "_semantic" || keyword == "_builder" || keyword == "_generator";
}

/// The fields of a class that lists them as annotations, with a call's arguments or their defaults.
Keywords bind_fields(Evaluator& evaluator, const Object& of_class, const Objects& names, Arguments arguments);
/// The names that the body of a class annotates.
Objects annotated_names(Heap& heap, const Stmt& definition);

/// `of_class` is what `triton.aggregate` gives.
Object make_aggregate(Evaluator& evaluator, const Object& of_class, Arguments arguments);
/// What an aggregate, or its class, has beside its fields. Empty for other objects too.
std::optional<Object> find_in_aggregate(Evaluator& evaluator, const Object& object, std::string_view name);

// language/types.cpp

/// In the order of DType.
inline constexpr std::string_view kDTypeNames[] = {"int1",     "int8",    "int16",   "int32",      "int64",
                                                   "uint8",    "uint16",  "uint32",  "uint64",     "float16",
                                                   "bfloat16", "float32", "float64", "float8e4nv", "float8e5"};

/// The attributes of tensors and types that are not methods.
std::optional<Object> find_property(Evaluator& evaluator, const Object& object, std::string_view name);

}  // namespace tw::triton
