#include <algorithm>
#include <bit>
#include <cctype>
#include <set>

#include "aot/export.hpp"
#include "invocation.hpp"
#include "passes/messages.hpp"
#include "passes/pipeline.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "tilewright/tuning.hpp"

namespace tw::tool::aot {
namespace {

using runtime::Access;
using Kind = Requirement::Kind;
using NamedConstants = std::map<std::string, Constant>;

/// The request with the changes of one --also. They are apart by spaces, except within brackets and quotes.
KernelRequest changed(KernelRequest request, std::string_view changes) {
  std::vector<std::string> words(1);
  int depth = 0;
  bool is_quoted = false;
  for (const char letter : changes) {
    is_quoted ^= letter == '"';
    if (!is_quoted) depth += (letter == '(' || letter == '[') - (letter == ')' || letter == ']');
    if (letter == ' ' && depth == 0 && !is_quoted) {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  std::erase(words, "");
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == word.npos) throw UsageError(fmt::format("--also: '{}' should be NAME=VALUE", word));
    const std::string name = word.substr(0, equals);
    const auto has_name = [&](const auto& assignment) { return assignment.first == name; };
    Assignments& list = std::ranges::any_of(request.defines, has_name) ? request.defines : request.arguments;
    std::erase_if(list, has_name);
    list.emplace_back(name, word.substr(equals + 1));
  }
  return request;
}

Constant constant_of(const std::string& text) {
  const std::optional<std::int64_t> number = parse_number<std::int64_t>(text);
  if (number || text == "True" || text == "False") return number.value_or(text == "True");
  return text.size() > 1 && text.front() == '"' && text.back() == '"' ? text.substr(1, text.size() - 2) : text;
}

/// What the command line and the configuration fix.
NamedConstants constants_for(const KernelRequest& request, const Config& config, const runtime::Signature& signature) {
  NamedConstants constants;
  for (const auto& [name, text] : request.defines) constants[name] = constant_of(text);
  for (const auto& [name, text] : request.arguments) {
    const Value value = parse_value(text);
    const auto* constant = std::get_if<Constant>(&value);
    if (constant != nullptr && !signature.find(name)) constants[name] = constant_of(constant->to_string());
  }
  for (const auto& [name, value] : config.constants) constants[name] = constant_of(value.to_string());
  constants["num_warps"] = config.num_warps;
  constants["num_stages"] = config.num_stages;
  for (const Parameter& parameter : signature.parameters()) {
    if (!has_extension(request.file, ".py") || parameter.kind != Parameter::Kind::Pointer) continue;
    constants[parameter.name + "_type"] = std::string(name_of(*parameter.dtype));
  }
  return constants;
}

void check_exportable(const runtime::Program& program) {
  if (program.options().checked) refuse("a checked kernel needs the library, so it cannot be exported");
  for (const ir::Op* site : passes::message_sites(program.lowered())) {
    fail_at(site->loc, "an assert or a print needs the library to report it, so this kernel cannot be exported");
  }
}

std::vector<Requirement> requirements_of(const ir::Function& function, const Guard& guard) {
  std::vector<Requirement> requirements;
  for (int param = 0; param < count(function.params); ++param) {
    const ir::Type& type = function.body().args[param]->type;
    FactSet facts = 0;
    for (const Guard::Argument& argument : guard.arguments) facts |= argument.param == param ? argument.answers : 0;
    const Bits declared = std::max(function.params[param].multiple_of, 1);
    const Bits element = type.is_pointer() ? size_of(type.indirection > 1 ? u64 : type.dtype) : 1;
    const Bits divisor = std::max({declared & -declared, element, 2 * std::bit_floor<Bits>(facts & (kIsOne - 1))});
    if ((facts & (kIsOne | kIsZero)) != 0) {
      requirements.push_back({Kind::Equal, param, (facts & kIsOne) != 0 ? 1U : 0U});
      continue;
    }
    if (divisor > 1) requirements.push_back({Kind::MultipleOf, param, divisor});
    if ((facts & kIsPositive) != 0) requirements.push_back({Kind::Positive, param});
  }
  for (const auto& [first, second, disjoint] : guard.pairs) {
    if (disjoint) requirements.push_back({Kind::Apart, first, static_cast<Bits>(second)});
  }
  return requirements;
}

class Collector {
 public:
  explicit Collector(const CompileRequest& request) : request_(request) {
    if (request.arch != 0) targets_.push_back({Device::Kind::Cuda, request.arch});
    for (const cpu::Isa isa : cpu::native_features()) {
      // Whether to ask the operating system for AMX is not for an exported kernel to decide.
      if (request.arch == 0 && cpu::can_run(isa) && !isa.has(cpu::Feature::Amx))
        targets_.push_back({.kind = Device::Kind::Cpu, .isa = isa});
    }
  }

