#include "helpers/every_operator.hpp"

#include <numeric>
#include <random>

#include "support/scalar.hpp"
#include "tilewright/tilewright.hpp"

namespace tw::test {
namespace {

using Shapes = std::vector<OperatorCase::Shape>;
using Bound = std::function<void(const Stream&)>;

auto alike(int count) {
  return [count](std::int64_t n) { return Shapes(count, {{5, n}}); };
}

std::vector<OperatorCase> products() {
  const auto plain = [](std::int64_t n) { return Shapes{{{n, 24}}, {{n, 40}, f16}, {{40, 24}, f16}, {{24}}}; };
  return {
      {"gemm", 1, plain, [](const Tensors& t) -> Bound { return [=](const Stream& s) { gemm(s, t[0], t[1], t[2]); }; }},
      {"gemm with an epilogue", 1, plain,
       [](const Tensors& t) -> Bound {
         const GemmOptions options{.epilogue = "relu(acc + bias) * k", .inputs = {{"bias", t[3]}, {"k", 0.5}}};
         return [=](const Stream& s) { gemm(s, t[0], t[1], t[2], options); };
       }},
      {"gemm in slices", 1,
       [](std::int64_t n) {
         return Shapes{{{3, 16}}, {{3, 8 * n}}, {{8 * n, 16}}};
       },
       [](const Tensors& t) -> Bound { return [=](const Stream& s) { gemm(s, t[0], t[1], t[2], {.split_k = 2}); }; }},
      {"conv2d", 1,
       [](std::int64_t n) {
         return Shapes{{{1, 4, 3, n}}, {{1, 2, 3, n}, f16}, {{4, 2, 3, 3}, f16}};
       },
       [](const Tensors& t) -> Bound { return [=](const Stream& s) { conv2d(s, t[0], t[1], t[2], {.padding = 1}); }; }},
      {"the gradients of conv2d", 2,
       [](std::int64_t n) {
         const Dims x = {1, 2, 3, n}, w = {4, 2, 3, 3};
         return Shapes{{x}, {w}, {{1, 4, 3, n}, f16}, {x, f16}, {w, f16}};
       },
       [](const Tensors& t) -> Bound {
         return [=](const Stream& s) {
           conv2d_input_gradient(s, t[0], t[2], t[4], {.padding = 1});
           conv2d_filter_gradient(s, t[1], t[2], t[3], {.padding = 1});
         };
       }}};
}

std::vector<OperatorCase> attentions() {
  const auto tokens = [](std::int64_t n) { return OperatorCase::Shape{{1, 2, n, 16}}; };
  return {{"attention", 1, [=](std::int64_t n) { return Shapes(4, tokens(n)); },
           [](const Tensors& t) -> Bound {
             return [=](const Stream& s) { attention(s, t[0], t[1], t[2], t[3], {.causal = true}); };
           }},
          {"attention of one query", 1,
           [=](std::int64_t n) {
             return Shapes{tokens(1), tokens(1), tokens(n), tokens(n)};
           },
           [](const Tensors& t) -> Bound { return [=](const Stream& s) { attention(s, t[0], t[1], t[2], t[3]); }; }},
          {"attention with expressions", 1,
           [=](std::int64_t n) {
             return Shapes{tokens(n), tokens(n), tokens(n), {{n}}};
           },
           [](const Tensors& t) -> Bound {
             const AttentionOptions options{
                 .score = "score + bias", .mask = "key <= query + far", .inputs = {{"bias", t[3]}, {"far", 2}}};
             return [=](const Stream& s) { attention(s, t[0], t[1], t[2], t[2], options); };
           }},
          {"attention_backward", 5,
           [=](std::int64_t n) {
             Shapes shapes(9, tokens(n));
             shapes[4] = {{1, 2, n}};
             return shapes;
           },
           [](const Tensors& t) -> Bound {
             return [=](const Stream& s) {
               attention(s, t[3], t[6], t[7], t[8], {.log_sum_exp = t[4]});
               attention_backward(s, {t[0], t[1], t[2]}, t[5], t[3], t[6], t[7], t[8], {.log_sum_exp = t[4]});
             };
           }}};
}

std::vector<OperatorCase> row_operators() {
  const auto weighted = [](std::int64_t n) { return Shapes{{{5, n}}, {{5, n}}, {{n}}}; };
  return {
      {"softmax", 1, alike(2),
       [](const Tensors& t) -> Bound { return [=](const Stream& s) { softmax(s, t[0], t[1]); }; }},
      {"log_softmax_backward", 1, alike(3),
       [](const Tensors& t) -> Bound { return [=](const Stream& s) { log_softmax_backward(s, t[0], t[1], t[2]); }; }},
      {"layer_norm", 1, weighted,
       [](const Tensors& t) -> Bound {
         return [=](const Stream& s) { layer_norm(s, t[0], t[1], {.weight = t[2], .bias = t[2]}); };
       }},
      {"rms_norm", 1, weighted,
       [](const Tensors& t) -> Bound { return [=](const Stream& s) { rms_norm(s, t[0], t[1], {.weight = t[2]}); }; }},
      {"rms_norm_backward", 2,
       [](std::int64_t n) {
         return Shapes{{{5, n}}, {{n}}, {{5, n}}, {{5, n}}, {{n}}};
       },
       [](const Tensors& t) -> Bound {
         return [=](const Stream& s) { rms_norm_backward(s, {t[0], t[1]}, t[2], t[3], {.weight = t[4]}); };
       }},
      {"cross_entropy", 2,
       [](std::int64_t n) {
         return Shapes{{{5}}, {{5, n}}, {{5, n}}, {{5}, i32}};
       },
       [](const Tensors& t) -> Bound {
         return [=](const Stream& s) {
           cross_entropy(s, t[0], t[2], t[3]);
           cross_entropy_backward(s, t[1], t[0], t[2], t[3]);
         };
       }}};
}

std::vector<OperatorCase> elementwise_operators() {
  return {{"map", 1, alike(2),
           [](const Tensors& t) -> Bound {
             return [=](const Stream& s) { map(s, t[0], "x * k + 1", {{"x", t[1]}, {"k", 3}}); };
           }},
          {"reduce", 1,
           [](std::int64_t n) {
             return Shapes{{{5}}, {{5, n}}};
           },
           [](const Tensors& t) -> Bound {
             return [=](const Stream& s) { reduce(s, t[0], Reduction::Mean, t[1], {.axes = {1}}); };
           }},
          {"copy", 1,
           [](std::int64_t n) {
             return Shapes{{{5, n}, f16}, {{n, 5}}};
           },
           [](const Tensors& t) -> Bound { return [=](const Stream& s) { copy(s, t[0], t[1].transpose()); }; }},
          {"fill", 1, alike(1), [](const Tensors& t) -> Bound {
             return [=](const Stream& s) { fill(s, t[0], Distribution::sequential(3, 2)); };
           }}};
}

}  // namespace

Tensors OperatorCase::tensors(Device device, std::int64_t n, int shift) const {
  std::mt19937 random(n);
  Tensors made;
  for (const auto& [dims, dtype] : shapes(n)) {
    const std::int64_t size = std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies());
    std::vector<char> bytes(size * size_of(dtype));
    for (std::int64_t i = 0; i < size && std::ssize(made) >= outputs; ++i) {
      const double value = is_integer(dtype) ? i % 2 : static_cast<int>(random() % 17 - 8) / 8.0;
      write_scalar(dtype, &bytes[i * size_of(dtype)], from_double(dtype, value));
    }
    made.push_back(Tensor::empty(device, dtype, {shift + size}).slice(0, shift, shift + size).reshape(dims));
    made.back().write(device, bytes.data(), bytes.size());
  }
  return made;
}

std::vector<double> OperatorCase::results(Device device, std::int64_t n, int shift) const {
  const Tensors made = tensors(device, n, shift);
  bind(made)(device);
  return elements_of(made);
}

const std::vector<OperatorCase>& every_operator() {
  static const std::vector<OperatorCase> kAll = [] {
    std::vector<OperatorCase> all;
    for (const auto& some : {products(), attentions(), row_operators(), elementwise_operators()}) {
      all.insert(all.end(), some.begin(), some.end());
    }
    return all;
  }();
  return kAll;
}

std::vector<double> elements_of(const Tensors& tensors) {
  std::vector<double> all;
  for (const TensorView& tensor : tensors) {
    const std::vector<double> values = tensor.to_vector<double>();
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

}  // namespace tw::test
