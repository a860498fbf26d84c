#include "tilewright/cuda_module.hpp"

#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "operator_call.hpp"
#include "runtime/plans/operands.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

using Sides = std::array<std::int64_t, 3>;

Arg to_arg(OperatorCall& call, nb::handle value, std::string_view name, bool is_written) {
  if (value.is_none()) return nullptr;
  if (is_written && Framework::of(value) != nullptr) return call.output(value, name).view;
  const Operand operand = call.operand(value, name);
  return operand.tensor() != nullptr ? Arg(*operand.tensor()) : runtime::number_argument(*operand.number());
}

void launch(const CudaKernel& kernel, const Sides& grid, const Sides& block, int shared_bytes,
            const nb::tuple& values) {
  OperatorCall call;
  const std::span<const CudaParameter> parameters = kernel.parameters();
  std::vector<Arg> args;
  for (const nb::handle value : values) {
    const std::size_t i = args.size();
    const bool is_written = i < parameters.size() && parameters[i].is_pointer && !parameters[i].is_const;
    args.push_back(to_arg(call, value, fmt::format("#{}", i + 1), is_written));
  }
  const CudaLaunch size = {{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shared_bytes};
  call.run([&](const Stream& stream) { kernel.launch(stream, size, args); });
}

std::vector<std::string> parameter_types(const CudaKernel& kernel) {
  std::vector<std::string> types;
  for (const CudaParameter& parameter : kernel.parameters()) types.push_back(parameter.type);
  return types;
}

CudaModule compile(std::string source, std::vector<std::string> options, std::vector<std::string> exports,
                   std::string path) {
  return CudaModule(std::move(source), {std::move(options), std::move(exports), std::move(path)});
}

const Submodule kCudaModule("cuda_module", [](nb::module_& module) {
  using Released = nb::call_guard<WithoutGil>;
  nb::class_<CudaKernel>(module, "Kernel").def("launch", launch).def("parameter_types", parameter_types);
  nb::class_<CudaModule>(module, "Module").def("kernel", &CudaModule::kernel, Released());
  module.def("compile", compile, Released());
});

}  // namespace
}  // namespace tw::python
