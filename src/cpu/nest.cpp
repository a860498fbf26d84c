#include "cpu/nest.hpp"

#include <algorithm>

#include "cpu/bypass.hpp"
#include "cpu/reuse.hpp"
#include "cpu/transpose.hpp"

namespace tw::cpu {
namespace {

/// Past this, the zone beyond the masks is hardly quicker than the edge, and not worth its compile time.
constexpr int kMaxCostBeyond = 12;
/// A step with less work than this has no time in which to hide a prefetch.
constexpr int kLeastCostToPrefetch = 6;
/// Memory would stand idle while a row of this length is loaded from the cache and reduced, so that loop fetches what
/// is stored later.
constexpr int kLongRow = 2048;

/// The same element in a tile that differs only in extents of 1.
Point reshaped(const Point& point, const ir::Shape& from, const ir::Shape& to) {
  Point result;
  int axis = 0;
  for (const int extent : to) {
    while (extent > 1 && from[axis] == 1) ++axis;
    result.push_back(extent > 1 ? point[axis++] : Expr{"0"});
  }
  return result;
}

std::string extreme(Body& body, ir::Fn fn, const std::vector<std::string>& names) {
  Expr result{names.front()};
  for (const std::string& name : names) {
    if (name != names.front()) result = body.apply({fn, i64, i64}, {result, {name}});
  }
  return result.text;
}

void write_loop(Code& code, const std::string& condition, int lanes, const Code& step) {
  code.line("for (; {}; i += {}) {{", condition, lanes);
  code.append(step);
  code.close();
}

/// How many steps of that cost to take as one: none that memory limits, and not so many that registers run out.
int steps_at_once(int cost) {
  if (cost < 12 || cost > 160) return 1;
  return cost <= 64 ? 4 : 2;
}

class Probe : public Nest {
 public:
  Probe(Kernel& kernel, const ir::Value* tile) : Nest(kernel, nullptr, tile->type.shape), tile_(tile) {}

 private:
  void step(Body& body, const Point& point) override { body.value(tile_, point); }

