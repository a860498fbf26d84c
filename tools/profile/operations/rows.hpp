// What the operations on rows share.
#pragma once

#include "profile/operations/all.hpp"
#include "profile/operations/sum.hpp"

namespace tw::profile {

using Line = std::vector<double>;

/// --rows, --columns, --type and --pass.
inline std::vector<Argument> row_arguments() {
  return {size_argument("rows", 4096, "Rows"), size_argument("columns", 4096, "Elements of a row"),
          type_argument("type", "f16, bf16, f32 or f64"), pass_argument()};
}

inline Dims row_shape(const Problem& problem) { return {problem.integer("rows"), problem.integer("columns")}; }

inline Line row_of(const HostTensor& matrix, std::int64_t row) {
  return matrix.line(matrix.offset({row}), 1, matrix.shape()[1]);
}

/// About a million elements' worth.
inline std::vector<std::int64_t> sampled_rows(const HostTensor& matrix) {
  return sample(matrix.shape()[0], (1 << 20) / matrix.shape()[1]);
}

/// A workload that reads or writes each of its buffers once, with so many operations for each element of the first.
inline Workload streaming(std::vector<Buffer> buffers, double flops_each) {
  Workload workload{std::move(buffers)};
  for (const Buffer& buffer : workload.buffers) workload.bytes += buffer.size() * size_of(buffer.dtype);
  workload.flops = flops_each * workload.buffers.front().size();
  workload.choices = {{"type", ElementType::of(workload.buffers.front().dtype).word}};
  return workload;
}

}  // namespace tw::profile