  /// A configuration that does not fit the device is left out, unless none does.
  void add(const KernelRequest& request) {
    const Invocation invocation(request);
    exported_.kernel = invocation.kernel().name();
    const runtime::Specializer& specializer = *Access::state(invocation.kernel()).specializer;
    const runtime::Candidates candidates =
        specializer.has_types()
            ? runtime::Candidates::all(invocation.kernel().configs().size())
            : specializer.candidates(Access::state(invocation.bind_without_memory()).args, std::nullopt);
    std::size_t misfits = 0;
    for (const std::size_t config : candidates.configs) {
      try {
        add(request, invocation, config, candidates.read);
      } catch (const OutOfResources& error) {
        if (++misfits == candidates.configs.size()) throw;
        warn(fmt::format("configuration {} is left out: {}", config, error.what()));
      }
    }
  }

  Export finish() && {
    std::set<std::string> names;
    for (const Specialization& one : exported_.specializations) {
      for (const auto& [name, value] : one.constants) names.insert(name);
    }
    for (const std::string& name : names) add_selector_if_it_differs(name);
    std::ranges::stable_sort(exported_.specializations, std::greater(), [](const Specialization& one) {
      return std::pair(one.target.isa, runtime::assumptions_of(one.variant.plan.guard));
    });
    return std::move(exported_);
  }

 private:
  void add(const KernelRequest& request, const Invocation& invocation, std::size_t config,
           const std::vector<int>& read_by_pruning) {
    const Access::KernelState& kernel = Access::state(invocation.kernel());
    const Config& chosen = invocation.kernel().configs()[config];
    if (!invocation.has_arguments() && kernel.specializer->has_types()) {
      const runtime::BoundProgram unbound(invocation.kernel(), config);
      return add(unbound.program(), {}, {constants_for(request, chosen, kernel.signature())});
    }
    const Call call = invocation.bind_without_memory().pin(config);
    const runtime::BoundProgram bound(call);
    Specialization draft{constants_for(request, chosen, runtime::Signature(bound.program().lowered(), {}))};
    if (!kernel.specializer->has_types()) {
      // The launcher can neither run a heuristic again, nor prune.
      const runtime::Specialization& found = bound.specialization();
      for (int param = 0; param < found.signature.size(); ++param) {
        const bool is_scalar = found.signature.parameters()[param].kind == Parameter::Kind::Scalar;
        if (std::ranges::count(found.read_by_heuristics, param) > 0 ||
            (is_scalar && std::ranges::count(read_by_pruning, found.origins[param]) > 0)) {
          draft.requirements.push_back({Kind::Equal, param, bound.arguments().values[param]});
        }
      }
    }
    add(bound.program(), bound.knowledge().known, draft);
    if (request_.adds_general) add(bound.program(), {}, draft);
  }

