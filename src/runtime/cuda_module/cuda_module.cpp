#include "tilewright/cuda_module.hpp"

#include <algorithm>

#include "runtime/access.hpp"
#include "runtime/cuda_module/binary.hpp"
#include "runtime/gpu/gpu_module.hpp"
#include "runtime/kernel/arguments.hpp"
#include "runtime/plans/recorder.hpp"
#include "runtime/serving/warm_up.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::Access;
namespace cu = runtime::cu;

struct CudaModule::State {
  std::string source;
  CudaOptions options;
  int first_arch = 90;
  const std::shared_ptr<runtime::ContextState> context = runtime::current_context().shared_from_this();

  std::mutex mutex;  ///< Guards the rest, and its kernels' `loaded`.
  std::map<int, runtime::CudaBinary> binaries;
  std::map<const runtime::Backend*, runtime::GpuModule> loaded;
  std::map<std::string, runtime::CudaBinary::Function> functions;
  std::vector<runtime::CudaBinary> probes;  ///< Those that only gave a kernel's type, for a bundle to hold.
  std::map<cu::Handle, int> shared_bytes;   ///< What has been reserved for each function.

  runtime::CudaBinary compile(const std::vector<std::string>& kernels, int arch) const {
    const runtime::Override own(runtime::this_thread.context, context.get());
    return runtime::compile_user_cuda(source, options, kernels, arch);
  }

  const runtime::CudaBinary& binary(int arch) {
    if (!binaries.contains(arch)) binaries[arch] = compile(options.exports, arch);
    return binaries[arch];
  }

  const runtime::GpuModule& module_on(const runtime::Backend& gpu) {
    const std::string& cubin = binary(gpu.traits.arch).variant->binary;
    return loaded.try_emplace(&gpu, cu::primary_context(gpu.traits.memory), cubin).first->second;
  }
};

struct CudaKernel::State {
  struct Loaded {
    const runtime::GpuModule* module;
    cu::Handle function;
  };

  std::shared_ptr<CudaModule::State> module;
  std::string symbol;
  std::vector<CudaParameter> parameters;
  runtime::Signature signature;
  std::map<const runtime::Backend*, Loaded> loaded;

  Loaded load(const runtime::Backend& gpu, int shared_bytes) {
    const std::lock_guard lock(module->mutex);
    if (!loaded.contains(&gpu)) {
      const runtime::GpuModule& owner = module->module_on(gpu);
      loaded[&gpu] = {&owner, owner.function(symbol)};
    }
    const Loaded found = loaded[&gpu];
    // The limit is the function's, which all CudaKernels of that name share, so it is only ever raised.
    if (int& reserved = module->shared_bytes[found.function]; shared_bytes > reserved) {
      found.module->reserve_shared_bytes(found.function, shared_bytes);
      reserved = shared_bytes;
    }
    return found;
  }
};

namespace {

/// The compiler does not tell the parameters' names, so messages count them.
runtime::Signature signature_of(const std::string& name, const std::vector<CudaParameter>& parameters) {
  if (parameters.size() > runtime::kMaxParameters) {
    refuse("{} has {} parameters, and the limit is {}", name, parameters.size(), runtime::kMaxParameters);
  }
  std::vector<Parameter> described;
  described.reserve(parameters.size());
  for (const CudaParameter& parameter : parameters) {
    described.push_back({fmt::format("#{}", described.size() + 1),
                         parameter.is_pointer ? Parameter::Kind::Pointer : Parameter::Kind::Scalar,
                         parameter.dtype.value_or(u8)});
  }
  return {name, std::move(described)};
}

/// A tensor or a pointer of any type, as one of bytes.
Arg untyped(const Arg& arg) {
  void* address = reinterpret_cast<void*>(Access::bits(arg));
  if (Access::kind(arg) == Access::ArgKind::Pointer) return address;
  if (Access::kind(arg) != Access::ArgKind::Tensor) return arg;
  return TensorView(Access::device(Access::backend(arg)), address, u8, {});
}

/// The limits are those of every GPU since sm_30.
void check_size(const CudaLaunch& size) {
  constexpr int kMaxThreads = 1024;
  constexpr int kMaxBlockDepth = 64;
  constexpr int kMaxGridSide = 65535;
  const auto& [grid, block, shared_bytes] = size;
  if (std::min({grid.x, grid.y, grid.z}) < 0 || grid.x > INT32_MAX || std::max(grid.y, grid.z) > kMaxGridSide) {
    refuse("the grid {} x {} x {} does not fit: its sides are from 0 to {}, {} and {}", grid.x, grid.y, grid.z,
           INT32_MAX, kMaxGridSide, kMaxGridSide);
  }
  if (std::min({block.x, block.y, block.z}) < 1 || std::max(block.x, block.y) > kMaxThreads ||
      block.z > kMaxBlockDepth || block.x * block.y * block.z > kMaxThreads) {
    refuse("the block {} x {} x {} does not fit: it has from 1 to {} threads, and at most {} along z", block.x, block.y,
           block.z, kMaxThreads, kMaxBlockDepth);
  }
  if (shared_bytes < 0) refuse("'shared_bytes' is {}, which is negative", shared_bytes);
}

}  // namespace

