#include "matrix_list.hpp"

#include <algorithm>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "runtime/access.hpp"
#include "support/report.hpp"

namespace tw::python {
namespace {

using runtime::Access;

struct Use {
  const TensorView* tensor;
  std::string name;
  bool is_written;
};

/// Goes up through memory, so that only neighbours are compared.
void require_separate(std::vector<Use> operands) {
  std::ranges::sort(operands, {}, [](const Use& operand) { return Access::first_byte(*operand.tensor); });
  for (auto low = operands.begin(); low != operands.end(); ++low) {
    const Bits end = Access::end_byte(*low->tensor);
    for (auto high = low + 1; high != operands.end() && Access::first_byte(*high->tensor) < end; ++high) {
      const auto [output, other] = low->is_written ? std::pair(low, high) : std::pair(high, low);
      if (output->is_written) ops::require_disjoint(*output->tensor, output->name, *other->tensor, other->name);
    }
  }
}

void check_overlaps(const MatrixLists& lists, const GemmOptions& options) {
  std::vector<Use> operands;
  for (const MatrixList* list : {&lists.a, &lists.b, &lists.c, &lists.d}) {
    for (std::size_t i = 0; i < list->size(); ++i) {
      if (list == &lists.c && ops::same_view(lists.c[i], lists.d[i])) continue;
      if (list == &lists.d) ops::require_writable(lists.d[i], list->name_at(i));
      operands.push_back({&(*list)[i], list->name_at(i), list == &lists.d});
    }
  }
  for (const auto& [name, value] : options.inputs) {
    if (value.tensor() != nullptr) operands.push_back({value.tensor(), name, false});
  }
  for (const auto& [name, scale] : {std::pair("a_scale", &options.a_scale), std::pair("b_scale", &options.b_scale),
                                    std::pair("b_zero", &options.b_zero)}) {
    if (*scale) operands.push_back({&**scale, name, false});
  }
  for (const EpilogueOutput& output : options.outputs) {
    operands.push_back({&output.tensor, fmt::format("outputs[{}]", &output - options.outputs.data()), true});
  }
  require_separate(std::move(operands));
}

template <class T>
TensorView upload(OperatorCall& call, const std::vector<T>& values, const Dims& shape) {
  const std::size_t bytes = values.size() * sizeof(T);
  const TensorView table(call.stream().device(), call.workspace(bytes).data, *dtype_of<T>(), shape);
  call.run([&](const Stream& stream) { table.write(stream, values.data(), bytes); });
  return table;
}

}  // namespace

std::string MatrixList::name_at(std::size_t i) const { return fmt::format("{}[{}]", name_, i); }

void MatrixList::add(const TensorView& matrix) {
  if (matrix.shape().rank() != 2)
    refuse("'{}' has the shape {}, which is no matrix", next_name(), to_string(matrix.shape()));
  if (size() > 0) ops::require_dtype(matrix, matrices_[0].dtype(), next_name());
  is_by_rows_ &= matrix.size() == 0 || ops::columns_of(matrix) == 1 || ops::column_stride_of(matrix) == 1;
  is_by_columns_ &= matrix.size() == 0 || ops::rows_of(matrix) == 1 || ops::row_stride_of(matrix) == 1;
  matrices_.push_back(matrix);
}

bool MatrixList::is_uniform() const {
  return std::ranges::all_of(matrices_, [&](const TensorView& matrix) {
    return matrix.shape() == matrices_[0].shape() && matrix.strides() == matrices_[0].strides();
  });
}

TensorView MatrixList::envelope() const {
  if (!is_by_rows_ && !is_by_columns_) {
    refuse(
        "the products differ in shape or strides, so the matrices of '{}' must all have contiguous rows, or all "
        "contiguous columns",
        name_);
  }
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  for (const TensorView& matrix : matrices_) {
    rows = std::max(rows, ops::rows_of(matrix));
    columns = std::max(columns, ops::columns_of(matrix));
  }
  // A pitch of 1 would not tell which way they lie.
  const Dims strides = is_by_rows_ ? Dims{columns + 2, 1} : Dims{1, rows + 2};
  return {matrices_[0].device(), nullptr, matrices_[0].dtype(), {rows, columns}, strides};
}

std::array<TensorView, 3> MatrixLists::describe(OperatorCall& call, GemmOptions& options) const {
  const bool is_uniform = a.is_uniform() && b.is_uniform() && c.is_uniform() && d.is_uniform();
  const bool is_packed = options.a_packing != GemmPacking::None || options.b_packing != GemmPacking::None;
  if (!is_uniform && (is_packed || is_complex(a[0].dtype()))) {
    refuse("the matrices in a list must have the same shape and strides if they are {}",
           is_packed ? "packed" : "complex");
  }
  const auto count = static_cast<std::int64_t>(a.size());
  std::vector<std::int32_t> sizes;
  std::vector<std::int64_t> pitches;
  std::uint64_t starts = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    const Dims shape = {ops::rows_of(a[i]), ops::columns_of(b[i])};
    if (!is_packed) ops::require_shape(b[i], {ops::columns_of(a[i]), shape[1]}, b.name_at(i));
    if (c.size() > 0) ops::require_shape(c[i], shape, c.name_at(i));
    ops::require_shape(d[i], shape, d.name_at(i));
    // `gemm` refuses an envelope whose sides are too long for these.
    for (const std::int64_t side : {shape[0], shape[1], ops::columns_of(a[i])})
      sizes.push_back(static_cast<std::int32_t>(side));
    for (const MatrixList* list : {&a, &b, &c, &d}) {
      pitches.push_back(list->size() > 0 ? list->pitch(i) : 0);
      if (list->size() == 0) continue;
      starts |= reinterpret_cast<std::uintptr_t>((*list)[i].data());
      if (!is_uniform) starts |= pitches.back() * size_of((*list)[i].dtype());
    }
  }
  check_overlaps(*this, options);

  const auto addresses = [&](const MatrixList& list) {
    std::vector<std::uint64_t> values(list.size());
    for (std::size_t i = 0; i < list.size(); ++i) values[i] = reinterpret_cast<std::uintptr_t>(list[i].data());
    return upload(call, values, {count});
  };
  const auto model = [&](const MatrixList& list) { return is_uniform ? list[0] : list.envelope(); };
  GemmArrays& arrays = options.arrays.emplace(GemmArrays{addresses(d), addresses(a), addresses(b)});
  arrays.alignment = starts % 16 == 0 ? 16 : 1;
  if (c.size() > 0) {
    arrays.c = addresses(c);
    options.c = model(c);
  }
  if (!is_uniform) {
    arrays.sizes = upload(call, sizes, {count, 3});
    arrays.pitches = upload(call, pitches, {count, 4});
  }
  return {model(d), model(a), model(b)};
}

}  // namespace tw::python
