// The command line. Exit status: 0; 1 for a wrong kernel, input or result; 2 for a wrong command line.
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "profile/profile.hpp"
#include "support/text.hpp"
#include "tilewright/error.hpp"
#include "tilewright/warnings.hpp"
#include "values.hpp"

namespace tw::tool {
namespace {

constexpr int kWrongInput = 1;
constexpr int kWrongCommandLine = 2;

using Words = std::vector<std::string>;

/// An option whose words are each NAME=TEXT. With `implied`, a bare NAME has that text.
CLI::Option* add_assignments(CLI::App& command, const std::string& option, Assignments& into, const std::string& help,
                             const char* implied = nullptr) {
  const auto store = [&into, option, implied](const Words& words) {
    for (const std::string& word : words) {
      const std::size_t equals = word.find('=');
      if (word.empty() || equals == 0 || (equals == std::string::npos && implied == nullptr)) {
        throw CLI::ValidationError(option, fmt::format("'{}' should be NAME=VALUE", word));
      }
      into.emplace_back(word.substr(0, equals), equals == std::string::npos ? implied : word.substr(equals + 1));
    }
  };
  return command.add_option_function<Words>(option, store, help);
}

int parse_target(std::string_view text) {
  if (text == "cpu") return 0;
  // The suffix is added wherever the code needs it.
  const std::string_view name = text.substr(0, text.size() - (text.ends_with('a') ? 1 : 0));
  const int arch = name.starts_with("sm_") ? parse_number<int>(name.substr(3)).value_or(0) : 0;
  if (arch < 80) throw CLI::ValidationError("--target", fmt::format("'{}' should be cpu, or sm_80 or later", text));
  return arch;
}

/// A misspelt device is a wrong command line. One that is absent is not, and is reported when it is needed.
std::string check_device(const std::string& name) {
  try {
    Device::named(name);
  } catch (const CallError& error) {
    return error.what();
  } catch (const BackendError&) {
    return "";
  }
  return "";
}

void add_configs(CLI::App& command, std::vector<Config>& configs) {
  const auto store = [&configs](const Words& words) {
    try {
      for (const std::string& word : words) configs.push_back(parse_config(word));
    } catch (const CallError& error) {
      throw CLI::ValidationError("--config", error.what());
    }
  };
  command.add_option_function<Words>("--config", store, "A configuration; of several, run takes the fastest")
      ->type_name("NAME=VALUE,...")
      ->allow_extra_args(false);
}

void add_source_options(CLI::App& command, KernelRequest& request) {
  add_assignments(command, "-D", request.defines, "Defines a macro", "1")
      ->type_name("NAME=TEXT")
      ->allow_extra_args(false);
  add_assignments(command, "--bind", request.defines, "Gives a name in a Python file the value of an expression")
      ->type_name("NAME=TEXT")
      ->allow_extra_args(false);
  command.add_option("-I", request.include_dirs, "A folder for #include and import")
      ->type_name("DIR")
      ->allow_extra_args(false);
}

void add_kernel_options(CLI::App& command, KernelRequest& request) {
  KernelOptions& options = request.options;
  command.add_option("FILE", request.file, "The kernel's source: Triton if it ends in .py, else Tile-C")
      ->required()
      ->type_name("");
  add_assignments(command, "ARGUMENTS", request.arguments,
                  "By parameter name: n=781, x=x.npy, x=bf16:x.npy, y=f32[4096,781], x=f16[64]:uniform,min:0,max:9")
      ->type_name("NAME=VALUE");
  command.add_option("--kernel", request.kernel, "The kernel, if the file has several");
  add_source_options(command, request);
  add_configs(command, options.configs);
  command.add_option("--num-warps", options.num_warps, "Warps for each program: a hint")->check(CLI::Range(1, 32));
  command.add_option("--num-stages", options.num_stages, "Depth of load pipelines: a hint")->check(CLI::Range(1, 64));
  command.add_option("--num-blocks", options.num_blocks, "Blocks that share a program on Hopper: a hint")
      ->check(CLI::Range(1, 8));
  command.add_option("--min-blocks", options.min_blocks, "Blocks that should fit a multiprocessor: a hint")
      ->check(CLI::Range(1, 32));
  command.add_flag("--checked", options.checked, "Reports accesses outside a buffer, and on interp races too");
  command.add_flag("--force-sm80-path", options.force_sm80_path, "Uses cp.async and mma.sync on Hopper too");
  command.add_option("--path-of-arch", options.path_of_arch, "Uses only what that GPU has too, as 120 for sm_120")
      ->check(CLI::Range(80, 999));
  command.add_option("--schedule", options.schedule, "The number of a candidate that --explain lists: a hint")
      ->check(CLI::Range(1, 12));
  command.add_flag_callback(
      "--no-fma", [&options] { options.fuse_multiply_add = false; }, "Rounds every multiplication");
  command.add_option("--max-multiprocessors", options.max_multiprocessors, "The most that a persistent kernel takes")
      ->check(CLI::Range(1, 1 << 20));
}

void add_run_options(CLI::App& command, RunRequest& request) {
  command.add_option("--grid", request.grid, "Programs along each axis: 64,8 or 'cdiv(n, BLOCK)'")
      ->type_name("X[,Y[,Z]]")
      ->required();
  command.add_option("--device", request.device, "auto, cpu, cuda[:N], interp, sim:sm_80 or sim:sm_90")
      ->check(check_device);
  command.add_option("--seed", request.seed, "For distributions; each buffer adds its parameter's position");
  add_assignments(command, "--save", request.saves, "Saves a buffer after the run")
      ->type_name("NAME=OUT.npy")
      ->allow_extra_args(false);
  command.add_option("--print", request.prints, "Prints a buffer after the run")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_flag("--no-tuning", request.no_tuning, "Takes the remembered configuration, or else the first that fits");
  command.add_flag("--show-tuning", request.show_tuning, "Prints the time of each configuration, on standard error");
  command.add_flag("--bench", request.bench, "Then times the kernel, flushing the device's cache before each launch");
}

void add_compile_options(CLI::App& command, CompileRequest& request) {
  const auto set_target = [&request](const std::string& text) { request.arch = parse_target(text); };
  command.add_option_function<std::string>("--target", set_target, "cpu, sm_80, sm_90, ...")->required();
  CLI::Option* emit = command.add_option("--emit", request.emit, "What to write")
                          ->check(CLI::IsMember({"ir", "schedule", "source", "ptx", "binary", "aot"}));
  command.add_option("-o", request.output, "Where to write it, instead of standard output")
      ->type_name("OUT")
      ->needs(emit);
  command.add_flag("--explain", request.explain, "Tells what each line became, and what the kernel uses");
  command.add_flag("--dump-passes", request.dump_passes, "Prints the IR after each pass, on standard error");
  command.add_flag("--time-passes", request.time_passes, "Prints the time of each step, on standard error");
  command.add_option("--name", request.name, "For aot: what the C functions start with, instead of the kernel's name");
  command.add_option("--also", request.alternatives, "For aot: a further specialization, with these arguments changed")
      ->type_name("'NAME=VALUE ...'")
      ->allow_extra_args(false);
  command.add_flag("--general", request.adds_general,
                   "For aot: a further specialization, for any sizes and alignments");
  command.add_flag("--unaliased", request.unaliased, "For aot: promises that the buffers of a launch do not overlap");
  command.add_option("--grid", "Ignored, so that the arguments of run can be reused");
  command.callback([&request] {
    if (request.emit.empty() && !request.explain) throw CLI::RequiredError("--emit or --explain");
    const bool has_aot_options =
        !request.name.empty() || !request.alternatives.empty() || request.adds_general || request.unaliased;
    if (request.emit == "aot" ? request.explain : has_aot_options) {
      throw CLI::ValidationError("--emit",
                                 "aot takes --name, --also, --general and --unaliased, and the others --explain");
    }
    if (request.arch == 0 && (request.emit == "ptx" || request.emit == "schedule")) {
      throw CLI::ValidationError("--emit", request.emit + " needs a GPU target");
    }
  });
}

int parse_and_run(int argc, char** argv) {
  // The profiler's flags depend on the operation, and follow cutlass_profiler's syntax.
  if (argc > 1 && std::string_view(argv[1]) == "profile")
    return profile::profile({argv + 2, argv + argc}) ? 0 : kWrongInput;
  CLI::App app("Compiles and runs tile kernels, on NVIDIA GPUs and on CPUs.", "tilewright");
  app.set_version_flag("--version", "tilewright " TILEWRIGHT_VERSION);
  app.require_subcommand(1);
  KernelRequest kernel;
  RunRequest run_request;
  CompileRequest compile_request;
  CLI::App* run_command = app.add_subcommand("run", "Runs a kernel on arrays");
  add_kernel_options(*run_command, kernel);
  add_run_options(*run_command, run_request);
  CLI::App* compile_command = app.add_subcommand("compile", "Shows what a kernel compiles to; needs no GPU");
  add_kernel_options(*compile_command, kernel);
  add_compile_options(*compile_command, compile_request);
  Words paths;
  CLI::App* check_command = app.add_subcommand("check", "Lists kernels, and whatever in them is unsupported");
  check_command->add_option("PATH", paths, "Files, or folders to search for .py and .tc files")
      ->required()
      ->type_name("");
  add_source_options(*check_command, kernel);
  app.add_subcommand("profile", "Sweeps, verifies and times an operator or a kernel");
  CLI::App* cache_command = app.add_subcommand("cache", "Shows the disk cache's folder and size, or clears it");
  std::string cache_action = "show";
  cache_command->add_option("ACTION", cache_action, "clear removes the compiled kernels, but no tuning results")
      ->check(CLI::IsMember({"show", "clear"}));
  app.add_subcommand("info", "Lists the devices, the compilers and the cache");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    // An unknown word is the cause of whatever else went wrong, such as a value that lost its option.
    const Words unknown = app.remaining(true);
    if (error.get_exit_code() != 0 && !unknown.empty()) {
      const char* kind = unknown.front().starts_with('-') ? "option" : "command";
      fmt::print(stderr, "unknown {} '{}'\nRun with --help for more information.\n", kind, unknown.front());
      return kWrongCommandLine;
    }
    return app.exit(error) == 0 ? 0 : kWrongCommandLine;
  }

  if (run_command->parsed()) {
    run(kernel, run_request);
  } else if (compile_command->parsed()) {
    compile(kernel, compile_request);
  } else if (check_command->parsed()) {
    return check(paths, kernel) ? 0 : kWrongInput;
  } else if (cache_command->parsed()) {
    cache(cache_action == "clear");
  } else {
    info();
  }
  return 0;
}

}  // namespace
}  // namespace tw::tool

int main(int argc, char** argv) {
  try {
    tw::set_warning_handler([](std::string_view message) { fmt::print(stderr, "warning: {}\n", message); });
    return tw::tool::parse_and_run(argc, argv);
  } catch (const tw::KernelError& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const tw::tool::UsageError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return tw::tool::kWrongCommandLine;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return tw::tool::kWrongInput;
}
