#include "tilewright/block_sparse.hpp"

#include <random>

#include "profile/operations/rows.hpp"

namespace tw::profile {
namespace {

// The buffers. A softmax's forward pass has no second input.
enum { kTable, kResult, kFirst, kSecond };

constexpr std::int64_t kSamples = 2048;

/// One head's kept blocks, drawn at random.
struct Pattern {
  Pattern(const Problem& problem, std::string_view row_name, std::string_view column_name, std::uint64_t seed)
      : block(problem.integer("block")),
        rows(problem.integer(row_name) / block),
        columns(problem.integer(column_name) / block) {
    if (rows * block != problem.integer(row_name) || columns * block != problem.integer(column_name))
      throw CallError("'block' must divide the sides of the sparse matrix");
    const double density = problem.real("density");
    if (!(density > 0 && density <= 1)) throw CallError("'density' must be above 0, and at most 1");
    if (static_cast<double>(rows) * static_cast<double>(columns) > 0x1p26)
      throw Unsupported("there are too many blocks");
    std::vector<std::uint8_t> kept(rows * columns);
    std::fill_n(kept.begin(), std::lround(std::ceil(density * static_cast<double>(kept.size()))), 1);
    std::shuffle(kept.begin(), kept.end(), std::mt19937_64(seed));
    for (std::int64_t at = 0; at < std::ssize(kept); ++at) {
      if (kept[at] != 0) places.push_back(at);
    }
    table = block_table(kept, {1, rows, columns}, block);
  }

  Dims sparse_shape(std::int64_t batches) const { return {batches, std::ssize(places), block, block}; }
  BlockLayout layout(const Views& views) const { return {views[kTable], {1, rows, columns}, block}; }
  Buffer table_buffer() const {
    return {"table", i32, {std::ssize(table)}, [own = table](const Stream& stream, const TensorView& tensor) {
              tensor.write(stream, own.data(), own.size() * sizeof(std::int32_t));
            }};
  }
  /// The numbers of a row's blocks, from the first to before the second.
  std::pair<std::int64_t, std::int64_t> band(std::int64_t row) const {
    const auto first_from = [&](std::int64_t place) {
      return std::ranges::lower_bound(places, place) - places.begin();
    };
    return {first_from(row * columns), first_from((row + 1) * columns)};
  }

