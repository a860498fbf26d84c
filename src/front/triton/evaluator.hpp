#pragma once

#include <set>
#include <span>
#include <tuple>

#include "front/triton/constants.hpp"
#include "front/triton/device.hpp"
#include "front/triton/knobs.hpp"
#include "front/triton/sources.hpp"
#include "tilewright/constant.hpp"

namespace tw::triton {

/// See Unit::with_bindings.
using Bindings = std::map<std::string, Constant, std::less<>>;

/// A module or a class.
struct Scope {
  enum class State : std::uint8_t { Waiting, Running, Done };
  enum class Members : std::uint8_t { Plain, Enumerators, NumberedEnumerators };

  Object self;
  Frame* names = nullptr;
  /// Where the names that it lacks come from: a class's bases, or the libraries that a module takes `*` from.
  Objects bases;
  Members members = Members::Plain;

  ModulePlace place;
  State state = State::Done;
  bool may_raise = false;  ///< Python might fail to import it.
  Variables environment;   ///< What the files had set in `os.environ` when it was imported.
  Variables exported;      ///< Its variables when it had just run, for the imports that were deferred.

  std::optional<int> hosted;  ///< The Host's number for it, if the host has its names.
  const Stmt* hosted_function = nullptr;
};

struct Arguments {
  Objects positional;
  Keywords keywords;
};

/// Runs a file as Python would import it, as far as that needs nothing but the files, the environment and the device.
/// Any other code is skipped, and all that it may bind or change becomes unknown. Inside a kernel the same expressions
/// may have run-time values, whose code goes to the Lowering. Its parts are in evaluate_*.cpp.
class Evaluator : public Heap {
 public:
  /// Runs the root file. Without a device, the answers to questions about it are unknown.
  Evaluator(const Sources& sources, const Bindings& bindings, const DeviceFacts* device = nullptr);

  /// Moves the place of errors, and of the code that is being built.
  void at(const Loc& loc);

  Knobs knobs;  ///< Set before a kernel is built.

  /// Every file that has been looked at.
  const std::vector<std::shared_ptr<const SourceFile>>& files() const { return files_; }

  bool has_asked_device = false;
  const DeviceFacts* device() const { return device_; }

  // evaluate_names.cpp
  Scope& root() { return scopes_.front(); }
  const Suite& root_body() const { return sources_.root().body; }
  Object lookup(std::string_view name, Frame& frame);
  /// What the host has bound to a name.
  std::optional<Object> find_bound(std::string_view name);
  /// A variable of a module or of a class. It may be an Unknown.
  std::optional<Object> find_global(Scope& scope, std::string_view name);
  /// A variable of `frame` itself.
  std::optional<Object> find_variable(Frame& frame, std::string_view name);
  /// The same, where the file may go by whether there is one: it throws if that is not certain.
  std::optional<Object> find_for_certain(Frame& frame, std::string_view name);
  /// `name` must last as long as the evaluator.
  void bind(Frame& holder, std::string_view name, Object value);
  /// What `globals()` and `os.environ` are: a Record whose entries are a frame's variables.
  Object namespace_of(Frame& frame) { return make(Object::Kind::Record, {.text = "namespace", .closure = &frame}); }
  Frame& environment() { return *environment_; }
  /// Text from the host or from the table of libraries, as if it stood at the end of the root file.
  Object evaluate_text(std::string origin, std::string_view text, bool in_root = true);
  /// `name` is what the host gave it as.
  Object from_constant(const Constant& constant, std::string_view name);

  // evaluate_imports.cpp
  Object import_module(std::string_view name, const Scope& from);
  /// Throws unless Python is sure to have the module, or the part of one.
  void require_installed(const Object& imported);
  /// A class method comes with its class, unless `binds` is false.
  std::optional<Object> find_member(const Object& module, std::string_view name, bool binds = true);
  Object library_object(std::string path);
  bool is_missing(const Object& object) const;

