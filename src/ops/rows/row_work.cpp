#include "ops/rows/row_work.hpp"

#include <algorithm>
#include <cctype>
#include <limits>

#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "target/gpu_sizes.hpp"

namespace tw::ops {
namespace {

using Extent = RowOperand::Extent;
using Use = RowOperand::Use;

/// A shorter row would be mostly cut vectors.
constexpr int kLeastSkewedBytes = 512;

bool is_matrix(const RowOperand& operand) { return operand.extent == Extent::Matrix; }

Dims without(const Dims& dims, int axis) {
  std::vector<std::int64_t> rest(dims.begin(), dims.end());
  rest.erase(rest.begin() + axis);
  return rest;
}

void require_kind(DType type, const RowOperand& operand) {
  const bool wants_integers = operand.use == Use::ReadIntegers;
  if (wants_integers ? is_integer(type) : type == f16 || type == bf16 || type == f32 || type == f64) return;
  refuse("'{}' has the type {}, but must have {}", operand.name, name_of(type),
         wants_integers ? "an integer type" : "f16, bf16, f32 or f64");
}

std::string in_capitals(std::string_view name) {
  std::string capitals(name);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  return capitals;
}

}  // namespace

RowWork::RowWork(Device device, std::vector<RowOperand> operands, int axis, RowMemory memory)
    : device_(device),
      operands_(std::move(operands)),
      leader_(static_cast<int>(std::find_if(operands_.begin(), operands_.end(), is_matrix) - operands_.begin())),
      shape_(std::find_if(operands_.rbegin(), operands_.rend(), is_matrix)->tensor->shape()),
      axis_(checked_axis(axis, shape_.rank())),
      row_shape_(without(shape_, axis_)) {
  // The inputs go first: an output's faults may only follow from theirs.
  for (auto operand = operands_.rbegin(); operand != operands_.rend(); ++operand) {
    if (!operand->tensor) continue;
    if (operand->broadcasts) operand->tensor = broadcast_to(*operand->tensor, row_shape_, operand->name);
    check(*operand);
    if (operand->tensor->dtype() == f64) real_ = f64;
  }
  find_axes();
  // Column sums belong to fixed columns, which a skew would shift.
  if (memory != RowMemory::ColumnSums && device.compute_capability() > 0 &&
      !runtime::current_attempt(device).is_general)
    choose_skew();
  const bool has_planes = rows_[1].extent > 1;
  tiling_ = choose_row_tiling(
      device, {.width = width() + vector_ - 1,
               .rows = rows_[0].extent * rows_[1].extent * rows_[2].extent,
               .most_rows = has_planes ? cdiv(rows_[0].extent, vector_) : std::numeric_limits<int>::max(),
               .lies_crosswise = lies_crosswise_,
               .is_skewed = vector_ > 1,
               .element_bytes = size_of(operands_[leader_].tensor->dtype()),
               .real = real_,
               .memory = memory});
}

void RowWork::check(const RowOperand& operand) const {
  if (!operand.tensor) return;
  const TensorView& tensor = *operand.tensor;
  require_device(device_, tensor, operand.name);
  require_kind(tensor.dtype(), operand);
  require_shape(tensor,
                is_matrix(operand)                 ? shape_
                : operand.extent == Extent::PerRow ? row_shape_
                                                   : Dims{width()},
                operand.name);
  if (operand.use != Use::Written) return;
  require_writable(tensor, operand.name);
  for (const RowOperand& other : operands_) {
    if (&other == &operand || !other.tensor) continue;
    const bool is_in_place = is_matrix(operand) && is_matrix(other) && same_view(tensor, *other.tensor);
    if (!is_in_place) require_disjoint(tensor, operand.name, *other.tensor, other.name);
  }
}

void RowWork::find_axes() {
  for (int axis = 0; axis < shape_.rank(); ++axis) {
    Axis found{shape_[axis]};
    for (int i = 0; i < count(operands_); ++i) {
      const auto& [name, tensor, extent, use, broadcasts] = operands_[i];
      if (!tensor || extent == (axis == axis_ ? Extent::PerRow : Extent::PerColumn)) continue;
      const int own_axis = extent == Extent::PerColumn ? 0 : extent == Extent::PerRow && axis > axis_ ? axis - 1 : axis;
      found.strides[i] = tensor->strides()[own_axis];
    }
    if (axis == axis_) {
      columns_ = found;
    } else if (found.extent != 1) {
      rows_.push_back(found);
    }
  }

  const auto step = [&](const Axis& axis) { return std::abs(axis.strides[leader_]); };
  std::stable_sort(rows_.begin(), rows_.end(), [&](const Axis& a, const Axis& b) { return step(a) < step(b); });
  for (int outer = count(rows_) - 1; outer > 0; --outer) {
    Axis& inner = rows_[outer - 1];
    const auto continues = [&](std::int64_t near, std::int64_t far) { return near * inner.extent == far; };
    if (!std::equal(inner.strides.begin(), inner.strides.end(), rows_[outer].strides.begin(), continues)) continue;
    inner.extent *= rows_[outer].extent;
    rows_.erase(rows_.begin() + outer);
  }
  lies_crosswise_ = !rows_.empty() && step(rows_[0]) != 0 && step(rows_[0]) < step(columns_);
  std::stable_sort(rows_.begin() + (lies_crosswise_ ? 1 : 0), rows_.end(),
                   [](const Axis& a, const Axis& b) { return a.extent > b.extent; });
  rows_.resize(std::max(count(rows_), kGridAxes));
}

void RowWork::choose_skew() {
  const int bytes = size_of(operands_[leader_].tensor->dtype());
  if (columns_.strides[leader_] != 1 || width() * bytes < kLeastSkewedBytes) return;
  const int vector = kVectorBytes / bytes;
  // Where the first row starts within a vector, and how that changes along each axis.
  const auto skews = [&](int operand) {
    const auto address = reinterpret_cast<std::intptr_t>(operands_[operand].tensor->data());
    std::array<std::int64_t, Dims::kMaxRank> all = {address / bytes % vector};
    for (int axis = 0; axis < count(rows_); ++axis) all[axis + 1] = rows_[axis].strides[operand] & (vector - 1);
    return all;
  };
  if (skews(leader_) == decltype(skews(0)){}) return;
  vector_ = vector;
  is_skewed_alike_ = true;
  for (int i = 0; i < count(operands_); ++i) {
    if (!is_matrix(operands_[i])) continue;
    is_skewed_alike_ &=
        size_of(operands_[i].tensor->dtype()) == bytes && columns_.strides[i] == 1 && skews(i) == skews(leader_);
  }
}

Grid RowWork::grid() const {
  // The last run of rows may be too short to have each skew.
  const std::int64_t run = std::int64_t{vector_} * tiling_.rows;
  const std::int64_t groups = rows_[0].extent / run * vector_ + std::min<std::int64_t>(rows_[0].extent % run, vector_);
  return {groups, rows_[1].extent, rows_[2].extent};
}

Kernel RowWork::specialize(RowKernel kernel) const {
  Constants& constants = kernel.constants;
  constants.insert(constants.end(), {{"REAL", real_},
                                     {"ROWS", tiling_.rows},
                                     {"BLOCK", tiling_.block},
                                     {"STREAMS", tiling_.streams},
                                     {"VECTOR", vector_},
                                     {"SKEWED_ALIKE", is_skewed_alike_}});
  for (const RowOperand& operand : operands_) {
    const std::string macro = in_capitals(operand.name);
    constants.push_back({macro, operand.tensor ? operand.tensor->dtype() : real_});
    constants.push_back({"HAS_" + macro, operand.tensor.has_value()});
  }
  return library_kernel({.file = kernel.file,
                         .name = kernel.name,
                         .constants = std::move(constants),
                         .num_warps = tiling_.num_warps,
                         .num_blocks = tiling_.num_blocks,
                         .min_blocks = kernel.min_blocks});
}

std::vector<Arg> RowWork::arguments(std::int64_t launch) const {
  std::array<std::int64_t, kMaxOperands> offsets{};
  for (const Axis& axis : std::span(rows_).subspan(kGridAxes)) {
    for (int i = 0; i < kMaxOperands; ++i) offsets[i] += launch % axis.extent * axis.strides[i];
    launch /= axis.extent;
  }
  std::vector<Arg> args;
  for (int i = 0; i < count(operands_); ++i) {
    const auto& [name, tensor, extent, use, broadcasts] = operands_[i];
    args.push_back(tensor ? Arg(*tensor, offsets[i]) : Arg(nullptr));
    if (extent != Extent::PerColumn)
      args.insert(args.end(), {rows_[0].strides[i], rows_[1].strides[i], rows_[2].strides[i]});
    if (extent != Extent::PerRow) args.emplace_back(columns_.strides[i]);
  }
  args.insert(args.end(), {width(), rows_[0].extent, rows_[1].extent, rows_[2].extent});
  return args;
}

void RowWork::launch(const Stream& stream, RowKernel kernel, const Grid& grid,
                     const std::function<std::vector<Arg>(bool)>& rest) const {
  if (operands_[0].tensor->size() == 0) return;
  const Kernel specialized = specialize(std::move(kernel));
  std::int64_t launches = 1;
  for (const Axis& axis : std::span(rows_).subspan(kGridAxes)) launches *= axis.extent;
  for (std::int64_t number = 0; number < launches; ++number) {
    std::vector<Arg> args = arguments(number);
    for (const Arg& arg : rest(number == 0)) args.push_back(arg);
    specialized.launch(stream, grid, std::span<const Arg>(args));
  }
}

}  // namespace tw::ops
