#include "harness/suite.hpp"

#include <algorithm>
#include <cstdio>
#include <future>

#include "harness/checks.hpp"
#include "runtime/tuning/choose.hpp"
#include "support/report.hpp"
#include "tilewright/warnings.hpp"

namespace tw::bench {
namespace {

constexpr std::string_view kUsage = R"(Run it from the root of the repository.
  WORDS...       only the rows whose name contains one of these
  --list         names the rows
  --verbose      prints every configuration, not only the best
  --kernels DIR  takes add.tc, softmax.tc and matmul.tc from there instead of from examples/
)";

Work work_of(const Stream& stream, const Contest& contest, std::size_t config) {
  std::vector<Call> calls;
  for (const std::vector<Arg>& arguments : contest.arguments) {
    calls.push_back(contest.kernel.bind(arguments).pin(config));
    calls.back().prepare(stream);
  }
  const Grid grid = contest.grid(contest.kernel.configs()[config]);
  return [stream, calls, grid](int call) { calls[call % calls.size()].launch(stream, grid); };
}

std::string speeds(const Contest& contest, const Times& times) {
  return fmt::format("{:.1f} us, {:.1f} {}; {} {:.1f}", times.ours * 1e6, contest.amount / times.ours, contest.unit,
                     contest.peer_name, contest.amount / times.peer);
}

}  // namespace

int Suite::main(int argc, char** argv, const std::function<void(Suite&)>& rows) {
  // A run that hangs or is stopped still shows the rows before.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  set_warning_handler([](std::string_view message) { fmt::print("warning: {}\n", message); });
  Suite suite;
  try {
    suite.parse(argc, argv);
    const double seconds = seconds_of([&] { rows(suite); });
    if (suite.only_list_) return 0;
    fmt::print("{} targets met, {} missed, {} failures, in {:.0f} s\n", suite.met_, suite.missed_, suite.failed_,
               seconds);
    return suite.failed_ > 0 || suite.reported_ == 0 ? 1 : 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

void Suite::parse(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    if (word == "--verbose" || word == "-v") {
      verbose_ = true;
    } else if (word == "--list") {
      only_list_ = true;
    } else if (word == "--kernels" && i + 1 < argc) {
      kernel_folder_ = argv[++i];
    } else if (word.starts_with('-')) {
      refuse("usage: {} [OPTION]... [WORDS]...\n{}", argv[0], kUsage);
    } else {
      filters_.push_back(word);
    }
  }
}

Module Suite::module(const std::string& file, Constants constants) const {
  return Module::load(kernel_folder_ + '/' + file, std::move(constants));
}

void Suite::row(const std::string& name, const std::function<void()>& measure) {
  const auto is_in_name = [&](const std::string& words) { return name.find(words) != std::string::npos; };
  if (!filters_.empty() && std::none_of(filters_.begin(), filters_.end(), is_in_name)) return;
  if (only_list_) return fmt::print("{}\n", name);
  row_ = name;
  try {
    measure();
  } catch (const std::exception& error) {
    fail(error.what());
  }
}

void Suite::run(const Stream& stream, const Contest& contest) {
  const std::span<const Config> configs = contest.kernel.configs();
  const int copies = static_cast<int>(contest.arguments.size());
  std::vector<std::future<Work>> compiles;
  for (std::size_t config = 0; config < configs.size(); ++config) {
    compiles.push_back(std::async(std::launch::async, work_of, stream, std::cref(contest), config));
  }
  for (const auto& compile : compiles) compile.wait();

  Work best;
  std::string best_label;
  double best_ratio = 0;
  for (std::size_t config = 0; config < configs.size(); ++config) {
    const std::string label = tuning::name_of(configs[config]);
    try {
      const Work work = compiles[config].get();
      fill_with_nan(stream, contest.output);
      work(0);
      stream.synchronize();
      contest.check();
      // A card that is still cold would flatter the first configuration.
      if (!best && !stream.device().uses_host_memory()) compare(stream, work, contest.peer, copies, 6, 0.025);
      const Times times = compare(stream, work, contest.peer, copies, 4, 0.008);
      const double ratio = times.peer / times.ours;
      if (verbose_) fmt::print("    {:<42} {:.3f}  {}\n", label, ratio, speeds(contest, times));
      if (ratio > best_ratio) std::tie(best, best_label, best_ratio) = std::tie(work, label, ratio);
    } catch (const std::exception& error) {
      fail(fmt::format("{}: {}", label, error.what()));
    }
  }
  if (!best) return;
  // Timing the winner afresh keeps the luck that made it win out of the result.
  const Times times = compare(stream, best, contest.peer, copies, 12, 0.025);
  report(times.peer / times.ours, "", true, contest.target, fmt::format("{}; {}", speeds(contest, times), best_label));
}

void Suite::report(double value, std::string_view unit, bool at_least, double target, std::string_view details) {
  const bool met = at_least ? value >= target : value <= target;
  if (target != 0) ++(met ? met_ : missed_);
  if (reported_++ == 0)
    fmt::print("\n| {:<38} | Result    | Target             | Details |\n|---|---|---|---|\n", "Work");
  const std::string goal =
      target == 0 ? "" : fmt::format("{} {}{}", at_least ? ">=" : "<=", target, met ? "" : ", **missed**");
  fmt::print("| {:<38} | {:6.3f} {:<2} | {:<18} | {} |\n", row_, value, unit, goal, details);
}

void Suite::fail(std::string_view cause) {
  constexpr std::size_t kMostShown = 600;
  ++failed_;
  fmt::print("{:<38} FAILED: {}\n", row_, cause.substr(0, kMostShown));
}

}  // namespace tw::bench
