// How the compiler's own time and memory grow with a kernel. It needs no GPU, NVRTC or C compiler.
//
//   scaling_bench [WORD [FACTOR]]   only the rows with that word, from FACTOR times their usual size
#include <algorithm>
#include <array>
#include <ctime>

#include "passes/pipeline.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "scaling/heap.hpp"
#include "scaling/kernels.hpp"
#include "support/text.hpp"

namespace tw::bench {
namespace {

/// The front end, the passes, and the code generators for the CPU and for sm_90, in ms; then the heap, in KB.
using Costs = std::array<double, 5>;

/// The processor's time, which other processes do not disturb as they do the clock's.
double milliseconds_of(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

/// Nothing is launched, so it needs no memory.
TensorView buffer_at(std::uintptr_t address) {
  return {Device::cpu(), reinterpret_cast<void*>(address), f32, {1 << 30}};
}

Costs compile_once(const std::string& source, const std::string& path) {
  const std::array<Arg, 3> args = {buffer_at(1UL << 40), buffer_at(2UL << 40), 4096};
  std::optional<runtime::BoundProgram> bound;
  ir::Function optimized;
  const auto generate = [&](const runtime::Target& target) {
    return milliseconds_of([&] { runtime::generate(optimized, bound->knowledge(), {}, target); });
  };
  const Context::Scope fresh{Context()};
  take_peak_heap();
  return {milliseconds_of([&] { bound.emplace(Module::parse(source, {}, path).kernel("k").bind(args)); }),
          milliseconds_of([&] { optimized = passes::optimize(passes::finish(bound->program().lowered())); }),
          generate({.kind = Device::Kind::Cpu, .isa = cpu::host_isa()}), generate({Device::Kind::Cuda, 90}),
          static_cast<double>(take_peak_heap()) / 1e3};
}

Costs least_costs(const Direction& direction, int size) {
  constexpr int kRuns = 3;
  const std::string source = direction.source(size);
  Costs least = compile_once(source, direction.path);
  for (int run = 1; run < kRuns; ++run) {
    const Costs costs = compile_once(source, direction.path);
    std::ranges::transform(least, costs, least.begin(), [](double a, double b) { return std::min(a, b); });
  }
  return least;
}

void print_row(const Direction& direction, int size) {
  const Costs usual = least_costs(direction, size);
  const Costs large = least_costs(direction, 10 * size);
  fmt::print("| {}, {} → {} |", direction.name, size, 10 * size);
  for (int i = 0; i < count(usual); ++i)
    fmt::print(" {0:.{3}f} → {1:.{3}f} ({2:.0f}×) |", usual[i], large[i], large[i] / usual[i],
               i + 1 < count(usual) ? 1 : 0);
  fmt::print("\n");
}

}  // namespace
}  // namespace tw::bench

int main(int argc, char** argv) {
  const std::string_view word = argc > 1 ? argv[1] : "";
  const int factor = argc > 2 ? tw::parse_number<int>(argv[2]).value_or(1) : 1;
  fmt::print(
      "| What grows | Front end, ms | Passes, ms | To C, ms | To CUDA, ms | Heap, KB |\n|---|---|---|---|---|---|\n");
  int status = 0;
  for (const tw::bench::Direction& direction : tw::bench::directions()) {
    if (direction.name.find(word) == std::string::npos) continue;
    try {
      tw::bench::print_row(direction, factor * direction.usual_size);
    } catch (const tw::Error& error) {
      fmt::print(stderr, "{}: {}\n", direction.name, error.what());
      status = 1;
    }
  }
  return status;
}
