#include "launch.hpp"

#include "analysis/effects.hpp"
#include "ir/text.hpp"
#include "passes/pipeline.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/compile/explain.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"

namespace tw::python {

namespace {

runtime::Target target_of(int arch) {
  return arch != 0 ? runtime::Target{Device::Kind::Cuda, arch} : runtime::Access::backend(Device::host()).target();
}

}  // namespace

nb::tuple compile_ahead(const Launch& launch, int arch) {
  runtime::Generated generated;
  std::function<void()> finish;
  {
    const WithoutGil released;
    const runtime::BoundProgram bound(launch.call);
    const runtime::Target target = target_of(arch);
    const bool has_binary = target.kind == Device::Kind::Cpu || target.kind == Device::Kind::Cuda;
    if (has_binary && !runtime::Access::state(launch.call.kernel()).options.interpreted &&
        runtime::has_compiler(target.kind))
      generated = bound.program().start_ahead(target, bound.knowledge());
    // The user's own PTX may be wrong, which only the assembler can tell.
    if (!generated.source.empty() && ir::contains(bound.program().lowered().body(), ir::OpKind::InlinePtx)) {
      bound.program().finish_ahead(generated, target, bound.knowledge());
      generated.source.clear();
    }
    finish = [program = bound.specialization().program, generated, target, knowledge = bound.knowledge()] {
      const WithoutGil compiling;
      program->finish_ahead(generated, target, knowledge);
    };
  }
  const LaunchPlan& plan = generated.variant.plan;
  return nb::make_tuple(plan.threads, plan.shared_bytes,
                        generated.source.empty() ? nb::none() : nb::cpp_function(std::move(finish)));
}

nb::tuple effects_of(const Launch& launch) {
  const runtime::Specialization* found = nullptr;
  {
    const WithoutGil released;
    found = &runtime::Access::state(launch.call.kernel())
                 .specializer->find(runtime::Access::state(launch.call).args, 0, std::nullopt);
  }
  const analysis::MemoryEffects effects = analysis::memory_effects(found->program->lowered());
  nb::set read;
  nb::set written;
  for (int param = 0; param < count(effects.of_params); ++param) {
    // An address that comes from elsewhere may be any tensor's.
    const bool is_pointer = found->signature.parameters()[param].kind == Parameter::Kind::Pointer;
    if (effects.of_params[param].reads || (is_pointer && effects.elsewhere.reads)) read.add(found->origins[param]);
    if (effects.of_params[param].writes || (is_pointer && effects.elsewhere.writes)) written.add(found->origins[param]);
  }
  return nb::make_tuple(read, written);
}

nb::dict inspect(const Launch& launch, std::optional<int> arch) {
  std::string ir_text;
  runtime::Generated generated;
  runtime::Assembled assembled;
  std::string explanation;
  {
    const WithoutGil released;
    const runtime::BoundProgram bound(launch.call);
    const runtime::Program& program = bound.program();
    const runtime::Target target = arch ? target_of(*arch) : runtime::backend_of(launch.stream).target();
    const ir::Function optimized = passes::optimize(passes::finish(program.to_compile()));
    ir_text = ir::print(optimized);
    if (target.kind != Device::Kind::Interpreter)
      generated = runtime::generate(optimized, bound.knowledge(), program.options(), target, true);
    if (target.kind == Device::Kind::Cuda) assembled = runtime::assemble(generated.source, program.options(), target);
    explanation = runtime::explain(generated, assembled, target);
  }
  const runtime::Resources used = runtime::parse_resources(assembled.log);
  nb::dict found;
  found["ir"] = to_str(ir_text);
  found["schedule"] = to_str(generated.schedule);
  found["source"] = to_str(generated.source);
  found["ptx"] = to_str(assembled.ptx);
  found["cubin"] = nb::bytes(assembled.binary.data(), assembled.binary.size());
  found["explanation"] = to_str(explanation);
  found["threads"] = generated.variant.plan.threads;
  found["shared_bytes"] = generated.variant.plan.shared_bytes;
  found["registers"] = used.registers;
  found["spilled_bytes"] = used.spill_store_bytes;
  return found;
}

}  // namespace tw::python
