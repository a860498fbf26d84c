// The values of Python expressions, at compile time. A run-time value is a Tensor, which may be a scalar.
#pragma once

#include <map>
#include <optional>

#include "front/triton/python/ast.hpp"
#include "ir/ir.hpp"

namespace tw::triton {

struct Cell;
struct Frame;
struct Native;
struct Scope;

/// Copies are shallow, as in Python. What does not fit here is in a Cell, which a Heap owns.
struct Object {
  enum class Kind : std::uint8_t {
    None,
    Bool,
    Int,
    Real,
    String,
    Type,
    Tensor,
    Tuple,  ///< With `keys` if it is a named one.
    List,
    Dict,
    Record,     ///< An instance of one of the dialect's classes: `text` names it, and `keys` its fields.
    Function,   ///< `items` are the Records of decorators that were applied by a call.
    Native,     ///< `items` holds `self` if it is a method.
    Scope,      ///< A module or a class.
    Path,       ///< The dotted name in `text`, of something that has no source here.
    Undefined,  ///< A variable that cannot be read: `text` says why.
  };

  Kind kind = Kind::None;
  Cell* cell = nullptr;
  ir::Value* tensor = nullptr;
  double real = 0;
  Integer integer = 0;

  static Object of(ir::Value* tensor) { return {.kind = Kind::Tensor, .tensor = tensor}; }
  static Object of_bool(bool truth) { return {.kind = Kind::Bool, .integer = truth ? 1 : 0}; }
  static Object of_int(Integer integer) { return {.kind = Kind::Int, .integer = integer}; }
  static Object of_real(double real) { return {.kind = Kind::Real, .real = real}; }

  bool is(Kind other) const { return kind == other; }
  bool is_none() const { return kind == Kind::None; }
  bool is_tensor() const { return kind == Kind::Tensor; }
  bool is_whole() const { return kind == Kind::Bool || kind == Kind::Int; }
  bool is_number() const { return is_whole() || kind == Kind::Real; }
  bool is_sequence() const { return kind == Kind::Tuple || kind == Kind::List; }
  bool is_record(std::string_view of_class) const;

  double as_real() const { return kind == Kind::Real ? real : static_cast<double>(integer); }
  const std::string& text() const;
  const std::vector<Object>& items() const;

  /// Of a Dict, a Record or a named Tuple. Null if it has no such key.
  Object* find(std::string_view key) const;
};

using Objects = std::vector<Object>;
using Keywords = std::vector<std::pair<std::string_view, Object>>;

struct Cell {
  std::string text;
  Objects items;
  Objects keys;
  ir::Type type;
  const Native* native = nullptr;
  Scope* scope = nullptr;
  const Stmt* definition = nullptr;
  Frame* closure = nullptr;
  bool is_jit = false;
  /// A number has a cell only if it is a launch's argument. This then tells that a heuristic depends on its value.
  bool was_read = false;
};

using Variables = std::map<std::string_view, Object>;

/// The names of one call, comprehension or top-level statement.
struct Frame {
  Scope* scope = nullptr;
  /// The top-level statement whose view of the scope this is. Null means after the last one.
  const Stmt* position = nullptr;
  Frame* parent = nullptr;
  bool is_kernel = false;
  bool sees_libraries = false;  ///< Without importing them, as the host's expressions do.
  Variables variables;
};

/// Owns the values of one evaluation, and bounds its work. Mistakes are reported at its current place.
class Heap {
 public:
  const Loc& loc() const { return loc_; }

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(loc_, fmt::format(format, std::forward<Args>(args)...));
  }

  /// Counts towards kMaxSteps.
  void spend(Integer steps = 1);
  bool is_exhausted() const;

  Object make(Object::Kind kind, Cell cell);
  Object string(std::string text) { return make(Object::Kind::String, {.text = std::move(text)}); }
  Object type(ir::Type type) { return make(Object::Kind::Type, {.type = std::move(type)}); }
  Object tuple(Objects items) { return make(Object::Kind::Tuple, {.items = std::move(items)}); }
  Object list(Objects items) { return make(Object::Kind::List, {.items = std::move(items)}); }
  Object dict(const Keywords& entries = {});
  Object record(std::string of_class, const Keywords& fields);
  Object undefined(std::string why) { return make(Object::Kind::Undefined, {.text = std::move(why)}); }
  Object shape(const ir::Shape& extents);
  Frame& frame(Frame initial);

  /// Adds an entry to a Dict or a Record, or replaces it.
  void put(const Object& container, const Object& key, const Object& value);

 protected:
  Loc loc_;

 private:
  std::deque<Cell> cells_;
  std::deque<Frame> frames_;
  Integer steps_ = 0;
  std::size_t bytes_ = 0;
};

/// "fp16", "pointer<fp16>", "int32[4, 8]".
std::string spell(const ir::Type& type);

/// Python's `str`, and `repr`.
std::string to_text(Heap& heap, const Object& object, bool quoted = false);

/// For messages: "the integer 3", "a tensor of fp32[4]".
std::string describe(const Object& object);

/// The tensors in a value, in order, and the value with each replaced.
ir::Values tensors_of(Heap& heap, const Object& object);
Object map_tensors(Heap& heap, const Object& object, const std::function<ir::Value*(ir::Value*)>& replace);

/// Whether the two differ in nothing but the values of their tensors.
bool are_alike(Heap& heap, const Object& a, const Object& b);

}  // namespace tw::triton
