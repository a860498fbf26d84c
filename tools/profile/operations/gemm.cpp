// The flags of gemm and grouped_gemm, in the order of cutlass_profiler's columns.
#include "profile/operations/gemm.hpp"

#include <algorithm>

#include "profile/operations/all.hpp"
#include "profile/report/report.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

using Kind = Argument::Kind;

constexpr std::size_t kMaxGroups = 4096;

Argument inert_integer(std::string name, std::string alias) {
  Argument argument = inert(std::move(name));
  argument.aliases = {std::move(alias)};
  return argument;
}

Argument runtime_datatype(const std::string& operand) {
  Argument argument = inert("runtime_input_datatype_" + operand, Kind::Choice, "", {"e4m3", "e5m2", "invalid"});
  argument.aliases = {"runtime-input-datatype::" + operand};
  return argument;
}

Argument extent(const std::string& name, std::string help) {
  Argument argument = size_argument(name, 1024, std::move(help));
  argument.aliases = {"problem-size::" + name};
  return argument;
}

// clang-format off
std::vector<Argument> operand_arguments() {
  return {
    type_argument("A", "TYPE[:row|column]; f16 on a GPU and else f32, by columns"),
    type_argument("B", "Likewise; A's type"),
    type_argument("C", "Likewise, or void; A's type, s32 for integers, f16 for fp8"),
    {"D", Kind::Tensor, "", "Likewise; as C"},
    {"alpha", Kind::Real, "1", "Multiplies A B", {}, {"epilogue::alpha"}},
    {"beta", Kind::Real, "0", "Multiplies C", {}, {"epilogue::beta"}},
  };
}

std::vector<Argument> schedule_arguments() {
  return {
    {"split_k_mode", Kind::Choice, "", "How slices are added", {"serial", "parallel"}},
    {"split_k_slices", Kind::Integer, "", "Slices of k, at most; by default the planner's choice"},
    {"batch_count", Kind::Integer, "1", "Products"},
    inert("raster_order", Kind::Choice, "heuristic", {"heuristic", "along_m", "along_n", "H", "M", "N"}),
    runtime_datatype("a"),
    runtime_datatype("b"),
    inert("use_pdl", Kind::Boolean, "false"),
    inert("enable_sm90_mixed_dtype_shuffle_test", Kind::Boolean, "false"),
    inert("swizzle_size", Kind::Integer, "1"),
  };
}

std::vector<Argument> tile_arguments() {
  return {
    {"op_class", Kind::Choice, "", "With any but simt, f32 is multiplied as tf32", {"simt", "tensorop", "wmma", "wmmatensorop"}, {"opcode-class"}},
    {"accum", Kind::Tensor, "", "The sum's type, which must be the one that we use", {}, {"accumulator-type"}},
    {"cta_m", Kind::Integer, "", "The tile's rows; by default the planner's choice", {}, {"threadblock-shape::m"}},
    {"cta_n", Kind::Integer, "", "Its columns", {}, {"threadblock-shape::n"}},
    {"cta_k", Kind::Integer, "", "Its step along k", {}, {"threadblock-shape::k"}},
    inert_integer("cluster_m", "cluster-shape::m"),
    inert_integer("cluster_n", "cluster-shape::n"),
    inert_integer("cluster_k", "cluster-shape::k"),
    inert_integer("cluster_m_fallback", "cluster-shape-fallback::m"),
    inert_integer("cluster_n_fallback", "cluster-shape-fallback::n"),
    inert_integer("cluster_k_fallback", "cluster-shape-fallback::k"),
    {"stages", Kind::Integer, "", "The depth of the pipeline", {}, {"threadblock-stages"}},
    {"warps_m", Kind::Integer, "", "The product of these three is the number of warps", {}, {"warp-count::m"}},
    {"warps_n", Kind::Integer, "", "", {}, {"warp-count::n"}},
    {"warps_k", Kind::Integer, "", "", {}, {"warp-count::k"}},
    inert_integer("inst_m", "instruction-shape::m"),
    inert_integer("inst_n", "instruction-shape::n"),
    inert_integer("inst_k", "instruction-shape::k"),
    inert_integer("min_cc", "minimum-compute-capability"),
    inert_integer("max_cc", "maximum-compute-capability"),
    {"tune", Kind::Boolean, "false", "Times the likely tiles, and takes the best", {}, {"enable-best-kernel-for-fixed-shape", "enable-kernel-performance-search"}},
  };
}
// clang-format on

