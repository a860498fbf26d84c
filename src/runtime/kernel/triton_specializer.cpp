#include <algorithm>

#include "analysis/provenance.hpp"
#include "runtime/kernel/arg.hpp"
#include "runtime/kernel/readings.hpp"
#include "runtime/kernel/specializer.hpp"
#include "support/per_thread.hpp"
#include "support/report.hpp"
#include "support/resources.hpp"

namespace tw::runtime {
namespace {

using Kind = Access::ArgKind;
using triton::Argument;

/// A heuristic that reads a size makes each value of it a new kind of arguments, so the table could grow without end.
constexpr std::size_t kMaxKnown = 4096;

const Constant* find_constant(const Constants& constants, std::string_view name) {
  const auto found =
      std::find_if(constants.rbegin(), constants.rend(), [&](const auto& it) { return it.name == name; });
  return found != constants.rend() ? &found->value : nullptr;
}

bool is_scalar(Kind kind) { return kind >= Kind::Bool && kind <= Kind::Real; }
bool is_pointer(Kind kind) { return kind == Kind::Tensor || kind == Kind::Pointer; }
bool has_items(Kind kind) { return kind == Kind::Tuple || kind == Kind::Descriptor; }

/// Triton types a number by its value, whatever type the caller holds it in.
DType scalar_type(const Arg& arg) {
  const Kind kind = Access::kind(arg);
  const Bits bits = Access::bits(arg);
  if (kind == Kind::Bool || kind == Kind::Real) return kind == Kind::Bool ? boolean : f32;
  if (kind == Kind::Unsigned && bits > INT64_MAX) return u64;
  return canonical(i32, bits) == bits ? i32 : i64;
}

/// What arguments of one kind share. A scalar's value counts only if `value_matters`.
void add_kind(Key& key, const Arg& arg, bool value_matters) {
  const Kind kind = Access::kind(arg);
  const std::optional<DType> dtype = is_scalar(kind) ? scalar_type(arg) : Access::dtype(arg);
  const auto family = static_cast<std::uint64_t>(is_scalar(kind) ? Kind::Signed : kind);
  key.add(family << 16 | (dtype ? 1 + static_cast<std::uint64_t>(*dtype) : 0) << 8 | (value_matters ? 1 : 0));
  if (is_scalar(kind) && value_matters) key.add(Access::bits(arg));
  if (kind != Kind::Constant && !has_items(kind)) return;
  key.add(Access::items(arg).size() << 1 | Access::bits(arg));
  key.add_constant(Access::constant(arg));
  for (const Arg& item : Access::items(arg)) add_kind(key, item, value_matters);
}

/// All that shapes the kernel, which the values of scalars do not.
std::string text_of(const Argument& argument) {
  const bool has_value = argument.kind == Argument::Kind::Constant || argument.kind == Argument::Kind::Descriptor;
  const std::string value = has_value ? argument.value.to_string() : "";
  return fmt::format("{} {} {} {} {}:{}({})", static_cast<int>(argument.kind), name_of(argument.dtype),
                     argument.pads_with_nan, static_cast<int>(has_value ? argument.value.kind() : Constant::Kind::None),
                     value.size(), value, join(argument.items, text_of));
}

void fill(Argument& argument, const Constant* value) {
  if (argument.kind == Argument::Kind::Omitted && value != nullptr) {
    argument = {.kind = Argument::Kind::Constant, .value = *value};
  }
}

Signature declared_signature(const triton::KernelInfo& info, const KernelOptions& options) {
  std::vector<Parameter> parameters;
  for (const triton::ParameterInfo& own : info.parameters) {
    Parameter parameter{
        own.name, own.is_constexpr ? Parameter::Kind::Constant : Parameter::Kind::Any, {}, own.default_value};
    if (own.type) {
      parameter.kind = own.type->is_pointer() ? Parameter::Kind::Pointer : Parameter::Kind::Scalar;
      parameter.dtype = own.type->indirection > 1 ? u64 : own.type->dtype;
    }
    if (const Constant* value = find_constant(options.defaults, own.name)) parameter.default_value = *value;
    parameters.push_back(std::move(parameter));
  }
  return {info.name, std::move(parameters)};
}

void refuse_writes_to_constants(const triton::Lowered& lowered) {
  if (std::ranges::count(lowered.is_const, true) == 0) return;
  const analysis::Provenance provenance(lowered.function);
  ir::walk(lowered.function.body(), [&](const ir::Op& op) {
    if (!ir::is_access(op) || op.kind == ir::OpKind::Load) return;
    for (const int target : provenance.targets(op.operands[0])) {
      if (target == analysis::Provenance::kUnknown || !lowered.is_const[target]) continue;
      fail_at(op.loc, "this writes through '{}', which is a constant pointer (tl.const)",
              lowered.function.params[target].name);
    }
  });
}

class TritonSpecializer final : public Specializer {
 public:
  TritonSpecializer(ContextState& context, const triton::Unit& unit, const std::string& kernel,
                    const Constants& of_module, const KernelOptions& options);

