#include "profile/plan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "profile/cutlass_names.hpp"
#include "profile/sweep.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Kind = Argument::Kind;

/// How many letters must be added, dropped or changed.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> costs(b.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      diagonal =
          std::exchange(costs[j], std::min({costs[j] + 1, costs[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return costs.back();
}

[[noreturn]] void reject_unknown(const Operation& operation, const std::string& name) {
  std::vector<std::string> known = common_flag_names();
  for (const Argument& argument : operation.arguments) known.push_back(argument.name);
  const std::string nearest =
      std::ranges::min(known, {}, [&](const std::string& other) { return distance(name, other); });
  const bool is_near = distance(name, nearest) <= std::min<std::size_t>(2, name.size() / 2);
  throw UsageError(fmt::format("unknown option '--{}' for {}{}\nRun with --help for more information.", name,
                               operation.name, is_near ? fmt::format("; is it --{}?", nearest) : ""));
}

/// The pieces between its stars occur in `name`, in order.
bool matches(std::string_view name, std::string_view pattern) {
  for (const std::string_view piece : split(pattern, '*')) {
    const std::size_t at = name.find(piece);
    if (at == std::string_view::npos) return false;
    name.remove_prefix(at + piece.size());
  }
  return true;
}

bool is_selected(const std::string& name, const std::vector<std::string>& wanted,
                 const std::vector<std::string>& ignored) {
  const auto is_match = [&](const std::string& pattern) { return matches(name, pattern); };
  return (wanted.empty() || std::ranges::any_of(wanted, is_match)) && std::ranges::none_of(ignored, is_match);
}

std::vector<Problem> with_alternatives(const Trials& trials, const Problem& problem) {
  const std::optional<Job> job = trials.rehearse(problem);
  std::vector<Problem> variants;
  for (const Assignments& settings : job && job->alternatives ? job->alternatives() : std::vector<Assignments>(1)) {
    variants.push_back(problem);
    for (const auto& [name, value] : settings) variants.back().set(name, value);
  }
  return variants;
}

/// The rows that `problem` gets from --kernels and --ignore-kernels.
std::vector<Problem> variants_of(const Trials& trials, const Problem& problem, const Options& options) {
  std::vector<Problem> variants;
  const auto add_if = [&](const Problem& variant, const std::vector<std::string>& wanted) {
    const std::optional<Job> job = trials.rehearse(variant);
    if (!job || is_selected(job->name, wanted, options.ignored_kernels)) variants.push_back(variant);
  };
  for (const Problem& flags : options.cutlass_kernels) {
    if (const std::optional<Problem> variant = narrowed(problem, flags)) add_if(*variant, {});
  }
  if (options.kernels.empty() && !options.cutlass_kernels.empty()) return variants;
  const bool wants_all = !options.kernels.empty() || options.mode == "enumerate";
  for (const Problem& variant : wants_all ? with_alternatives(trials, problem) : std::vector{problem})
    add_if(variant, options.kernels);
  return variants;
}

/// A tag's column must be told from the others by its heading.
void check_tags(const Operation& operation, const Assignments& tags) {
  for (const auto& [name, text] : tags) {
    const auto repeats = std::ranges::count(operation.arguments, name, &Argument::name) +
                         std::ranges::count(kLeadingColumns, name) + std::ranges::count(kTrailingColumns, name);
    if (repeats > 0) reject("tags", fmt::format("there already is a column '{}'", name));
  }
}

std::string value_name(const Argument& argument) {
  switch (argument.kind) {
    case Kind::Integer: return "=INTEGERS";
    case Kind::Real: return "=NUMBERS";
    case Kind::Choice: return "=WORDS";
    case Kind::Tensor: return "=TYPES";
    case Kind::Boolean: return "";
    default: return "=TEXT";
  }
}

}  // namespace

std::vector<Problem> problems_of(Operation& operation, const Options& options) {
  Sweep sweep;
  std::vector<std::string> inert;
  Assignments flags = operation.given;
  flags.insert(flags.end(), options.others.begin(), options.others.end());
  for (const auto& [name, text] : flags) {
    const Argument* argument = find_argument(operation.arguments, name);
    if (argument == nullptr) reject_unknown(operation, name);
    const std::vector<std::string> values = expand_list(*argument, text, options.seed);
    if (!argument->is_inert) {
      std::ranges::copy(values, std::back_inserter(sweep[argument->name]));
      continue;
    }
    cross_product({*argument}, {{argument->name, values}}, {Problem()});  // Only to check its expressions.
    if (values != std::vector{argument->fallback}) inert.push_back("--" + name);
  }
  if (!inert.empty()) warn(fmt::format("{} {} no effect here", join(inert), inert.size() > 1 ? "have" : "has"));
  const std::vector<Problem> listed = options.problem_list.empty()
                                          ? std::vector<Problem>(1)
                                          : read_problem_list(options.problem_list, operation.arguments);
  if (!options.cutlass_kernels.empty() && find_argument(operation.arguments, "cta_m") == nullptr) {
    reject("kernels", fmt::format("the names of CUTLASS's kernels serve for products, not for {}", operation.name));
  }
  check_tags(operation, options.output.tags);
  return cross_product(operation.arguments, sweep, listed);
}

std::vector<Problem> select_kernels(const Trials& trials, std::vector<Problem> problems, const Options& options) {
  const bool has_patterns =
      !options.kernels.empty() || !options.cutlass_kernels.empty() || !options.ignored_kernels.empty();
  if (!has_patterns && options.mode != "enumerate") return problems;
  std::vector<Problem> selected;
  for (const Problem& problem : problems) {
    std::ranges::move(variants_of(trials, problem, options), std::back_inserter(selected));
    if (selected.size() > kMaxProblems) reject("kernels", fmt::format("a sweep has at most {} problems", kMaxProblems));
  }
  if (selected.empty()) refuse("no kernel matches; --mode=enumerate without --kernels lists their names");
  return selected;
}

void choose_columns(const Operation& operation, const std::vector<Problem>& problems, const std::vector<Row>& preview,
                    Report& report) {
  for (const Argument& argument : operation.arguments) {
    const std::string& name = report.columns.emplace_back(argument.name);
    const auto is_always = [&](const std::string& text) {
      return std::ranges::all_of(problems, [&](const Problem& problem) { return problem.text(name) == text; });
    };
    if (!argument.is_essential && is_always(argument.fallback)) continue;
    // The operation fills in what is left open, such as the type of C.
    const std::string& first = preview.front().arguments.text(name);
    const bool is_fixed = is_always(problems.front().text(name)) && std::ranges::all_of(preview, [&](const Row& row) {
                            return row.arguments.text(name) == first;
                          });
    if (!is_fixed) report.shown_columns.push_back(name);
    if (is_fixed && !first.empty())
      report.settings += fmt::format("{}{}={}", report.settings.empty() ? "" : " ", name, first);
  }
}

std::string help_for(const Operation& operation) {
  std::string text =
      "Sweeps, verifies and times an operation.\nUsage: tilewright profile [--FLAG=VALUE]... "
      "[NAME=VALUES]...\n\nOperations:\n";
  for (const Operation& other : library_operations()) text += fmt::format("  {:<32} {}\n", other.name, other.help);
  text += fmt::format(
      "\nFlags of {}. Lists are 1,2,3; integers may be FIRST:LAST[:STEP], rand:MIN:MAX:COUNT[:MULTIPLE],\n"
      "the same with randlg2, or an expression such as 2*m:\n",
      operation.name);
  std::vector<std::string> inert;
  for (const Argument& argument : operation.arguments) {
    if (argument.is_inert) {
      inert.push_back("--" + argument.name);
      continue;
    }
    const std::string choices = argument.choices.empty() ? "" : ": " + join(argument.choices);
    const std::string fallback = argument.fallback.empty() ? "" : fmt::format(" ({})", argument.fallback);
    text += fmt::format("  --{:<30} {}{}{}\n", argument.name + value_name(argument), argument.help, choices, fallback);
  }
  if (!inert.empty()) text += fmt::format("  With no effect: {}\n", join(inert));
  return text + common_help();
}

}  // namespace tw::profile
