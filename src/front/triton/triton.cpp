#include "front/triton/triton.hpp"

#include <algorithm>

#include "front/sweep.hpp"
#include "front/triton/decorators.hpp"
#include "front/triton/kernels.hpp"
#include "front/triton/knobs.hpp"
#include "front/triton/language/tensors.hpp"
#include "front/triton/lowering.hpp"
#include "front/triton/natives.hpp"
#include "ir/verify.hpp"
#include "support/nesting.hpp"

namespace tw::triton {
namespace {

using Kind = Argument::Kind;

/// A constant for a parameter that is no constexpr has the type that it would have had at run time.
Object typed_as_argument(Evaluator& evaluator, const Object& value, const std::optional<ir::Type>& declared) {
  const Nesting nesting(evaluator.loc());
  if (value.is_record("constexpr")) return value.items()[0];
  if (value.is_sequence()) {
    Cell cell = *value.cell;
    for (Object& item : cell.items) item = typed_as_argument(evaluator, item, std::nullopt);
    return evaluator.make(Object::Kind::Tuple, std::move(cell));
  }
  if (!value.is_number()) return value;
  const DType own = value.is(Object::Kind::Real) ? f32 : literal_type(evaluator, value);
  return Object::of(convert(evaluator, value, declared.value_or(ir::Type{own == u32 ? i64 : own})));
}

/// Adds the IR's parameters for one argument, and gives what the kernel sees of it.
Object declare(Evaluator& evaluator, const std::string& name, const Argument& argument) {
  if (argument.kind == Kind::Scalar || argument.kind == Kind::Pointer) {
    if (is_complex(argument.dtype)) evaluator.fail("'{}' is complex, and a kernel takes only real tensors", name);
    const ir::Type type{argument.dtype, {}, argument.kind == Kind::Pointer ? 1 : 0};
    return Object::of(emitter_of(evaluator).function().add_param({name}, type));
  }
  if (argument.kind == Kind::Constant) {
    return typed_as_argument(evaluator, evaluator.from_constant(argument.value, name), std::nullopt);
  }
  Objects items;
  for (const Argument& item : argument.items)
    items.push_back(declare(evaluator, fmt::format("{}_{}", name, items.size()), item));
  if (argument.kind == Kind::Tuple) return tuple_of_arguments(evaluator, std::move(items));
  return make_descriptor(evaluator, items[0], items[1], items[2], evaluator.from_constant(argument.value, name),
                         argument.pads_with_nan);
}

}  // namespace

Unit::Unit(SourceFile source, const std::vector<std::string>& search_path)
    : sources_(std::make_shared<const Sources>(std::move(source), search_path)) {}

Unit::Unit(std::shared_ptr<const Host> host) : sources_(std::make_shared<const Sources>(std::move(host))) {}

bool Unit::has_host() const { return sources_->host() != nullptr; }

Unit Unit::with_bindings(const Constants& bindings) const {
  Unit bound = *this;
  for (const auto& [name, value] : bindings) bound.bindings_[name] = value;
  return bound;
}

Unit Unit::for_device(DeviceFacts device) const {
  Unit fixed = *this;
  fixed.device_ = std::move(device);
  return fixed;
}

std::vector<std::string> Unit::kernel_names() const {
  Evaluator evaluator(*sources_, bindings_, device());
  std::vector<std::string> names;
  for (const Definition& definition : find_definitions(evaluator)) names.emplace_back(definition.name);
  return names;
}

std::vector<std::string> Unit::entry_names() const {
  Evaluator evaluator(*sources_, bindings_, device());
  std::vector<std::string> names;
  for (const Definition& definition : find_definitions(evaluator)) names.emplace_back(definition.name);
  std::set<std::string_view> named;
  for (const std::string& name : names) {
    const auto function =
        evaluator.attempt([&] { return evaluator.find_global(evaluator.root(), name).value_or(Object()); });
    if (!function || !function->is(Object::Kind::Function)) continue;
    if (function->text() != name) named.insert(function->text());
    for_each_expression(function->cell->definition->body, [&](const Expr& expr) {
      if (expr.kind == Expr::Kind::Name && expr.text != name) named.insert(expr.text);
    });
  }
  std::erase_if(names, [&](const std::string& name) { return named.contains(name); });
  return names;
}

bool Unit::defines(std::string_view name) const {
  Evaluator evaluator(*sources_, bindings_, device());
  return evaluator.find_global(evaluator.root(), name).has_value();
}

KernelInfo Unit::describe(const std::string& kernel) const {
  Evaluator evaluator(*sources_, bindings_, device());
  KernelInfo info = describe_kernel(evaluator, find_kernel(evaluator, kernel));
  info.name = kernel;
  info.asks_device = evaluator.has_asked_device;
  return info;
}

Selection Unit::select(const std::string& kernel, const std::vector<Argument>& arguments) const {
  Evaluator evaluator(*sources_, bindings_, device());
  return select_configurations(evaluator, find_kernel(evaluator, kernel), arguments);
}

Completed Unit::complete(const std::string& kernel, std::vector<Argument> arguments, std::optional<int> config) const {
  Evaluator evaluator(*sources_, bindings_, device());
  return complete_arguments(evaluator, find_kernel(evaluator, kernel), std::move(arguments), config);
}

Lowered Unit::lower(const std::string& name, const std::vector<Argument>& arguments, int num_warps) const {
  Evaluator evaluator(*sources_, bindings_, device());
  const Object kernel = find_kernel(evaluator, name);
  const Stmt& definition = *kernel.cell->definition;
  evaluator.knobs = read_knobs(evaluator);
  if (num_warps > 0) evaluator.knobs.num_warps = num_warps;
  for (const Object& jit : decorations(kernel, "jit")) {
    evaluator.knobs.debug |= jit.find("debug") != nullptr && is_true(evaluator, *jit.find("debug"));
  }

  Lowered lowered{.may_fuse = evaluator.knobs.may_fuse};
  ir::Function& function = lowered.function;
  function.name = name;
  function.loc = definition.loc;
  Lowering lowering(evaluator, function, evaluator.knobs.debug);
  Frame& frame = evaluator.frame_for(kernel);
  for (int i = 0; i < count(arguments); ++i) {
    const Formal& formal = definition.formals[i];
    const Argument& argument = arguments[i];
    Object& variable = frame.variables[formal.name];
    evaluator.at(formal.loc);
    if (argument.kind != Kind::Omitted && argument.kind != Kind::Constant) {
      variable = declare(evaluator, std::string(formal.name), argument);
      lowered.origins.resize(function.params.size(), i);
      lowered.is_const.resize(function.params.size(), is_annotated_const(evaluator, kernel, formal));
      continue;
    }
    if (argument.kind == Kind::Omitted && formal.default_value == nullptr)
      evaluator.fail("argument '{}' is missing", formal.name);
    variable = argument.kind == Kind::Omitted ? evaluator.default_of(kernel, formal)
                                              : evaluator.from_constant(argument.value, formal.name);
    if (variable.is(Object::Kind::Unknown)) {
      evaluator.refuse(variable,
                       fmt::format("this default cannot be evaluated without running Python; give '{}' as an argument",
                                   formal.name));
    }
    if (!evaluator.is_constexpr_parameter(kernel, formal))
      variable = typed_as_argument(evaluator, variable, annotated_type(evaluator, kernel, formal));
  }
  lowering.inline_call(definition, frame);
  lowered.printed = lowering.printed();
  lowered.asks_device = evaluator.has_asked_device;
  if (evaluator.knobs.has_shown_warps) lowered.num_warps = evaluator.knobs.num_warps;
  function.sources = evaluator.files();
  front::sweep(function);
  ir::verify(function, "the Triton front end");
  return lowered;
}

Constant evaluate(const std::string& origin, std::string_view expression, const Constants& variables) {
  const Sources nothing({origin, ""}, {});
  const Bindings none;
  Evaluator evaluator(nothing, none);
  Frame& frame = evaluator.frame({.sees_libraries = true});
  for (const char* name : {"cdiv", "next_power_of_2"}) {
    frame.variables[name] = evaluator.evaluate_text(origin, fmt::format("triton.{}", name));
  }
  for (const auto& [name, value] : variables) {
    const auto read = [&evaluator, &constant = value, &own = name] { return evaluator.from_constant(constant, own); };
    if (const std::optional<Object> known = evaluator.attempt(read)) frame.variables[name] = *known;
  }
  return to_constant(evaluator, evaluator.evaluate(*nothing.expression(origin, expression).body[0]->value, frame));
}

}  // namespace tw::triton
