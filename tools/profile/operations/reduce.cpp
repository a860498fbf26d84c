#include "tilewright/reduce.hpp"

#include "profile/operations/rows.hpp"
#include "support/dtype.hpp"

namespace tw::profile {
namespace {

/// The data holds no NaN, so the kinds that skip it are their plain relatives. Its buffer and offset are left open.
Expected reduced(Reduction kind, const Line& line, DType type) {
  const double epsilon = working_epsilon(type);
  const auto size = static_cast<double>(line.size());
  const auto exactly = [](auto value) { return Expected{.value = static_cast<double>(value)}; };
  Sum sum;
  double product = 1;
  for (const double x : line) {
    sum.add(kind == Reduction::Norm ? x * x : x);
    product *= x;
  }
  const auto zeros = std::ranges::count(line, 0.0);
  switch (kind) {
    case Reduction::Sum:
    case Reduction::NanSum: return {.value = sum.total, .slack = is_float(type) ? sum.slack_of_tree(epsilon) : 0};
    case Reduction::Mean:
    case Reduction::NanMean: return {.value = sum.total / size, .slack = sum.slack_of_tree(epsilon) / size};
    case Reduction::Norm:
      return {.value = std::sqrt(sum.total),
              .slack = std::sqrt(sum.total + sum.slack_of_tree(epsilon)) - std::sqrt(sum.total)};
    case Reduction::Product:
    case Reduction::NanProduct: return {.value = product, .slack = size * epsilon * std::abs(product)};
    case Reduction::Min:
    case Reduction::NanMin: return exactly(std::ranges::min(line));
    case Reduction::Max:
    case Reduction::NanMax: return exactly(std::ranges::max(line));
    case Reduction::ArgMin: return exactly(std::ranges::min_element(line) - line.begin());
    case Reduction::ArgMax: return exactly(std::ranges::max_element(line) - line.begin());
    case Reduction::All: return exactly(zeros == 0);
    case Reduction::Any: return exactly(zeros < std::ssize(line));
    case Reduction::CountNonzero: break;
  }
  return exactly(std::ssize(line) - zeros);
}

/// Whether no part of a product, in any order, leaves the range of the type that it is made in.
bool stays_in_range(const Line& line, DType type) {
  double up = 0, down = 0;
  for (const double x : line) (std::abs(x) > 1 ? up : down) += x == 0 ? 0 : std::abs(std::log2(std::abs(x)));
  return std::max(up, down) < (is_float(type) ? 120 : 30);
}

Reference reduce_reference(Reduction kind, const std::string& axis, const HostTensors& tensors) {
  const HostTensor& x = tensors[0];
  const std::int64_t results = tensors[1].view().size(), length = x.view().size() / results;
  Reference reference;
  for (const std::int64_t index : sample(results, (1 << 22) / length)) {
    const Line line = axis == "0" ? x.line(index, results, length) : x.line(index * length, 1, length);
    if ((kind == Reduction::Product || kind == Reduction::NanProduct) && !stays_in_range(line, x.dtype())) {
      throw Unsupported("so long a product depends on its order; try --dist=uniform,min:0.99,max:1.01,scale:-1");
    }
    Expected& expected = reference.emplace_back(reduced(kind, line, x.dtype()));
    std::tie(expected.buffer, expected.offset) = std::pair(1, index);
  }
  return reference;
}

Workload make_reduce(const Problem& problem, const Setting& setting) {
  const Reduction kind = parse_reduction(problem.text("kind"));
  const std::string& axis = problem.text("axis");
  const ReduceOptions options{.axes = axis == "all" ? Dims() : Dims{problem.integer("axis")}};
  const Buffer x = setting.input("x", setting.dtype(problem, "type"), row_shape(problem), 0);
  const ResultType result = reduce_result(kind, imagined_views(setting.device, {x})[0], options);
  Workload workload = streaming({x, {"result", result.dtype, result.shape}}, 1);
  workload.job = [=](const Site& site, const Views& v) {
    ReduceOptions own = options;
    own.workspace = site.workspace(reduce_workspace(site.stream.device(), kind, v[0], options));
    return Job{[=] { reduce(site.stream, v[1], kind, v[0], own); }};
  };
  workload.reference = std::bind_front(reduce_reference, kind, axis);
  return workload;
}

}  // namespace

std::vector<Operation> reduce_operations() {
  Argument kind{
      .name = "kind", .kind = Argument::Kind::Choice, .fallback = "sum", .help = "Which", .is_essential = true};
  for (int index = 0; index <= static_cast<int>(Reduction::CountNonzero); ++index)
    kind.choices.emplace_back(name_of(static_cast<Reduction>(index)));
  const Argument axis{.name = "axis",
                      .kind = Argument::Kind::Choice,
                      .fallback = "1",
                      .help = "1 reduces each row",
                      .choices = {"0", "1", "all"},
                      .is_essential = true};
  return {{"reduce",
           "A matrix, along one axis or both",
           {size_argument("rows", 4096, "Rows"), size_argument("columns", 4096, "Columns"),
            type_argument("type", "Of the input"), kind, axis},
           make_reduce}};
}

}  // namespace tw::profile
