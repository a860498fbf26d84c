#include "ops/map/reducer.hpp"

#include <algorithm>
#include <cmath>

#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw {
namespace {

/// In the order of the enumerators.
constexpr std::array<std::string_view, 16> kNames = {"sum",    "mean", "prod",   "min",          "max",     "argmin",
                                                     "argmax", "norm", "nansum", "nanmean",      "nanprod", "nanmin",
                                                     "nanmax", "all",  "any",    "count_nonzero"};

}  // namespace

std::string_view name_of(Reduction kind) { return kNames.at(static_cast<std::size_t>(kind)); }

Reduction parse_reduction(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name == "product" ? "prod" : name);
  if (found == kNames.end()) refuse("unknown reduction '{}': the kinds are {}", name, join(kNames));
  return static_cast<Reduction>(found - kNames.begin());
}

namespace ops {
namespace {

Reducer norm_reducer(DType type, double order) {
  if (!(order > 0)) refuse("the order of a norm must be positive, not {}", order);
  const DType result = is_float(type) ? type : f64;
  const DType real = result == f64 ? f64 : f32;
  if (order == 1) return {"kSumOfSizes", real, {}, result};
  if (std::isinf(order)) return {"kMaxOfSizes", real, {}, result};
  // Squares cannot overflow or vanish in a type of twice the range.
  if (order == 2 && type != f64) return {"kRootOfSquares", type == f16 || is_fp8(type) ? f32 : f64, {}, result};
  return {order == 2 ? "kScaledSquares" : "kScaledPowers", real, real, result};
}

}  // namespace

Reducer choose_reducer(Reduction kind, DType type, double order, std::int64_t terms) {
  const bool is_real = is_float(type);
  const DType exact = size_of(type) >= 4 ? type : (is_real ? f32 : i32);
  const DType wide = is_real || type == u64 ? exact : i64;
  const DType total = is_real ? type : wide;
  // One program adds about 2^21 terms at most, and the merge of several is wider.
  const DType sum = !is_real && size_of(type) == 1 ? i32 : wide;
  const DType counter = terms < INT32_MAX ? i32 : i64;
  // A mean is in range even where the sum is not.
  const DType sum_of_mean = type == f16 || is_fp8(type) ? f32 : f64;
  const Reducer mean = {"kMean", sum_of_mean, {}, is_real ? type : f64};
  switch (kind) {
    case Reduction::Sum: return {"kSum", sum, {}, total};
    case Reduction::Mean: return mean;
    case Reduction::Product: return {"kProduct", wide, {}, total};
    case Reduction::Min: return {"kMin", exact, {}, type, true};
    case Reduction::Max: return {"kMax", exact, {}, type, true};
    case Reduction::ArgMin: return {"kArgMin", exact, counter, i64, true, true};
    case Reduction::ArgMax: return {"kArgMax", exact, counter, i64, true, true};
    case Reduction::Norm: return norm_reducer(type, order);
    case Reduction::NanSum: return {is_real ? "kNanSum" : "kSum", sum, {}, total};
    case Reduction::NanMean: return is_real ? Reducer{"kNanMean", sum_of_mean, counter, type} : mean;
    case Reduction::NanProduct: return {is_real ? "kNanProduct" : "kProduct", wide, {}, total};
    case Reduction::NanMin: return {is_real ? "kNanMin" : "kMin", exact, {}, type, true};
    case Reduction::NanMax: return {is_real ? "kNanMax" : "kMax", exact, {}, type, true};
    case Reduction::All: return {"kAll", i32, {}, boolean};
    case Reduction::Any: return {"kAny", i32, {}, boolean};
    case Reduction::CountNonzero: return {"kCountNonzero", counter, {}, i64};
  }
  refuse("there is no reduction number {}", static_cast<int>(kind));
}

}  // namespace ops
}  // namespace tw
