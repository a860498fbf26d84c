#pragma once

#include <functional>

#include "tilewright/argument.hpp"

namespace tw {

class Call;

template <std::integral T>
constexpr T cdiv(T dividend, std::type_identity_t<T> divisor) {
  return dividend / divisor + (dividend % divisor > 0 ? 1 : 0);
}

/// Programs along each axis, up to 2^31 - 1. With a 0 among them a launch does nothing.
struct Grid {
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Grid(X along_x, Y along_y = 1, Z along_z = 1)
      : x(static_cast<std::int64_t>(along_x)),
        y(static_cast<std::int64_t>(along_y)),
        z(static_cast<std::int64_t>(along_z)) {}

  std::int64_t x;
  std::int64_t y;
  std::int64_t z;
};

/// One way to compile a kernel. What it sets overrides the kernel's options and the module's constants.
struct TW_API Config {
  Constants constants;
  int num_warps = 0;
  int num_stages = 0;

  /// One of `constants`.
  const Constant& at(std::string_view name) const;

  bool operator==(const Config&) const = default;
};

using GridFunction = std::function<Grid(const Call& call, const Config& config)>;

/// How the library chooses among a kernel's configurations. Each list names parameters. One that is left out is taken
/// from `@triton.autotune`.
struct TuningOptions {
  /// A call with new values of these, or new types of buffers, is tuned anew. Without a key, so is a call in which an
  /// integer reaches another power of two, or a constexpr has another value.
  std::optional<std::vector<std::string>> key;
  std::vector<std::string> reset_to_zero;  ///< Zeroed before each timed run, and before the first launch with a key.
  std::vector<std::string> restore_value;  ///< Saved and restored even when other buffers are not.
};

struct KernelOptions {
  Constants constants;  ///< These override the module's.
  int num_warps = 0;    ///< A hint, up to 32. 0 lets the compiler choose.
  int num_stages = 0;   ///< A hint: the depth of a loop's pipeline of loads. 0 lets the compiler choose.
  /// They must all give the kernel one signature. None means those of `@triton.autotune`, or else a single one that
  /// sets nothing.
  std::vector<Config> configs;
  /// The index of the configuration for a call that has pinned none. Without it the library times them all.
  std::function<std::size_t(const Call&)> choose;
  Constants defaults;  ///< For parameters that a call leaves out: numbers, or None for a null pointer.
  bool fuse_multiply_add = true;
  bool force_sm80_path = false;  ///< Uses cp.async and mma.sync even where Hopper's instructions exist.
  int max_multiprocessors = 0;   ///< The most that a persistent kernel takes. 0 means all.
  /// A hint, up to 8: on Hopper, the blocks of a cluster that share each program's tiles. 0 lets the compiler choose.
  int num_blocks = 0;
  TuningOptions tuning;
  /// An access outside its tensor is not made, and is reported as a failed assert is. On `interp`, so is a race between
  /// programs. TILEWRIGHT_CHECKED=1 sets this for every kernel.
  bool checked = false;
  /// All programs of a launch run at once, so that they may wait for each other. A launch with more programs than the
  /// device can hold is refused.
  bool cooperative = false;
  /// Uses only the instructions and the shared memory that another GPU has too: 89 for sm_89, 120 for sm_120.
  int path_of_arch = 0;
  /// A hint, up to 12: the number of one of the candidate schedules that `--explain` lists. 0 lets the compiler choose.
  int schedule = 0;
  /// A launch on any stream runs on the interpreter, and waits. A GPU's tensors are copied to the host and back.
  bool interpreted = false;
  /// A hint: from Hopper on, the kernel is started while the one before it in the stream ends, and lets the next start
  /// likewise. Each waits before its first access, so results are the same. A profiler counts that wait as its time.
  bool dependent_launch = false;
  /// A promise: the pointer parameters whose memory no unfinished work on the stream writes, such as weights. The
  /// launch is then dependent, and starts its first loads from them before it waits.
  std::vector<std::string> constant_tensors;
  /// A hint for a kernel that is not persistent: it takes so few registers that this many blocks fit a multiprocessor.
  int min_blocks = 0;
};

struct Parameter {
  /// Only Triton kernels have the last two: a `tl.constexpr`, and one whose argument decides what it is.
  enum class Kind { Scalar, Pointer, Constant, Any };