  const ir::Value* tile_;
};

/// Copies a tile to scratch along `axis`, and turns it for reading along `wanted` if it is wide enough for that to pay.
/// Memory would stand idle during the turn, so that fetches the tile that comes next.
Buffer stage(Kernel& kernel, const ir::Op* root, const ir::Value* tile, int axis, int wanted) {
  const DType type = tile->type.storage();
  const int side = transpose_side(kernel.isa, type);
  ir::Shape padded = tile->type.shape;
  const bool turns = 2 * padded[wanted] >= side;
  if (turns) {
    padded[axis] = round_up(padded[axis], side);
    padded[wanted] = round_up(padded[wanted], transpose_rows(kernel.isa, type));
  }
  Buffer staged = kernel.allocate_padded(type, padded, axis);
  Fill(kernel, nullptr, tile, staged).emit();
  if (!turns) return staged;
  Buffer turned = kernel.allocate_padded(type, padded, wanted);
  const auto is_next = [&](const Stream& stream) { return stream.access == tile->def; };
  emit_transpose(kernel, padded, staged, axis, turned, wanted,
                 root != nullptr ? claim_streams(kernel, *root, is_next) : std::vector<Stream>());
  return turned;
}

}  // namespace

Code Nest::write_step(Body& body, const Point& point, Zone zone) {
  body.enter(zone);
  for (const auto& [tile, buffer] : kept_) {
    const Point own = reshaped(point, shape_, tile->type.shape);
    body.write(buffer, own, body.value(tile, own));
  }
  step(body, point);
  if (zone == Zone::Interior) {
    for (const Stream& stream : streams_) body.step().line("{};", prefetch(stream.address(body, point), Cache::Second));
  }
  return body.step();
}

Code Nest::write_row(Body& body, const Point& point, int extent, int& cost) {
  const int lanes = body.lanes();
  const Body::Findings& found = body.findings();
  // The edge goes first, as it meets every guard.
  const Code edge = write_step(body, point, Zone::Edge);
  cost = found.cost;
  const bool has_zones = extent >= lanes && (!found.ends.empty() || extent % lanes != 0);
  if (has_zones || !streams_.empty()) write_step(body, point, Zone::Interior);
  cost = found.cost;
  int steps = found.goes_lane_by_lane || kernel_.is_long() || !has_long_chains() ? 1 : steps_at_once(cost);
  while (steps > 1 && (has_zones ? extent < steps * lanes : extent % (steps * lanes) != 0)) steps /= 2;
  const Code interior = body.interleaved_steps(steps);
  const int stride = steps * lanes;
  std::optional<Code> beyond;
  if (extent >= lanes && (has_zones || extent >= 8 * lanes)) beyond = write_step(body, point, Zone::Beyond);
  if (found.other_ends.empty() || found.cost > (kernel_.is_long() ? 0 : kMaxCostBeyond)) beyond.reset();

  Code code;
  if (!has_zones && !beyond) {
    code.line("for (i64 i = 0; i < {}; i += {}) {{", extent, stride);
    code.append(interior);
    code.close();
    return code;
  }
  const std::string whole = std::to_string(extent / lanes * lanes);
  const std::string last = beyond ? extreme(body, ir::Fn::Max, found.other_ends) : whole;
  std::string end = found.ends.empty() ? whole : extreme(body, ir::Fn::Min, found.ends);
  if (beyond && found.ends.empty()) end = extreme(body, ir::Fn::Min, {whole, fmt::format("{} + {}", last, stride - 1)});
  code.line("for (i64 i = 0;; i += {}) {{", lanes);
  const std::string started =
      found.starts.empty() ? "" : fmt::format("i >= {} && ", extreme(body, ir::Fn::Max, found.starts));
  write_loop(code, fmt::format("{}i <= {} - {}", started, end, stride), stride, interior);
  if (beyond && beyond->empty()) {
    code.line("if (i >= {}) break;", last);
  } else {
    if (beyond) write_loop(code, fmt::format("i >= {} && i < {}", last, whole), lanes, *beyond);
    code.line("{}break;", has_zones ? fmt::format("if (i >= {}) ", extent) : "");
  }
  if (has_zones) code.append(edge);
  code.close();
  return code;
}

Nest::Version Nest::write_version(int axis, int lanes, bool allow_provisos) {
  const int extent = axis < 0 ? 1 : shape_[axis];
  Version version{axis, lanes};
  Code& code = version.code;
  Point point;
  int depth = 0;
  for (int each = 0; each < count(shape_); ++each) {
    if (each == axis || shape_[each] == 1) {
      point.push_back(each == axis ? Body::position() : Expr{"0"});
      continue;
    }
    point.push_back({fmt::format("i{}_", each)});
    if (is_reversed(each)) {
      code.line("for (i64 {0} = {1}; {0} >= 0; --{0}) {{", point.back().text, shape_[each] - 1);
    } else {
      code.line("for (i64 {0} = 0; {0} < {1}; ++{0}) {{", point.back().text, shape_[each]);
    }
    ++depth;
  }

  Body body(kernel_, lanes, extent, allow_provisos);
  if (bypass_ && axis == bypass_->axis) body.bypass_cache_if(bypass_->test);
  if (axis < 0) {
    code.append(write_step(body, point, Zone::Edge));
  } else {
    begin_row(body, point);
    int cost = 0;
    const Code row = write_row(body, point, extent, cost);
    version.cost = (cost + 1.0) * ceil_div(extent, lanes) / extent;
    body.enter(Zone::Interior);
    end_row(body, point);
    code.append(body.row());
    code.append(row);
    code.append(body.step());
  }
  for (; depth > 0; --depth) code.close();
  version.findings = body.findings();
  return version;
}

Nest::Version Nest::best_version(bool allow_provisos) {
  const int most = register_bytes(kernel_.isa) / 4;
  std::optional<Version> best;
  for (int axis = count(shape_) - 1; axis >= 0; --axis) {
    int lanes = std::clamp(1 << ceil_log2(shape_[axis]), least_lanes(kernel_.isa), most);
    while (lanes > least_lanes(kernel_.isa) && !can_vectorize(axis, lanes)) lanes /= 2;
    if (shape_[axis] == 1 || !can_vectorize(axis, lanes)) continue;
    Version version = write_version(axis, lanes, allow_provisos);
    // C compilers do badly with vectors that are wider than a register.
    if (version.findings.has_wide_lanes && lanes == most) version = write_version(axis, most / 2, allow_provisos);
    if (!best || version.cost < best->cost) best = std::move(version);
    if (!best->findings.goes_lane_by_lane && shape_[best->axis] >= most) break;
  }
  return best ? std::move(*best) : write_version(-1, 1, false);
}

/// A load that is contiguous across the nest's rows would use one element of each cache line at a time. It is copied
/// to scratch first.
std::vector<const ir::Value*> Nest::stage_crosswise_loads(const Version& version) {
  std::vector<const ir::Value*> staged;
  for (const auto& [load, along] : version.findings.strided_loads) {
    const ir::Value* tile = load->result();
    if (kernel_.buffer_of(tile) != nullptr) continue;
    const analysis::Poly offset = kernel_.analysis.access(*load, analysis::Reach::Interior).offset;
    const int axis = quickest_axis(kernel_, tile);
    if (axis == along || offset.stride(axis) != analysis::Poly(1) || tile->type.shape[axis] < version.lanes) continue;
    kernel_.publish(tile, stage(kernel_, root_, tile, axis, along));
    staged.push_back(tile);
  }
  return staged;
}

void Nest::add_streams(Version& version) {
  if (root_ == nullptr || version.axis < 0 || shape_[version.axis] < version.lanes) return;
  const bool loads = !version.findings.remarks.empty();
  const bool reduces_long_rows = root_->kind == ir::OpKind::Reduce && shape_[version.axis] >= kLongRow;
  if (loads ? !reduces_long_rows : version.cost * version.lanes < kLeastCostToPrefetch) return;
  streams_ = claim_streams(kernel_, *root_, [&](const Stream& stream) {
    return stream.shape() == shape_ && stream.axis == version.axis &&
           (!loads || stream.access->kind == ir::OpKind::Store);
  });
  if (!streams_.empty()) version = write_version(version.axis, version.lanes, false);
}

void Nest::emit() {
  if (root_ != nullptr) {
    for (const ir::Value* tile : kernel_.schedule.kept_by(*root_))
      kept_.emplace_back(tile, home_to_keep(kernel_, tile, *root_));
  }
  Version fast = best_version(true);
  const std::int64_t mark = kernel_.scratch_mark();
  const std::vector<const ir::Value*> staged = stage_crosswise_loads(fast);
  if (!staged.empty()) {
    const bool stores = root_ != nullptr && root_->kind == ir::OpKind::Store;
    if (const auto test = stores ? define_bypass_test(kernel_, *root_, fast.axis) : std::nullopt)
      bypass_ = {*test, fast.axis};
    fast = best_version(true);
  }
  add_streams(fast);
  Code& code = kernel_.code;
  const bool has_provisos = !fast.findings.provisos.empty();
  if (has_provisos) {
    Body scalars(kernel_);
    std::vector<std::string> tests;
    for (const analysis::Proviso& proviso : fast.findings.provisos) {
      const Expr least = scalars.evaluate(proviso.least);
      const Expr greatest = scalars.evaluate(proviso.greatest);
      tests.push_back(fmt::format("0 <= {0} && {0} <= {1} && {1} < {2}", least.text, greatest.text,
                                  scalars.evaluate(proviso.limit).text));
    }
    code.append(scalars.row());
    code.line("if ({}) {{", join(tests, " && "));
    code.append(fast.code);
    code.line("}} else {{");
    code.append(best_version(false).code);
    code.close();
  } else {
    code.append(fast.code);
  }
  if (bypass_) fence_bypass(kernel_, bypass_->test);
  for (const auto& [op, text] : fast.findings.remarks) {
    kernel_.remarks.push_back({op->loc, text + (has_provisos ? "; slower in tiles where an index wraps" : "")});
  }
  for (const ir::Value* tile : staged) kernel_.withdraw(tile);
  kernel_.release_scratch(mark);
  for (auto& [tile, buffer] : kept_) kernel_.publish(tile, std::move(buffer));
}

void Fill::step(Body& body, const Point& point) {
  const ir::TypedFn cast{ir::Fn::Cast, tile_->type.storage(), buffer_.type};
  body.write(buffer_, point, body.apply(cast, {body.value(tile_, point)}));
}

bool Fill::can_vectorize(int axis, int /*lanes*/) const { return !buffer_.is_padded || buffer_.strides[axis] == 1; }

int quickest_axis(Kernel& kernel, const ir::Value* tile) { return Probe(kernel, tile).preferred_axis(); }

Buffer materialize(Kernel& kernel, const ir::Value* tile) {
  if (const Buffer* buffer = kernel.buffer_of(tile)) return *buffer;
  Buffer copy = kernel.allocate(tile->type);
  Fill(kernel, nullptr, tile, copy).emit();
  return copy;
}

}  // namespace tw::cpu
