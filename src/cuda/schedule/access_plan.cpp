#include "cuda/schedule/access_plan.hpp"

#include <algorithm>

namespace tw::cuda {
namespace {

using analysis::Access;
using analysis::IndexAnalysis;
using analysis::Poly;
using analysis::Proviso;

/// A shorter one saves less than its test costs.
constexpr int kShortestRowRun = 8;

bool masks_whole_runs(IndexAnalysis& analysis, const Access& access, int axis, int length,
                      std::vector<Proviso>& provisos) {
  const auto& others = access.mask.others;
  return std::all_of(others.begin(), others.end(),
                     [&](const auto& other) { return analysis.is_constant(Poly(other), axis, length, &provisos); });
}

std::optional<RowRuns> runs_of_length(IndexAnalysis& analysis, const Access& access, int axis, int length) {
  RowRuns runs{length};
  if (!analysis.is_constant(Poly(access.base), axis, length, &runs.provisos)) return std::nullopt;
  for (analysis::Term term : access.offset.terms()) {
    if (analysis.is_constant(Poly({term}), axis, length, &runs.provisos)) continue;
    const Poly index(term.factors.back());
    term.factors.pop_back();
    if (!term.is_uniform() || !analysis.is_contiguous(index, axis, length, &runs.provisos)) return std::nullopt;
    runs.pitch = runs.pitch + Poly({term});
  }
  return runs;
}

}  // namespace

int element_bytes(const Access& access) { return size_of(access.base.value->type.pointee().storage()); }

int fast_axis(IndexAnalysis& analysis, const Access& access, const ir::Shape& shape) {
  constexpr std::uint64_t kUnknown = std::uint64_t{1} << 62;
  int best = count(shape) - 1;
  std::uint64_t least = ~std::uint64_t{0};
  for (int axis = count(shape) - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    // Rows that start anywhere are still rows, so alignment plays no part here.
    const bool has_unit_term =
        std::any_of(access.offset.terms().begin(), access.offset.terms().end(), [&](const analysis::Term& term) {
          return term.coefficient == 1 && count(term.factors) == 1 && term.varies_along(axis);
        });
    const std::optional<Poly> stride = access.offset.stride(axis);
    const std::int64_t constant = stride ? stride->as_constant().value_or(0) : 0;
    std::uint64_t step = has_unit_term ? 2 : kUnknown;
    std::vector<Proviso> provisos;
    if (constant != 0) step = constant < 0 ? -static_cast<std::uint64_t>(constant) : constant;
    if (!stride && analysis.is_contiguous(access.offset, axis, 2, &provisos)) step = 1;
    if (step >= least) continue;
    least = step;
    best = axis;
  }
  return best;
}

VectorPlan plan_vectors(IndexAnalysis& analysis, const Access& access, const ir::Shape& shape, int limit) {
  if (shape.empty()) return {};
  const int axis = fast_axis(analysis, access, shape);
  const int bytes = element_bytes(access);
  const int longest = std::min({limit, kVectorBytes / bytes, 1 << ceil_log2(shape[axis])});
  for (int length = longest; length > 1 && length * bytes >= 4; length /= 2) {
    for (const analysis::Trust trust : {analysis::Trust::Proofs, analysis::Trust::Hints}) {
      std::vector<Proviso> provisos;
      if (analysis.is_vector(access, axis, length, &provisos, trust) &&
          masks_whole_runs(analysis, access, axis, length, provisos)) {
        return {.axis = axis, .length = length, .provisos = provisos, .is_tested = trust == analysis::Trust::Hints};
      }
    }
  }
  return {axis, 1, {}};
}

VectorPlan plan_load(IndexAnalysis& analysis, const Access& access, const ir::Shape& shape, int limit) {
  VectorPlan plan = plan_vectors(analysis, access, shape, limit);
  const int bytes = element_bytes(access);
  if (shape.empty() || plan.length > 1 || bytes >= 4) return plan;
  const int length = std::min({limit, kVectorBytes / bytes, 1 << ceil_log2(shape[plan.axis])});
  std::vector<Proviso> provisos;
  const bool shifts = length * bytes >= 8 && analysis.is_contiguous(access.offset, plan.axis, length, nullptr) &&
                      analysis.is_constant(Poly(access.base), plan.axis, length, nullptr) &&
                      masks_whole_runs(analysis, access, plan.axis, length, provisos) && provisos.empty();
  return shifts ? VectorPlan{plan.axis, length, {}, true} : plan;
}

RowRuns plan_row_runs(IndexAnalysis& analysis, const Access& access, const ir::Shape& shape, int axis, int limit) {
  if (access.offset.stride(axis) && access.base.is_scalar()) return {};
  for (int length = limit; length >= kShortestRowRun; length /= 2) {
    if (shape[axis] % length != 0) continue;
    if (const std::optional<RowRuns> runs = runs_of_length(analysis, access, axis, length)) return *runs;
  }
  return {};
}

int longest_atomic(const ir::Op& atomic, const Target& target) {
  const DType type = atomic.result()->type.storage();
  if (atomic.attrs.atomic != ir::AtomicKind::Add || !is_float(type) || type == f64) return 1;
  if (target.has_sm90_basics) return kVectorBytes / size_of(type);
  return type == f16 ? 2 : 1;
}

std::string explain_no_async(IndexAnalysis& analysis, const Access& access, const VectorPlan& plan,
                             const ir::Value* other) {
  if (ir::constant_bits(other) != Bits{0}) return "cp.async fills only with zeros";
  // It can leave out the end of a vector, but not its start.
  const bool cuts_starts = std::ranges::any_of(access.mask.bounds, [&](const analysis::Bound& bound) {
    return !bound.is_upper && bound.axis == plan.axis && !analysis.is_multiple(bound.limit, plan.length);
  });
  return cuts_starts ? "a lower bound may cut a vector" : "";
}

std::string explain_short_vectors(IndexAnalysis& analysis, const Access& access, const ir::Shape& shape,
                                  const VectorPlan& plan) {
  const int bytes = element_bytes(access);
  const int length = std::max(2 * plan.length, 4 / bytes);
  if (shape.empty() || length * bytes > kVectorBytes) return "";
  std::vector<Proviso> provisos;
  if (length > shape[plan.axis]) return "its rows are short";
  if (!analysis.is_contiguous(access.offset, plan.axis, length, &provisos) || access.base.varies_along(plan.axis)) {
    return "neighbouring elements are not known to be neighbours in memory";
  }
  if (!analysis.is_vector(access, plan.axis, length, &provisos, analysis::Trust::Hints)) {
    return fmt::format("a pointer, stride or offset is not known to be a multiple of {} bytes", length * bytes);
  }
  if (!masks_whole_runs(analysis, access, plan.axis, length, provisos)) {
    return "its mask is no bound on an index, and may change from one element to the next";
  }
  return "each thread holds no more neighbours than that";
}

}  // namespace tw::cuda
