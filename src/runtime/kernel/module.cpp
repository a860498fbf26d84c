#include <algorithm>
#include <cmath>

#include "front/tilec/tilec.hpp"
#include "front/tilec/types.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/triton_settings.hpp"
#include "runtime/tuning/tuner.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "support/stack.hpp"

namespace tw {

using runtime::Access;

namespace {

constexpr std::size_t kMaxSourceBytes = std::size_t{64} << 20;

std::string macro_text(const Constant& constant) {
  switch (constant.kind()) {
    case Constant::Kind::None: return "";
    case Constant::Kind::Bool: return std::to_string(constant.integer());
    case Constant::Kind::Type:
      if (is_complex(constant.type()))
        refuse("a constant is {}, but kernels have no complex types", constant.to_string());
      return tilec::spell({constant.type()});
    case Constant::Kind::Expression:
    case Constant::Kind::String: return constant.string();
    case Constant::Kind::Tuple: return join(constant.items(), macro_text);
    case Constant::Kind::Integer:
      // The literal 2^63 has no signed type, so the lowest integer cannot be written as its negation.
      return constant.integer() == INT64_MIN ? "(-9223372036854775807L - 1)" : constant.to_string();
    case Constant::Kind::Real: break;
  }
  if (std::isfinite(constant.real())) return constant.to_string();
  return fmt::format("bitcast<double>({:#x}UL)", std::bit_cast<Bits>(constant.real()));
}

/// Each layer of constants overrides those before it.
tilec::Unit parse_unit(const Access::ModuleState& module, std::initializer_list<const Constants*> layers) {
  tilec::SourceOptions options{.include_dirs = module.include_dirs, .files_in_memory = module.files_in_memory};
  for (const Constants* layer : layers) {
    for (const NamedConstant& constant : *layer) {
      std::erase_if(options.defines, [&](const auto& define) { return define.first == constant.name; });
      options.defines.emplace_back(constant.name, macro_text(constant.value));
    }
  }
  return {module.source, options};
}

template <class Unit>
std::string select_kernel(const Unit& unit, std::string_view name, const std::string& path) {
  const std::vector<std::string> names = unit.kernel_names();
  if (names.empty()) refuse("{} has no kernel", path);
  if (name.empty()) {
    const std::vector<std::string> entries = unit.entry_names();
    if (entries.size() != 1)
      refuse("{} has several kernels, so one must be named: {}", path, join(entries.empty() ? names : entries));
    return entries.front();
  }
  if (std::find(names.begin(), names.end(), name) == names.end()) {
    refuse("{} has no kernel '{}'; it has {}", path, name, join(names));
  }
  return std::string(name);
}

std::shared_ptr<runtime::Specializer> lower_each_config(const Access::ModuleState& module, std::string_view name,
                                                        const KernelOptions& options) {
  constexpr std::size_t kFrontEndStackBytes = 256 << 10;
  std::vector<runtime::Specialization> all;
  for (const Config& config : options.configs) {
    CodegenOptions codegen = runtime::codegen_options(options, config);
    codegen.is_sequel = module.is_sequel;
    ir::Function function;
    runtime::Origin origin{"", module.constants, module.is_users};
    with_stack_of(kFrontEndStackBytes, [&] {
      const tilec::Unit unit = parse_unit(module, {&module.constants, &options.constants, &config.constants});
      function = unit.lower(select_kernel(unit, name, module.source.path));
      origin.text = unit.text();
    });
    runtime::Signature signature(function, options.defaults);
    for (const Constants* layer : {&options.constants, &config.constants}) {
      origin.constants.insert(origin.constants.end(), layer->begin(), layer->end());
    }
    all.push_back({std::move(signature),
                   runtime::Program::intern(runtime::current_context(), std::move(function), codegen, origin), config});
  }
  return runtime::fixed_specializer(std::move(all));
}

/// A Triton parameter that its argument decides may turn out to be a pointer.
void require_pointer(const runtime::Signature& signature, const std::string& name) {
  const Parameter::Kind kind = signature.parameters()[signature.index_of(name)].kind;
  if (kind != Parameter::Kind::Pointer && kind != Parameter::Kind::Any)
    refuse("constant_tensors has '{}', which is not a pointer", name);
}

}  // namespace

Module Module::load(const std::string& path, Constants constants, std::vector<std::string> include_dirs) {
  std::optional<std::string> text = read_file(path, kMaxSourceBytes);
  if (!text) refuse("cannot read {}: {}", path, last_system_error());
  return parse(std::move(*text), std::move(constants), path, std::move(include_dirs));
}

Module Module::parse(std::string text, Constants constants, std::string path, std::vector<std::string> include_dirs) {
  if (has_extension(path, ".py")) {
    triton::Unit unit = triton::Unit({path, text}, include_dirs).with_bindings(constants);
    return Module(std::make_shared<const State>(
        State{{std::move(path), std::move(text)}, std::move(constants), {}, std::move(unit)}));
  }
  return Module(std::make_shared<const State>(
      State{{std::move(path), std::move(text)}, std::move(constants), std::move(include_dirs)}));
}

std::vector<std::string> Module::kernel_names() const {
  return state_->python ? state_->python->kernel_names() : parse_unit(*state_, {&state_->constants}).kernel_names();
}

Kernel Module::kernel(std::string_view name, KernelOptions options) const {
  if (options.max_multiprocessors < 0) {
    refuse("max_multiprocessors is {}, but must be positive, or 0 for all", options.max_multiprocessors);
  }
  runtime::ContextState& context = runtime::current_context();
  std::shared_ptr<runtime::Specializer> specializer;
  if (const std::optional<triton::Unit>& unit = state_->python) {
    const std::string chosen =
        unit->defines(name) ? std::string(name) : select_kernel(*unit, name, state_->source.path);
    // A Python process gives each launch's settings itself.
    if (!unit->has_host()) runtime::TritonSettings::from_environment().apply_to(options, state_->constants);
    specializer = runtime::triton_specializer(context, *unit, chosen, state_->constants, options);
  } else {
    if (options.configs.empty()) options.configs.emplace_back();
    specializer = lower_each_config(*state_, name, options);
  }
  for (const std::string& tensor : options.constant_tensors) require_pointer(specializer->signature(), tensor);
  const auto state = std::make_shared<Access::KernelState>(
      Access::KernelState{*this, std::move(options), context.shared_from_this(), std::move(specializer)});
  Kernel kernel = Access::kernel(state);
  if (state->options.configs.size() > 1 && !state->options.choose)
    state->tuner = std::make_shared<tuning::Tuner>(kernel);
  return kernel;
}

}  // namespace tw