  // evaluate_expressions.cpp
  Object evaluate(const Expr& expr, Frame& frame);
  Object operate(Operator op, const Object& left, const Object& right);
  std::optional<Object> find_attribute(const Object& object, std::string_view name);
  Object attribute(const Object& object, std::string_view name);
  Object item(const Object& container, const Object& index);

  // evaluate_calls.cpp
  Object call(const Object& callee, Arguments arguments);
  /// The frame of a call of `function`, with no variable yet.
  Frame& frame_for(const Object& function);

  // evaluate_host.cpp
  Object host_object(int number, std::string name, bool is_function);
  Object default_of(const Object& function, const Formal& formal);
  /// What the host's `__annotations__` have for a parameter. Empty where the source decides.
  std::optional<Object> annotation_in_host(const Object& function, const Formal& formal);
  bool is_constexpr_parameter(const Object& function, const Formal& formal);

  // evaluate_statements.cpp
  void assign(const Expr& target, const Object& value, Frame& frame);
  void set_attribute(const Object& object, std::string_view name, const Object& value);
  void set_item(const Object& container, const Object& index, const Object& value);
  /// Gives the item that is gone.
  Object remove_item(const Object& container, const Object& index);

  // evaluate_unknowns.cpp
  /// The result of `action`, or nothing if it makes a mistake. Passing a limit is still an error.
  std::optional<Object> attempt(const std::function<Object()>& action, std::string* mistake = nullptr);
  /// The result of `action`, which is refused if it changes anything that was there before `since`.
  Object without_effects(const Object& since, const std::function<Object()>& action);
  /// Whether a `try` would catch what the running code raises.
  bool is_in_try() const { return mode_.tries > 0; }

 private:
  friend class Skipper;
  enum class Signal : std::uint8_t { None, Break, Continue, Return };

  struct Mode {
    Scope* loading = nullptr;     ///< The module whose statements are running, if any.
    int tries = 0;                ///< How many `try` statements there have their bodies running.
    Frame* speculated = nullptr;  ///< The frame in which a path is being tried that Python may not take.
    Object cause;                 ///< The Unknown that says why.
  };

  /// Puts back the mode, the fence and the lowering when it ends.
  class ModeGuard {
   public:
    explicit ModeGuard(Evaluator& evaluator)
        : evaluator_(evaluator), mode_(evaluator.mode_), fence_(evaluator.fence_), lowering_(evaluator.lowering) {}
    ~ModeGuard() {
      std::tie(evaluator_.mode_, evaluator_.fence_, evaluator_.lowering) = std::tie(mode_, fence_, lowering_);
    }
    ModeGuard(const ModeGuard&) = delete;
    ModeGuard& operator=(const ModeGuard&) = delete;

   private:
    Evaluator& evaluator_;
    Mode mode_;
    int fence_;
    Lowering* lowering_;
  };

  // evaluate_names.cpp
  Scope& add_scope(std::string name, const Stmt* definition = nullptr);
  /// The frame that has the variable which `frame` means by `name`: the module's if no other does.
  Frame* holder_of(std::string_view name, Frame& frame);
  /// The frame in which `frame` assigns to `name`.
  Frame& target_of(std::string_view name, Frame& frame);
  /// Does to a variable what skipped code may do to it.
  void expose(Frame& holder, std::string_view name);
  Object checked_for_reuse(const Object& value, std::string_view name);

  // evaluate_imports.cpp
  Object module_at(const ModulePlace& place, std::string_view name);
  void run_module(Scope& scope, bool is_late);
  void run_statements_of(Scope& scope);
  Object import_statement(const Stmt& stmt, Scope& from);
  void import_all(const Stmt& stmt, Frame& frame);
  Object resolve(const Object& deferred);

