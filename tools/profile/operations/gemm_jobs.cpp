// A product by the library, by cuBLASLt and by the system's BLAS.
#include <algorithm>

#include "measure/blas.hpp"
#include "measure/cublas_lt.hpp"
#include "profile/operations/gemm.hpp"
#include "profile/report/report.hpp"
#include "support/report.hpp"
#include "tilewright/gemm.hpp"

namespace tw::profile {
namespace {

/// The arguments of tw::gemm.
struct GemmCall {
  TensorView d;
  TensorView a;
  TensorView b;
  GemmOptions options;
  std::vector<Tensor> tables;  ///< Behind `options.arrays`.
};

int small_integer(const Problem& problem, std::string_view name, int otherwise) {
  return static_cast<int>(std::min<std::int64_t>(problem.integer(name, otherwise), 1 << 20));
}

GemmPacking packing_of(const ElementType& type) {
  if (!type.is_packed()) return GemmPacking::None;
  return type.bits == 4 ? GemmPacking::Nibbles : GemmPacking::Bits;
}

GemmCall single_call(const GemmSpec& spec, const Problem& problem, const Views& views) {
  GemmOptions options{
      .alpha = spec.alpha,
      .beta = spec.beta,
      .epilogue = spec.epilogue,
      .a_packing = packing_of(spec.a.type),
      .b_packing = packing_of(spec.b.type),
      .allow_tf32 = spec.uses_tf32(),
      .split_k = small_integer(problem, "split_k_slices", 0),
      .split_k_mode = problem.text("split_k_mode") == "serial" ? SplitKMode::Serial : SplitKMode::Parallel};
  if (spec.beta != 0) options.c = views[kC];
  if (spec.scale_block > 0) {
    options.a_scale = views[kAScale];
    options.b_scale = views[kBScale];
    options.scale_block = small_integer(problem, "scale_vec_size_k", 0);
  }
  for (std::size_t input = 0; input < spec.inputs.size(); ++input)
    options.inputs.push_back({spec.inputs[input], views[kRoles + input]});
  return {views[kD], views[kA], views[kB], std::move(options)};
}

/// The call's own matrices become as large as any of the group, which is all that they then say.
void add_group(GemmCall& call, const GemmSpec& spec, const Stream& stream, const Views& views) {
  const auto groups = std::ssize(spec.sizes);
  std::array<std::vector<std::uint64_t>, kRoles> addresses;
  std::array<std::array<std::int64_t, 2>, kRoles> most{};
  std::vector<std::int64_t> pitches;
  std::int64_t alignment = 16;
  const std::array by_rows = {spec.a.by_rows, spec.b.by_rows, spec.c.by_rows, spec.d.by_rows};
  for (std::size_t index = 0; index < views.size(); ++index) {
    const TensorView& view = views[index];
    const std::size_t role = index % kRoles;
    addresses[role].push_back(reinterpret_cast<std::uint64_t>(view.data()));
    for (const int axis : {0, 1}) most[role][axis] = std::max(most[role][axis], view.shape()[axis]);
    pitches.push_back(view.strides()[by_rows[role] ? 0 : 1]);
    if (view.size() > 0) alignment |= pitches.back() * size_of(view.dtype());
  }
  std::vector<std::int32_t> sizes;
  for (const auto& [m, n, k] : spec.sizes)
    sizes.insert(sizes.end(), {static_cast<int>(m), static_cast<int>(n), static_cast<int>(k)});

  const auto table = [&](const auto& values, const Dims& shape) {
    const Tensor& tensor = call.tables.emplace_back(Tensor::from(stream, values));
    return TensorView(tensor.device(), tensor.data(), tensor.dtype(), shape);
  };
  const auto largest = [&](int role) {
    const auto [rows, columns] = most[role];
    // The planner may check that they do not overlap.
    void* const nowhere = reinterpret_cast<void*>(std::uintptr_t{1U + role} << 44);
    return TensorView(stream.device(), nowhere, views[role].dtype(), {rows, columns},
                      by_rows[role] ? Dims{columns, 1} : Dims{1, rows});
  };
  std::tie(call.d, call.a, call.b) = std::tuple(largest(kD), largest(kA), largest(kB));
  call.options.arrays = {
      table(addresses[kD], {groups}), table(addresses[kA], {groups}), table(addresses[kB], {groups}),          {},
      table(sizes, {groups, 3}),      table(pitches, {groups, 4}),    static_cast<int>(alignment & -alignment)};
  if (spec.beta == 0) return;
  call.options.c = largest(kC);
  call.options.arrays->c = table(addresses[kC], {groups});
}

/// `tile` with what the flags say of it. The planner's hints are for its own sides, so other sides drop them.
GemmTile asked_tile(const Problem& problem, GemmTile tile) {
  const GemmTile sides{small_integer(problem, "cta_m", tile.m), small_integer(problem, "cta_n", tile.n),
                       small_integer(problem, "cta_k", tile.k)};
  if (std::tie(sides.m, sides.n, sides.k) != std::tie(tile.m, tile.n, tile.k)) tile = sides;
  if (problem.has("warps_m") || problem.has("warps_n") || problem.has("warps_k")) {
    tile.num_warps = 1;
    for (const char* name : {"warps_m", "warps_n", "warps_k"})
      tile.num_warps *= std::min(small_integer(problem, name, 1), 64);
  }
  tile.num_stages = small_integer(problem, "stages", tile.num_stages);
  return tile;
}

/// The best that the planner has weighed among those that the flags allow, or else its first choice, altered.
GemmConfig asked_config(const Problem& problem, const GemmPlan& plan) {
  for (const GemmConfig& config : plan.candidates()) {
    if (asked_tile(problem, config.tile) == config.tile) return config;
  }
  GemmConfig config = plan.config();
  config.tile = asked_tile(problem, config.tile);
  if (!problem.has("split_k_slices")) std::tie(config.split_k, config.splits_last_wave) = std::pair(1, false);
  return config;
}

Assignments settings_of(const GemmTile& tile) {
  Assignments settings = {
      {"cta_m", std::to_string(tile.m)}, {"cta_n", std::to_string(tile.n)}, {"cta_k", std::to_string(tile.k)}};
  if (tile.num_stages > 0) settings.emplace_back("stages", std::to_string(tile.num_stages));
  if (tile.num_warps > 0) settings.emplace_back("warps_m", std::to_string(tile.num_warps));
  return settings;
}

std::vector<Assignments> other_tiles(const Problem& problem, const GemmPlan& plan) {
  std::vector<Assignments> tiles;
  for (const GemmConfig& config : plan.candidates()) {
    const bool is_allowed = asked_tile(problem, config.tile) == config.tile;
    if (is_allowed && std::ranges::count(tiles, settings_of(config.tile)) == 0)
      tiles.push_back(settings_of(config.tile));
  }
  return tiles.empty() || problem.has("warps_n") || problem.has("warps_k") ? std::vector<Assignments>(1) : tiles;
}

/// Such as "gemm_f16_f16_f32_tn".
std::string name_of(const GemmSpec& spec) {
  return fmt::format("gemm_{}_{}_{}_{}{}", spec.a.type.word, spec.b.type.word, spec.d.type.word,
                     spec.a.by_rows ? 't' : 'n', spec.b.by_rows ? 't' : 'n');
}

template <class Peer>
std::function<void()> one_after_another(std::vector<Peer> products) {
  return [products = std::move(products)] {
    for (const Peer& product : products) product.run();
  };
}

}  // namespace

Job our_gemm_job(const GemmSpec& spec, const Problem& problem, const Site& site, const Views& views) {
  GemmCall call = single_call(spec, problem, views);
  if (spec.sizes.size() > 1) add_group(call, spec, site.stream, views);
  call.options.tune = problem.is_on("tune") && !site.is_rehearsal;
  GemmPlan plan(site.stream, call.d, call.a, call.b, call.options);
  const GemmPlan planners = plan;
  if (asked_tile(problem, plan.config().tile) != plan.config().tile) {
    call.options.config = asked_config(problem, plan);
    plan = GemmPlan(site.stream, call.d, call.a, call.b, call.options);
  }

  const GemmConfig& config = plan.config();
  const GemmTile& tile = config.tile;
  Assignments choices = settings_of(tile);
  choices.insert(choices.end(), {{"accum", ElementType::of(spec.accumulator()).word},
                                 {"split_k_slices", std::to_string(config.split_k)},
                                 {"split_k_mode", config.split_k_mode == SplitKMode::Serial ? "serial" : "parallel"}});
  const Workspace workspace = site.workspace(plan.workspace_bytes());
  return {.run = [plan, workspace, stream = site.stream, tables = call.tables] { plan.launch(stream, workspace); },
          .compile = [plan] { plan.prepare(); },
          .name = fmt::format("{}_{}_{}x{}x{}{}{}", kOurs, name_of(spec), tile.m, tile.n, tile.k,
                              tile.num_warps > 0 ? fmt::format("_w{}", tile.num_warps) : "",
                              tile.num_stages > 0 ? fmt::format("_s{}", tile.num_stages) : ""),
          .label = config.to_string(),
          .choices = std::move(choices),
          .alternatives = [problem, planners] { return other_tiles(problem, planners); }};
}

Job peer_gemm_job(const GemmSpec& spec, const Site& site, const Views& views) {
  if (!spec.epilogue.empty()) throw Unsupported("it takes no epilogue");
  if (spec.a.type.is_packed() || spec.b.type.is_packed()) throw Unsupported("it takes no packed type");
  std::vector<measure::CublasProduct> on_gpu;
  std::vector<measure::BlasProduct> on_cpu;
  for (std::size_t first = 0; first < views.size(); first += kRoles) {
    const measure::Product product{views[first + kD], views[first + kA],
                                   views[first + kB], spec.beta != 0 ? std::optional(views[first + kC]) : std::nullopt,
                                   spec.alpha,        spec.beta,
                                   spec.uses_tf32()};
    if (site.provider == kCublas) on_gpu.emplace_back(site.stream, product);
    if (site.provider == kBlas) on_cpu.emplace_back(product);
  }
  return {.run = site.provider == kCublas ? one_after_another(on_gpu) : one_after_another(on_cpu),
          .name = site.provider + '_' + name_of(spec)};
}

}  // namespace tw::profile
