#include "front/triton/decorators.hpp"

#include <algorithm>

#include "front/triton/kernels.hpp"
#include "front/triton/natives.hpp"

namespace tw::triton {
namespace {

using Kind = Object::Kind;

constexpr std::string_view kGiveConfigs = "supply the configurations yourself (--config NAME=VALUE,...)";

const std::vector<Formal>& formals_of(const Object& function) { return function.cell->definition->formals; }

std::optional<int> position_of(const Object& function, std::string_view name) {
  const auto found = std::ranges::find(formals_of(function), name, &Formal::name);
  return found != formals_of(function).end() ? std::optional<int>(found - formals_of(function).begin()) : std::nullopt;
}

int hint_of(Evaluator& evaluator, const Object& value, std::string_view name) {
  return static_cast<int>(std::clamp<Integer>(integer_of(evaluator, value, name), 0, INT32_MAX));
}

/// A configuration or a heuristic may also set an option of the launch. Most only steer Triton's own compiler.
void check_option(Evaluator& evaluator, const Object& kernel, const std::string& name, const Object& value) {
  if (position_of(kernel, name)) return;
  const bool changes_result = name == "enable_fp_fusion" ? !is_true(evaluator, value)
                              : name == "debug" || name == "launch_cooperative_grid" || name == "ir_override" ||
                                      name == "extern_libs" || name == "default_dot_input_precision"
                                  ? is_true(evaluator, value)
                                  : false;
  if (changes_result)
    evaluator.fail("a decorator cannot set the option '{}' here; give it when the kernel is made", name);
}

Configuration read_configuration(Evaluator& evaluator, const Object& config) {
  if (config.is_opaque()) refuse_unknown(evaluator, config);
  if (!config.is_record("Config")) evaluator.fail("a configuration must be a triton.Config, not {}", describe(config));
  const auto hint = [&](const char* name) {
    return is_stated(config, name) ? hint_of(evaluator, *config.find(name), name) : 0;
  };
  Configuration result{{}, hint("num_warps"), hint("num_stages"), !config.find("pre_hook")->is_none()};
  const Object& values = *config.find("kwargs");
  if (!values.is(Kind::Dict)) evaluator.fail("a configuration needs a dict, not {}", describe(values));
  for (int i = 0; i < count(values.items()); ++i) {
    result.constants.push_back({to_text(evaluator, values.keys()[i]), to_constant(evaluator, values.items()[i])});
  }
  return result;
}

Objects configurations_of(Evaluator& evaluator, const Object& tuner) {
  const Object& list = *tuner.find("configs");
  return list.is_none() ? Objects() : iterate(evaluator, list);
}

/// Like Triton, it passes over a name that is no parameter's. Empty if the list cannot be evaluated.
std::optional<std::vector<std::string>> listed_parameters(Evaluator& evaluator, const Object& kernel,
                                                          const Object& tuner, std::string_view list,
                                                          KernelInfo& info) {
  std::vector<std::string> given;
  const auto read = [&] {
    const Object& names = *tuner.find(list);
    for (const Object& name : names.is_none() ? Objects() : members(evaluator, names))
      given.push_back(to_text(evaluator, name));
    return Object();
  };
  if (!evaluator.attempt(read)) return std::nullopt;
  for (const std::string& name : given) {
    if (position_of(kernel, name)) continue;
    info.notices.push_back(fmt::format("{}: '{}' in the '{}' of triton.autotune is no parameter of '{}'",
                                       to_string(evaluator.loc()), name, list, kernel.text()));
  }
  std::vector<std::string> names;
  for (const ParameterInfo& parameter : info.parameters) {
    if (std::ranges::count(given, parameter.name) > 0) names.push_back(parameter.name);
  }
  return names;
}

/// Notes the error to give if a default is used where `what`, which cannot be evaluated, might have given a value.
KernelError note_unread(Evaluator& evaluator, std::string_view what, const std::string& cause, KernelInfo& info) {
  const std::string text = fmt::format(
      "the {} cannot be evaluated without running Python, so the caller must give each argument, even one with a "
      "default. The cause:\n{}",
      what, cause);
  info.notices.push_back(fmt::format("{}: {}", to_string(evaluator.loc()), text));
  info.is_incomplete = true;
  return evaluator.mistake(text);
}

void describe_tuner(Evaluator& evaluator, const Object& kernel, const Object& tuner, KernelInfo& info) {
  Objects configs;
  const auto read_all = [&] {
    configs = configurations_of(evaluator, tuner);
    for (const Object& config : configs) info.configurations.push_back(read_configuration(evaluator, config));
    return Object();
  };
  if (std::string mistake; !evaluator.attempt(read_all, &mistake)) {
    configs.clear();
    info.configurations.clear();
    info.unread_configurations = note_unread(evaluator, "configurations", mistake, info);
  }
  for (const Object& config : configs) {
    const Object& values = *config.find("kwargs");
    for (int i = 0; i < count(values.items()); ++i) {
      check_option(evaluator, kernel, to_text(evaluator, values.keys()[i]), values.items()[i]);
    }
  }
  const auto is_given = [&](std::string_view name) { return !tuner.find(name)->is_none(); };
  if (is_given("key")) info.key = listed_parameters(evaluator, kernel, tuner, "key", info);
  const auto zeroed = listed_parameters(evaluator, kernel, tuner, "reset_to_zero", info);
  const auto restored = listed_parameters(evaluator, kernel, tuner, "restore_value", info);
  // The author's own hook replaces the one that would clear them.
  if (zeroed && !is_given("pre_hook")) info.reset_to_zero = *zeroed;
  if (restored) info.restore_value = *restored;
  info.selects = !zeroed || is_given("prune_configs_by") || is_given("pre_hook") || is_given("post_hook");
  info.is_incomplete |= !zeroed || (is_given("key") && !info.key);
}

/// The arguments of one launch, as the functions that a kernel's decorators hold see them.
class Launch {
 public:
  Launch(Evaluator& evaluator, const Object& kernel, const std::vector<Argument>& arguments)
      : evaluator_(evaluator), kernel_(kernel), named_(evaluator.dict()), scalars_(arguments.size()) {
    for (int i = 0; i < count(arguments); ++i) {
      const std::string name(formals_of(kernel)[i].name);
      if (arguments[i].kind != Argument::Kind::Omitted) put(name, view_of(name, arguments[i], scalars_[i]));
    }
  }