  const KernelOptions& options() const { return options_; }

  const Signature& signature() const override { return signature_; }
  bool has_types() const override { return false; }
  bool has_authors_configs() const override { return has_authors_configs_; }
  const Specialization& find(std::span<const Arg> args, std::size_t config, std::optional<Device> device) override;
  const Specialization& find(const std::vector<Promise>& promises, std::size_t config, Device device) override;
  Candidates candidates(std::span<const Arg> args, std::optional<Device> device) const override;
  Candidates candidates(const std::vector<Promise>& promises, Device device) const override;
  Arguments bind(const Specialization& specialization, std::span<const Arg> args, Bits* values,
                 Extent* extents) const override;
  Arg converted(int /*index*/, const Arg& arg) const override { return arg; }
  const Constant* fallback(int index) const override;

 private:
  void describe_kinds(Key& key, std::span<const Arg> args, std::size_t config, std::optional<Device> device) const;
  std::vector<Argument> arguments_of(std::span<const Arg> args) const;
  std::vector<Argument> arguments_of(const std::vector<Promise>& promises, std::size_t config) const;
  Candidates select(std::vector<Argument> arguments, const Reading& reading) const;
  Argument argument_of(int index, const Arg& arg, const std::optional<ir::Type>& declared) const;
  const Constant* constant_for(int index, std::size_t config) const;
  triton::Completed complete(std::vector<Argument> arguments, std::size_t config, const Reading& reading) const;
  const Specialization& specialize(const triton::Completed& completed, std::size_t config, const Reading& reading);

  std::shared_ptr<ContextState> context_;
  Readings readings_;
  const triton::KernelInfo& info_ = readings_.info();
  KernelOptions options_;  ///< With at least one configuration, and with the module's constants in front of its own.
  bool has_authors_configs_ = false;
  Signature signature_;

  Memo<Specialization> known_{kMaxKnown};  ///< By the kinds of arguments. `made_` owns the values.
  /// For each parameter: it is a constexpr, or a heuristic has read it.
  std::vector<std::atomic<bool>> value_matters_ = std::vector<std::atomic<bool>>(info_.parameters.size());

