#include "runtime/kernel/interpreted.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/effects.hpp"
#include "runtime/access.hpp"
#include "runtime/plans/capture.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// A copy keeps its address modulo this.
constexpr Bits kAlignment = 256;

/// The host's copy of tensors that overlap.
struct Mirror {
  Bits first_byte;
  Bits end_byte;
  std::vector<int> params;
  std::vector<std::byte> memory;
  Bits shift = 0;  ///< From an address of the device to that of its copy.
};

std::vector<Mirror> mirrors_of(const Signature& signature, const Arguments& arguments) {
  std::vector<int> order(arguments.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int param) { return arguments.extents[param].first_byte; });
  std::vector<Mirror> mirrors;
  for (const int param : order) {
    const Extent& extent = arguments.extents[param];
    if (extent.state == Extent::State::Unbounded)
      signature.reject(param, "the interpreter cannot copy what a GPU's address points at; pass a tensor");
    if (extent.first_byte == extent.end_byte) continue;
    if (mirrors.empty() || mirrors.back().end_byte <= extent.first_byte) mirrors.push_back({extent.first_byte, 0});
    mirrors.back().end_byte = std::max(mirrors.back().end_byte, extent.end_byte);
    mirrors.back().params.push_back(param);
  }
  return mirrors;
}

void run(Program& program, const GridSize& grid, const Arguments& arguments) {
  program.executable(interpreter_backend(), knowledge_of(arguments))
      .run({nullptr, grid, arguments.values, 1, arguments.extents});
}

void* at(Bits address) { return reinterpret_cast<void*>(address); }

}  // namespace

void interpret(Program& program, const Signature& signature, const Stream& stream, const GridSize& grid,
               const Arguments& arguments) {
  if (stream.device().uses_host_memory()) return run(program, grid, arguments);
  const analysis::MemoryEffects effects = analysis::memory_effects(program.lowered());
  if (effects.elsewhere.reads || effects.elsewhere.writes)
    refuse("{} follows addresses that are no arguments, so the interpreter cannot run it on a GPU's tensors",
           signature.kernel_name());
  if (is_capturing(stream)) refuse("{} runs on the interpreter, which a graph cannot capture", signature.kernel_name());

  Backend& gpu = backend_of(stream);
  std::vector<Mirror> mirrors = mirrors_of(signature, arguments);
  std::vector<Bits> values(arguments.values.begin(), arguments.values.end());
  std::vector<Extent> extents(arguments.extents, arguments.extents + values.size());
  for (Mirror& mirror : mirrors) {
    mirror.memory.resize(mirror.end_byte - mirror.first_byte + kAlignment);
    mirror.shift = (reinterpret_cast<Bits>(mirror.memory.data()) - mirror.first_byte + kAlignment - 1) & -kAlignment;
    for (const int param : mirror.params) {
      for (Bits* address : {&values[param], &extents[param].first_byte, &extents[param].end_byte})
        *address += mirror.shift;
    }
    gpu.copy(stream.native(), at(mirror.first_byte + mirror.shift), at(mirror.first_byte),
             mirror.end_byte - mirror.first_byte);
  }
  stream.synchronize();

  const auto copy_back = [&] {
    for (int param = 0; param < count(values); ++param) {
      const Extent& copy = extents[param];
      if (!effects.of_params[param].writes || copy.first_byte == copy.end_byte) continue;
      gpu.copy(stream.native(), at(arguments.extents[param].first_byte), at(copy.first_byte),
               copy.end_byte - copy.first_byte);
    }
    stream.synchronize();
  };
  try {
    run(program, grid, {values, extents.data()});
  } catch (const KernelError&) {
    copy_back();
    throw;
  }
  copy_back();
}

}  // namespace tw::runtime