  // evaluate_expressions.cpp
  Object evaluate_unchecked(const Expr& expr, Frame& frame);
  [[noreturn]] void refuse_use(const Expr& expr, Frame& frame, const Object& value);
  Object dispatch(const Expr& expr, Frame& frame);
  Objects evaluate_items(const Exprs& items, Frame& frame);
  /// An f-string as a Record "f-string" of its parts: strings, and pairs of a run-time value and its format.
  Object evaluate_for_print(const Expr& expr, Frame& frame);
  Object evaluate_logical(const Expr& expr, Frame& frame);
  Object evaluate_dict(const Expr& expr, Frame& frame);
  Object evaluate_comprehension(const Expr& expr, Frame& frame);
  void comprehend(const Expr& expr, int clause, Frame& frame, const Object& into);

  // evaluate_calls.cpp
  Object evaluate_call(const Expr& call, Frame& frame);
  Frame& bind_arguments(const Object& function, Arguments arguments);
  Object call_function(const Object& function, Arguments arguments);
  Object call_cached(const Object& function, Arguments arguments);

  // evaluate_definitions.cpp
  Object define(const Stmt& definition, Frame& frame);
  Object define_class(const Stmt& definition, Frame& frame);
  Object define_decorated(const Stmt& definition, Frame& frame);
  Object instantiate(const Object& of_class, Arguments arguments);

  // evaluate_host.cpp
  std::optional<Object> find_in_host(int object, std::string_view name);
  Object call_host(const Object& callee, const Arguments& arguments);

  // evaluate_statements.cpp
  Signal execute(std::span<const Stmt* const> suite, Frame& frame, Object& result);
  Signal execute(const Stmt& stmt, Frame& frame, Object& result);
  void execute_assignment(const Stmt& stmt, Frame& frame);
  Signal execute_loop(const Stmt& stmt, Frame& frame, Object& result);
  void unpack(const Expr& target, const Object& value, Frame& frame);
  void remove(const Expr& target, Frame& frame);

  // evaluate_unknowns.cpp
  /// Whether what cannot be evaluated may be skipped. Under a `try` it may not, as it might raise.
  bool may_skip() const { return mode_.loading != nullptr && mode_.tries == 0; }
  /// The Unknown for the error, if the code that made it may be skipped. Otherwise it throws the error on, so it is
  /// called in a handler.
  Object excuse(const KernelError& error);
  Object cause_of(const KernelError& error);
  /// For a value that is only passed on. It may be an Unknown, or in doubt.
  Object evaluate_or_skip(const Expr& expr, Frame& frame);
  void execute_or_skip(const Stmt& stmt, Frame& frame);
  Signal execute_if(const Stmt& stmt, Frame& frame, Object& result);
  void take_any(const std::vector<std::function<void()>>& paths, Frame& frame, const Object& cause);

  // evaluate_exceptions.cpp
  [[noreturn]] void execute_raise(const Stmt& stmt, Frame& frame);
  Signal execute_try(const Stmt& stmt, Frame& frame, Object& result);
  Signal execute_with(const Stmt& stmt, Frame& frame, Object& result);
  Signal execute_finally(const Stmt& stmt, Frame& frame, Object& result);
  Signal execute_guarded(const Stmt& stmt, Frame& frame, Object& result, std::size_t& next);
  void take_any_end_of(const Stmt& stmt, std::size_t failed, Frame& frame, const Object& cause);

  const Sources& sources_;
  const Bindings& bindings_;
  const DeviceFacts* device_;
  Mode mode_;
  int exhaustions_ = 0;
  int last_rebinding_ = 0;          ///< When a global last got another value.
  Frame* environment_;              ///< Holds what the files have set. None stands for a variable that they deleted.
  std::vector<Frame*> abandoned_;   ///< The calls that have failed since code was last skipped.
  std::deque<KernelError> doubts_;  ///< What cells in doubt point at.
  std::deque<Scope> scopes_;
  std::map<std::string, Object> modules_;  ///< By their identities.
  std::map<std::string, Object> library_objects_;
  std::map<std::string, Object, std::less<>> bound_;
  std::map<int, Object> host_objects_;
  std::vector<std::shared_ptr<const SourceFile>> files_;
};

}  // namespace tw::triton