  const Object& named() const { return named_; }
  void put(const std::string& name, const Object& value) { evaluator_.put(named_, evaluator_.string(name), value); }

  /// Each use of the files starts from their text again, so what `action` changes in them would be lost.
  Object consult(const Object& function, std::string_view advice, const std::function<Object()>& action) {
    const Loc loc = (function.is(Kind::Function) ? function : kernel_).cell->definition->loc;
    std::string mistake;
    const auto result = evaluator_.attempt([&] { return evaluator_.without_effects(named_, action); }, &mistake);
    if (!result) fail_at(loc, "this cannot be evaluated without running Python; {}. The cause:\n{}", advice, mistake);
    return *result;
  }

  /// Evaluates the heuristics of one decorator, but for those of the names in `given`. Gives the names that it set.
  std::vector<std::string> apply(const Object& heuristics, const std::set<std::string>& given) {
    const Object& table = *heuristics.find("values");
    std::vector<std::string> names;
    for (int i = 0; table.is(Kind::Dict) && table.cell->doubt == nullptr && i < count(table.items()); ++i) {
      const std::string name = to_text(evaluator_, table.keys()[i]);
      if (given.contains(name)) continue;
      const Object function = table.items()[i];
      put(name, consult(function, fmt::format("give '{}' as an argument", name),
                        [&] { return evaluator_.call(function, {{named_}}); }));
      check_option(evaluator_, kernel_, name, *named_.find(name));
      names.push_back(name);
    }
    return names;
  }

  std::set<std::string> names() const {
    std::set<std::string> all;
    for (const Object& key : named_.keys()) all.insert(key.text());
    return all;
  }

  /// The parameters whose run-time values have been looked at.
  std::vector<int> read() const {
    std::vector<int> positions;
    for (int i = 0; i < count(scalars_); ++i) {
      if (std::ranges::any_of(scalars_[i], &Cell::was_read)) positions.push_back(i);
    }
    return positions;
  }

 private:
  /// Each scalar gets a cell, which is added to `scalars`, to tell if it was read.
  Object view_of(std::string_view name, const Argument& argument, std::vector<Cell*>& scalars) {
    using enum Argument::Kind;
    if (argument.kind == Constant) return evaluator_.from_constant(argument.value, name);
    if (argument.kind == Pointer) return evaluator_.record("tensor", {{"dtype", evaluator_.type({argument.dtype})}});
    if (argument.kind == Scalar) {
      if (argument.value.kind() == tw::Constant::Kind::None) {
        return evaluator_.unknown(fmt::format("the value of '{}' is not known before a launch", name));
      }
      Object number = evaluator_.from_constant(argument.value, name);
      number.cell = scalars.emplace_back(evaluator_.make(number.kind, {}).cell);
      return number;
    }
    Objects items;
    for (const Argument& item : argument.items) items.push_back(view_of(name, item, scalars));
    if (argument.kind == Tuple) return evaluator_.tuple(std::move(items));
    const Object block_shape = evaluator_.list(iterate(evaluator_, evaluator_.from_constant(argument.value, name)));
    return evaluator_.record(
        "descriptor", {{"base", items[0]}, {"shape", items[1]}, {"strides", items[2]}, {"block_shape", block_shape}});
  }

