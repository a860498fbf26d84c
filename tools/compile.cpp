#include <algorithm>
#include <chrono>
#include <cstdio>

#include "aot/export.hpp"
#include "invocation.hpp"
#include "ir/text.hpp"
#include "passes/pipeline.hpp"
#include "runtime/bound_program.hpp"
#include "runtime/codegen.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/kernel_state.hpp"
#include "runtime/report.hpp"
#include "runtime/system.hpp"

namespace tw::tool {
namespace {

using runtime::Access;

/// Each source line that has remarks, with them below it.
std::string explain_lines(Remarks remarks) {
  const auto place = [](const Remark& remark) {
    return std::pair(remark.loc.file != nullptr ? std::string_view(remark.loc.file->path) : "", remark.loc.line);
  };
  std::stable_sort(remarks.begin(), remarks.end(), [&](const auto& a, const auto& b) { return place(a) < place(b); });
  std::string text;
  const Remark* previous = nullptr;
  for (const Remark& remark : remarks) {
    const Loc& loc = remark.loc;
    if (loc.file != nullptr && (previous == nullptr || place(*previous) != place(remark))) {
      text += fmt::format("{}:{}: {}\n", loc.file->path, loc.line, runtime::trimmed(line_of(loc.file->text, loc.line)));
    }
    text += fmt::format("    {}\n", remark.text);
    previous = &remark;
  }
  return text;
}

std::string explain_gpu_resources(const LaunchPlan& plan, const std::string& log) {
  std::string text = fmt::format("threads: {}\nshared memory: {} bytes\n", plan.threads, plan.shared_bytes);
  if (plan.blocks_per_multiprocessor > 0) {
    text += fmt::format("persistent blocks: {} for each multiprocessor{}\n", plan.blocks_per_multiprocessor,
                        plan.pairs ? ", in pairs" : "");
  }
  if (plan.blocks > 1) text += fmt::format("blocks for each program: {}\n", plan.blocks);
  if (!plan.tensor_maps.empty()) text += fmt::format("tensor maps: {}\n", plan.tensor_maps.size());
  const runtime::Resources used = runtime::parse_resources(log);
  return text + fmt::format("registers: {}\nspills: {} bytes stored, {} bytes loaded\nstack: {} bytes\n{}",
                            used.registers, used.spill_store_bytes, used.spill_load_bytes, used.stack_bytes,
                            used.notes);
}

/// Reports on standard error what --dump-passes and --time-passes ask for.
class PassLog {
 public:
  explicit PassLog(const CompileRequest& request) : request_(request) {}

  void dump(std::string_view step, const ir::Function& output) const {
    if (request_.dump_passes) fmt::print(stderr, "// after {}\n{}\n", step, ir::print(output));
  }

  void time(std::string_view step, double seconds) const {
    if (request_.time_passes) fmt::print(stderr, "{:9.3f} ms  {}\n", seconds * 1e3, step);
  }

  template <class Step>
  auto timed(std::string_view name, Step step) const {
    const auto start = std::chrono::steady_clock::now();
    auto result = step();
    time(name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    return result;
  }

  passes::PassObserver observer() const {
    return [this](std::string_view pass, const ir::Function& output, double seconds) {
      dump(pass, output);
      time(pass, seconds);
    };
  }

 private:
  const CompileRequest& request_;
};

}  // namespace

void compile(KernelRequest kernel, const CompileRequest& request) {
  kernel.arch = request.arch;
  if (request.emit == "aot") return aot::write_export(kernel, request);
  const PassLog log(request);
  const runtime::BoundProgram bound = log.timed("front end", [&] {
    const Invocation invocation(kernel);
    const bool suits_any = !invocation.has_arguments() && !Access::state(invocation.kernel()).specializer;
    return suits_any ? runtime::BoundProgram(invocation.kernel())
                     : runtime::BoundProgram(invocation.bind_without_memory());
  });
  const runtime::Program& program = bound.program();
  const runtime::Knowledge knowledge = bound.knowledge();

  log.dump("the front end", program.to_compile());
  const ir::Function optimized = passes::optimize(passes::finish(program.to_compile(), log.observer()), log.observer());

  const bool for_gpu = request.arch != 0;
  const runtime::Target target = for_gpu ? runtime::Target{Device::Kind::Cuda, request.arch}
                                         : runtime::Target{.kind = Device::Kind::Cpu, .isa = cpu::host_isa()};
  runtime::Generated generated;
  if (request.emit != "ir" || request.explain) {
    generated = log.timed("back end", [&] {
      return runtime::generate(optimized, knowledge, program.options(), target, request.emit == "schedule");
    });
  }
  runtime::Assembled assembled;
  if (request.emit == "ptx" || request.emit == "binary" || (request.explain && for_gpu)) {
    assembled = log.timed(for_gpu ? "NVRTC" : "C compiler",
                          [&] { return runtime::assemble(generated.source, program.options(), target); });
  }

  std::string product;
  if (request.emit == "ir") product = ir::print(optimized);
  if (request.emit == "schedule") product = generated.schedule;
  if (request.emit == "source") product = generated.source;
  if (request.emit == "ptx") product = assembled.ptx;
  if (request.emit == "binary") product = assembled.binary;
  if (request.output.empty()) {
    print(product);
  } else if (!runtime::write_file(request.output, product)) {
    runtime::refuse("cannot write {}: {}", request.output, runtime::last_system_error());
  }

  if (!request.explain) return;
  const LaunchPlan& plan = generated.variant.plan;
  const std::string explanation = explain_lines(generated.remarks) +
                                  (for_gpu ? explain_gpu_resources(plan, assembled.log)
                                           : fmt::format("scratch: {} bytes for each thread\n", plan.scratch_bytes));
  if (request.emit.empty() || !request.output.empty()) {
    print(explanation);
  } else {
    fmt::print(stderr, "{}", explanation);
  }
}

}  // namespace tw::tool
