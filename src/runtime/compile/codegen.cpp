#include "runtime/compile/codegen.hpp"

#include "cuda/compile.hpp"
#include "cuda/thread/printer.hpp"
#include "front/ptx/emulate.hpp"
#include "passes/passes.hpp"
#include "passes/pipeline.hpp"
#include "runtime/compile/size_limit.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/host/c_compiler.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

Generated generate_here(const ir::Function& optimized, const Knowledge& knowledge, const CodegenOptions& options,
                        const Target& target, bool print_schedule) {
  if (target.kind != Device::Kind::Cuda && ir::contains(optimized.body(), ir::OpKind::InlinePtx)) {
    return generate(passes::optimize(front::emulate_inline_ptx(optimized)), knowledge, options, target, print_schedule);
  }
  Facts facts(knowledge.known, knowledge.are_disjoint, knowledge.longest_side);
  const std::optional<ir::Function> bounded = passes::bound_program_ids(optimized, facts);
  const ir::Function& function = bounded ? *bounded : optimized;
  Generated generated;
  Variant& variant = generated.variant;
  if (target.kind == Device::Kind::Cpu) {
    cpu::Compiled compiled = cpu::compile(function, facts, options, target.isa);
    variant = {std::move(compiled.plan), cpu::kEntryName};
    generated.source = std::move(compiled.source);
    generated.remarks = std::move(compiled.remarks);
  } else {
    cuda::Compiled compiled = cuda::compile(function, facts, options, target.arch, print_schedule);
    variant = {std::move(compiled.plan), cuda::thread::entry_name(compiled.kernel.name)};
    generated.remarks = std::move(compiled.remarks);
    generated.schedule = std::move(compiled.schedule);
    if (target.kind == Device::Kind::Cuda) {
      generated.source = cuda::thread::print(compiled.kernel);
    } else {
      variant.threads = std::make_shared<const cuda::thread::Kernel>(std::move(compiled.kernel));
    }
  }
  variant.plan.guard = facts.guard();
  variant.plan.cooperative = options.cooperative;
  return generated;
}

}  // namespace

Generated generate(const ir::Function& optimized, const Knowledge& knowledge, const CodegenOptions& options,
                   const Target& target, bool print_schedule) {
  // The checks are not the author's operations.
  if (!options.checked) require_compilable_size(optimized);
  Generated generated;
  passes::with_stack_for(optimized,
                         [&] { generated = generate_here(optimized, knowledge, options, target, print_schedule); });
  return generated;
}

Assembled assemble(const std::string& source, const CodegenOptions& options, const Target& target) {
  if (target.kind == Device::Kind::Cpu) return {compile_c(source, cpu::compiler_flags(options, target.isa))};
  NvrtcOutput output = compile_cuda(source, target.arch, options.fuse_multiply_add);
  return {std::move(output.cubin), std::move(output.ptx), std::move(output.log)};
}

bool has_compiler(Device::Kind device) {
  if (device != Device::Kind::Cuda) return device != Device::Kind::Cpu || !find_c_compiler().empty();
  try {
    return !nvrtc_version().empty();
  } catch (const BackendError&) {
    return false;
  }
}

std::string toolchain_identity(const CodegenOptions& options, const Target& target) {
  if (target.kind == Device::Kind::Cuda) return fmt::format("sm_{} {}", target.arch, nvrtc_identity(target.arch));
  return fmt::format("{} {} {}", cpu::name_of(target.isa), c_compiler_identity(),
                     join(cpu::compiler_flags(options, target.isa)));
}

}  // namespace tw::runtime