  WorkMutex making_;
  /// By their completed arguments, and the device if the file asks about it.
  std::map<std::string, Specialization> made_;
};

TritonSpecializer::TritonSpecializer(ContextState& context, const triton::Unit& unit, const std::string& kernel,
                                     const Constants& of_module, const KernelOptions& options)
    : context_(context.shared_from_this()),
      readings_(unit.with_bindings(options.constants), kernel),
      options_(options),
      has_authors_configs_(options.configs.empty()),
      signature_(declared_signature(info_, options)) {
  for (const std::string& notice : info_.notices) warn(notice);
  options_.constants.insert(options_.constants.begin(), of_module.begin(), of_module.end());
  for (const NamedConstant& given : options.defaults) signature_.index_of(given.name);
  for (int index = 0; index < signature_.size(); ++index) value_matters_[index] = info_.parameters[index].is_constexpr;

  TuningOptions& tuning = options_.tuning;
  if (!tuning.key) tuning.key = info_.key;
  // A winner must not serve a size for which it would have been pruned.
  if (!tuning.key && info_.selects && has_authors_configs_) {
    tuning.key.emplace();
    for (const triton::ParameterInfo& parameter : info_.parameters) tuning.key->push_back(parameter.name);
  }
  if (tuning.reset_to_zero.empty()) tuning.reset_to_zero = info_.reset_to_zero;
  if (tuning.restore_value.empty()) tuning.restore_value = info_.restore_value;

  // The caller's constants and hints prevail over the author's configurations.
  for (const triton::Configuration& own :
       has_authors_configs_ ? readings_.configurations() : std::vector<triton::Configuration>()) {
    Config config{own.constants, options.num_warps != 0 ? 0 : own.num_warps,
                  options.num_stages != 0 ? 0 : own.num_stages};
    for (auto& [name, value] : config.constants) {
      if (const Constant* given = find_constant(options_.constants, name)) value = *given;
    }
    options_.configs.push_back(std::move(config));
  }
  for (const Config& config : options.configs) {
    for (const NamedConstant& constant : config.constants) signature_.index_of(constant.name);
  }
}

void TritonSpecializer::describe_kinds(Key& key, std::span<const Arg> args, std::size_t config,
                                       std::optional<Device> device) const {
  key.add(config);
  key.add(device ? reinterpret_cast<std::uintptr_t>(&Access::backend(*device)) : 0);
  for (int index = 0; index < count(args); ++index) {
    add_kind(key, args[index], value_matters_[index].load(std::memory_order_relaxed));
  }
}

std::vector<Argument> TritonSpecializer::arguments_of(std::span<const Arg> args) const {
  std::vector<Argument> arguments(info_.parameters.size());
  for (int index = 0; index < count(args); ++index) {
    arguments[index] = argument_of(index, args[index], info_.parameters[index].type);
  }
  return arguments;
}

const Specialization& TritonSpecializer::find(std::span<const Arg> args, std::size_t config,
                                              std::optional<Device> device) {
  signature_.check_count(args.size());
  const Spare<Key> key;
  describe_kinds(*key, args, config, device);
  if (const auto known = known_.find(*key)) return *known;

  const Reading& reading = readings_.on(device);
  const triton::Completed completed = complete(arguments_of(args), config, reading);
  const Specialization& made = specialize(completed, config, reading);

  for (const int index : completed.read) value_matters_[index] = true;
  key->clear();
  describe_kinds(*key, args, config, device);
  known_.keep(*key, {std::shared_ptr<void>(), &made});
  return made;
}

std::vector<Argument> TritonSpecializer::arguments_of(const std::vector<Promise>& promises, std::size_t config) const {
  std::vector<Argument> arguments(info_.parameters.size());
  const auto declare = [&](int index, bool is_pointer, std::optional<DType> dtype) {
    const Parameter& parameter = signature_.parameters()[index];
    if (parameter.kind == Parameter::Kind::Constant)
      signature_.reject(index, "a constexpr takes a constant, not a promise");
    if (parameter.dtype)
      std::tie(is_pointer, dtype) = std::pair(parameter.kind == Parameter::Kind::Pointer, parameter.dtype);
    if (is_pointer && !dtype) signature_.reject(index, "the promise of a pointer needs its type");
    arguments[index] = {is_pointer ? Argument::Kind::Pointer : Argument::Kind::Scalar, dtype.value_or(i32)};
  };
  for (int index = 0; index < count(arguments); ++index) {
    const triton::ParameterInfo& own = info_.parameters[index];
    const bool has_default = own.is_optional || find_constant(options_.defaults, own.name) != nullptr;
    if (!own.is_constexpr && !has_default && constant_for(index, config) == nullptr) declare(index, false, {});
  }
  for (const Promise& promise : promises) declare(signature_.index_of(promise.name), promise.is_pointer, promise.dtype);
  return arguments;
}

const Specialization& TritonSpecializer::find(const std::vector<Promise>& promises, std::size_t config, Device device) {
  const Reading& reading = readings_.on(device);
  return specialize(complete(arguments_of(promises, config), config, reading), config, reading);
}

Candidates TritonSpecializer::candidates(std::span<const Arg> args, std::optional<Device> device) const {
  return select(arguments_of(args), readings_.on(device));
}

Candidates TritonSpecializer::candidates(const std::vector<Promise>& promises, Device device) const {
  return select(arguments_of(promises, 0), readings_.on(device));
}

Candidates TritonSpecializer::select(std::vector<Argument> arguments, const Reading& reading) const {
  if (!has_authors_configs_) return Candidates::all(options_.configs.size());
  // As in Triton, a single configuration is neither pruned nor timed.
  if (!reading.info.selects || reading.configs.size() == 1) return {reading.configs};
  for (int index = 0; index < count(arguments); ++index) {
    fill(arguments[index], find_constant(options_.constants, info_.parameters[index].name));
    fill(arguments[index], find_constant(options_.defaults, info_.parameters[index].name));
  }
  const triton::Selection selection = reading.unit.select(info_.name, arguments);
  Candidates found{.read = selection.read};
  for (const int own : selection.kept) found.configs.push_back(reading.configs[own]);
  return found;
}

Argument TritonSpecializer::argument_of(int index, const Arg& arg, const std::optional<ir::Type>& declared) const {
  const Kind kind = Access::kind(arg);
  if (kind == Kind::Omitted) return {};
  if (info_.parameters[index].is_constexpr || !(is_scalar(kind) || is_pointer(kind) || has_items(kind))) {
    const std::optional<Constant> constant = as_constant(arg);
    if (!constant) signature_.reject(index, fmt::format("{} cannot be a tl.constexpr", describe(arg)));
    return {.kind = Argument::Kind::Constant, .value = *constant};
  }
  if (declared && !has_items(kind)) {
    const Argument::Kind own = declared->is_pointer() ? Argument::Kind::Pointer : Argument::Kind::Scalar;
    // Some kernels annotate a pointer with the type that it points at.
    if (declared->is_pointer() || !is_pointer(kind))
      return {own, declared->dtype, as_constant(arg).value_or(Constant())};
  }
  if (is_scalar(kind)) return {Argument::Kind::Scalar, scalar_type(arg), *as_constant(arg)};
  if (is_pointer(kind)) {
    if (!Access::dtype(arg))
      signature_.reject(index, "the type that this pointer points at is not known; pass a TensorView");
    return {Argument::Kind::Pointer, *Access::dtype(arg)};
  }
  Argument whole{.kind = kind == Kind::Tuple ? Argument::Kind::Tuple : Argument::Kind::Descriptor,
                 .value = Access::constant(arg),
                 .pads_with_nan = Access::bits(arg) != 0};
  for (const Arg& item : Access::items(arg)) whole.items.push_back(argument_of(index, item, std::nullopt));
  return whole;
}

const Constant* TritonSpecializer::constant_for(int index, std::size_t config) const {
  const std::string& name = info_.parameters[index].name;
  const Constant* of_config = find_constant(options_.configs[config].constants, name);
  return of_config != nullptr ? of_config : find_constant(options_.constants, name);
}

/// An omitted argument comes from the configuration, the constants, a heuristic or a default, in that order.
triton::Completed TritonSpecializer::complete(std::vector<Argument> arguments, std::size_t config,
                                              const Reading& reading) const {
  const triton::KernelInfo& info = reading.info;
  for (int index = 0; index < count(arguments); ++index) {
    const triton::ParameterInfo& own = info.parameters[index];
    fill(arguments[index], constant_for(index, config));
    if (!own.is_optional) fill(arguments[index], find_constant(options_.defaults, own.name));
    if (arguments[index].kind == Argument::Kind::Omitted && !own.is_optional) signature_.reject_missing(index);
  }
  const auto own = std::ranges::find(reading.configs, config);
  const bool is_authors = has_authors_configs_ && !info.configurations.empty() && own != reading.configs.end();
  triton::Completed completed = reading.unit.complete(
      info_.name, std::move(arguments), is_authors ? std::optional<int>(own - reading.configs.begin()) : std::nullopt);
  for (const auto& [name, value] : options_.defaults) fill(completed.arguments[signature_.index_of(name)], &value);
  if (std::ranges::count(completed.arguments, Argument::Kind::Omitted, &Argument::kind) > 0) {
    if (info.unread_heuristics) throw KernelError(*info.unread_heuristics);
    if (info.unread_configurations && has_authors_configs_) throw KernelError(*info.unread_configurations);
  }
  return completed;
}

const Specialization& TritonSpecializer::specialize(const triton::Completed& completed, std::size_t index,
                                                    const Reading& reading) {
  Config config = options_.configs[index];
  if (config.num_warps == 0 && options_.num_warps == 0) config.num_warps = completed.num_warps;
  if (config.num_stages == 0 && options_.num_stages == 0) config.num_stages = completed.num_stages;
  const std::string key =
      fmt::format("{} {} {}", config.num_warps, config.num_stages, join(completed.arguments, text_of));
  const std::lock_guard lock(making_);
  const std::string key_on_device = fmt::format("{} on {}", key, static_cast<const void*>(&reading));
  for (const std::string& own : {key, key_on_device}) {
    if (const auto made = made_.find(own); made != made_.end()) return made->second;
  }

  const int warps = config.num_warps != 0 ? config.num_warps : options_.num_warps;
  triton::Lowered lowered = reading.unit.lower(info_.name, completed.arguments, warps);
  refuse_writes_to_constants(lowered);
  // As in Triton, a tuner then passes over the candidate.
  if (warps > kMaxWarps) {
    fail_for_lack_of("threads", std::int64_t{32} * warps, std::int64_t{32} * kMaxWarps, lowered.function.loc,
                     fmt::format("num_warps is {}, but a block has at most {}", warps, kMaxWarps));
  }
  CodegenOptions codegen = codegen_options(options_, config);
  if (lowered.num_warps > 0) codegen.num_warps = lowered.num_warps;
  codegen.fuse_multiply_add &= lowered.may_fuse;
  // A tuple or a descriptor becomes several parameters, with names of their own.
  codegen.constant_tensors.clear();
  for (int param = 0; param < count(lowered.origins); ++param) {
    if (std::ranges::count(options_.constant_tensors, info_.parameters[lowered.origins[param]].name) > 0)
      codegen.constant_tensors.push_back(lowered.function.params[param].name);
  }
  for (const std::string& line : lowered.printed) warn(line);
  Signature signature(lowered.function, {});
  for (int param = 0; param < signature.size(); ++param) {
    const triton::ParameterInfo& own = info_.parameters[lowered.origins[param]];
    if (!own.specializes_on_alignment)
      signature.hide(param, kMultipleOf2 | kMultipleOf4 | kMultipleOf8 | kMultipleOf16);
    if (!own.specializes) signature.hide(param, static_cast<FactSet>(~0));
  }
  config.constants.clear();
  for (int param = 0; param < signature_.size(); ++param) {
    const Argument& argument = completed.arguments[param];
    const triton::ParameterInfo& own = reading.info.parameters[param];
    if (argument.kind == Argument::Kind::Constant) config.constants.push_back({own.name, argument.value});
    if (argument.kind == Argument::Kind::Omitted && own.default_value)
      config.constants.push_back({own.name, *own.default_value});
  }
  const Origin origin{.constants = config.constants};
  Specialization made{std::move(signature), Program::intern(*context_, std::move(lowered.function), codegen, origin),
                      std::move(config)};
  for (int param = 0; param < made.signature.size(); ++param) {
    const bool is_scalar = made.signature.parameters()[param].kind == Parameter::Kind::Scalar;
    if (is_scalar && std::ranges::count(completed.read, lowered.origins[param]) > 0) {
      made.read_by_heuristics.push_back(param);
    }
  }
  made.origins = std::move(lowered.origins);
  const BriefLock changing(this);
  return made_.emplace(lowered.asks_device ? key_on_device : key, std::move(made)).first->second;
}

Arguments TritonSpecializer::bind(const Specialization& specialization, std::span<const Arg> args, Bits* values,
                                  Extent* extents) const {
  std::size_t next = 0;
  const auto add = [&](const auto& again, const Arg& arg) -> void {
    const Kind kind = Access::kind(arg);
    if (is_scalar(kind) || is_pointer(kind)) {
      specialization.signature.bind(static_cast<int>(next), arg, values[next], extents[next]);
      ++next;
    } else if (has_items(kind)) {
      for (const Arg& item : Access::items(arg)) again(again, item);
    }
  };
  for (int index = 0; index < count(args); ++index) {
    if (!info_.parameters[index].is_constexpr) add(add, args[index]);
  }
  return {{values, next}, extents};
}

const Constant* TritonSpecializer::fallback(int index) const {
  const Parameter& parameter = signature_.parameters()[index];
  if (const Constant* constant = find_constant(options_.constants, parameter.name)) return constant;
  return parameter.default_value ? &*parameter.default_value : nullptr;
}

}  // namespace

std::shared_ptr<Specializer> triton_specializer(ContextState& context, const triton::Unit& unit,
                                                const std::string& kernel, const Constants& of_module,
                                                KernelOptions& options) {
  auto specializer = std::make_shared<TritonSpecializer>(context, unit, kernel, of_module, options);
  options.configs = specializer->options().configs;
  options.tuning = specializer->options().tuning;
  return specializer;
}

}  // namespace tw::runtime
