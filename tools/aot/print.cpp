// The C files of c/ do the work of a launch. What is printed here is their data, and the functions that users call.
#include <algorithm>

#include "aot/export.hpp"
#include "support/report.hpp"
#include "support/version.hpp"

namespace tw::tool::aot {
namespace {

using Kind = Requirement::Kind;

constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "embedded_launcher.inc"
};

std::string_view file_named(std::string_view name) {
  return std::ranges::find(kFiles, name, &std::pair<std::string_view, std::string_view>::first)->second;
}

/// For users' text, in a string literal or a comment. It escapes whatever could end either, or start a trigraph.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_plain = letter >= ' ' && letter <= '~' && std::string_view("\"\\/?").find(letter) == text.npos;
    safe += is_plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return safe;
}

std::string c_type(const ExportedParameter& parameter) {
  const DType type = parameter.dtype;
  if (parameter.is_pointer) return "const void*";
  if (type == boolean) return "bool";
  if (type == f32 || type == f64) return type == f32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(type) ? "" : "u", 8 * size_of(type));
}

std::string text_of(const Constant& constant) {
  return constant.kind() == Constant::Kind::String ? constant.string() : constant.to_string();
}

/// Users' names could be keywords or macros, so in a declaration they are comments.
std::string launcher_head(const Export& exported, bool is_definition) {
  std::string text =
      fmt::format("int {}_launch(\n    void* stream, int64_t grid_x, int64_t grid_y, int64_t grid_z", exported.prefix);
  const auto add = [&](const std::string& type, const std::string& variable, const std::string& name) {
    text += fmt::format(",\n    {} {}/* {} */", type, is_definition ? variable + ' ' : "", escaped(name));
  };
  for (int i = 0; i < count(exported.parameters); ++i) {
    const ExportedParameter& one = exported.parameters[i];
    const bool goes_as_bits = !one.is_pointer && is_float(one.dtype) && size_of(one.dtype) < 4;
    add(c_type(one), fmt::format("a{}", i),
        one.name + (goes_as_bits ? fmt::format(": the bits of {}", name_of(one.dtype)) : ""));
  }
  for (int i = 0; i < count(exported.selectors); ++i) {
    add(exported.selectors[i].is_integer ? "int64_t" : "const char*", fmt::format("c{}", i),
        exported.selectors[i].name);
  }
  return text + ")";
}

/// "a multiple of 16".
std::string describe(const Export& exported, const Requirement& requirement) {
  const ExportedParameter& parameter = exported.parameters[requirement.param];
  const Bits value = requirement.value;
  switch (requirement.kind) {
    case Kind::MultipleOf:
      return parameter.is_pointer ? fmt::format("aligned to {} bytes", value) : fmt::format("a multiple of {}", value);
    case Kind::Equal: return parameter.is_pointer ? "null" : format_scalar(parameter.dtype, value);
    case Kind::Positive: return parameter.is_pointer ? "non-null" : "positive";
    case Kind::Apart: break;
  }
  return fmt::format("apart from '{}'", exported.parameters[value].name);
}

std::string condition_of(const Requirement& requirement) {
  const auto& [kind, param, value] = requirement;
  switch (kind) {
    case Kind::MultipleOf: return fmt::format("a[{}] % {} == 0", param, value);
    case Kind::Equal: return fmt::format("a[{}] == {}u", param, value);
    case Kind::Positive: return fmt::format("(int64_t)a[{}] > 0", param);
    case Kind::Apart: break;
  }
  return fmt::format("a[{0}] != a[{1}] || a[{0}] == 0", param, value);
}

std::string summary_of(const Export& exported, const Specialization& one) {
  std::vector<std::string> parts;
  for (const Selector& selector : exported.selectors) {
    parts.push_back(selector.name + '=' + text_of(one.constants.at(selector.name)));
  }
  for (const Requirement& requirement : one.requirements) {
    parts.push_back(exported.parameters[requirement.param].name + ' ' + describe(exported, requirement));
  }
  return escaped(parts.empty() ? "any arguments" : join(parts));
}