  std::string name;
  Kind kind = Kind::Scalar;
  /// Of the scalar or of what is pointed at, where the kernel fixes it. A pointer to pointers points at u64.
  std::optional<DType> dtype;
  std::optional<Constant> default_value;
};

/// A parameter's position.
struct Slot {
  int index = 0;
};

/// What a caller guarantees of one argument of a precompiled kernel.
struct Promise {
  std::string name;
  std::optional<DType> dtype;  ///< As in Parameter.
  int multiple_of = 1;         ///< A power of two that divides the integer, or the address. Up to 16 is of use.
  bool is_one = false;
  bool is_zero = false;  ///< Or a null pointer.
  bool is_positive = false;
  bool unaliased = false;   ///< No other argument reaches this buffer. Raw pointers are taken on trust.
  bool is_pointer = false;  ///< For a parameter of the kind Any, which is else a scalar, and by default an i32.
};

/// A kernel, ready to launch on any device. The first launch with a new kind of arguments compiles a variant for them;
/// later ones allocate nothing. It never changes, copies share their variants, and threads may share it.
class TW_API Kernel {
 public:
  const std::string& name() const;
  std::span<const Parameter> parameters() const;
  Slot slot(std::string_view parameter) const;
  std::span<const Config> configs() const;

  /// Queues the kernel with arguments by position.
  template <std::convertible_to<Arg>... Args>
  void launch(const Stream& stream, const Grid& grid, const Args&... args) const {
    const std::array<Arg, sizeof...(Args)> list{Arg(args)...};
    launch(stream, grid, std::span<const Arg>(list));
  }
  void launch(const Stream& stream, const Grid& grid, std::span<const Arg> args) const;

  /// A call with the leading arguments by position and others by name; the rest can be set later. A type, string or
  /// tuple whose name is no parameter's is a constant, as for `with_constants`.
  Call bind(std::span<const Arg> positional = {}, std::span<const NamedArg> named = {}) const;
  Call bind(std::initializer_list<NamedArg> named) const;

  /// The same source with further constants, or with other configurations and no `choose`.
  Kernel with_constants(const Constants& constants) const;
  Kernel with_configs(std::vector<Config> configs) const;

  /// Compiles and loads each configuration now. The result runs on `device` alone and never compiles or tunes; a launch
  /// that breaks a promise, or one of the kernel's `__aligned` and `__multipleof` attributes, throws a CallError.
  /// A Triton kernel takes its constexprs from its constants, and the result has only the run-time parameters.
  Kernel precompile(Device device, const std::vector<Promise>& promises = {}) const;

 private:
  friend struct runtime::Access;
  struct State;
  explicit Kernel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// A kernel with its arguments. Setting one by slot checks it and allocates nothing, and so does launching.
class TW_API Call {
 public:
  Call(const Call& other);
  Call(Call&& other) noexcept;
  Call& operator=(Call other) noexcept;
  ~Call();

  const Kernel& kernel() const;

  Call& set(Slot slot, const Arg& value);
  Call& set(std::string_view name, const Arg& value) { return set(kernel().slot(name), value); }

  /// The value of an integer argument.
  std::int64_t integer(Slot slot) const;
  std::int64_t integer(std::string_view name) const { return integer(kernel().slot(name)); }

  /// Fixes the configuration, by its index in `Kernel::configs`.
  Call& pin(std::size_t config);

  /// Does all that a launch would do first: tunes, or else chooses the configuration, which it returns, and compiles.
  /// For a Triton kernel the result, which a GridFunction gets too, has the value of every constexpr.
  const Config& prepare(const Stream& stream, const GridFunction& grid) const;
  /// Without a grid nothing is timed. Launches of this call on a fixed Grid then keep to the result, which the grid may
  /// have been computed from, until it is prepared again.
  const Config& prepare(const Stream& stream) const;

  void launch(const Stream& stream, const Grid& grid) const;
  void launch(const Stream& stream, const GridFunction& grid) const;

 private:
  friend class Kernel;
  friend struct runtime::Access;
  struct State;
  Call(const Kernel& kernel, std::unique_ptr<State> reused);

  std::unique_ptr<State> state_;
};

/// A source file: Triton if its path ends in ".py", else Tile-C. Tile-C is parsed when a kernel is asked for, since
/// that may supply constants which the source needs. `include_dirs` is also where Python modules are looked for.
class TW_API Module {
 public:
  static Module load(const std::string& path, Constants constants = {}, std::vector<std::string> include_dirs = {});
  /// `path` appears in messages, and `#include "..."` looks beside it.
  static Module parse(std::string text, Constants constants = {}, std::string path = "kernel.tc",
                      std::vector<std::string> include_dirs = {});

  std::vector<std::string> kernel_names() const;

  /// With no name: the one kernel that no other calls. Tile-C is checked now, in each of its configurations. Triton is
  /// checked when its arguments give it types.
  Kernel kernel(std::string_view name = {}, KernelOptions options = {}) const;

 private:
  friend struct runtime::Access;
  struct State;
  explicit Module(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace tw
