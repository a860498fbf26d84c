#include "profile/profile.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include "invocation.hpp"
#include "measure/blas.hpp"
#include "measure/cublas_lt.hpp"
#include "profile/plan.hpp"
#include "profile/report/outputs.hpp"
#include "progress.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/parallel.hpp"
#include "runtime/gpu/driver.hpp"
#include "stray_access.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

/// Kernels are compiled side by side, between timings, for so many problems at a time.
constexpr std::size_t kProblemsPerCompile = 64;

volatile std::sig_atomic_t received_signal = 0;

/// The first Ctrl-C lets the row end and the reports be written. The second ends the tool at once.
void catch_interrupts() {
  for (const int number : {SIGINT, SIGTERM}) {
    struct sigaction action {};
    action.sa_handler = [](int received) { received_signal = received; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

Device device_of(const Options& options) {
  try {
    return Device::named(options.device);
  } catch (const CallError& error) {
    reject("device", error.what());
  }
}

/// Loads it, or throws an Error.
std::string library_of(const std::string& peer) {
  return peer == kCublas ? measure::CublasProduct::library_name() : measure::BlasProduct::library_name();
}

/// Those that are asked for and can run here, so that one command suits every machine.
std::vector<std::string> usable_peers(const Operation& operation, const Options& options, Device device) {
  std::vector<std::string> peers;
  for (const std::string& peer : options.peers) {
    try {
      if (!operation.has_peers) throw Unsupported("it has no " + operation.name);
      if (device.kind() != (peer == kCublas ? Device::Kind::Cuda : Device::Kind::Cpu))
        throw Unsupported("it does not run on " + device.name());
      if (const std::string library = library_of(peer); library.find("unoptimized") != std::string::npos) {
        warn(fmt::format("the peer is {}: install OpenBLAS for a fair one", library));
      }
      peers.push_back(peer);
    } catch (const Error& error) {
      warn(fmt::format("{} is left out: {}", peer, error.what()));
    }
  }
  return peers;
}

std::string command_of(const std::vector<std::string>& words) {
  const auto quoted = [](const std::string& word) {
    if (word.find_first_of(" \t\n\"'`$&|;<>()[]{}*?!#~\\") == std::string::npos) return word;
    std::string text = "'";
    for (const char character : word) text += character == '\'' ? "'\\''" : std::string(1, character);
    return text + '\'';
  };
  return "tilewright profile " + join(words, quoted, " ");
}

void enumerate(const Trials& trials, const std::vector<Problem>& problems) {
  std::set<std::string> listed;
  for (const Problem& problem : problems) {
    const Row row = trials.describe(problem, 0).front();
    if (row.disposition != kNotRun) refuse("{}", row.note);
    if (listed.insert(row.name).second) tool::print(row.name + '\n');
  }
}

void compile_ahead(const Trials& trials, std::span<const Problem> problems,
                   const std::function<void()>& show_progress) {
  const auto compile = [&](std::size_t index) {
    const std::optional<Job> job = received_signal == 0 ? trials.rehearse(problems[index]) : std::nullopt;
    try {
      if (job && job->compile) job->compile();
    } catch (const Error&) {
      return;  // Its row will meet the same fault, and tell it.
    }
  };
  runtime::in_parallel(problems.size(), compile, [&](std::size_t) { show_progress(); });
}

void sweep(const Trials& trials, const std::vector<Problem>& problems, const Options& options, Report& report,
           Outputs& outputs) {
  tool::ProgressBar bar;
  const bool runs = options.mode != "dry_run";
  for (std::size_t index = 0; index < problems.size() && received_signal == 0; ++index) {
    const double done = static_cast<double>(index) / static_cast<double>(problems.size());
    if (runs && index % kProblemsPerCompile == 0) {
      const auto batch = std::span(problems).subspan(index, std::min(kProblemsPerCompile, problems.size() - index));
      compile_ahead(trials, batch, [&] { bar.show(done, "compiling"); });
    }
    bar.show(done, fmt::format("problem {} of {}", index + 1, problems.size()));
    const auto number = static_cast<std::int64_t>(index + 1);
    const std::vector<Row> rows =
        runs ? trials.run(problems[index], number, report.roofs) : trials.describe(problems[index], number);
    // Ctrl-C also ends any compiler that was running, which is no fault of the row's.
    if (received_signal != 0 && rows.front().disposition == kFailed) break;
    bar.erase();
    report.rows.insert(report.rows.end(), rows.begin(), rows.end());
    outputs.add(rows);
  }
}

bool is_success(const Report& report, const Options& options) {
  const auto is_wrong = [&](const Row& row) {
    return row.is_wrong() || (options.verification.required && row.disposition == kNotVerified);
  };
  const auto has_run = [](const Row& row) { return row.provider == kOurs && row.status == kSuccess; };
  return std::ranges::none_of(report.rows, is_wrong) && std::ranges::any_of(report.rows, has_run);
}

bool redraw(const Options& options) {
  const Report report = read_json(options.output.from_json);
  Outputs outputs(report, options.output, {});
  for (const std::span<const Row> rows : report.by_problem()) outputs.add(rows);
  outputs.finish();
  return is_success(report, options);
}

bool run_all(const Operation& operation, const std::vector<Problem>& all, const Options& options,
             const std::string& command) {
  const Device device = device_of(options);
  // cuBLAS expects a current context, as any CUDA program has.
  std::optional<runtime::cu::ContextScope> context;
  if (!device.uses_host_memory())
    context.emplace(runtime::cu::driver(),
                    runtime::cu::primary_context(runtime::Access::backend(device).traits.memory));
  const std::vector<std::string> peers = usable_peers(operation, options, device);
  const Trials trials(operation, options, device, peers);
  const std::vector<Problem> problems = select_kernels(trials, all, options);
  if (options.mode == "enumerate") {
    enumerate(trials, problems);
    return true;
  }

  Report report{operation.name, fmt::format("{}: {}", device.name(), device.description()), command,
                options.output.tags};
  report.libraries[kOurs] = "Tilewright " TILEWRIGHT_VERSION;
  if (!peers.empty()) {
    report.peer = peers.front();
    report.libraries[report.peer] = library_of(report.peer);
  }
  std::vector<Row> preview;
  for (const std::int64_t index : sample(std::ssize(problems), 256))
    preview.push_back(trials.describe(problems[index], 0).front());
  choose_columns(operation, problems, preview, report);

  Outputs outputs(report, options.output, preview);
  catch_interrupts();
  const tool::StrayAccessReport stray_accesses;
  sweep(trials, problems, options, report, outputs);
  outputs.finish();
  if (received_signal != 0) std::raise(received_signal);
  return is_success(report, options);
}

}  // namespace

bool profile(const std::vector<std::string>& words) {
  const Options options = parse_options(words);
  if (options.shows_version) {
    tool::print("tilewright " TILEWRIGHT_VERSION "\n");
    return true;
  }
  if (options.shows_devices) {
    tool::info();
    return true;
  }
  Operation operation = find_operation(options);
  if (options.shows_help) {
    tool::print(help_for(operation));
    return true;
  }
  const std::vector<Problem> problems = problems_of(operation, options);
  return options.output.from_json.empty() ? run_all(operation, problems, options, command_of(words)) : redraw(options);
}

}  // namespace tw::profile