std::string print_expression(const HostExpr& expression) {
  std::vector<std::string> stack;
  for (const auto& [kind, value, fn] : expression.steps) {
    if (kind != HostExpr::Step::Kind::Apply) {
      stack.push_back(kind == HostExpr::Step::Kind::Argument ? fmt::format("a[{}]", value) : fmt::format("{}u", value));
      continue;
    }
    const auto type = [](DType dtype) { return dtype == boolean ? 1 : (is_signed(dtype) ? -8 : 8) * size_of(dtype); };
    std::vector<std::string> operands(stack.end() - ir::info(fn.fn).operands, stack.end());
    stack.resize(stack.size() - operands.size());
    operands.resize(3, "0");
    stack.push_back(fmt::format("tw_apply(TW_{}, {}, {}, {})", ir::info(fn.fn).name, type(fn.operand), type(fn.result),
                                join(operands)));
  }
  return stack.back();
}

std::string print_maps(const std::vector<TensorMapPlan>& maps, int number) {
  std::string text = fmt::format("static void tw_maps_{}(const uint64_t* a, struct tw_map* maps) {{\n", number);
  for (int i = 0; i < count(maps); ++i) {
    const TensorMapPlan& map = maps[i];
    const auto extent = [](const auto& dimension) { return print_expression(dimension.extent); };
    const auto stride = [](const auto& dimension) { return print_expression(dimension.stride); };
    const auto box = [](const auto& dimension) { return std::to_string(dimension.box); };
    text += fmt::format(
        "  maps[{}] = (struct tw_map){{{}, {}, {},\n      {},\n      {{{}}},\n      {{{}}},\n      {{{}}}}};\n", i,
        map.dimensions.size(), map.element_bytes, map.swizzle_bytes, print_expression(map.base),
        join(map.dimensions, extent, ",\n       "), join(map.dimensions, stride, ",\n       "),
        join(map.dimensions, box));
  }
  return text + "}\n";
}

std::string print_specialization(const Export& exported, int number) {
  constexpr std::size_t kBytesInLine = 32;
  const Specialization& one = exported.specializations[number];
  std::string text = fmt::format("\n/* {} */\nstatic const char* tw_misfit_{}(const uint64_t* a) {{\n  (void)a;\n",
                                 summary_of(exported, one), number);
  for (const Requirement& requirement : one.requirements) {
    const std::string message =
        fmt::format("argument '{}' of {} fits no specialization: the most general needs it to be {}",
                    exported.parameters[requirement.param].name, exported.kernel, describe(exported, requirement));
    text += fmt::format("  if (!({}))\n    return \"{}\";\n", condition_of(requirement), escaped(message));
  }
  text += "  return NULL;\n}\n";
  if (!one.variant.plan.tensor_maps.empty()) text += print_maps(one.variant.plan.tensor_maps, number);
  text += fmt::format("static const unsigned char tw_binary_{}[] __attribute__((aligned(16))) = {{", number);
  for (std::size_t at = 0; at < one.variant.binary.size(); ++at) {
    text += at % kBytesInLine == 0 ? "\n  " : "";
    text += std::to_string(static_cast<unsigned char>(one.variant.binary[at])) + ',';
  }
  return text + "\n};\n";
}

/// An initializer of struct tw_code.
std::string print_code(const Specialization& one, int number) {
  const LaunchPlan& plan = one.variant.plan;
  const std::string start = fmt::format("  {{tw_misfit_{0}, tw_binary_{0}, sizeof tw_binary_{0}, \"{1}\", ", number,
                                        escaped(one.variant.entry));
  if (one.target.kind == Device::Kind::Cpu) {
    return start + fmt::format("TW_{}, {}}},\n", cpu::name_of(one.target.isa), plan.scratch_bytes);
  }
  // Naming every member makes a new one a compile error here.
  // The launcher starts no kernel early, and the command exports none that is cooperative.
  const auto& [guard, scratch_bytes, threads, shared_bytes, blocks_per_multiprocessor, pairs, tensor_maps, blocks,
               may_start_early, cooperative] = plan;
  return start + fmt::format("{}, {}, {}, {}, {}, {}, {}}},\n", threads, shared_bytes, blocks_per_multiprocessor, pairs,
                             blocks, tensor_maps.size(),
                             tensor_maps.empty() ? "NULL" : fmt::format("tw_maps_{}", number));
}

