// The row operators against a copy of as many bytes, on the GPU. bench/pytorch/rows.py has the CPU's targets.
#include <fmt/core.h>

#include <cmath>

#include "harness/checks.hpp"
#include "harness/suite.hpp"
#include "runtime/access.hpp"
#include "tilewright/rows.hpp"

namespace tw::bench {
namespace {

constexpr double kTarget = 0.88;
constexpr std::int64_t kLeastElements = 100'000'000;

struct Operands {
  TensorView out;
  TensorView x;
  TensorView dy;
  TensorView weight;
  TensorView bias;
  TensorView dweight;
  TensorView dbias;
  TensorView labels;
  TensorView per_row;
};

struct Operator {
  std::string name;
  int matrices;  ///< Those that it reads or writes.
  bool has_target;
  void (*run)(const Stream&, const Operands&);
};

const Operator kOperators[] = {
    {"softmax", 2, true, [](const Stream& s, const Operands& o) { softmax(s, o.out, o.x); }},
    {"rms_norm", 2, true, [](const Stream& s, const Operands& o) { rms_norm(s, o.out, o.x, {o.weight}); }},
    {"layer_norm", 2, false,
     [](const Stream& s, const Operands& o) {
       layer_norm(s, o.out, o.x, {o.weight, o.bias});
     }},
    {"cross_entropy", 1, false, [](const Stream& s, const Operands& o) { cross_entropy(s, o.per_row, o.x, o.labels); }},
    {"softmax_backward", 3, false, [](const Stream& s, const Operands& o) { softmax_backward(s, o.out, o.dy, o.x); }},
    {"rms_norm_backward", 3, false,
     [](const Stream& s, const Operands& o) {
       rms_norm_backward(s, {o.out, o.dweight}, o.dy, o.x, {o.weight});
     }},
    {"layer_norm_backward", 3, false,
     [](const Stream& s, const Operands& o) {
       layer_norm_backward(s, {o.out, o.dweight, o.dbias}, o.dy, o.x, {o.weight});
     }},
    {"cross_entropy_backward", 2, false,
     [](const Stream& s, const Operands& o) { cross_entropy_backward(s, o.out, o.per_row, o.x, o.labels); }},
};

/// The row runs again on the interpreter, which the tests hold to the definitions.
void check_row(const Operator& op, const Operands& all, std::int64_t row) {
  const Device interp = Device::named("interp");
  std::vector<Tensor> kept;
  const auto fetch = [&](const TensorView& from, std::int64_t first, const Dims& shape) {
    const Tensor& to = kept.emplace_back(Tensor::empty(interp, from.dtype(), shape));
    slice(from, first, to.size()).read(from.device(), to.data(), to.size() * size_of(to.dtype()));
    return TensorView(to);
  };
  const std::int64_t width = all.x.shape()[1];
  const auto matrix = [&](const TensorView& from) { return fetch(from, row * width, {1, width}); };
  const auto column = [&](const TensorView& from) { return fetch(from, 0, {width}); };
  const Operands one{matrix(all.out),
                     matrix(all.x),
                     matrix(all.dy),
                     column(all.weight),
                     column(all.bias),
                     column(all.dweight),
                     column(all.dbias),
                     fetch(all.labels, row, {1}),
                     fetch(all.per_row, row, {1})};
  const TensorView& result = op.matrices == 1 ? one.per_row : one.out;
  const std::vector<double> got = result.to_vector<double>();
  op.run(interp, one);
  const std::vector<double> expected = result.to_vector<double>();
  double size = 0;
  for (const double value : expected) size += std::abs(value) / static_cast<double>(expected.size());
  for (int i = 0; i < std::ssize(got); ++i)
    check_element(row * width + i, got[i], expected[i], {epsilon_of(bf16), 1e-4 * size});
}

void measure(Suite& suite, const Stream& stream, const Operator& op, std::int64_t width) {
  const std::int64_t rows = cdiv(kLeastElements, 8 * width) * 8;
  std::vector<Tensor> kept;
  const auto normal = [&](DType type, const Dims& shape) {
    return TensorView(
        kept.emplace_back(Tensor::filled(stream, type, shape, Distribution::gaussian(0, 1), kept.size())));
  };
  const Tensor labels = Tensor::filled(stream, i64, {rows}, Distribution::uniform(0, static_cast<double>(width - 1)));
  const Operands all{
      normal(bf16, {rows, width}), normal(bf16, {rows, width}), normal(bf16, {rows, width}), normal(bf16, {width}),
      normal(bf16, {width}),       normal(bf16, {width}),       normal(bf16, {width}),       labels,
      normal(f32, {rows})};
  const TensorView& result = op.matrices == 1 ? all.per_row : all.out;
  fill_with_nan(stream, result);
  op.run(stream, all);
  stream.synchronize();
  check_on_device(stream, result, result);
  for (const std::int64_t row : sample_below(rows, 3)) check_row(op, all, row);

  const std::size_t bytes = all.x.size() * size_of(bf16);
  const auto copy = [&](int) {
    runtime::backend_of(stream).copy(stream.native(), all.out.data(), all.x.data(), bytes);
  };
  const Times times = compare(
      stream, [&](int) { op.run(stream, all); }, copy, 1, 6, 0.005);
  const double ours = 1e-9 * static_cast<double>(op.matrices * bytes) / times.ours;
  const double peer = 2e-9 * static_cast<double>(bytes) / times.peer;
  suite.report(ours / peer, "", true, op.has_target ? kTarget : 0,
               fmt::format("{} rows, {:.1f} us, {:.0f} GB/s; copy {:.0f}", rows, times.ours * 1e6, ours, peer));
}

}  // namespace
}  // namespace tw::bench

int main(int argc, char** argv) {
  using namespace tw;
  return bench::Suite::main(argc, argv, [](bench::Suite& suite) {
    const Stream stream = Stream::create(Device::cuda());
    fmt::print("{}\n", stream.device().description());
    for (const bench::Operator& op : bench::kOperators) {
      for (const int width : {781, 4096, 12672, 50257, 131072})
        suite.row(fmt::format("{} bf16 {}", op.name, width), [&] { bench::measure(suite, stream, op, width); });
    }
  });
}