  void add(const runtime::Program& program, const std::vector<FactSet>& known, const Specialization& draft) {
    const ir::Function& function = program.lowered();
    check_exportable(program);
    adopt_parameters(runtime::Signature(function, {}));
    // The launcher gets raw pointers, which may overlap unless someone promises otherwise.
    const auto are_disjoint = [&](int a, int b) {
      return request_.unaliased || function.params[a].noalias || function.params[b].noalias;
    };
    runtime::Knowledge knowledge{known, are_disjoint};
    for (int param = count(known); param < count(function.params); ++param) {
      knowledge.known.push_back(facts_of(std::max(function.params[param].multiple_of, 1)) & (kIsOne - 1));
    }
    const ir::Function optimized = passes::optimize(passes::finish(function));
    std::set<std::pair<std::string, int>> distinct;
    for (const runtime::Target& target : targets_) {
      runtime::Generated generated = runtime::generate(optimized, knowledge, program.options(), target);
      if (!distinct.emplace(generated.source, cpu::register_bytes(target.isa)).second) continue;
      Specialization made{draft.constants, requirements_of(function, generated.variant.plan.guard), target};
      made.requirements.insert(made.requirements.begin(), draft.requirements.begin(), draft.requirements.end());
      const auto is_same = [&](const Specialization& other) {
        return other.constants == made.constants && other.requirements == made.requirements && other.target == target;
      };
      if (std::ranges::any_of(exported_.specializations, is_same)) continue;
      made.variant = std::move(generated.variant);
      made.variant.binary = runtime::assemble(generated.source, program.options(), target).binary;
      exported_.specializations.push_back(std::move(made));
    }
  }

  void adopt_parameters(const runtime::Signature& signature) {
    std::vector<ExportedParameter> parameters;
    for (const Parameter& one : signature.parameters()) {
      parameters.push_back({one.name, one.kind == Parameter::Kind::Pointer, *one.dtype});
    }
    if (first_signature_.empty()) {
      first_signature_ = signature.to_string();
      exported_.parameters = parameters;
    }
    const auto are_alike = [](const ExportedParameter& a, const ExportedParameter& b) {
      return a.name == b.name && a.is_pointer == b.is_pointer && (a.is_pointer || a.dtype == b.dtype);
    };
    if (std::ranges::equal(parameters, exported_.parameters, are_alike)) return;
    refuse("one launcher cannot serve both {} and {}: export them apart, each with its own --name", first_signature_,
           signature.to_string());
  }

  void add_selector_if_it_differs(const std::string& name) {
    const Constant first = exported_.specializations.front().constants[name];
    Selector selector{name};
    bool differs = false;
    for (Specialization& one : exported_.specializations) {
      differs |= one.constants[name] != first;
      selector.is_integer &= one.constants[name].kind() == Constant::Kind::Integer;
    }
    if (differs) exported_.selectors.push_back(std::move(selector));
  }

  const CompileRequest& request_;
  std::vector<runtime::Target> targets_;
  std::string first_signature_;
  Export exported_;
};

bool is_c_identifier(std::string_view name) {
  const auto fits = [](char letter) { return letter == '_' || (letter > 0 && std::isalnum(letter) != 0); };
  return !name.empty() && std::ranges::all_of(name, fits) && std::isdigit(name.front()) == 0;
}

}  // namespace

Export collect(const KernelRequest& kernel, const CompileRequest& request) {
  Collector collector(request);
  collector.add(kernel);
  for (const std::string& changes : request.alternatives) collector.add(changed(kernel, changes));
  Export exported = std::move(collector).finish();
  exported.prefix = request.name.empty() ? exported.kernel : request.name;
  if (!is_c_identifier(exported.prefix)) {
    throw UsageError(fmt::format("'{}' cannot name a C function: give another with --name", exported.prefix));
  }
  exported.is_for_gpu = request.arch != 0;
  exported.max_multiprocessors = kernel.options.max_multiprocessors;
  return exported;
}

void write_export(const KernelRequest& kernel, const CompileRequest& request) {
  const Export exported = collect(kernel, request);
  const std::string header = print_header(exported);
  const std::string source = print_source(exported);
  if (request.output.empty()) return print(source);
  std::string stem = request.output;
  if (stem.ends_with(".c") || stem.ends_with(".h")) stem.resize(stem.size() - 2);
  for (const auto& [path, text] : {std::pair(stem + ".h", &header), std::pair(stem + ".c", &source)}) {
    if (!write_file(path, *text)) refuse("cannot write {}: {}", path, last_system_error());
  }
}

}  // namespace tw::tool::aot