  std::int64_t block, rows, columns;
  std::vector<std::int64_t> places;
  std::vector<std::int32_t> table;
};

using Coordinates = std::array<std::int64_t, 4>;

/// `expect` gives an element's value and slack.
template <class Expect>
Reference sampled_reference(const HostTensor& result, const Expect& expect) {
  Reference reference;
  for (const std::int64_t offset : sample(result.view().size(), kSamples)) {
    Coordinates at{};
    for (int axis = 0; axis < 4; ++axis) at[axis] = offset / result.strides()[axis] % result.shape()[axis];
    const auto [value, slack] = expect(at);
    reference.push_back({kResult, offset, value, slack});
  }
  return reference;
}

Reference product_reference(const Pattern& pattern, bool is_sampled, const HostTensors& tensors) {
  const HostTensor &a = tensors[kFirst], &b = tensors[kSecond];
  const std::int64_t block = pattern.block;
  return sampled_reference(tensors[kResult], [&](const Coordinates& at) {
    Sum sum;
    for (std::int64_t k = 0; is_sampled && k < a.shape()[3]; ++k) {
      const std::int64_t place = pattern.places[at[1]];
      sum.add(a.at({at[0], 0, place / pattern.columns * block + at[2], k}) *
              b.at({at[0], 0, k, place % pattern.columns * block + at[3]}));
    }
    for (auto [number, end] = pattern.band(at[2] / block); !is_sampled && number < end; ++number) {
      for (std::int64_t k = 0; k < block; ++k) {
        sum.add(a.at({at[0], number, at[2] % block, k}) *
                b.at({at[0], 0, pattern.places[number] % pattern.columns * block + k, at[3]}));
      }
    }
    return std::pair(sum.total, sum.slack_of_additions(working_epsilon(a.dtype())));
  });
}

Workload make_product(const Problem& problem, const Setting& setting) {
  const bool is_sampled = problem.text("sparse") == "result";
  const Pattern pattern(problem, "m", is_sampled ? "n" : "k", setting.options.seed);
  const DType type = setting.dtype(problem, "type");
  const std::int64_t batches = problem.integer("batch"), m = problem.integer("m"), n = problem.integer("n"),
                     k = problem.integer("k");
  const Dims sparse = pattern.sparse_shape(batches);
  Workload workload = streaming({pattern.table_buffer(),
                                 {"out", type, is_sampled ? sparse : Dims{batches, 1, m, n}},
                                 setting.input("a", type, is_sampled ? Dims{batches, 1, m, k} : sparse, 0),
                                 setting.input("b", type, {batches, 1, k, n}, 1)},
                                0);
  workload.flops = 2 * workload.buffers[is_sampled ? kResult : kFirst].size() * static_cast<double>(is_sampled ? k : n);
  workload.multiplied_as = ElementType::of(type);
  workload.choices = {{"type", ElementType::of(type).word}};
  workload.job = [=](const Site& site, const Views& v) {
    return Job{[=, layout = pattern.layout(v)] {
      is_sampled ? block_sampled_matmul(site.stream, v[kResult], v[kFirst], v[kSecond], layout)
                 : block_sparse_matmul(site.stream, v[kResult], v[kFirst], v[kSecond], layout);
    }};
  };
  workload.reference = std::bind_front(product_reference, pattern, is_sampled);
  return workload;
}

Reference softmax_reference(const Pattern& pattern, const HostTensors& tensors) {
  const double epsilon = working_epsilon(tensors[kFirst].dtype());
  return sampled_reference(tensors[kResult], [&](const Coordinates& at) {
    const auto row_in = [&](const HostTensor& tensor) {
      Line row;
      for (auto [number, end] = pattern.band(pattern.places[at[1]] / pattern.columns); number < end; ++number)
        std::ranges::copy(tensor.line(tensor.offset({at[0], number, at[2]}), 1, pattern.block),
                          std::back_inserter(row));
      return row;
    };
    const auto own = [&](int buffer) { return tensors[buffer].at({at[0], at[1], at[2], at[3]}); };
    const Line row = row_in(tensors[kFirst]);
    if (tensors.size() > kSecond) {
      const Sum mean = Sum::of_products(row, row_in(tensors[kSecond]));
      const double value = own(kSecond) * (own(kFirst) - mean.total);
      return std::pair(value, std::abs(own(kSecond)) * mean.slack_of_tree(epsilon) + 4 * epsilon * std::abs(value));
    }
    const double top = std::ranges::max(row);
    Sum total;
    for (const double logit : row) total.add(std::exp(logit - top));
    const double value = std::exp(own(kFirst) - top) / total.total;
    return std::pair(value,
                     value * (total.slack_of_tree(epsilon) / total.total + epsilon * (16 + 4 * (top - own(kFirst)))));
  });
}

Workload make_softmax(const Problem& problem, const Setting& setting) {
  const Pattern pattern(problem, "rows", "columns", setting.options.seed);
  const DType type = setting.dtype(problem, "type");
  const Dims shape = pattern.sparse_shape(problem.integer("batch"));
  const bool backward = is_backward(problem);
  std::vector<Buffer> buffers = {pattern.table_buffer(),
                                 {backward ? "dx" : "y", type, shape},
                                 setting.input(backward ? "dy" : "x", type, shape, 0)};
  if (backward) buffers.push_back(setting.input("y", type, shape, 1));
  Workload workload = streaming(buffers, 0);
  workload.flops = 4 * buffers[kResult].size();
  workload.choices = {{"type", ElementType::of(type).word}};
  workload.derive_inputs = [=](const Stream& stream, const Views& v) {
    if (backward) block_sparse_softmax(stream, v[kSecond], v[kFirst], pattern.layout(v));
  };
  workload.job = [=](const Site& site, const Views& v) {
    return Job{[=, layout = pattern.layout(v)] {
      backward ? block_sparse_softmax_backward(site.stream, v[kResult], v[kFirst], v[kSecond], layout)
               : block_sparse_softmax(site.stream, v[kResult], v[kFirst], layout);
    }};
  };
  workload.reference = std::bind_front(softmax_reference, pattern);
  return workload;
}

std::vector<Argument> with_pattern(std::vector<Argument> arguments) {
  arguments.insert(arguments.end(), {size_argument("block", 64, "The side of a block"),
                                     {"density", Argument::Kind::Real, "0.25", "The share of the blocks that are kept"},
                                     size_argument("batch", 1, "Matrices")});
  return arguments;
}

}  // namespace

std::vector<Operation> block_sparse_operations() {
  return {{"block_sparse_gemm", "A product of which A or the result keeps only some blocks",
           with_pattern({size_argument("m", 1024, "Rows of the result"),
                         size_argument("n", 1024, "Its columns"),
                         size_argument("k", 1024, "The terms of a sum"),
                         {"sparse", Argument::Kind::Choice, "a", "Which is sparse", {"a", "result"}},
                         type_argument("type", "f16, bf16, f32 or f64")}),
           make_product},
          {"block_sparse_softmax", "Over the kept blocks of each row", with_pattern(row_arguments()), make_softmax}};
}

}  // namespace tw::profile