std::vector<Argument> joined(const std::vector<std::vector<Argument>>& lists) {
  std::vector<Argument> all;
  for (const std::vector<Argument>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// "[MxNxK][MxNxK]", or a size to a line.
std::vector<GemmSpec::Size> parse_sizes(std::string text, std::string_view flag) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::ranges::replace_if(
      text, [](char character) { return character == '[' || character == ']' || character == '\r'; }, '\n');
  std::vector<GemmSpec::Size> sizes;
  for (const std::string_view line : split(text, '\n')) {
    if (trimmed(line).empty()) continue;
    std::vector<std::int64_t> sides;
    for (const std::string_view side : split(line, 'x')) sides.push_back(parse_number<int>(trimmed(side)).value_or(0));
    if (sides.size() != 3 || std::ranges::min(sides) < 1) reject(flag, fmt::format("'{}' should be MxNxK", line));
    sizes.push_back({sides[0], sides[1], sides[2]});
  }
  if (sizes.empty() || sizes.size() > kMaxGroups)
    reject(flag, fmt::format("a group has from 1 to {} sizes, as in '[64x32x16][8x8x8]'", kMaxGroups));
  return sizes;
}

std::vector<GemmSpec::Size> sizes_of_group(const Problem& problem) {
  const bool is_uniform = problem.has("m") || problem.has("n") || problem.has("k") || problem.has("num_groups");
  if (int{is_uniform} + int{problem.has("problem-sizes")} + int{problem.has("problem-sizes-file")} > 1)
    reject("problem-sizes", "give only one of it, --problem-sizes-file, and --m, --n and --k with --num_groups");
  if (is_uniform) {
    for (const char* name : {"m", "n", "k", "num_groups"}) {
      if (!problem.has(name)) reject(name, "equal groups need all of --m, --n, --k and --num_groups");
    }
    const auto groups = static_cast<std::size_t>(problem.integer("num_groups"));
    if (groups > kMaxGroups) reject("num_groups", fmt::format("the most is {}", kMaxGroups));
    return {groups, {problem.integer("m"), problem.integer("n"), problem.integer("k")}};
  }
  if (!problem.has("problem-sizes-file")) return parse_sizes(problem.text("problem-sizes"), "problem-sizes");
  const std::optional<std::string> text = read_file(problem.text("problem-sizes-file"));
  if (!text) refuse("cannot read {}: {}", problem.text("problem-sizes-file"), last_system_error());
  return parse_sizes(*text, "problem-sizes-file");
}

Workload make_products(const Problem& problem, const Setting& setting, std::vector<GemmSpec::Size> sizes) {
  const GemmSpec spec(problem, setting, std::move(sizes));
  Workload workload = spec.workload(setting);
  workload.job = [spec, problem](const Site& site, const Views& views) {
    return site.provider == kOurs ? our_gemm_job(spec, problem, site, views) : peer_gemm_job(spec, site, views);
  };
  return workload;
}

Workload make_gemm(const Problem& problem, const Setting& setting) {
  return make_products(problem, setting, {{problem.integer("m"), problem.integer("n"), problem.integer("k")}});
}

Workload make_grouped(const Problem& problem, const Setting& setting) {
  return make_products(problem, setting, sizes_of_group(problem));
}

}  // namespace

std::vector<Operation> gemm_operations() {
  const Argument kind =
      inert("gemm_kind", Kind::Choice, "universal", {"universal", "gemm", "batched", "array", "grouped"});
  const Argument epilogue{"epilogue", Kind::Text, "",
                          "Such as 'gelu(acc + bias) + skip'. Names that start with bias are [n], others [m, n]"};
  const std::vector<Argument> sizes = {kind, extent("m", "Rows of A and D"), extent("n", "Columns of B and D"),
                                       extent("k", "Columns of A")};
  const std::vector<Argument> groups = {{"problem-sizes", Kind::Texts, "", "'[MxNxK][MxNxK]...'"},
                                        {"problem-sizes-file", Kind::Text, "", "A file with an MxNxK to a line"}};
  const std::vector<Argument> equal_groups = {{"m", Kind::Integer, "", "Of each product", {}, {"problem-size::m"}},
                                              {"n", Kind::Integer, "", "Likewise", {}, {"problem-size::n"}},
                                              {"k", Kind::Integer, "", "Likewise", {}, {"problem-size::k"}},
                                              {"num_groups", Kind::Integer, "", "Products of that size"},
                                              kind};
  const std::vector<Argument> blocks = {{"scale_vec_size_m", Kind::Integer, "1", "The rows of A that share a scale"},
                                        {"scale_vec_size_n", Kind::Integer, "", "The columns of B: 1, or as along k"},
                                        {"scale_vec_size_k", Kind::Integer, "128", "The elements along k"}};
  return {{"gemm", "D = epilogue(alpha A B + beta C)",
           joined({sizes, operand_arguments(), schedule_arguments(), tile_arguments(), {epilogue}}), make_gemm, true},
          {"grouped_gemm", "Products of different sizes, in one launch",
           joined({groups, operand_arguments(), tile_arguments(), equal_groups}), make_grouped, true},
          {"blockwise_gemm", "A product of fp8 with a scale for each block",
           joined({sizes, blocks, operand_arguments(), schedule_arguments(), tile_arguments()}), make_gemm}};
}

}  // namespace tw::profile
