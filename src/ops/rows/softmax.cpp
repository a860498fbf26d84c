#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/rows/row_work.hpp"
#include "support/report.hpp"
#include "tilewright/rows.hpp"

namespace tw {
namespace {

using ops::RowMemory;
using ops::RowOperand;
using enum RowOperand::Extent;
using enum RowOperand::Use;

enum class Form : std::uint8_t { Softmax, LogSoftmax, Softmin };

/// Kept finite and above 0, also times log2(e), since it multiplies both 0 and infinity.
double inverse_of(double temperature, DType real) {
  if (!(temperature > 0)) refuse("'temperature' is {}, but must be positive", temperature);
  const double least = real == f32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return std::clamp(1 / temperature, least, 1 / least);
}

/// With one input it is the forward pass, and with two the backward one.
void plan(const Stream& stream, Form form, std::vector<RowOperand> operands, const SoftmaxOptions& options) {
  const int inputs = static_cast<int>(operands.size()) - 1;
  operands.push_back({"lengths", options.lengths, PerRow, ReadIntegers, true});
  const ops::RowWork work(stream.device(), std::move(operands), options.axis,
                          inputs == 1 ? RowMemory::OneTile : RowMemory::TwoTiles);
  work.launch(
      stream,
      {"softmax.tc",
       inputs == 1 ? "softmax" : "softmax_backward",
       {{"BACKWARD", inputs == 2}, {"LOGARITHMIC", form == Form::LogSoftmax}, {"NEGATES", form == Form::Softmin}}},
      {inverse_of(options.temperature, work.real())});
}

template <class Add>
void describe(const SoftmaxOptions& options, const Add& add) {
  const auto& [axis, temperature, lengths] = options;
  add("axis", axis);
  add("temperature", temperature);
  add("lengths", lengths);
}

void forward(const Stream& stream, Form form, const TensorView& y, const TensorView& x, const SoftmaxOptions& options) {
  constexpr std::string_view kNames[] = {"softmax", "log_softmax", "softmin"};
  const auto describe_call = [&](const auto& add) {
    add("y", y);
    add("x", x);
    describe(options, add);
  };
  runtime::run_operator(kNames[static_cast<int>(form)], stream, {}, describe_call, [&] {
    plan(stream, form, {{"y", y, Matrix, Written}, {"x", x}}, options);
  });
}

void backward(const Stream& stream, Form form, const TensorView& dx, const TensorView& dy, const TensorView& y,
              const SoftmaxOptions& options) {
  constexpr std::string_view kNames[] = {"softmax_backward", "log_softmax_backward", "softmin_backward"};
  const auto describe_call = [&](const auto& add) {
    add("dx", dx);
    add("dy", dy);
    add("y", y);
    describe(options, add);
  };
  runtime::run_operator(kNames[static_cast<int>(form)], stream, {}, describe_call, [&] {
    plan(stream, form, {{"dx", dx, Matrix, Written}, {"dy", dy}, {"y", y}}, options);
  });
}

template <class Add>
void describe(const TensorView& logits, const TensorView& labels, const CrossEntropyOptions& options, const Add& add) {
  const auto& [axis, ignore_index, label_smoothing] = options;
  add("logits", logits);
  add("labels", labels);
  add("axis", axis);
  add("ignore_index", ignore_index);
  add("label_smoothing", label_smoothing);
}

void plan_cross_entropy(const Stream& stream, bool is_backward, std::vector<RowOperand> operands,
                        const CrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) refuse("'label_smoothing' is {}, but must be from 0 to 1", smoothing);
  ops::RowWork(stream.device(), std::move(operands), options.axis,
               is_backward ? RowMemory::OneTile : RowMemory::Nothing)
      .launch(stream,
              {"cross_entropy.tc",
               is_backward ? "cross_entropy_backward" : "cross_entropy",
               {{"BACKWARD", is_backward}, {"SMOOTHS", smoothing > 0}}},
              {options.ignore_index, smoothing});
}

}  // namespace

void softmax(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& options) {
  forward(stream, Form::Softmax, y, x, options);
}

void softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                      const SoftmaxOptions& options) {
  backward(stream, Form::Softmax, dx, dy, y, options);
}

void log_softmax(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& options) {
  forward(stream, Form::LogSoftmax, y, x, options);
}

void log_softmax_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                          const SoftmaxOptions& options) {
  backward(stream, Form::LogSoftmax, dx, dy, y, options);
}

void softmin(const Stream& stream, const TensorView& y, const TensorView& x, const SoftmaxOptions& options) {
  forward(stream, Form::Softmin, y, x, options);
}

void softmin_backward(const Stream& stream, const TensorView& dx, const TensorView& dy, const TensorView& y,
                      const SoftmaxOptions& options) {
  backward(stream, Form::Softmin, dx, dy, y, options);
}

void cross_entropy(const Stream& stream, const TensorView& losses, const TensorView& logits, const TensorView& labels,
                   const CrossEntropyOptions& options) {
  const auto describe_call = [&](const auto& add) {
    add("losses", losses);
    describe(logits, labels, options, add);
  };
  runtime::run_operator("cross_entropy", stream, {}, describe_call, [&] {
    plan_cross_entropy(
        stream, false,
        {{"losses", losses, PerRow, Written}, {"logits", logits}, {"labels", labels, PerRow, ReadIntegers}}, options);
  });
}

void cross_entropy_backward(const Stream& stream, const TensorView& dlogits, const TensorView& dlosses,
                            const TensorView& logits, const TensorView& labels, const CrossEntropyOptions& options) {
  const auto describe_call = [&](const auto& add) {
    add("dlogits", dlogits);
    add("dlosses", dlosses);
    describe(logits, labels, options, add);
  };
  runtime::run_operator("cross_entropy_backward", stream, {}, describe_call, [&] {
    plan_cross_entropy(stream, true,
                       {{"dlogits", dlogits, Matrix, Written},
                        {"dlosses", dlosses, PerRow, Read, true},
                        {"logits", logits},
                        {"labels", labels, PerRow, ReadIntegers}},
                       options);
  });
}

}  // namespace tw
