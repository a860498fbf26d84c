// The values of Python expressions, at compile time. A run-time value is a Tensor, which may be a scalar.
#pragma once

#include <map>
#include <optional>

#include "front/triton/python/ast.hpp"
#include "ir/ir.hpp"

namespace tw::triton {

class Lowering;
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
    Function,   ///< `items` are the Records of Triton's decorators, outermost first.
    Native,     ///< `items` holds `self` if it is a method.
    Scope,      ///< A module or a class.
    Path,       ///< The dotted name in `text`, of something that has no source here.
    Unknown,    ///< What could not be evaluated: `text` is the error that says why, and it may be any of `items`.
    Deferred,   ///< The import in `definition`, of a module that has not run. Only a variable holds one.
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
  /// Nothing can be told of it, not even its truth.
  bool is_opaque() const { return kind == Kind::Path || kind == Kind::Unknown; }
  bool is_record(std::string_view of_class) const;

  double as_real() const { return kind == Kind::Real ? real : static_cast<double>(integer); }
  const std::string& text() const;
  /// These three throw if the object is in doubt.
  const std::vector<Object>& items() const;
  const std::vector<Object>& keys() const;
  /// Of a Dict, a Record or a named Tuple. Null if it has no such key.
  Object* find(std::string_view key) const;
};

using Objects = std::vector<Object>;
using Keywords = std::vector<std::pair<std::string_view, Object>>;

/// What a List stands for.
enum class Flavor : std::uint8_t {
  Plain,
  Set,       ///< Its order is not Python's. A frozen one has a `text`.
  View,      ///< Of a dict as it was when this was made.
  Iterator,  ///< Its items were computed when it was made, and serve once.
};

/// How much of an object code that is not evaluated may change.
enum class Reach : std::uint8_t { None, Items, Whole };

/// The use of something unknown. Its message ends with `cause`, the error that made it so.
class Unevaluable : public KernelError {
 public:
  Unevaluable(const KernelError& error, std::string first) : KernelError(error), cause(std::move(first)) {}
  std::string cause;
};

/// An exception that Python would raise too. No other error is caught by a `try`.
class Raised : public KernelError {
 public:
  Raised(const KernelError& error, std::string_view name) : KernelError(error), of_class(name) {}
  std::string of_class;  ///< A built-in class, or "" for some Exception.
};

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
  bool is_builtin = false;  ///< A plain function that may take run-time values.
  /// A number has a cell only if it is a launch's argument. This then tells that a heuristic depends on its value.
  /// Of an Iterator, it tells that its items are used up.
  bool was_read = false;
  Flavor flavor = Flavor::Plain;
  Reach reached = Reach::None;
  const KernelError* doubt = nullptr;  ///< Set once code that is not evaluated may have changed it.
  Objects defaults;                    ///< Of a function, one for each parameter.
  Cell* memo = nullptr;                ///< The Dict of a function under `functools.cache`.
  int born = 0;                        ///< On the Heap's clock.
};

using Variables = std::map<std::string_view, Object>;

/// What code that is not evaluated may do with a variable, now or whenever it runs again.
struct Exposure {
  Reach reach = Reach::None;
  bool is_assigned = false;
  Object cause;  ///< An Unknown.
};

/// The names of one call, comprehension, class or module.
struct Frame {
  Scope* scope = nullptr;       ///< The module that has its global names. Null in a library's stand-in.
  const Stmt* owner = nullptr;  ///< The function or the class. Null in a comprehension and in a module.
  Frame* parent = nullptr;
  bool is_kernel = false;
  bool sees_libraries = false;  ///< Without importing them, as the host's expressions do.
  Variables variables;
  std::map<std::string_view, Exposure> exposures;
  Variables maybe_unbound;  ///< Bound on only one of the paths that the file may take, with the Unknown that says why.
  Keywords history;         ///< All that has been assigned on paths that the file may take.
  Object doubt;             ///< An Unknown, if any name may have been assigned.
  int born = 0;

  bool is_module() const;
};

/// Owns the values of one evaluation, and bounds its work. Mistakes are reported at its current place.
class Heap {
 public:
  Lowering* lowering = nullptr;  ///< Null unless a kernel is being built.

  const Loc& loc() const { return loc_; }

  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    fail_at(loc_, fmt::format(format, std::forward<Args>(args)...));
  }

  /// The error that `fail` would throw.
  KernelError mistake(std::string_view message) const;
  /// Throws a Raised.
  [[noreturn]] void raise(std::string_view of_class, std::string_view message) const;
  /// Throws an Unevaluable, whose cause is that of the Unknown.
  [[noreturn]] void refuse(const Object& unknown, std::string_view message) const;

  /// Counts towards kMaxSteps.
  void spend(Integer steps = 1);
  /// The same, but it leaves the error to the next `spend`.
  void charge(int steps) { steps_ += steps; }
  bool is_exhausted() const;
  /// Starts counting anew, with a `share` of the limits: 2 is half.
  void renew_allowance(int share);

  Object make(Object::Kind kind, Cell cell);
  Object string(std::string text) { return make(Object::Kind::String, {.text = std::move(text)}); }
  Object type(ir::Type type) { return make(Object::Kind::Type, {.type = std::move(type)}); }
  Object tuple(Objects items) { return make(Object::Kind::Tuple, {.items = std::move(items)}); }
  Object list(Objects items) { return make(Object::Kind::List, {.items = std::move(items)}); }
  Object dict(const Keywords& entries = {});
  Object record(std::string of_class, const Keywords& fields);
  Object undefined(std::string why) { return make(Object::Kind::Undefined, {.text = std::move(why)}); }
  /// This one passes no limit, so that it can stand for what did.
  Object unknown(std::string cause, Objects candidates = {});
  Object set(const Objects& items);
  Object shape(const ir::Shape& extents);
  Frame& frame(Frame initial);

  /// Adds an entry to a Dict or a Record, or replaces it.
  void put(const Object& container, const Object& key, const Object& value);

  /// Comes before any change of a container in place.
  void will_change(const Object& container);

 protected:
  bool is_fenced(int born) const;
  /// Puts all that was born since `start` behind any fence: a module is there to stay, whichever path imported it.
  void settle_since(int start) { settled_.emplace_back(start, clock_); }

  Loc loc_;
  int clock_ = 0;        ///< Ticks for each cell and frame.
  int last_change_ = 0;  ///< When a container last changed.
  Objects refilled_;     ///< Containers whose items skipped code had reached, and that have changed since.
  int fence_ = 0;        ///< What was born before this may not change, as the running code may never run in Python.

 private:
  std::vector<std::pair<int, int>> settled_;
  std::deque<Cell> cells_;
  std::deque<Frame> frames_;
  Integer steps_ = 0;
  std::size_t bytes_ = 0;
};

/// "fp16", "pointer<fp16>", "int32[4, 8]".
std::string spell(const ir::Type& type);

/// Python's `str`, and `repr`. Outside a kernel it refuses what Python may spell in another way.
std::string to_text(Heap& heap, const Object& object, bool quoted = false);

/// For messages: "the integer 3", "a tensor of fp32[4]".
std::string describe(const Object& object);

/// The tensors in a value, in order, and the value with each replaced.
ir::Values tensors_of(Heap& heap, const Object& object);
Object map_tensors(Heap& heap, const Object& object, const std::function<ir::Value*(ir::Value*)>& replace);

/// Whether the two differ in nothing but the values of their tensors.
bool are_alike(Heap& heap, const Object& a, const Object& b);

}  // namespace tw::triton
