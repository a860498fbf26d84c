#include "profile/operation.hpp"

#include <algorithm>
#include <cctype>

#include "profile/operations/all.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::profile {
namespace {

/// "GroupedGemm" and "grouped_gemm" are one name.
std::string folded(std::string_view name) {
  std::string letters;
  for (const unsigned char character : name) {
    if (character != '_' && character != '-') letters += static_cast<char>(std::tolower(character));
  }
  return letters;
}

/// Each element of a complex tensor as two real ones.
TensorView parts_of(const TensorView& tensor) {
  if (!is_complex(tensor.dtype())) return tensor;
  std::vector<std::int64_t> shape(tensor.shape().begin(), tensor.shape().end());
  std::vector<std::int64_t> strides;
  for (const std::int64_t stride : tensor.strides()) strides.push_back(2 * stride);
  shape.push_back(2);
  strides.push_back(1);
  return {tensor.device(), tensor.data(), real_type_of(tensor.dtype()), shape, strides};
}

}  // namespace

std::function<void(const Stream&, const TensorView&)> Setting::filler(int number, const Distribution& usual) const {
  return [distribution = options.distribution.value_or(usual), seed = options.seed + number](
             const Stream& stream, const TensorView& tensor) { fill(stream, parts_of(tensor), distribution, seed); };
}

Buffer Setting::input(std::string name, DType dtype, const Dims& shape, int number) const {
  const bool is_whole = !is_float(real_type_of(dtype));
  const Distribution whole = Distribution::uniform(is_signed(dtype) ? -4 : 0, dtype == boolean ? 1 : 4, 0);
  return {std::move(name), dtype, shape, filler(number, is_whole ? whole : Distribution::gaussian(0, 1))};
}

DType Setting::dtype(const Problem& problem, std::string_view name, std::optional<DType> otherwise) const {
  const std::optional<ElementType> type = TensorFlag::parse(name, problem.text(name)).type;
  if (!type) return otherwise.value_or(device.compute_capability() > 0 ? f16 : f32);
  if (type->bits < 8 || type->is_tf32()) throw Unsupported(fmt::format("'{}' cannot be {} here", name, type->word));
  return type->dtype;
}

const std::vector<Operation>& library_operations() {
  static const std::vector<Operation> all = [] {
    std::vector<Operation> operations;
    for (const auto family : kFamilies) std::ranges::move(family(), std::back_inserter(operations));
    return operations;
  }();
  return all;
}

Operation find_operation(const Options& options) {
  if (options.operation.find_first_of("./") != std::string::npos) return kernel_file_operation(options);
  const KernelFileOptions& file = options.kernel_file;
  if (!file.arguments.empty()) {
    throw UsageError(fmt::format("'{0}={1}' is an argument for a kernel's file; for {2}, write --{0}={1}",
                                 file.arguments[0].first, file.arguments[0].second, options.operation));
  }
  if (!(file.kernel + file.grid + file.flops + file.bytes).empty() || !file.defines.empty() ||
      !file.variables.empty() || !file.expected_files.empty() || !file.include_dirs.empty() || !file.configs.empty()) {
    throw UsageError("--grid, --kernel, -D, -I, --let, --config, --flops, --bytes and --expect need --operation=FILE");
  }
  for (const Operation& operation : library_operations()) {
    if (folded(operation.name) == folded(options.operation)) return operation;
  }
  reject("operation", fmt::format("'{}' is no kernel's file, and none of {}", options.operation,
                                  join(library_operations(), [](const Operation& one) { return one.name; })));
}

}  // namespace tw::profile
