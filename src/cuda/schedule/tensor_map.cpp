#include "cuda/schedule/tensor_map.hpp"

#include <algorithm>

#include "cuda/schedule/access_plan.hpp"

namespace tw::cuda {
namespace {

using namespace analysis;
using ir::Fn;
using Step = HostExpr::Step;

constexpr std::int64_t kCoordinateLimit = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t kNoLimit = std::int64_t{1} << 62;

/// Writes scalars that depend on the arguments alone as expressions for the host.
class HostWriter {
 public:
  explicit HostWriter(const IndexAnalysis& analysis) : analysis_(analysis) {}

  bool knows(const Term& term) const {
    HostExpr unused;
    return std::all_of(term.factors.begin(), term.factors.end(),
                       [&](const Atom& atom) { return atom.is_scalar() && write(atom.value, unused, kMaxNesting); });
  }

  Poly known_part(const Poly& poly) const {
    return poly.filter([&](const Term& term) { return knows(term); });
  }

  /// Values are canonical, so arithmetic on them as i64 needs no casts.
  HostExpr expression(const Poly& known) const {
    HostExpr result{{{Step::Kind::Constant, 0, {}}}};
    for (const Term& term : known.terms()) {
      result.steps.push_back({Step::Kind::Constant, static_cast<Bits>(term.coefficient), {}});
      for (const Atom& atom : term.factors) {
        HostExpr factor;
        write(atom.value, factor, kMaxNesting);
        result.steps.insert(result.steps.end(), factor.steps.begin(), factor.steps.end());
        result.steps.push_back({Step::Kind::Apply, 0, {Fn::Mul, i64, i64}});
      }
      result.steps.push_back({Step::Kind::Apply, 0, {Fn::Add, i64, i64}});
    }
    return result;
  }

 private:
  /// Each level of nesting can hold two values on the evaluator's stack.
  static constexpr int kMaxNesting = (HostExpr::kMaxDepth - 4) / 2;

  bool write(const ir::Value* value, HostExpr& out, int nesting) const {
    if (const std::optional<int> param = analysis_.parameter(Atom::of(value))) {
      out.steps.push_back({Step::Kind::Argument, static_cast<Bits>(*param), {}});
      return true;
    }
    const ir::Op* op = value->def;
    if (op == nullptr || nesting == 0) return false;
    if (op->kind == ir::OpKind::Const) {
      out.steps.push_back({Step::Kind::Constant, op->attrs.bits, {}});
      return true;
    }
    if (op->kind == ir::OpKind::MultipleOf) return write(op->operands[0], out, nesting - 1);
    if (op->kind != ir::OpKind::Elementwise || op->is(Fn::AddPtr)) return false;
    // The device may round floats otherwise than the host.
    for (const ir::Value* operand : op->operands) {
      if (is_float(operand->type.storage()) || !write(operand, out, nesting - 1)) return false;
    }
    out.steps.push_back(
        {Step::Kind::Apply, 0, {op->attrs.fn, op->operands.back()->type.storage(), value->type.storage()}});
    return true;
  }

