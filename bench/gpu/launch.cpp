#include "gpu/rows.hpp"
#include "harness/checks.hpp"
#include "harness/tiny_calls.hpp"
#include "runtime/gpu/gpu_kernel.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/plans/recorder.hpp"

namespace tw::bench {
namespace {

/// Short enough for the driver's queue, so that the host never waits for the GPU.
constexpr int kLaunchesInBurst = 200;

template <class Launch>
Burst burst_of(const Stream& stream, Launch launch) {
  return [&stream, launch] {
    stream.synchronize();
    const auto launch_all = [&] {
      for (int i = 0; i < kLaunchesInBurst; ++i) launch();
    };
    return seconds_of(launch_all) / kLaunchesInBurst;
  };
}

void measure_launch(Suite& suite, const Stream& stream) {
  int n = 1024;
  const Tensor x = Tensor::filled(stream, f32, {n}, Distribution::gaussian(0, 1), 1);
  const Tensor y = Tensor::filled(stream, f32, {n}, Distribution::gaussian(0, 1), 2);
  const Tensor z = Tensor::like(x);
  const Kernel add = suite.module("add.tc", {{"TYPE", f32}, {"BLOCK", n}}).kernel();
  const auto ours = [&] { add.launch(stream, 1, z, x, y, n); };

  // The peer launches the very same function, with its parameters laid out beforehand.
  const runtime::BoundProgram bound(add.bind(std::vector<Arg>{z, x, y, n}));
  const auto& loaded = static_cast<const runtime::GpuKernel&>(
      bound.program().executable(runtime::backend_of(stream), bound.knowledge()));
  std::array addresses = {z.data(), x.data(), y.data()};
  GridParams grid{.programs = {1, 1, 1}};
  std::array<void*, 5> parameters = {&addresses[0], &addresses[1], &addresses[2], &n, &grid};
  const auto bare = [&, launch = runtime::cu::driver().launch] {
    runtime::cu::check(launch(loaded.function(), 1, 1, 1, loaded.plan().threads, 1, 1, loaded.plan().shared_bytes,
                              stream.native(), parameters.data(), nullptr),
                       "launching");
  };

  for (const auto& launch : {std::function<void()>(ours), std::function<void()>(bare)}) {
    fill_with_nan(stream, z);
    launch();
    check_add(stream, z, x, y);
  }
  const Times times = take_turns(burst_of(stream, ours), burst_of(stream, bare), 400);
  suite.report(times.ours / times.peer, "", false, 1.15,
               fmt::format("{:.3f} us; cuLaunchKernel {:.3f}", times.ours * 1e6, times.peer * 1e6));
}

/// The peer launches the call's one kernel, with its parameters laid out beforehand and no tensor map.
void measure_call(Suite& suite, const Stream& stream, const TinyCall& call) {
  runtime::Recording recording = runtime::record_work(stream, nullptr, call.run);
  if (recording.steps.size() != 1 || recording.workspace_bytes > 0) throw Error("the call is more than one kernel");
  runtime::Step& step = recording.steps.front();
  const auto& loaded = static_cast<const runtime::GpuKernel&>(*step.executable);
  BlockGrid grid = loaded.plan().block_grid(step.grid, step.multiprocessors, 0).value();
  runtime::cu::EncodedMap unused{};
  std::vector<void*> parameters;
  for (Bits& value : step.values) parameters.push_back(&value);
  parameters.push_back(&grid.params);
  parameters.insert(parameters.end(), loaded.plan().tensor_maps.size(), &unused);
  const auto bare = [&, launch = runtime::cu::driver().launch] {
    runtime::cu::check(launch(loaded.function(), grid.blocks[0], grid.blocks[1], grid.blocks[2], loaded.plan().threads,
                              1, 1, loaded.plan().shared_bytes, stream.native(), parameters.data(), nullptr),
                       "launching");
  };
  const Times times = take_turns(burst_of(stream, call.run), burst_of(stream, bare), 400);
  suite.report(times.ours / times.peer, "", false, 1.25,
               fmt::format("{:.3f} us; cuLaunchKernel {:.3f}", times.ours * 1e6, times.peer * 1e6));
}

}  // namespace

void launch_rows(Suite& suite, const Stream& stream) {
  suite.row("warm launch", [&] { measure_launch(suite, stream); });
  for (const TinyCall& call : tiny_calls(stream)) {
    suite.row("warm call of " + call.name, [&] { measure_call(suite, stream, call); });
  }
}

}  // namespace tw::bench
