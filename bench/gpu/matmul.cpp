#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "gpu/rows.hpp"
#include "harness/checks.hpp"
#include "harness/compile_times.hpp"
#include "measure/cublas_lt.hpp"
#include "support/scalar.hpp"

namespace tw::bench {
namespace {

/// c[m, n] = a[m, k] b[k, n], with a and c in row-major order.
struct Product {
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool b_by_columns;  ///< NT: k is contiguous in b too. Otherwise NN: b is in row-major order.

  std::int64_t b_stride_k() const { return b_by_columns ? 1 : n; }
  std::int64_t b_stride_n() const { return b_by_columns ? k : 1; }
};

enum class Path { Plain, Gathered, Sm80, Sm120 };

Config tile(int tm, int tn, int tk, int num_warps = 0, int num_stages = 0) {
  return {{{"TM", tm}, {"TN", tn}, {"TK", tk}}, num_warps, num_stages};
}

std::vector<Config> configs_for(Path path) {
  if (path == Path::Sm80) {
    return {tile(128, 256, 64, 8, 3), tile(256, 128, 64, 8, 3), tile(128, 128, 64, 4, 3)};
  }
  if (path == Path::Sm120)
    return {tile(128, 128, 64), tile(128, 128, 64, 4, 3), tile(256, 128, 64, 8), tile(128, 256, 64, 8)};
  return {tile(128, 256, 64), tile(256, 128, 64), tile(128, 208, 64), tile(128, 192, 64), tile(128, 128, 64)};
}

const Constants kTypes = {{"TYPE", bf16}, {"OUT", bf16}};

/// The operands of a product, with some of its elements worked out on the host.
class Operands {
 public:
  Operands(const Stream& stream, const Product& product)
      : a(Tensor::filled(stream, bf16, {product.m * product.k}, Distribution::gaussian(0, 1), 1)),
        b(Tensor::filled(stream, bf16, {product.k * product.n}, Distribution::gaussian(0, 1), 2)),
        c(Tensor::empty(stream, bf16, {product.m * product.n})),
        product_(product) {
    std::vector<std::uint16_t> b_bits(b.size());
    b.read(stream, b_bits.data(), b_bits.size() * sizeof(std::uint16_t));
    for (const std::int64_t j : sample_below(product.n, 32)) {
      std::vector<double> column(product.k);
      for (std::int64_t k = 0; k < product.k; ++k) {
        column[k] = to_double(bf16, b_bits[k * product.b_stride_k() + j * product.b_stride_n()]);
      }
      columns_.emplace_back(j, std::move(column));
    }
  }

  std::vector<Arg> matmul_arguments() const {
    return {c, a, b, product_.m, product_.n, product_.k, product_.k, 1, product_.b_stride_k(), product_.b_stride_n()};
  }

  /// One rounding to bf16, and the error of summing in f32, whose scale is the typical element: the root of k.
  Tolerance tolerance() const { return {epsilon_of(bf16), 1e-3 * std::sqrt(static_cast<double>(product_.k))}; }

  /// Row i of `result` should come from row `picks[i]` of a.
  void check_samples(const TensorView& result, const std::vector<std::int32_t>& picks) const {
    for (const std::int64_t i : sample_below(product_.m, 32)) {
      const std::vector<double> row = slice(a, picks[i] * product_.k, product_.k).to_vector<double>();
      const std::vector<double> got = slice(result, i * product_.n, product_.n).to_vector<double>();
      for (const auto& [j, column] : columns_) {
        check_element(i * product_.n + j, got[j], std::inner_product(row.begin(), row.end(), column.begin(), 0.0),
                      tolerance());
      }
    }
  }

  const Tensor a, b, c;

 private:
  Product product_;
  std::vector<std::pair<std::int64_t, std::vector<double>>> columns_;
};

void measure_product(Suite& suite, const Stream& stream, const Product& product, Path path, double target) {
  const Operands operands(stream, product);
  const Tensor peer_c = Tensor::like(operands.c);
  const auto matrix = [](const Tensor& tensor, const Dims& shape, const Dims& strides) {
    return TensorView(tensor.device(), tensor.data(), bf16, shape, strides);
  };
  const auto [m, n, k, b_by_columns] = product;
  const measure::CublasProduct cublas(stream,
                                      {matrix(peer_c, {m, n}, {n, 1}), matrix(operands.a, {m, k}, {k, 1}),
                                       matrix(operands.b, {k, n}, {product.b_stride_k(), product.b_stride_n()})});
  std::vector<std::int32_t> picks(product.m);
  std::iota(picks.begin(), picks.end(), 0);
  fill_with_nan(stream, peer_c);
  cublas.run();
  stream.synchronize();
  operands.check_samples(peer_c, picks);

  const bool gathered = path == Path::Gathered;
  if (gathered) std::shuffle(picks.begin(), picks.end(), std::mt19937(1));
  const Tensor device_picks = Tensor::from(stream, picks);
  const Module module =
      gathered ? Module::load("bench/kernels/gathered_matmul.tc", kTypes) : suite.module("matmul.tc", kTypes);
  const std::vector<Arg> gathered_arguments = {operands.c, operands.a, operands.b, device_picks,
                                               product.m,  product.n,  product.k};
  const auto grid = [&](const Config& config) {
    return Grid(cdiv(product.m, config.at("TM").integer()) * cdiv(product.n, config.at("TN").integer()));
  };
  const auto check = [&] {
    operands.check_samples(operands.c, picks);
    check_on_device(stream, operands.c, gathered ? operands.c : peer_c, operands.tolerance());
  };
  const int path_of_arch = path == Path::Sm80 ? 80 : path == Path::Sm120 ? 120 : 0;
  suite.run(stream, {.kernel = module.kernel({}, {.configs = configs_for(path), .path_of_arch = path_of_arch}),
                     .arguments = {gathered ? gathered_arguments : operands.matmul_arguments()},
                     .grid = grid,
                     .output = operands.c,
                     .check = check,
                     .peer_name = "cuBLASLt",
                     .peer = [&](int) { cublas.run(); },
                     .target = target,
                     .amount = 2e-12 * static_cast<double>(product.m * product.n * product.k),
                     .unit = "TFLOP/s"});
}

}  // namespace

void matmul_rows(Suite& suite, const Stream& stream) {
  const auto row = [&](const char* kind, const Product& product, Path path, double target) {
    suite.row(fmt::format("{} {} {}x{}x{}", kind, product.b_by_columns ? "NT" : "NN", product.m, product.n, product.k),
              [&] { measure_product(suite, stream, product, path, target); });
  };
  const Product cube{4096, 4096, 4096, true};

  suite.row("compile matmul, cold", [&] {
    const Operands operands(stream, cube);
    const auto make_call = [&] {
      return suite.module("matmul.tc", kTypes)
          .kernel({}, {.configs = {tile(128, 256, 64)}})
          .bind(operands.matmul_arguments());
    };
    report_cold_compile(suite, stream.device(), make_call, 600);
  });
  row("sm80 path", cube, Path::Sm80, 0.57);
  row("sm120 path", cube, Path::Sm120, 0.60);
  for (const bool b_by_columns : {true, false}) {
    row("matmul", {4096, 4096, 4096, b_by_columns}, Path::Plain, 0.96);
    row("matmul", {8192, 8192, 8192, b_by_columns}, Path::Plain, 0.96);
    row("matmul", {4096, 14336, 4096, b_by_columns}, Path::Plain, 0.96);
    row("matmul", {4000, 4104, 4072, b_by_columns}, Path::Plain, 0.85);
  }
  row("gathered", cube, Path::Gathered, 0.80);
}

}  // namespace tw::bench
