#include <chrono>
#include <cstdio>

#include "aot/export.hpp"
#include "invocation.hpp"
#include "ir/text.hpp"
#include "passes/pipeline.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/compile/explain.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tw::tool {
namespace {

using runtime::Access;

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
    const bool suits_any = !invocation.has_arguments() && Access::state(invocation.kernel()).specializer->has_types();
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
  } else if (!write_file(request.output, product)) {
    refuse("cannot write {}: {}", request.output, last_system_error());
  }

  if (!request.explain) return;
  const std::string explanation = runtime::explain(generated, assembled, target);
  if (request.emit.empty() || !request.output.empty()) {
    print(explanation);
  } else {
    fmt::print(stderr, "{}", explanation);
  }
}

}  // namespace tw::tool
