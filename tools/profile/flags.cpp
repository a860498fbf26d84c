#include "profile/flags.hpp"

#include <algorithm>
#include <cctype>

#include "profile/cutlass_names.hpp"
#include "profile/report/report.hpp"
#include "support/files.hpp"
#include "support/report.hpp"
#include "values.hpp"

namespace tw::profile {
namespace {

using Value = const FlagValue&;

std::vector<FlagValue> items_of(Value list) {
  std::vector<FlagValue> items;
  for (const std::string_view item : split(list.text, ',')) items.push_back({list.flag, std::string(item)});
  return items;
}

void add_kernel(Options& options, std::string_view pattern) {
  pattern = trimmed(pattern);
  if (pattern.empty()) return;
  if (std::optional<Problem> flags = flags_of_cutlass_name(pattern))
    return options.cutlass_kernels.push_back(std::move(*flags));
  options.kernels.emplace_back(pattern);
}

void add_kernels(Options& options, Value list) {
  for (const FlagValue& item : items_of(list)) add_kernel(options, item.text);
}

void ignore_kernels(Options& options, Value list) {
  for (const FlagValue& item : items_of(list)) {
    if (!trimmed(item.text).empty()) options.ignored_kernels.emplace_back(trimmed(item.text));
  }
}

void add_kernels_of_file(Options& options, Value file) {
  std::optional<std::string> text = read_file(file.path());
  if (!text) refuse("cannot read {}: {}", file.text, last_system_error());
  if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  for (const std::string_view line : split(*text, '\n')) add_kernel(options, line);
}

void add_providers(Options& options, Value list) {
  for (FlagValue item : items_of(list)) {
    for (char& character : item.text)
      character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    const std::string name = item.one_of({kOurs, "cutlass", kCublas, kBlas});
    if ((name == kCublas || name == kBlas) && std::ranges::count(options.peers, name) == 0)
      options.peers.push_back(name);
  }
}

void add_tags(Options& options, Value list) {
  Assignments& tags = options.output.tags;
  for (const FlagValue& item : items_of(list)) {
    const auto tag = item.assignment(':');
    if (std::ranges::count(tags, tag.first, &Assignments::value_type::first) > 0)
      reject(list.flag, fmt::format("'{}' is given twice", tag.first));
    tags.push_back(tag);
  }
}

/// cutlass_profiler takes a GPU's number.
void set_device(Options& options, Value value) {
  options.device = (parse_number<int>(value.text) ? "cuda:" : "") + value.text;
}

void set_seed(Options& options, Value value) {
  const auto seed = parse_number<std::uint64_t>(value.text);
  if (!seed) reject(value.flag, fmt::format("'{}' should be an integer, 0 or more", value.text));
  options.seed = *seed;
}

void check_verifiers(Options& /*options*/, Value list) {
  for (const FlagValue& item : items_of(list)) item.one_of({"host", "device", "cublas", "cudnn", "cutlass", "*"});
}

/// For what is always so here.
void accept_boolean(Options& /*options*/, Value value) { value.boolean(); }

// clang-format off
FlagGroup work_flags() {
  return {"What to profile", {
    {"operation", "NAME|FILE", "An operation of the library, or a kernel's file (gemm)", [](Options& o, Value v) { o.operation = v.path(); }},
    {"device", "D", "auto, cpu, cuda[:N], interp, sim:sm_80 or sim:sm_90", set_device},
    {"devices", "N", "The same as --device=cuda:N", [](Options& o, Value v) { o.device = fmt::format("cuda:{}", v.count()); }},
    {"providers", "LIST", "Adds cublas or blas, timed in turns with ours", add_providers},
    {"problems", "FILE.csv", "A problem for each row, under headings that name the operation's flags", [](Options& o, Value v) { o.problem_list = v.path(); }},
    {"mode", "MODE", "profile or trace; dry_run lists the rows, and enumerate their kernels", [](Options& o, Value v) { o.mode = v.one_of({"profile", "trace", "dry_run", "enumerate"}); }},
    {"kernels", "PATTERNS", "A row for each tile whose name matches, '*' for all; or the names of CUTLASS's kernels", add_kernels},
    {"kernels-file", "FILE", "The same, a pattern to a line", add_kernels_of_file},
    {"ignore-kernels", "PATTERNS", "Leaves those out", ignore_kernels},
    {"dist", "KIND,KEY:VALUE...", "uniform, gaussian, sequential or identity; whole numbers unless scale:-1", [](Options& o, Value v) { o.distribution = Distribution::parse(v.text); }},
    {"seed", "N", "For the data and for rand: lists (2019)", set_seed},
    {"initialization-enabled", "", "With false, the inputs are zeros", [](Options& o, Value v) { o.initializes = v.boolean(); }},
    {"initialization", "", "The same", [](Options& o, Value v) { o.initializes = v.boolean(); }},
    {"device-info", "", "Lists the devices", [](Options& o, Value v) { o.shows_devices = v.boolean(); }},
    {"version", "", "Prints the release", [](Options& o, Value v) { o.shows_version = v.boolean(); }},
    {"help", "", "This text, with the flags of the operation", [](Options& o, Value v) { o.shows_help = v.boolean(); }},
  }};
}

FlagGroup timing_flags() {
  return {"Timing", {
    {"profiling-enabled", "", "With false, rows are only verified", [](Options& o, Value v) { o.timing.enabled = v.boolean(); }},
    {"warmup-iterations", "N", "Untimed calls (10, or fewer if they are long)", [](Options& o, Value v) { o.timing.warmup_iterations = v.count(); }},
    {"profiling-iterations", "N", "Timed calls; 0 fills the duration (0)", [](Options& o, Value v) { o.timing.iterations = v.count(); }},
    {"profiling-duration", "MS", "For each provider (60)", [](Options& o, Value v) { o.timing.duration_seconds = v.real() / 1e3; }},
    {"min-iterations", "N", "However long they take (4)", [](Options& o, Value v) { o.timing.min_iterations = v.count(); }},
    {"sleep-duration", "MS", "A pause before each row (0)", [](Options& o, Value v) { o.timing.sleep_seconds = v.count() / 1e3; }},
    {"use-cuda-graphs", "", "By default, for work under 50 us", [](Options& o, Value v) { o.timing.use_graphs = v.boolean(); }},
    {"workspace-count", "N", "Copies of the operands to rotate through; 0 makes three times the cache (0)", [](Options& o, Value v) { o.timing.copies = v.count(); }},
    {"llc-capacity", "KIB", "The size of that cache", [](Options& o, Value v) { o.timing.cache_bytes = std::int64_t{1024} * v.count(); }},
    {"roofline", "", "With false, the device's limits are not measured", [](Options& o, Value v) { o.measures_roofline = v.boolean(); }},
  }};
}

FlagGroup verification_flags() {
  return {"Verification", {
    {"verification-enabled", "", "With false, rows are not_verified", [](Options& o, Value v) { o.verification.enabled = v.boolean(); }},
    {"verification-required", "", "Makes not_verified a failure", [](Options& o, Value v) { o.verification.required = v.boolean(); }},
    {"epsilon", "E", "Replaces the derived tolerance with |a - b| < E (|a| + |b|); 0 demands equality", [](Options& o, Value v) { o.verification.epsilon = v.real(); }},
    {"nonzero-floor", "F", "With --epsilon, the least that |a| + |b| counts for (1/256)", [](Options& o, Value v) { o.verification.nonzero_floor = v.real(); }},
    {"save-workspace", "WHEN", "never, incorrect or always: saves the operands as .npy files", [](Options& o, Value v) { o.verification.save_workspace = v.one_of({"never", "incorrect", "always"}); }},
    {"plant-error", "", "Spoils one element of our result, to show that it is caught", [](Options& o, Value v) { o.verification.plants_error = v.boolean(); }},
  }};
}

FlagGroup output_flags() {
  return {"Output", {
    {"output", "NAME", "Saves rows in NAME.OPERATION.csv as they finish", [](Options& o, Value v) { o.output.csv = v.path(); }},
    {"append", "", "Adds to that file", [](Options& o, Value v) { o.output.append = v.boolean(); }},
    {"tags", "COLUMN:TEXT,...", "Leading columns", add_tags},
    {"json", "FILE", "Saves rows as JSON as they finish", [](Options& o, Value v) { o.output.json = v.path(); }},
    {"junit-output", "NAME", "Writes NAME.OPERATION.junit.xml", [](Options& o, Value v) { o.output.junit = v.path(); }},
    {"report", "FILE.html", "Writes one page with charts and all rows", [](Options& o, Value v) { o.output.html = v.path(); }},
    {"chart", "FILE.svg", "Writes the chart of speed against size", [](Options& o, Value v) { o.output.chart = v.path(); }},
    {"from-json", "FILE", "Runs nothing, and takes the rows of an earlier --json", [](Options& o, Value v) { o.output.from_json = v.path(); }},
    {"verbose", "", "With false, no table is printed", [](Options& o, Value v) { o.output.verbose = v.boolean(); }},
    {"sort-results-flops-per-sec", "", "Prints the table at the end, the fastest row last", [](Options& o, Value v) { o.output.sort_by_speed = v.boolean(); }},
    {"sort-results-flops-per-byte", "", "Likewise, by arithmetic intensity", [](Options& o, Value v) { o.output.sort_by_intensity = v.boolean(); }},
    {"sort-results", "", "The same", [](Options& o, Value v) { o.output.sort_by_intensity = v.boolean(); }},
  }};
}

FlagGroup kernel_file_flags() {
  return {"For a kernel's file, beside its arguments as NAME=VALUES", {
    {"grid", "X[,Y[,Z]]", "Expressions, as for run", [](Options& o, Value v) { o.kernel_file.grid = v.text; }},
    {"kernel", "NAME", "If the file has several", [](Options& o, Value v) { o.kernel_file.kernel = v.text; }},
    {"define", "NAME=VALUES", "A macro; also -D", [](Options& o, Value v) { o.kernel_file.defines.push_back(v.assignment('=')); }},
    {"let", "NAME=VALUES", "A number that is no parameter, for sizes and the grid", [](Options& o, Value v) { o.kernel_file.variables.push_back(v.assignment('=')); }},
    {"include", "DIR", "For #include and import; also -I", [](Options& o, Value v) { o.kernel_file.include_dirs.push_back(v.path()); }},
    {"config", "NAME=VALUE,...", "A configuration; of several, each row takes the fastest", [](Options& o, Value v) { o.kernel_file.configs.push_back(tool::parse_config(v.text)); }},
    {"flops", "EXPRESSION", "The work of a launch (0)", [](Options& o, Value v) { o.kernel_file.flops = v.text; }},
    {"bytes", "EXPRESSION", "Its traffic (the size of all buffers)", [](Options& o, Value v) { o.kernel_file.bytes = v.text; }},
    {"expect", "NAME=FILE.npy", "What a buffer should hold, instead of what the interpreter makes", [](Options& o, Value v) { o.kernel_file.expected_files.push_back(v.assignment('=')); }},
  }};
}

FlagGroup inert_flags() {
  return {"Taken from cutlass_profiler, with no effect", {
    {"verification-providers", "LIST", "The reference is always the host's", check_verifiers},
    {"initialization-provider", "WHERE", "device and host give the same data", [](Options&, Value v) { v.one_of({"device", "host"}); }},
    {"library-algo-mode", "MODE", "cuBLAS always runs its first choice", [](Options&, Value v) { v.one_of({"default"}); }},
    {"print-kernel-before-running", "", "The progress bar shows the problem", accept_boolean},
    {"report-not-run", "", "Always so", accept_boolean},
    {"error-on-no-match", "", "Always so", accept_boolean},
    {"error-if-nothing-is-profiled", "", "Always so", accept_boolean},
  }};
}
// clang-format on

}  // namespace

const std::vector<FlagGroup>& common_flags() {
  static const std::vector<FlagGroup> groups = {work_flags(),   timing_flags(),      verification_flags(),
                                                output_flags(), kernel_file_flags(), inert_flags()};
  return groups;
}

}  // namespace tw::profile
