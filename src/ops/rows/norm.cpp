#include <algorithm>

#include "ops/rows/row_work.hpp"
#include "ops/scratch.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/report.hpp"
#include "tilewright/rows.hpp"

namespace tw {
namespace {

using ops::RowMemory;
using ops::RowOperand;
using enum RowOperand::Extent;
using enum RowOperand::Use;

double checked_eps(double eps) {
  if (!(eps >= 0)) refuse("'eps' is {}, but must be 0 or more", eps);
  return eps;
}

template <class Add>
void describe(const NormOptions& options, const Add& add) {
  const auto& [weight, bias, eps, axis, workspace] = options;
  add("weight", weight);
  add("bias", bias);
  add("eps", eps);
  add("axis", axis);
}

void forward(const Stream& stream, bool centers, const TensorView& y, const TensorView& x, const NormOptions& options) {
  const auto describe_call = [&](const auto& add) {
    add("y", y);
    add("x", x);
    describe(options, add);
  };
  runtime::run_operator(centers ? "layer_norm" : "rms_norm", stream, {}, describe_call, [&] {
    const ops::RowWork work(
        stream.device(),
        {{"y", y, Matrix, Written}, {"x", x}, {"weight", options.weight, PerColumn}, {"bias", options.bias, PerColumn}},
        options.axis, RowMemory::OneTile);
    // Left to itself, the assembler spends as many registers on the weight and the bias as on the row. Several skewed
    // rows do need them, and so do wide types.
    const auto is_wide = [](const std::optional<TensorView>& tensor) { return tensor && size_of(tensor->dtype()) > 2; };
    const bool needs_all = (work.skews() > 1 && work.tiling().rows > 1) || is_wide(y) || is_wide(x) ||
                           is_wide(options.weight) || is_wide(options.bias);
    const int min_blocks = needs_all ? 0 : ops::blocks_that_fit(work.tiling(), centers ? 48 : 40);
    work.launch(stream, {"norm.tc", "norm", {{"BACKWARD", false}, {"CENTERS", centers}}, min_blocks},
                {checked_eps(options.eps)});
  });
}

/// Each program sums its rows' terms of the gradients of the weight and the bias into *parts*, which a second kernel
/// adds up. No atomics are used, so the order is always the same.
///
/// A GPU has no room for the sums of a very long row. One kernel then measures each row, and another takes the matrix
/// by pieces of columns.
class Backward {
 public:
  Backward(Device device, const NormGradients& gradients, const TensorView& dy, const TensorView& x,
           const NormOptions& options)
      : gradients_(gradients),
        eps_(checked_eps(options.eps)),
        is_in_place_(ops::same_view(gradients.dx, dy) || ops::same_view(gradients.dx, x) ||
                     runtime::current_attempt(device).is_general),
        sums_(static_cast<int>(gradients.dweight.has_value()) + static_cast<int>(gradients.dbias.has_value())),
        operands_{{"dx", gradients.dx, Matrix, Written}, {"dy", dy}, {"x", x}, {"weight", options.weight, PerColumn}},
        work_(device, operands_, options.axis, sums_ > 0 ? RowMemory::ColumnSums : RowMemory::TwoTiles),
        grid_(work_.grid()) {
    work_.check({"dweight", gradients.dweight, PerColumn, Written});
    work_.check({"dbias", gradients.dbias, PerColumn, Written});
    if (sums_ == 2) ops::require_disjoint(*gradients.dweight, "dweight", *gradients.dbias, "dbias");
    if (sums_ == 0) return;
    if (sums_ == 1 && size_of(x.dtype()) == 2 && ops::should_reload(device, work_.width())) {
      ops::RowWork reloading(device, operands_, options.axis, RowMemory::OneColumnSum);
      reloads_ = reloading.is_plain_matrix() && reloading.skews() == 1 && reloading.real() == f32;
      if (reloads_) work_ = std::move(reloading);
      grid_ = work_.grid();
    }
    if (reloads_ || !goes_by_columns(device)) {
      limit_programs(device);
      return;
    }
    measuring_.emplace(device, operands_, options.axis, RowMemory::Nothing);
    work_ = ops::RowWork(device, operands_, options.axis, RowMemory::SomeColumnSums);
    share_columns(device);
  }

  std::size_t workspace_bytes() const {
    return sums_ * part_bytes() + (measuring_ ? measures() * size_of(work_.real()) : 0);
  }

