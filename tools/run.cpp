#include <map>

#include "invocation.hpp"
#include "progress.hpp"
#include "runtime/tuning/choose.hpp"
#include "stray_access.hpp"
#include "support/report.hpp"
#include "support/scalar.hpp"
#include "tilewright/timing.hpp"

namespace tw::tool {
namespace {

struct Buffer {
  Array layout;  ///< Without its bytes.
  Tensor tensor;

  Array download() const {
    Array array = layout;
    array.bytes.resize(tensor.size() * size_of(tensor.dtype()));
    tensor.read(tensor.device(), array.bytes.data(), array.bytes.size());
    return array;
  }
};

Buffer make_buffer(Device device, const BufferValue& value, std::uint64_t seed) {
  Array array = array_of(value, false);
  const std::string bytes = std::exchange(array.bytes, {});
  if (value.distribution) return {array, Tensor::filled(device, array.dtype, array.shape, *value.distribution, seed)};
  if (value.path.empty()) return {array, Tensor::zeros(device, array.dtype, {array.size()})};
  const Tensor tensor = Tensor::empty(device, array.dtype, {array.size()});
  tensor.write(device, bytes.data(), bytes.size());
  return {array, tensor};
}

/// A heading, then the elements in memory order, with a line for each run along the fastest axis.
std::string listing(const std::string& name, const Array& array) {
  std::string text = fmt::format("{}: {}[{}]{}\n", name, name_of(array.dtype), join(array.shape),
                                 array.column_major ? ", by columns" : "");
  std::int64_t per_line = 1;
  if (!array.shape.empty()) per_line = array.column_major ? array.shape.front() : array.shape.back();
  const std::int64_t size = array.size();
  for (std::int64_t i = 0; i < size; ++i) {
    text += format_scalar(array.dtype, read_scalar(array.dtype, &array.bytes[i * size_of(array.dtype)]));
    text += (i + 1) % per_line == 0 ? '\n' : ' ';
  }
  return text;
}

void show(const TuningProgress& progress) {
  using Step = TuningProgress::Step;
  if (progress.step == Step::Compiled) return;
  const std::string outcome = progress.step == Step::Skipped
                                  ? fmt::format("skipped: {}", progress.reason.substr(0, progress.reason.find('\n')))
                                  : fmt::format("{:.2f} us", progress.seconds * 1e6);
  fmt::print(stderr, "{}{}: {}\n", progress.step == Step::Chosen ? "fastest: " : "", progress.candidate, outcome);
}

/// Tunes the call if it has several configurations, and returns the one that it will run.
const Config& tune(const Call& call, Device device, const GridFunction& grid, const RunRequest& request) {
  TuningSettings settings = tuning_settings();
  settings.enabled &= !request.no_tuning;
  settings.progress = [bar = std::make_shared<ProgressBar>()](const TuningProgress& progress) {
    bar->show(progress.fraction, fmt::format("tuning {}: {}", progress.kernel, progress.candidate));
    if (progress.step == TuningProgress::Step::Chosen) bar->erase();
  };
  if (request.show_tuning) settings.progress = show;
  set_tuning_settings(settings);
  return call.prepare(device, grid);
}

}  // namespace

void run(const KernelRequest& kernel, const RunRequest& request) {
  const Invocation invocation(kernel);
  const Device device = Device::named(request.device);
  std::map<std::string, Buffer> buffers;
  const Call call = invocation.bind([&](const std::string& name, const BufferValue& value) -> TensorView {
    const std::uint64_t seed = request.seed + invocation.kernel().slot(name).index;
    return buffers.emplace(name, make_buffer(device, value, seed)).first->second.tensor;
  });

  const auto buffer_named = [&](const std::string& name) -> const Buffer& {
    if (!buffers.contains(name)) refuse("'{}' is no buffer argument, so it cannot be saved or printed", name);
    return buffers.at(name);
  };
  for (const auto& save : request.saves) buffer_named(save.first);
  for (const std::string& name : request.prints) buffer_named(name);

  const GridFunction grid_of = [&](const Call&, const Config& config) { return invocation.grid(request.grid, config); };
  // A wrong --grid is told before all else. That of a Triton kernel may need constants that its arguments decide.
  if (!has_extension(kernel.file, ".py")) grid_of(call, invocation.kernel().configs().front());
  // Compiling comes first, so that a fault of the compiler is not blamed on the kernel.
  call.prepare(device);
  const StrayAccessReport stray_accesses;
  const Config& config = tune(call, device, grid_of, request);
  const Grid grid = grid_of(call, config);
  call.launch(device, grid);
  device.synchronize();
  for (const auto& [name, path] : request.saves) write_npy(path, buffer_named(name).download());
  for (const std::string& name : request.prints) print(listing(name, buffer_named(name).download()));

  if (!request.bench) return;
  const Timing timing = do_bench(device, [&] { call.launch(device, grid); });
  print(fmt::format("{} on {}: median {:.2f} us, least {:.2f} us, p20 {:.2f} us, p80 {:.2f} us, {} runs{}\n",
                    invocation.kernel().name(), device.name(), timing.median * 1e6, timing.min * 1e6, timing.p20 * 1e6,
                    timing.p80 * 1e6, timing.runs,
                    invocation.kernel().configs().size() > 1 ? ", with " + tuning::name_of(config) : ""));
}

}  // namespace tw::tool
