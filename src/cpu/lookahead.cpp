#include "cpu/lookahead.hpp"

#include <algorithm>

namespace tw::cpu {
namespace {

using namespace ir;
using analysis::Atom;
using analysis::Poly;

constexpr int kMaxStreams = 4;
/// How many operations away to look, which keeps compile time linear in a long block.
constexpr int kReach = 128;
/// More prefetches than this in a row wait for each other.
constexpr std::int64_t kMostLinesAtOnce = 16;
/// Fewer bytes than this are not worth the instructions.
constexpr int kLeastBytes = 4 * kCacheLine;

/// Whether `value` is what counts the runs of `block`: the iteration of its loop, or the program's number.
bool counts_runs(const Value* value, const Block& block) {
  if (block.parent != nullptr) return block.parent->kind == OpKind::For && value == block.args[0];
  const Op* program = defined_by(value, OpKind::ProgramId);
  return program != nullptr && program->attrs.axis == 0;
}

std::optional<Stream> stream_of(Kernel& kernel, const Op& access, const Op& op) {
  const Type& type = access.operands[0]->type;
  const int size = size_of(type.pointee().storage());
  if (type.size() * size < kLeastBytes) return std::nullopt;
  const analysis::Access form = kernel.analysis.access(access, analysis::Reach::Interior);
  Poly offset = form.offset;
  if (kernel.precedes(access, op)) {
    offset = offset.substitute([&](const Atom& atom) {
      return Poly(atom) + (!atom.is_coordinate() && counts_runs(atom.value, *op.parent) ? 1 : 0);
    });
    if (offset == form.offset) return std::nullopt;
  }

  const auto is_known = [&](const Atom& atom) { return atom.is_coordinate() || kernel.is_available(atom.value, op); };
  const auto are_known = [&](const analysis::Term& term) {
    return std::all_of(term.factors.begin(), term.factors.end(), is_known);
  };
  if (!is_known(form.base) || !std::all_of(offset.terms().begin(), offset.terms().end(), are_known))
    return std::nullopt;
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    if (offset.stride(axis) == Poly(1) && !form.base.varies_along(axis))
      return Stream{&access, form.base, offset * size, axis};
  }
  return std::nullopt;
}

}  // namespace

std::string Stream::address(Body& body, const Point& point) const {
  const Poly along(Atom::coordinate(axis));
  const Poly size = *offset.stride(axis);
  const Expr start = body.value(base.value, project(point, base.axes));
  const Expr row = body.evaluate(offset - along * size, point);
  return fmt::format("{} + {} + {} * {}", start.text, row.text, point[axis].text, *size.as_constant());
}

void Stream::prefetch_share(Kernel& kernel, Code& code, const std::string& number, std::int64_t shares) const {
  const int per_line = kCacheLine / size_of(access->operands[0]->type.pointee().storage());
  Shape lines = shape();
  lines[axis] = ceil_div(lines[axis], per_line);
  const std::int64_t total = element_count(lines);
  const std::int64_t share = std::min(ceil_div(total, shares), kMostLinesAtOnce);

  Body body(kernel);
  Point point(lines.size());
  point[axis] = body.let(i64, fmt::format("line % {} * {}", lines[axis], per_line), Rate::Row);
  for (int other = count(lines) - 1, inner = lines[axis]; other >= 0; --other) {
    if (other == axis) continue;
    point[other] = body.let(i64, fmt::format("line / {} % {}", inner, lines[other]), Rate::Row);
    inner *= lines[other];
  }
  const std::string line = address(body, point);
  code.line("if ({} < {}) {{", number, ceil_div(total, share));
  code.line("for (u64 line = {0} * {1}; line < {0} * {1} + {1}; ++line) {{", number, share);
  code.append(body.row());
  code.line("{};", prefetch(line, Cache::Second));
  code.close();
  code.close();
}

std::vector<Stream> claim_streams(Kernel& kernel, const Op& op, const std::function<bool(const Stream&)>& suits) {
  std::vector<Stream> streams;
  const std::vector<Op*>& ops = op.parent->ops;
  const auto position = static_cast<int>(std::find(ops.begin(), ops.end(), &op) - ops.begin());
  const int end = std::min(position + kReach, count(ops));
  for (int i = std::max(position - kReach, 0); i < end && count(streams) < kMaxStreams; ++i) {
    const Op* access = ops[i];
    if ((access->kind != OpKind::Load && access->kind != OpKind::Store) || kernel.prefetched.contains(access)) continue;
    std::optional<Stream> stream = stream_of(kernel, *access, op);
    if (!stream || !suits(*stream)) continue;
    kernel.prefetched.insert(access);
    streams.push_back(std::move(*stream));
  }
  return streams;
}

}  // namespace tw::cpu
