#include "runtime/serving/bundle_file.hpp"

#include <nlohmann/json.hpp>

#include "support/hash.hpp"
#include "support/report.hpp"
#include "support/version.hpp"

namespace tw::runtime {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Detail, name, kind, sizes)

namespace {

using Json = nlohmann::json;
using Step = HostExpr::Step;

constexpr std::string_view kTag = "tilewright bundle ";
/// Version 2 has 128-bit hashes, each variant's revision, cooperative launches, limits of grids, machines' sizes and
/// prepared calls.
constexpr int kVersion = 2;

static_assert(kMultipleOf2 == 1 && kMultipleOf4 == 2 && kMultipleOf8 == 4 && kMultipleOf16 == 8 && kIsOne == 16 &&
                  kIsZero == 32 && kIsPositive == 64,
              "bundles hold these numbers");
static_assert(sizeof(GridParams) == 24 && offsetof(GridParams, first_y) == 12 && offsetof(GridParams, valid_maps) == 20,
              "the cubins in bundles take this struct");

template <class Item, class Write>
Json list_of(const std::vector<Item>& items, Write write) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(write(item));
  return list;
}

template <class Read>
auto items_of(const Json& list, Read read) {
  std::vector<decltype(read(list))> items;
  for (const Json& item : list) items.push_back(read(item));
  return items;
}

Json write_step(const Step& step) {
  if (step.kind != Step::Kind::Apply) return {step.kind == Step::Kind::Argument ? "argument" : "constant", step.value};
  return {ir::info(step.fn.fn).name, name_of(step.fn.operand), name_of(step.fn.result)};
}

Step read_step(const Json& step) {
  const std::string name = step.at(0);
  if (name == "argument") return {Step::Kind::Argument, step.at(1)};
  if (name == "constant") return {Step::Kind::Constant, step.at(1)};
  const auto type = [&](int at) { return parse_dtype(step.at(at).get<std::string>()).value(); };
  return {Step::Kind::Apply, 0, {ir::find_fn(name).value(), type(1), type(2)}};
}

Json write_map(const TensorMapPlan& map) {
  const auto write_dimension = [](const TensorMapPlan::Dimension& dimension) -> Json {
    const auto& [extent, stride, box] = dimension;
    return {{"extent", list_of(extent.steps, write_step)}, {"stride", list_of(stride.steps, write_step)}, {"box", box}};
  };
  const auto& [element_bytes, swizzle_bytes, base, dimensions] = map;
  return {{"element_bytes", element_bytes},
          {"swizzle_bytes", swizzle_bytes},
          {"base", list_of(base.steps, write_step)},
          {"dimensions", list_of(dimensions, write_dimension)}};
}

TensorMapPlan read_map(const Json& map) {
  const auto read_dimension = [](const Json& one) -> TensorMapPlan::Dimension {
    return {{items_of(one.at("extent"), read_step)}, {items_of(one.at("stride"), read_step)}, one.at("box")};
  };
  return {map.at("element_bytes"),
          map.at("swizzle_bytes"),
          {items_of(map.at("base"), read_step)},
          items_of(map.at("dimensions"), read_dimension)};
}

Json write_facts(const Guard::Argument& one) { return {one.param, one.asked, one.answers}; }
Json write_pair(const Guard::Pair& one) { return {one.first, one.second, one.disjoint}; }
Json write_limit(const Guard::GridLimit& one) { return {one.programs, one.holds}; }

Json write_plan(const LaunchPlan& plan) {
  // Naming every member makes a new one a compile error here.
  const auto& [guard, scratch_bytes, threads, shared_bytes, blocks_per_multiprocessor, pairs, tensor_maps, blocks,
               may_start_early, cooperative] = plan;
  return {{"facts", list_of(guard.arguments, write_facts)},
          {"disjoint", list_of(guard.pairs, write_pair)},
          {"grid_limits", list_of(guard.grid_limits, write_limit)},
          {"scratch_bytes", scratch_bytes},
          {"threads", threads},
          {"shared_bytes", shared_bytes},
          {"blocks_per_multiprocessor", blocks_per_multiprocessor},
          {"pairs", pairs},
          {"tensor_maps", list_of(tensor_maps, write_map)},
          {"blocks", blocks},
          {"may_start_early", may_start_early},
          {"cooperative", cooperative}};
}