  void plan(const Stream& stream, bool centers) const {
    const ops::Scratch scratch(stream, workspace_bytes());
    const auto parts_of = [&](const std::optional<TensorView>& gradient, int position) {
      return gradient ? Arg(scratch.tensor(position * part_bytes(), work_.real(), {programs(), work_.width()}))
                      : Arg(nullptr);
    };
    const Arg weight_parts = parts_of(gradients_.dweight, 0);
    const Arg bias_parts = parts_of(gradients_.dbias, sums_ - 1);
    const auto constants = [&](bool only_measures) {
      return Constants{{"BACKWARD", true},
                       {"CENTERS", centers},
                       {"IN_PLACE", is_in_place_},
                       {"RELOADS", reloads_},
                       {"ONLY_MEASURES", only_measures},
                       {"HAS_DWEIGHT", gradients_.dweight && !only_measures},
                       {"HAS_DBIAS", gradients_.dbias && !only_measures}};
    };
    if (measuring_) {
      const TensorView measured = scratch.tensor(sums_ * part_bytes(), work_.real(), {measures()});
      measuring_->launch(stream, {"norm.tc", "norm_backward", constants(true)},
                         {eps_, nullptr, nullptr, measured, measuring_->grid().x, true});
      work_.launch(stream, {"norm.tc", "norm_columns", constants(false)}, {grid_.x, pieces()}, [&](bool) {
        return std::vector<Arg>{weight_parts, bias_parts, measured, work_.grid().x};
      });
    } else {
      work_.launch(stream, {"norm.tc", "norm_backward", constants(false), reloads_ ? 1 : 0}, grid_, [&](bool is_first) {
        return std::vector<Arg>{eps_, weight_parts, bias_parts, nullptr, work_.grid().x, is_first};
      });
    }
    if (gradients_.dweight) add_up(stream, *gradients_.dweight, weight_parts);
    if (gradients_.dbias) add_up(stream, *gradients_.dbias, bias_parts);
  }

 private:
  std::int64_t programs() const { return grid_.x * grid_.y * grid_.z; }
  std::size_t part_bytes() const {
    return round_up<std::size_t>(programs() * work_.width() * size_of(work_.real()), 256);
  }

  std::int64_t measures() const {
    constexpr int kOfRow = 7;
    return gradients_.dx.size() / work_.width() * kOfRow;
  }
  std::int64_t pieces() const { return cdiv(work_.width() + work_.skews() - 1, work_.tiling().block); }

  bool goes_by_columns(Device device) const {
    constexpr std::int64_t kLongestHeld = 32768;
    return device.compute_capability() > 0 && !runtime::current_attempt(device).is_general &&
           work_.width() > kLongestHeld && work_.is_plain_matrix() && gradients_.dx.size() > 0;
  }

  /// Several waves of programs even out the end, but each part should stand for a few groups of rows.
  void share_columns(Device device) {
    constexpr std::int64_t kForMultiprocessor = 16;
    constexpr std::int64_t kLeastGroups = 4;
    const std::int64_t parts =
        std::min(kForMultiprocessor * runtime::current_attempt(device).multiprocessors / pieces(),
                 work_.grid().x / kLeastGroups);
    const int skews = work_.skews();
    grid_ = std::min(work_.grid().x, std::max<std::int64_t>(parts / skews, 1) * skews);
  }

  /// Just enough to fill the device, as each costs a row of parts.
  void limit_programs(Device device) {
    std::int64_t left = ops::resident_programs(device, work_.tiling());
    for (std::int64_t* side : {&grid_.x, &grid_.y, &grid_.z}) {
      *side = std::min(*side, left);
      left /= std::max<std::int64_t>(1, *side);
    }
  }

  void add_up(const Stream& stream, const TensorView& gradient, const Arg& parts) const {
    constexpr int kColumns = 32;
    ops::library_kernel({.file = "column_sums.tc",
                         .name = "column_sums",
                         .constants = {{"SUM", gradient.dtype()}, {"PART", work_.real()}, {"COLUMNS", kColumns}}})
        .launch(stream, cdiv(work_.width(), kColumns), gradient, gradient.strides()[0], parts, programs(),
                work_.width());
  }

  const NormGradients& gradients_;
  double eps_;
  bool is_in_place_;
  int sums_;
  bool reloads_ = false;
  std::vector<RowOperand> operands_;
  ops::RowWork work_;
  std::optional<ops::RowWork> measuring_;
  Grid grid_;
};

void backward(const Stream& stream, bool centers, const NormGradients& gradients, const TensorView& dy,
              const TensorView& x, const NormOptions& options) {
  const auto describe_call = [&](const auto& add) {
    const auto& [dx, dweight, dbias] = gradients;
    add("dx", dx);
    add("dweight", dweight);
    add("dbias", dbias);
    add("dy", dy);
    add("x", x);
    describe(options, add);
  };
  runtime::run_operator(centers ? "layer_norm_backward" : "rms_norm_backward", stream, options.workspace, describe_call,
                        [&] { Backward(stream.device(), gradients, dy, x, options).plan(stream, centers); });
}

}  // namespace

void layer_norm(const Stream& stream, const TensorView& y, const TensorView& x, const NormOptions& options) {
  forward(stream, true, y, x, options);
}

void rms_norm(const Stream& stream, const TensorView& y, const TensorView& x, const NormOptions& options) {
  forward(stream, false, y, x, options);
}

void layer_norm_backward(const Stream& stream, const NormGradients& gradients, const TensorView& dy,
                         const TensorView& x, const NormOptions& options) {
  backward(stream, true, gradients, dy, x, options);
}

void rms_norm_backward(const Stream& stream, const NormGradients& gradients, const TensorView& dy, const TensorView& x,
                       const NormOptions& options) {
  backward(stream, false, gradients, dy, x, options);
}

std::size_t norm_backward_workspace(Device device, const NormGradients& gradients, const TensorView& dy,
                                    const TensorView& x, const NormOptions& options) {
  return Backward(device, gradients, dy, x, options).workspace_bytes();
}

}  // namespace tw