std::string print_selection(const Export& exported, const Specialization& one) {
  std::vector<std::string> tests;
  for (int i = 0; i < count(exported.selectors); ++i) {
    const Constant& value = one.constants.at(exported.selectors[i].name);
    tests.push_back(exported.selectors[i].is_integer
                        ? fmt::format("(uint64_t)c{} == {}u", i, static_cast<Bits>(value.integer()))
                        : fmt::format("tw_is_text(c{}, \"{}\")", i, escaped(text_of(value))));
  }
  return tests.empty() ? "true" : join(tests, std::identity(), " && ");
}

std::string print_functions(const Export& exported) {
  std::string values;
  for (int i = 0; i < count(exported.parameters); ++i) {
    const std::string type = c_type(exported.parameters[i]);
    const bool is_real = type == "float" || type == "double";
    values += is_real ? fmt::format("tw_bits_of_{}(a{}), ", type, i) : fmt::format("(uint64_t)a{}, ", i);
  }
  const auto selection = [&](const Specialization& one) { return print_selection(exported, one); };
  const std::string unselected =
      fmt::format("no specialization of {} has those values of {}", exported.kernel,
                  join(exported.selectors, [](const Selector& one) { return '\'' + one.name + '\''; }));
  return fmt::format(R"(
{0} {{
  const int64_t grid[3] = {{grid_x, grid_y, grid_z}};
  uint64_t a[TW_PARAMETERS + 3] = {{{2}0}};
  const bool selected[TW_CODES] = {{
      {3}}};
  return tw_launch_best(stream, grid, a, selected, "{4}");
}}

int {1}_load(void) {{ return tw_load_all(); }}
void {1}_unload(void) {{ tw_unload_all(); }}
const char* {1}_error(void) {{ return tw_message; }}
)",
                     launcher_head(exported, true), exported.prefix, values,
                     join(exported.specializations, selection, ",\n      "), escaped(unselected));
}

}  // namespace

std::string print_header(const Export& exported) {
  std::vector<std::string> lines;
  for (const Specialization& one : exported.specializations) {
    const std::string line = fmt::format(" *   - {}\n", summary_of(exported, one));
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  const runtime::Target& target = exported.specializations.front().target;
  const char* const processor = target.isa.has(cpu::Feature::Neon) ? "AArch64" : "x86-64";
  return fmt::format(fmt::runtime(file_named("header.h.in")), fmt::arg("kernel", escaped(exported.kernel)),
                     fmt::arg("release", release()), fmt::arg("prefix", exported.prefix),
                     fmt::arg("target", exported.is_for_gpu ? fmt::format("sm_{}", target.arch) : processor),
                     fmt::arg("specializations", join(lines, std::identity(), "")),
                     fmt::arg("launcher", launcher_head(exported, false)));
}

std::string print_source(const Export& exported) {
  std::string text = "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n\n" + print_header(exported);
  text += fmt::format("\nenum {{ TW_PARAMETERS = {}, TW_CODES = {}, TW_ARCH = {}, TW_MAX_MULTIPROCESSORS = {} }};\n\n",
                      exported.parameters.size(), exported.specializations.size(),
                      exported.specializations.front().target.arch, exported.max_multiprocessors);
  text += file_named("common.c");
  if (exported.is_for_gpu) text += file_named("integers.c");
  text += file_named(exported.is_for_gpu ? "cuda.c" : "cpu.c");
  text += file_named("choose.c");
  std::string table;
  for (int number = 0; number < count(exported.specializations); ++number) {
    text += print_specialization(exported, number);
    table += print_code(exported.specializations[number], number);
  }
  return text +
         fmt::format(R"(
static const struct tw_code* tw_code_at(int number) {{
  static const struct tw_code codes[TW_CODES] = {{
{}  }};
  return &codes[number];
}}
)",
                     table) +
         print_functions(exported);
}

}  // namespace tw::tool::aot
