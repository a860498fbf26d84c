#include "launch.hpp"

#include "ir/text.hpp"
#include "passes/pipeline.hpp"
#include "runtime/access.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/compile/explain.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/kernel/bound_program.hpp"

namespace tw::python {

nb::dict inspect(const Launch& launch) {
  std::string ir_text;
  runtime::Generated generated;
  runtime::Assembled assembled;
  std::string explanation;
  {
    const WithoutGil released;
    const runtime::BoundProgram bound(launch.call);
    const runtime::Program& program = bound.program();
    const runtime::Target target = runtime::backend_of(launch.stream).target();
    const ir::Function optimized = passes::optimize(passes::finish(program.to_compile()));
    ir_text = ir::print(optimized);
    if (target.kind != Device::Kind::Interpreter)
      generated = runtime::generate(optimized, bound.knowledge(), program.options(), target);
    if (target.kind == Device::Kind::Cuda) assembled = runtime::assemble(generated.source, program.options(), target);
    explanation = runtime::explain(generated, assembled, target);
  }
  const runtime::Resources used = runtime::parse_resources(assembled.log);
  nb::dict found;
  found["ir"] = to_str(ir_text);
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