CudaModule::CudaModule(std::string source, CudaOptions options) : state_(std::make_shared<State>()) {
  state_->source = std::move(source);
  state_->options = std::move(options);
  if (const int arch = Device::best().compute_capability(); arch != 0) state_->first_arch = arch;
  state_->functions = state_->binary(state_->first_arch).functions;
}

CudaKernel CudaModule::kernel(const std::string& name) const {
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  if (!state.functions.contains(name)) {
    if (name.find('<') != std::string::npos)
      refuse("'{}' is an instance of a template, so 'exports' must name it", name);
    // This binary is never loaded, so that all kernels run in the first one and share its variables.
    state.functions.merge(state.probes.emplace_back(state.compile({name}, state.first_arch)).functions);
  }
  const auto& [symbol, type] = state.functions.at(name);
  std::vector<CudaParameter> parameters = runtime::parameters_of(name, type);
  runtime::Signature signature = signature_of(name, parameters);
  return CudaKernel(std::make_shared<CudaKernel::State>(
      CudaKernel::State{state_, symbol, std::move(parameters), std::move(signature)}));
}

const std::string& CudaKernel::name() const { return state_->signature.kernel_name(); }
std::span<const CudaParameter> CudaKernel::parameters() const { return state_->parameters; }

void CudaKernel::launch(const Stream& stream, const CudaLaunch& size, std::span<const Arg> args) const {
  const runtime::Signature& signature = state_->signature;
  const runtime::Backend& backend = runtime::backend_of(stream);
  std::array<Bits, runtime::kMaxParameters> values;
  std::array<runtime::Extent, runtime::kMaxParameters> extents;
  std::array<void*, runtime::kMaxParameters> addresses;
  signature.check_count(args.size());
  if (count(args) < signature.size()) signature.reject_missing(count(args));
  for (int i = 0; i < count(args); ++i) {
    signature.bind(i, state_->parameters[i].dtype ? args[i] : untyped(args[i]), values[i], extents[i]);
    addresses[i] = &values[i];
  }
  signature.check_complete({std::span(values).first(args.size()), extents.data()}, backend);
  check_size(size);
  if (backend.traits.kind != Device::Kind::Cuda) {
    refuse("{} is CUDA C++, which runs only on a CUDA GPU, not on {}", name(), backend.traits.name);
  }
  const auto& [grid, block, shared_bytes] = size;
  if (std::min({grid.x, grid.y, grid.z}) == 0) return;

  const State::Loaded loaded = state_->load(backend, shared_bytes);
  runtime::refuse_if_recording("a CUDA C++ kernel");
  if (runtime::is_warming_up()) return;
  if (std::vector<Arg>* used = runtime::this_thread.used_tensors) used->insert(used->end(), args.begin(), args.end());
  const cu::Driver& api = cu::driver();
  const cu::ContextScope scope(api, loaded.module->context());
  loaded.module->note_capture(stream.native());
  cu::check(api.launch(loaded.function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes,
                       stream.native(), addresses.data(), nullptr),
            "launching a CUDA C++ kernel");
}

}  // namespace tw
