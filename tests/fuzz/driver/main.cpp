// Long runs of the differential fuzzer.
#include <getopt.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>

#include "cuda/thread/printer.hpp"
#include "fuzz/engine/campaign.hpp"
#include "npy.hpp"
#include "runtime/gpu/nvrtc.hpp"

namespace tw::fuzz {
namespace {

constexpr const char* kUsage = R"(usage: tilewright_fuzz [OPTION]... [FILE]...
  FILE              a kernel that the fuzzer printed or saved, to check instead of generating any
  --first N         the first seed (0)
  --count N         how many programs (100)
  --device NAME     may be repeated (sim:sm_80 and sim:sm_90); interp runs the optimized IR
  --family NAME     any, general or products (any)
  --threads N       worker threads (1)
  --shrink N        attempts to shrink the first failure of each kind (500)
  --max-failures N  stops after this many (10)
  --save FOLDER     writes each failure's kernel and data, and the command that runs them, to FOLDER/SEED
  --checked         compiles the programs in checked mode, which must report nothing
  --nvrtc           also compiles what the simulators run
  --show            prints the programs instead of running them
)";

struct Request {
  Campaign campaign;
  std::string folder;
  std::vector<std::string> files;
  bool shows = false;
};

template <class Number>
Number number(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || text.starts_with('-')) {
    throw CallError(fmt::format("'{}' is no count", text));
  }
  return value;
}

Family family_named(std::string_view name) {
  if (name == "general") return Family::General;
  if (name == "products") return Family::Products;
  if (name != "any") throw CallError(fmt::format("there is no family '{}'", name));
  return Family::Any;
}

void compile_with_nvrtc(const cuda::thread::Kernel& kernel) {
  runtime::compile_cuda(cuda::thread::print(kernel), kernel.arch, false);
}

Request parse(int argc, char** argv) {
  static constexpr option kOptions[] = {{"first", required_argument, nullptr, 'f'},
                                        {"count", required_argument, nullptr, 'c'},
                                        {"device", required_argument, nullptr, 'd'},
                                        {"family", required_argument, nullptr, 'F'},
                                        {"threads", required_argument, nullptr, 't'},
                                        {"shrink", required_argument, nullptr, 's'},
                                        {"max-failures", required_argument, nullptr, 'm'},
                                        {"save", required_argument, nullptr, 'S'},
                                        {"checked", no_argument, nullptr, 'C'},
                                        {"nvrtc", no_argument, nullptr, 'n'},
                                        {"show", no_argument, nullptr, 'p'},
                                        {}};
  Request request;
  Campaign& campaign = request.campaign;
  for (int key = 0; (key = getopt_long(argc, argv, "", kOptions, nullptr)) != -1;) {
    switch (key) {
      case 'f': campaign.first_seed = number<std::uint64_t>(optarg); break;
      case 'c': campaign.programs = number<int>(optarg); break;
      case 'd': campaign.devices.push_back(Device::named(optarg)); break;
      case 'F': campaign.family = family_named(optarg); break;
      case 't': campaign.threads = number<std::uint8_t>(optarg); break;
      case 's': campaign.shrink_attempts = number<int>(optarg); break;
      case 'm': campaign.max_failures = number<int>(optarg); break;
      case 'S': request.folder = optarg; break;
      case 'C': campaign.checked = true; break;
      case 'n': campaign.hook = compile_with_nvrtc; break;
      case 'p': request.shows = true; break;
      default: throw CallError("the command line is wrong");
    }
  }
  request.files.assign(argv + optind, argv + argc);
  if (campaign.devices.empty()) campaign.devices = {Device::named("sim:sm_80"), Device::named("sim:sm_90")};
  return request;
}

