#pragma once

#include "cuda/compile.hpp"
#include "helpers/lowering.hpp"
#include "sim/simulator.hpp"

namespace tw::test {

/// Each pointer gets a buffer of zeros. A pointer that `arguments` names starts that many bytes into it.
inline sim::Counters simulate(const std::string& source, Arguments arguments, int arch = 90, int programs = 1,
                              const CodegenOptions& options = {}) {
  struct alignas(256) Buffer {
    std::array<char, 1 << 18> bytes;
  };
  const ir::Function function = optimized(source);
  std::vector<Buffer> buffers(function.params.size());
  std::vector<Bits> values;
  for (const ir::Value* param : function.body().args) {
    std::int64_t& value = arguments[function.params[param->position].name];
    if (param->type.is_pointer()) value += reinterpret_cast<std::int64_t>(&buffers[param->position]);
    values.push_back(value);
  }
  Facts facts = facts_for(function, arguments);
  const cuda::Compiled compiled = cuda::compile(function, facts, options, arch);
  return sim::run(compiled.kernel, compiled.plan, {programs, 1, 1}, values);
}

}  // namespace tw::test