  Evaluator& evaluator_;
  Object kernel_;
  Object named_;
  std::vector<std::vector<Cell*>> scalars_;
};

/// The entries of a dict that `function` can take by name, after `placed` arguments by position. Python's host code
/// chooses which arguments of a launch go by name, so all are offered both ways.
Keywords keywords_for(const Object& function, const Object& entries, int placed) {
  const bool is_plain = function.is(Kind::Function);
  const bool takes_any =
      !is_plain || std::ranges::count(formals_of(function), Formal::Kind::Keywords, &Formal::kind) > 0;
  Keywords keywords;
  for (int i = 0; i < count(entries.items()); ++i) {
    const std::string& name = entries.keys()[i].text();
    const std::optional<int> position = is_plain ? position_of(function, name) : std::nullopt;
    const bool is_formal = position && formals_of(function)[*position].kind <= Formal::Kind::KeywordOnly;
    if (is_formal ? *position >= placed : takes_any) keywords.emplace_back(name, entries.items()[i]);
  }
  return keywords;
}

Object with_configuration(Evaluator& evaluator, const Object& named, const Object& config) {
  return fold(evaluator, Operator::Or, named, evaluator.call(evaluator.attribute(config, "all_kwargs"), {}));
}

Objects prune(Evaluator& evaluator, const Object& pruning, const Object& named, Objects configs) {
  if (pruning.is_opaque()) refuse_unknown(evaluator, pruning);
  if (!pruning.is(Kind::Dict)) evaluator.fail("'prune_configs_by' must be a dict, not {}", describe(pruning));
  const auto entry = [&](std::string_view name) {
    return pruning.find(name) != nullptr ? *pruning.find(name) : Object();
  };
  const int all = count(configs);
  if (const Object early = entry("early_config_prune"); !early.is_none()) {
    configs =
        iterate(evaluator, evaluator.call(early, {{evaluator.list(configs), named}, keywords_for(early, named, 2)}));
  }
  const Object model = entry("perf_model");
  if (model.is_none()) return configs;
  const Object top = entry("top_k").is_none() ? Object::of_real(1) : entry("top_k");
  const bool is_share = top.is(Kind::Real) && top.real <= 1;
  const Integer most =
      is_share ? std::max(static_cast<int>(all * std::max(top.real, 0.0)), 1) : integer_of(evaluator, top, "'top_k'");
  if (count(configs) <= most) return configs;
  std::vector<std::pair<Object, Object>> timed;
  for (const Object& config : configs) {
    timed.emplace_back(
        evaluator.call(model, {{}, keywords_for(model, with_configuration(evaluator, named, config), 0)}), config);
  }
  std::ranges::stable_sort(timed, [&](const auto& a, const auto& b) {
    return is_true(evaluator, fold(evaluator, Operator::Lt, a.first, b.first));
  });
  configs.clear();
  for (int i = 0; i < most; ++i) configs.push_back(timed[i].second);
  return configs;
}

}  // namespace

Objects decorations(const Object& kernel, std::string_view of_class) {
  Objects found;
  std::ranges::copy_if(kernel.items(), std::back_inserter(found),
                       [&](const Object& record) { return record.is_record(of_class); });
  return found;
}

void describe_decorators(Evaluator& evaluator, const Object& kernel, KernelInfo& info) {
  evaluator.at(kernel.cell->definition->loc);
  for (const Object& heuristics : decorations(kernel, "heuristics")) {
    const Object& table = *heuristics.find("values");
    const auto read = [&] {
      members(evaluator, table);
      if (!table.is(Kind::Dict)) evaluator.fail("the heuristics must be a dict, not {}", describe(table));
      for (ParameterInfo& parameter : info.parameters) parameter.is_optional |= table.find(parameter.name) != nullptr;
      return Object();
    };
    if (std::string mistake; !evaluator.attempt(read, &mistake))
      info.unread_heuristics = note_unread(evaluator, "heuristics", mistake, info);
  }
  const Objects tuners = decorations(kernel, "autotune");
  if (tuners.size() > 1) evaluator.fail("a kernel can have only one triton.autotune without running Python");
  if (!tuners.empty()) describe_tuner(evaluator, kernel, tuners.front(), info);
}

Selection select_configurations(Evaluator& evaluator, const Object& kernel, const std::vector<Argument>& arguments) {
  Launch launch(evaluator, kernel, arguments);
  const std::set<std::string> given = launch.names();
  const Object tuner = decorations(kernel, "autotune").front();
  const Objects all = configurations_of(evaluator, tuner);
  for (const Object& decorator : kernel.items()) {
    if (decorator.cell == tuner.cell) break;
    launch.apply(decorator, given);
  }

  Selection selection;
  const Object& pruning = *tuner.find("prune_configs_by");
  const Object* early =
      pruning.is(Kind::Dict) && pruning.cell->doubt == nullptr ? pruning.find("early_config_prune") : nullptr;
  launch.consult(early != nullptr ? *early : kernel, kGiveConfigs, [&] {
    if (!tuner.find("reset_to_zero")->is_none()) members(evaluator, *tuner.find("reset_to_zero"));
    for (const Object& config : pruning.is_none() ? all : prune(evaluator, pruning, launch.named(), all)) {
      auto own = std::ranges::find(all, config.cell, &Object::cell);
      if (own == all.end())
        own = std::ranges::find_if(all, [&](const Object& one) { return are_equal(evaluator, one, config); });
      if (own == all.end()) evaluator.fail("pruning gives a configuration that is not in the list");
      const int index = static_cast<int>(own - all.begin());
      if (std::ranges::count(selection.kept, index) == 0) selection.kept.push_back(index);
    }
    return Object();
  });
  if (selection.kept.empty())
    fail_at(kernel.cell->definition->loc, "pruning left no configuration of '{}'", kernel.text());

  // A hook that can be evaluated touches no tensor, so it need not run round the candidates.
  for (const auto& [name, extra] : {std::pair("pre_hook", "reset_only"), std::pair("post_hook", "exception")}) {
    const Object hook = *tuner.find(name);
    for (const int index : hook.is_none() ? std::vector<int>() : selection.kept) {
      const Object named = with_configuration(evaluator, launch.named(), all[index]);
      const Keywords more{{extra, std::string_view(name) == "pre_hook" ? Object::of_bool(true) : Object()}};
      launch.consult(hook, fmt::format("do its work before the launch, and {}", kGiveConfigs), [&] {
        return evaluator.without_effects(evaluator.dict(), [&] { return evaluator.call(hook, {{named}, more}); });
      });
    }
  }
  selection.read = launch.read();
  return selection;
}

Completed complete_arguments(Evaluator& evaluator, const Object& kernel, std::vector<Argument> arguments,
                             std::optional<int> config) {
  Launch launch(evaluator, kernel, arguments);
  Completed completed{std::move(arguments)};
  std::set<std::string> given = launch.names();
  for (const Object& decorator : kernel.items()) {
    if (decorator.is_record("autotune") && config) {
      const Object chosen = configurations_of(evaluator, decorator).at(*config);
      // A heuristic further in prevails over the configuration.
      for (const Object& name : chosen.find("kwargs")->keys()) given.erase(to_text(evaluator, name));
      const Object all = with_configuration(evaluator, evaluator.dict(), chosen);
      for (int i = 0; i < count(all.items()); ++i) {
        const std::string name = to_text(evaluator, all.keys()[i]);
        if (launch.named().find(name) == nullptr) launch.put(name, all.items()[i]);
      }
      const Object hook = *chosen.find("pre_hook");
      if (hook.is_none()) continue;
      launch.consult(hook, fmt::format("do its work before the launch, and {}", kGiveConfigs), [&] {
        return evaluator.call(hook, {{fold(evaluator, Operator::Or, launch.named(), evaluator.dict())}});
      });
    }
    for (const std::string& name :
         decorator.is_record("heuristics") ? launch.apply(decorator, given) : std::vector<std::string>()) {
      const Object& value = *launch.named().find(name);
      if (const std::optional<int> position = position_of(kernel, name)) {
        completed.arguments[*position] = {.kind = Argument::Kind::Constant, .value = to_constant(evaluator, value)};
      } else if (name == "num_warps" || name == "num_stages") {
        (name == "num_warps" ? completed.num_warps : completed.num_stages) = hint_of(evaluator, value, name);
      }
    }
  }
  for (int i = 0; i < count(completed.arguments); ++i) {
    Argument& argument = completed.arguments[i];
    const Object* view =
        argument.kind == Argument::Kind::Descriptor ? launch.named().find(formals_of(kernel)[i].name) : nullptr;
    if (view != nullptr && view->is_record("descriptor"))
      argument.value = to_constant(evaluator, *view->find("block_shape"));
  }
  completed.read = launch.read();
  return completed;
}

}  // namespace tw::triton