/// The tool gives each pointer a buffer of its own, so a failure that needs aliases shows only in the fuzzer.
void save(const Finding& finding, const std::filesystem::path& folder) {
  const Sample& sample = finding.sample;
  const CodegenOptions& options = sample.options;
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "generated.tc") << to_text(sample);
  std::string command = fmt::format("tilewright run generated.tc --no-fma --grid {},{},{} --max-multiprocessors {}",
                                    sample.grid[0], sample.grid[1], sample.grid[2], sample.multiprocessors);
  if (options.num_warps > 0) command += fmt::format(" --num-warps {}", options.num_warps);
  if (options.num_stages > 0) command += fmt::format(" --num-stages {}", options.num_stages);
  if (options.num_blocks > 0) command += fmt::format(" --num-blocks {}", options.num_blocks);
  if (options.min_blocks > 0) command += fmt::format(" --min-blocks {}", options.min_blocks);
  if (options.path_of_arch > 0) command += fmt::format(" --path-of-arch {}", options.path_of_arch);
  if (options.schedule > 0) command += fmt::format(" --schedule {}", options.schedule);
  if (options.force_sm80_path) command += " --force-sm80-path";
  if (options.checked) command += " --checked";
  const Image image(sample);
  for (const Argument& argument : sample.arguments) {
    if (argument.buffer < 0) {
      command += fmt::format(" {}={}", argument.name, format_scalar(argument.type, argument.value));
      continue;
    }
    const Buffer& buffer = sample.buffers[argument.buffer];
    const int size = size_of(buffer.type);
    const auto first = image.bytes.begin() + image.offsets[argument.buffer];
    tool::write_npy(folder / (argument.name + ".npy"), {buffer.type,
                                                        {buffer.skew + buffer.elements},
                                                        false,
                                                        {first - buffer.skew * size, first + buffer.elements * size}});
    command += fmt::format(" {0}={1}:{0}.npy+{2}", argument.name, name_of(buffer.type), buffer.skew + argument.value);
  }
  std::ofstream(folder / "run.sh") << command << " \"$@\"\n";
}

/// Miscompiled native code takes the process with it.
void report_crash(int signal) {
  std::array<char, 64> text = {"crashed on seed "};
  char* end = std::to_chars(text.data() + std::string_view(text.data()).size(), &text.back(), current_seed()).ptr;
  *end++ = '\n';
  _exit(write(STDERR_FILENO, text.data(), end - text.data()) < 0 ? 1 : 128 + signal);
}

void show(const Campaign& campaign) {
  for (int i = 0; i < campaign.programs; ++i) {
    Choices choices(campaign.first_seed + i);
    fmt::print("// seed {}\n{}\n", campaign.first_seed + i, to_text(generate(choices, campaign.family)));
  }
}

int replay(const Request& request) {
  int status = 0;
  for (const std::string& path : request.files) {
    const std::optional<Failure> failure =
        check(read_sample(path), request.campaign.devices, request.campaign.hook).failure;
    if (!failure) continue;
    fmt::print("{} on {}: {}\n", path, failure->device, failure->message);
    status = 1;
  }
  return status;
}

int fuzz(const Request& request) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) std::signal(signal, report_crash);
  const auto start = std::chrono::steady_clock::now();
  std::set<std::string> kinds;
  const Summary summary = run(request.campaign, [&](const Finding& finding) {
    const Failure& failure = finding.failure;
    if (kinds.insert(failure.kind).second) {
      fmt::print("{}\n", describe(finding));
    } else {
      fmt::print("seed {} on {}: {}\n", finding.seed, failure.device,
                 failure.message.substr(0, failure.message.find('\n')));
    }
    std::fflush(stdout);
    if (!request.folder.empty()) save(finding, std::filesystem::path(request.folder) / std::to_string(finding.seed));
  });
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  fmt::print("{} programs in {:.1f} s: {} failed, and {} runs were refused for lack of shared memory\n",
             summary.programs, seconds.count(), summary.findings.size(), summary.refusals);
  return summary.findings.empty() ? 0 : 1;
}

}  // namespace
}  // namespace tw::fuzz

int main(int argc, char** argv) {
  try {
    const tw::fuzz::Request request = tw::fuzz::parse(argc, argv);
    if (!request.files.empty()) return tw::fuzz::replay(request);
    if (!request.shows) return tw::fuzz::fuzz(request);
    tw::fuzz::show(request.campaign);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n{}", error.what(), tw::fuzz::kUsage);
    return 2;
  }
}
