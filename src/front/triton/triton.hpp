// The Triton dialect: Python files with @triton.jit functions. Nothing in a file is ever run for its effects.
#pragma once

#include <map>
#include <memory>

#include "front/triton/device.hpp"
#include "ir/ir.hpp"
#include "tilewright/constant.hpp"

namespace tw::triton {

class Host;
class Sources;

/// What a launch gives one parameter, as far as that shapes the kernel.
struct Argument {
  enum class Kind : std::uint8_t { Omitted, Constant, Scalar, Pointer, Tuple, Descriptor };

  Kind kind = Kind::Omitted;
  DType dtype = i32;  ///< Of a scalar, or of what a pointer points at.
  /// A constant; a descriptor's block shape; or, for heuristics alone, a scalar's value if that is known.
  Constant value;
  std::vector<Argument> items;  ///< Of a tuple. A descriptor has three: its base, its shape and its strides.
  bool pads_with_nan = false;
};

struct ParameterInfo {
  std::string name;
  bool is_constexpr = false;
  std::optional<ir::Type> type;  ///< From its annotation.
  bool is_optional = false;      ///< It has a default, or a heuristic computes it.
  std::optional<Constant> default_value;
  bool specializes = true;
  bool specializes_on_alignment = true;
};

/// A `triton.Config`. 0 stands for a hint that is not given.
struct Configuration {
  Constants constants;
  int num_warps = 0;
  int num_stages = 0;
  bool has_hook = false;

  bool operator==(const Configuration&) const = default;
};

struct KernelInfo {
  std::string name;
  std::vector<ParameterInfo> parameters;
  std::vector<Configuration> configurations;  ///< Of `@triton.autotune`.
  std::vector<std::string> notices;           ///< What was passed over, each with its place.
  /// The parameters that the arguments of `@triton.autotune` name. A key that cannot be evaluated is empty.
  std::optional<std::vector<std::string>> key;
  std::vector<std::string> reset_to_zero;
  std::vector<std::string> restore_value;
  bool selects = false;  ///< Which configurations a launch may take is for Unit::select to say.
  /// The errors to give for an argument that is left to its default, when a decorator might have given it.
  std::optional<KernelError> unread_configurations;
  std::optional<KernelError> unread_heuristics;
  bool is_incomplete = false;  ///< Some of this could not be evaluated.
  bool asks_device = false;    ///< The files have asked about the device.
};

struct Selection {
  std::vector<int> kept;  ///< Of the author's configurations, in the order that pruning gives. Never empty.
  std::vector<int> read;  ///< The parameters whose run-time values decided this.
};

/// The arguments of a launch after the kernel's heuristics, and its configuration's hook, have had their say.
struct Completed {
  std::vector<Argument> arguments;
  std::vector<int> read;  ///< The parameters whose run-time values decided any of this.
  int num_warps = 0;
  int num_stages = 0;
};

/// Its parameters are the scalars and pointers of the arguments, in order.
struct Lowered {
  ir::Function function;
  std::vector<int> origins;          ///< For each of them, the kernel's parameter that it comes from.
  std::vector<bool> is_const;        ///< Likewise: whether that is annotated `tl.const`.
  std::vector<std::string> printed;  ///< By `tl.static_print`.
  bool may_fuse = true;              ///< False if the files have turned the fusion of products off.
  bool asks_device = false;
  int num_warps = 0;  ///< What the kernel has been told, if it has asked.
};

struct Finding {
  std::string kernel;
  std::string place;                  ///< "FILE:LINE:COLUMN".
  bool is_entry = false;              ///< No other function of the file calls it.
  std::vector<std::string> problems;  ///< Error messages.
  std::vector<std::string> notices;
};

/// A parsed file, with the names that the host binds. Threads may share it. Mistakes throw KernelError.
class Unit {
 public:
  Unit(SourceFile source, const std::vector<std::string>& search_path);
  /// It has no names until some are bound, to expressions over the host's objects.
  explicit Unit(std::shared_ptr<const Host> host);

  /// The same file with more names bound. A plain name stands for that top-level name in every module. A dotted one,
  /// such as "torch.version.hip", stands for part of a library.
  Unit with_bindings(const Constants& bindings) const;

  /// The same file, whose questions about the device have answers.
  Unit for_device(DeviceFacts device) const;
  /// Null unless it has one.
  const DeviceFacts* device() const { return device_ ? &*device_ : nullptr; }

  bool has_host() const;

  /// The @triton.jit functions, in order of definition, and those of them that no other one names.
  std::vector<std::string> kernel_names() const;
  std::vector<std::string> entry_names() const;

  /// Whether a top-level name has any value. One that is imported, computed or bound may be a kernel too.
  bool defines(std::string_view name) const;

  KernelInfo describe(const std::string& kernel) const;

  /// Evaluates the `prune_configs_by` and the hooks of `@triton.autotune`. `arguments` has an entry for each parameter.
  Selection select(const std::string& kernel, const std::vector<Argument>& arguments) const;

  /// Computes the arguments that are omitted. `config` is the index of the author's configuration, if that is in use.
  Completed complete(const std::string& kernel, std::vector<Argument> arguments, std::optional<int> config) const;

  /// Verified tile IR, before any pass. `num_warps` is the launch's hint, or 0.
  Lowered lower(const std::string& kernel, const std::vector<Argument>& arguments, int num_warps = 0) const;

  /// What can be told of each kernel without knowing its arguments.
  std::vector<Finding> check() const;

 private:
  std::shared_ptr<const Sources> sources_;
  std::map<std::string, Constant, std::less<>> bindings_;
  std::optional<DeviceFacts> device_;
};

/// The value of a Python expression over `variables`, in which `cdiv` and `next_power_of_2` need no prefix. `origin`
/// stands for the path in messages.
Constant evaluate(const std::string& origin, std::string_view expression, const Constants& variables);

/// The names of `tl`, such as "float16", and their short forms, such as "fp16".
std::optional<DType> dtype_named(std::string_view name);

}  // namespace tw::triton
