#include "helpers/devices.hpp"

#include <algorithm>
#include <set>

#include "passes/pipeline.hpp"
#include "runtime/compile/codegen.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "support/process.hpp"
#include "tilewright/error.hpp"

namespace tw::test {
namespace {

/// A copy of a host vector on a device, between two margins.
class GuardedBuffer {
 public:
  GuardedBuffer(Device device, const Parameter& parameter, const HostArg& host)
      : parameter_(parameter), host_(host), memory_(Tensor::empty(device, u8, {bytes() + 2 * kMargin})) {
    if (size_of(dtype()) != host.width) {
      throw CallError("the vector for '" + parameter.name + "' has elements of the wrong size");
    }
    std::string image(memory_.size(), kPaint);
    std::copy_n(static_cast<const char*>(host.data), bytes(), image.begin() + kMargin);
    memory_.write(device, image.data(), image.size());
  }

  Arg arg() const {
    return {TensorView(memory_.device(), static_cast<char*>(memory_.data()) + kMargin, dtype(), {host_.size}),
            host_.offset};
  }

  void copy_back() const {
    std::string image(memory_.size(), 0);
    memory_.read(memory_.device(), image.data(), image.size());
    std::copy_n(image.begin() + kMargin, bytes(), static_cast<char*>(host_.data));
    image.erase(kMargin, bytes());
    EXPECT_EQ(image.find_first_not_of(kPaint), std::string::npos)
        << "the kernel wrote outside '" << parameter_.name << "'";
  }

 private:
  static constexpr std::int64_t kMargin = 256;
  static constexpr char kPaint = '\x7B';

  DType dtype() const { return parameter_.dtype ? *parameter_.dtype : host_.dtype.value(); }
  std::int64_t bytes() const { return host_.size * host_.width; }

  const Parameter& parameter_;
  const HostArg& host_;
  Tensor memory_;
};

/// Puts what a simulator has just run through the printer and NVRTC too. That is slow, so it has to be asked for.
void assemble_if_asked(Device device, const Call& call) {
  if (device.kind() != Device::Kind::Simulator || environment("TILEWRIGHT_TEST_NVRTC").empty()) return;
  if (!why_no_nvrtc().empty()) return;
  const runtime::BoundProgram bound(call, device);
  const runtime::Program& program = bound.program();
  const runtime::Target target{Device::Kind::Cuda, device.compute_capability()};
  const runtime::Generated generated = runtime::generate(passes::optimize(passes::finish(program.to_compile())),
                                                         bound.knowledge(), program.options(), target);
  static std::set<std::pair<int, std::string>> assembled;
  if (assembled.emplace(target.arch, generated.source).second)
    runtime::assemble(generated.source, program.options(), target);
}

}  // namespace

std::vector<std::string> all_devices() { return {"interp", "cpu", "sim:sm_80", "sim:sm_90", "cuda"}; }

std::string why_no_nvrtc() {
  try {
    runtime::nvrtc_version();
  } catch (const BackendError& error) {
    return error.what();
  }
  return "";
}

std::string why_absent(const std::string& device) {
  try {
    return Device::named(device).kind() == Device::Kind::Cuda ? why_no_nvrtc() : "";
  } catch (const BackendError& error) {
    return error.what();
  }
}

std::vector<std::string> present_devices() {
  std::vector<std::string> devices = all_devices();
  std::erase_if(devices, [](const std::string& device) { return !why_absent(device).empty(); });
  return devices;
}

std::string device_label(const testing::TestParamInfo<std::string>& info) {
  std::string label = info.param;
  std::replace(label.begin(), label.end(), ':', '_');
  return label;
}

void run(Device device, const Kernel& kernel, const Grid& grid, const std::vector<HostArg>& args) {
  std::vector<GuardedBuffer> buffers;
  std::vector<Arg> list;
  for (const HostArg& arg : args) {
    if (arg.scalar || list.size() >= kernel.parameters().size()) {
      list.push_back(arg.scalar.value_or(nullptr));
    } else {
      list.push_back(buffers.emplace_back(device, kernel.parameters()[list.size()], arg).arg());
    }
  }
  kernel.launch(device, grid, list);
  device.synchronize();
  for (const GuardedBuffer& buffer : buffers) buffer.copy_back();
  assemble_if_asked(device, kernel.bind(list));
}

void run(Device device, const std::string& source, const Grid& grid, const std::vector<HostArg>& args,
         const KernelOptions& options) {
  run(device, Module::parse(source).kernel({}, options), grid, args);
}

}  // namespace tw::test