LaunchPlan read_plan(const Json& plan) {
  const auto read_facts = [](const Json& one) { return Guard::Argument{one.at(0), one.at(1), one.at(2)}; };
  const auto read_pair = [](const Json& one) { return Guard::Pair{one.at(0), one.at(1), one.at(2)}; };
  const auto read_limit = [](const Json& one) { return Guard::GridLimit{one.at(0), one.at(1)}; };
  return {.guard = {items_of(plan.at("facts"), read_facts), items_of(plan.at("disjoint"), read_pair),
                    items_of(plan.value("grid_limits", Json::array()), read_limit)},
          .scratch_bytes = plan.at("scratch_bytes"),
          .threads = plan.at("threads"),
          .shared_bytes = plan.at("shared_bytes"),
          .blocks_per_multiprocessor = plan.at("blocks_per_multiprocessor"),
          .pairs = plan.at("pairs"),
          .tensor_maps = items_of(plan.at("tensor_maps"), read_map),
          .blocks = plan.at("blocks"),
          .may_start_early = plan.value("may_start_early", false),
          .cooperative = plan.value("cooperative", false)};
}

/// Empty for one that only a later release knows.
std::optional<Target> target_named(std::string_view name) {
  if (const std::optional<cpu::Isa> isa = cpu::parse_isa(name)) return Target{.kind = Device::Kind::Cpu, .isa = *isa};
  const std::optional<int> arch = name.starts_with("sm_") ? parse_number<int>(name.substr(3)) : std::nullopt;
  return arch ? std::optional(Target{Device::Kind::Cuda, *arch}) : std::nullopt;
}

Bundle read_index(const Json& index, std::string_view binaries) {
  Bundle bundle{.choices = index.at("choices"),
                .machine_sizes = index.value("machine_sizes", std::set<int>()),
                .calls = index.value("calls", PreparedCalls::All())};
  for (const Json& one : index.at("variants")) {
    const std::optional<Target> target = target_named(one.at("target").get<std::string>());
    if (!target) continue;
    Variant variant{read_plan(one.at("plan")), one.at("entry"),
                    std::string(binaries.substr(one.at("offset"), one.at("bytes")))};
    bundle.variants.push_back({one.at("kernel"),
                               {one.at("code"), one.at("source")},
                               *target,
                               std::make_shared<const Variant>(std::move(variant)),
                               one.value("revision", 0)});
  }
  return bundle;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

}  // namespace

std::string name_of(const Target& target) {
  return target.kind == Device::Kind::Cpu ? cpu::name_of(target.isa) : fmt::format("sm_{}", target.arch);
}

std::string name_of(const Guard& guard) {
  return list_of(guard.arguments, write_facts).dump() + list_of(guard.pairs, write_pair).dump() +
         list_of(guard.grid_limits, write_limit).dump();
}

std::string encode_bundle(const Bundle& bundle) {
  std::string binaries;
  const auto write_variant = [&](const BundledVariant& one) -> Json {
    const Variant& variant = *one.variant;
    binaries += variant.binary;
    return {{"kernel", one.kernel},          {"code", one.name.code},
            {"source", one.name.source},     {"target", name_of(one.target)},
            {"revision", one.revision},      {"plan", write_plan(variant.plan)},
            {"entry", variant.entry},        {"offset", binaries.size() - variant.binary.size()},
            {"bytes", variant.binary.size()}};
  };
  const Json index = {{"saved_by", release()},
                      {"variants", list_of(bundle.variants, write_variant)},
                      {"choices", bundle.choices},
                      {"machine_sizes", bundle.machine_sizes},
                      {"calls", bundle.calls}};
  const std::string body = index.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n' + binaries;
  return fmt::format("{}{}\n{}\n", kTag, kVersion, digest(body)) + body;
}

Bundle decode_bundle(std::string_view bytes, const std::string& path) {
  const std::string_view tag = take_line(bytes);
  const std::optional<int> version = tag.starts_with(kTag) ? parse_number<int>(tag.substr(kTag.size())) : std::nullopt;
  if (!version || *version < 1) refuse("{} is not a bundle of kernels", path);
  if (*version > kVersion) {
    refuse("the bundle {} has version {}, and Tilewright {} reads up to {}: upgrade, or save it with this release",
           path, *version, release(), kVersion);
  }
  const std::string_view stored_checksum = take_line(bytes);
  if (stored_checksum != (*version == 1 ? fmt::format("{:016x}", checksum_of_version_1(bytes)) : digest(bytes))) {
    refuse("the bundle {} is damaged or cut short: copy or save it again", path);
  }
  try {
    const Json index = Json::parse(take_line(bytes));
    return read_index(index, bytes);
  } catch (const std::exception& error) {
    refuse("the bundle {} cannot be read: {}", path, error.what());
  }
}

}  // namespace tw::runtime