  const IndexAnalysis& analysis_;
};

Atom iteration_of(const Iterations& loop) { return Atom::of(loop.current); }

std::ptrdiff_t changing_factors(const Term& term, const Iterations& loop) {
  const ir::Op& owner = *ir::block_of(loop.current)->parent;
  return std::ranges::count_if(term.factors,
                               [&](const Atom& atom) { return ir::is_inside(ir::block_of(atom.value), owner); });
}

bool moves_evenly(const Poly& poly, const Iterations& loop) {
  return std::ranges::all_of(poly.terms(), [&](const Term& term) {
    return changing_factors(term, loop) ==
           std::min<std::ptrdiff_t>(1, std::ranges::count(term.factors, iteration_of(loop)));
  });
}

/// In the first and the last iteration.
std::array<Poly, 2> at_ends(const Poly& poly, const Iterations& loop) {
  const auto at = [&](const Poly& when) {
    return poly.substitute([&](const Atom& atom) { return atom == iteration_of(loop) ? when : Poly(atom); });
  };
  return {at(0), at(Poly(Atom::of(loop.count)) - 1)};
}

}  // namespace

std::optional<TensorAccess> raise_to_tensor_map(IndexAnalysis& analysis, const ir::Value* pointer,
                                                const ir::Value* mask, int inner_axis, bool is_store,
                                                std::string& refusal) {
  const auto refuse = [&](const char* reason) {
    refusal = reason;
    return std::nullopt;
  };
  const Access access = analysis.access(pointer, mask, Reach::Interior);
  const ir::Shape& shape = pointer->type.shape;
  const int bytes = element_bytes(access);
  const int vector = kVectorBytes / bytes;
  const HostWriter host(analysis);
  const std::array axes = {inner_axis, 1 - inner_axis};
  const std::array strides = {access.offset.stride(axes[0]), access.offset.stride(axes[1])};
  if (!strides[0] || !strides[1] || !access.base.is_scalar()) return refuse("its rows or columns are gathered");
  if (*strides[0] != Poly(1)) return refuse("neither axis has a stride of 1");
  Poly rest = access.offset.uniform_part();
  if (access.offset != rest + Poly(Atom::coordinate(axes[0])) + *strides[1] * Poly(Atom::coordinate(axes[1]))) {
    return refuse("its offset is gathered");
  }
  const Poly base(access.base);
  if (host.known_part(base) != base || host.known_part(*strides[1]) != *strides[1]) {
    return refuse("its base or its stride is not known before the launch");
  }
  if (strides[1]->as_constant().value_or(1) <= 0) return refuse("its rows do not ascend");
  if (!analysis.is_vector(access, inner_axis, vector, nullptr))
    return refuse("its rows are not known to start on 16 bytes");
  const auto& others = access.mask.others;
  if (!std::all_of(others.begin(), others.end(), [](const Atom& atom) { return atom.is_scalar(); })) {
    return refuse("its mask is more than bounds on its two indices");
  }

  TensorAccess result{
      .map = {.element_bytes = bytes}, .corner = {0, 0}, .provisos = access.provisos, .conditions = others};
  std::array<std::optional<Poly>, 2> extents;
  std::array<std::int64_t, 2> lead{};
  std::vector<Bound> bounds = access.mask.bounds;
  std::stable_partition(bounds.begin(), bounds.end(), [](const Bound& bound) { return bound.is_upper; });
  for (const Bound& bound : bounds) {
    // index < extent - corner, where the host knows the extent.
    const int dimension = bound.axis == inner_axis ? 0 : 1;
    const Poly extent = host.known_part(bound.limit);
    const Poly corner = extent - bound.limit;
    const auto& terms = corner.terms();
    const bool is_extent =
        bound.is_upper && !extents[dimension] && !extent.is_zero() &&
        std::all_of(terms.begin(), terms.end(), [](const Term& term) { return term.coefficient > 0; }) &&
        (dimension == 1 || analysis.is_multiple(is_store ? bound.limit : corner, vector));
    if (is_extent) {
      extents[dimension] = extent;
      result.corner[dimension] = corner;
      result.edges.push_back(bound);
      rest = rest - corner * *strides[dimension];
      continue;
    }
    // A load takes zeros before the tensor's start, as it does past its end.
    if (!is_store && !bound.is_upper && extents[dimension] && (bound.limit + result.corner[dimension]).is_zero()) {
      lead[dimension] = kCoordinateLimit;
      continue;
    }
    // Any other bound is left to the threads, in the tiles that it cuts.
    const Poly slack = bound.is_upper ? bound.limit - shape[bound.axis] : bound.limit * -1;
    if (!add_proviso(result.provisos, {slack, 0, kNoLimit})) return refuse("a bound cuts every tile");
  }

  const Poly known = host.known_part(rest);
  rest = rest - known;
  result.map.base = host.expression(base + known * bytes);
  for (int dimension = 0; dimension < 2; ++dimension) {
    const int side = shape[axes[dimension]];
    result.map.dimensions.push_back(
        {host.expression(extents[dimension].value_or(side)), host.expression(*strides[dimension] * bytes)});
    const Poly place = result.corner[dimension] + lead[dimension];
    std::erase_if(result.provisos, [&](const Proviso& other) {
      return other.least == place && other.greatest.is_zero() && other.limit.as_constant() > 0;
    });
    result.ranges.push_back({place, place, kCoordinateLimit - side + lead[dimension]});
  }
  if (!rest.is_zero()) {
    result.map.dimensions.push_back({host.expression(kCoordinateLimit), host.expression(kVectorBytes)});
    result.corner.push_back(rest);
    result.ranges.push_back({rest, rest, kCoordinateLimit * vector});
  }
  return result;
}

void test_ranges_once(TensorAccess& access, const Iterations& loop) {
  std::vector<Proviso> restated;
  for (const Proviso& range : access.ranges) {
    if (!moves_evenly(range.least, loop)) {
      restated.push_back(range);
      continue;
    }
    for (const Poly& value : at_ends(range.least, loop)) {
      if (!add_proviso(restated, {value, value, range.limit})) restated.push_back(range);
    }
  }
  access.ranges = std::move(restated);
}

std::optional<Poly> step_of(const Poly& poly, const Iterations& loop) {
  if (!moves_evenly(poly, loop)) return std::nullopt;
  return poly.substitute([&](const Atom& atom) { return Poly(atom) + (atom == iteration_of(loop) ? 1 : 0); }) - poly;
}

bool changes_in(const Poly& poly, const Iterations& loop) {
  return std::ranges::any_of(poly.terms(), [&](const Term& term) { return changing_factors(term, loop) > 0; });
}

bool is_steady(const TensorAccess& access, const Iterations& loop) {
  const auto changes = [&](const Proviso& proviso) {
    return changes_in(proviso.least, loop) || changes_in(proviso.greatest, loop) || changes_in(proviso.limit, loop);
  };
  return std::ranges::none_of(access.provisos, changes) && std::ranges::none_of(access.ranges, changes) &&
         std::ranges::none_of(access.conditions, [&](const Atom& atom) { return changes_in(Poly(atom), loop); }) &&
         std::ranges::all_of(access.corner, [&](const Poly& corner) { return moves_evenly(corner, loop); });
}

std::vector<Poly> end_corners(const TensorAccess& access, const Iterations& loop) {
  std::vector<Poly> corners;
  for (const Poly& corner : access.corner) std::ranges::copy(at_ends(corner, loop), std::back_inserter(corners));
  return corners;
}

bool has_two_boxes(const OperandLayout& layout) {
  const ir::Shape& shape = layout.space.shape();
  return shape[layout.inner_axis] > layout.slab_elements() || shape[1 - layout.inner_axis] >= 2 * kSwizzleRows;
}

}  // namespace tw::cuda
