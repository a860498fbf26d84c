#include "harness/tiny_calls.hpp"

#include <cmath>

#include "tilewright/tilewright.hpp"

namespace tw::bench {

std::vector<TinyCall> tiny_calls(const Stream& stream) {
  const auto ones = [&](const Dims& shape) {
    return Tensor::filled(stream, f32, shape, Distribution::sequential(1, 0));
  };
  const Tensor x = ones({8, 8}), w = ones({8, 8}), bias = ones({8}), y = Tensor::like(x);
  const Tensor q = ones({1, 1, 1, 32}), k = ones({1, 1, 8, 32}), v = ones({1, 1, 8, 32}), o = Tensor::like(q);
  const GemmOptions biased = {.epilogue = "relu(acc + bias)", .inputs = {{"bias", bias}}};
  const NormOptions weighted = {.weight = bias};

  std::vector<TinyCall> calls;
  const auto add = [&](const std::string& name, const Tensor& result, double expected, std::function<void()> run) {
    run();
    stream.synchronize();
    for (const double value : result.to_vector<double>()) {
      if (!(std::abs(value - expected) < 1e-4)) throw Error(name + " gives a wrong result");
    }
    calls.push_back({name, std::move(run)});
  };
  add("gemm", y, 8, [=] { gemm(stream, y, x, w); });
  add("gemm with an epilogue", y, 9, [=] { gemm(stream, y, x, w, biased); });
  add("attention", o, 1, [=] { attention(stream, o, q, k, v); });
  add("rms_norm", y, 1, [=] { rms_norm(stream, y, x, weighted); });
  add("map", y, 2, [=] { map(stream, y, "x + 1", {{"x", x}}); });
  return calls;
}

}  // namespace tw::bench
