// Loads and stores of one vector, in global memory and in scratch.
#include <algorithm>

#include "cpu/body.hpp"
#include "cpu/lookahead.hpp"

namespace tw::cpu {
namespace {

using analysis::Poly;
using analysis::Reach;

DType element_of(const ir::Op& access) { return access.operands[0]->type.pointee().storage(); }

/// The innermost axis beside `along` that has several elements, or -1.
int axis_across(const ir::Shape& shape, int along) {
  int across = count(shape) - 1;
  while (across >= 0 && (across == along || shape[across] == 1)) --across;
  return across;
}

std::string scalar_place(const ir::Op& access, const Expr& pointer) {
  const DType type = element_of(access);
  const DType stored = is_narrow_float(type) || type == boolean ? unsigned_of_size(size_of(type)) : type;
  return fmt::format("*({}{}*){}", access.attrs.is_volatile ? "volatile " : "", name_of(stored), pointer.text);
}

}  // namespace

Expr Body::address(const Buffer& buffer, const Point& point) {
  const int size = size_of(buffer.type);
  std::string row = buffer.address;
  std::string step;
  for (int axis = 0; axis < count(point); ++axis) {
    const std::string& at = point[axis].text;
    if (at == "0") continue;
    std::string& sum = point[axis].rate == Rate::Row ? row : step;
    if (buffer.panel > 0 && axis + 1 == count(point)) {
      sum += fmt::format(" + (u64){0} / {1} * {2} + (u64){0} % {1} * {3}", at, buffer.panel, buffer.panel_stride * size,
                         size);
    } else {
      sum += fmt::format(" + {} * {}", at, buffer.strides[axis] * size);
    }
  }
  const Expr start = let(u64, row, Rate::Row);
  return step.empty() ? start : Expr{start.text + step, Rate::Step};
}

Body::Place Body::locate(const Buffer& buffer, const Point& point) {
  const std::int64_t stride = buffer.strides[lane_axis(point)];
  return {stride == 1 ? Place::Kind::Contiguous : Place::Kind::Strided, address(buffer, point).text,
          std::to_string(stride * size_of(buffer.type))};
}

Expr Body::read(const Buffer& buffer, const Point& point) {
  if (lane_axis(point) < 0) {
    const Expr at = address(buffer, point);
    return let(buffer.type, call("load", buffer.type, 1, {at.text}), at.rate);
  }
  const Place place = locate(buffer, point);
  const std::optional<Expr> live = place.kind == Place::Kind::Contiguous ? std::nullopt : live_lanes();
  return transfer(buffer.type, place, std::nullopt, live.value_or(Expr{literal(boolean, 1)}));
}

void Body::write(const Buffer& buffer, const Point& point, const Expr& value) {
  if (lane_axis(point) < 0)
    return step().line("{};", call("store", buffer.type, 1, {address(buffer, point).text, value.text}));
  const Expr all{literal(boolean, 1)};
  const std::optional<Expr> live = live_lanes();
  if (live && buffer.is_padded) {
    transfer(buffer.type, locate(buffer, point), select(buffer.type, *live, value, {"0"}), all);
  } else {
    transfer(buffer.type, locate(buffer, point), value, live.value_or(all));
  }
}

/// Stores `stored`, or else loads.
Expr Body::transfer(DType type, const Place& place, const std::optional<Expr>& stored, const Expr& mask) {
  std::string helper = stored ? "store" : "load";
  std::vector<std::string> arguments = {place.address};
  if (place.kind == Place::Kind::Scattered) helper = stored ? "scatter" : "gather";
  if (place.kind == Place::Kind::Strided) {
    helper += "_strided";
    arguments.push_back(place.stride);
  }
  if (stored) arguments.push_back(spread(type, *stored));
  if (!is_true(mask)) {
    helper += "_masked";
    arguments.push_back(spread(boolean, mask));
  }
  if (place.kind != Place::Kind::Contiguous) {
    findings_.goes_lane_by_lane = true;
    findings_.cost += (stored ? 3 : 2) * lanes_;
  }
  const std::string text = call(helper, type, lanes_, arguments);
  if (!stored) return let(type, text, Rate::Lane);
  ++findings_.cost;
  step().line("{};", text);
  return *stored;
}

Expr Body::row_address(const analysis::Access& access, const Poly& bytes, const Point& point) {
  const Expr base = value(access.base.value, project(point, access.base.axes));
  const Expr offset = evaluate(bytes, point);
  return let(u64, fmt::format("{} + {}", base.text, offset.text), std::max(base.rate, offset.rate));
}

/// The hardware's prefetcher starts afresh on each row, and a short row is over before it has caught up.
void Body::prefetch_later_row(const ir::Op& op, const Point& point) {
  const ir::Shape& shape = op.operands[0]->type.shape;
  const int along = lane_axis(point);
  const int across = axis_across(shape, along);
  const int size = size_of(element_of(op));
  if (across < 0 || extent_ * size > kBytesAhead) return;
  const int ahead = std::min(rows_ahead(extent_ * size, 1), shape[across] / 4);
  if (ahead * extent_ * size < kBytesAhead / 8) return;
  const analysis::Access access = kernel_.analysis.access(op, Reach::Certain);
  const std::optional<Poly> row_stride = access.offset.stride(across);
  if (access.offset.stride(along) != Poly(1) || access.base.varies_along(along) || row_stride == Poly(extent_)) return;

  Point later = point;
  const Expr last{std::to_string(shape[across] - 1)};
  later[across] = apply({ir::Fn::Min, i64, i64}, {{fmt::format("{} + {}", point[across].text, ahead)}, last});
  const Expr row = row_address(access, (access.offset - Poly(analysis::Atom::coordinate(along))) * size, later);
  step().line("{};", prefetch(fmt::format("{} + {} * {}", row.text, point[along].text, size), Cache::First));
}

/// Past the tile's last row, these are the next program's.
void Body::prefetch_next_rows(const ir::Op& op, const Point& point, const Place& place) {
  const int across = axis_across(op.operands[0]->type.shape, lane_axis(point));
  if (across < 0 || place.kind != Place::Kind::Contiguous) return;
  const std::optional<Poly> pitch = kernel_.analysis.access(op, Reach::Certain).offset.stride(across);
  if (!pitch) return;
  const int size = size_of(element_of(op));
  const Expr rows = evaluate(*pitch * size * rows_ahead(extent_ * size, rows_ahead_));
  // The data's rows may be far shorter than the tile's.
  const Expr ahead = apply({ir::Fn::Max, i64, i64}, {rows, {std::to_string(kBytesAhead)}});
  step().line("{};", prefetch(fmt::format("{} + {}", place.address, ahead.text), Cache::Second));
}

std::optional<Body::Place> Body::locate(const ir::Op& op, const analysis::Access& access, const Point& point,
                                        std::vector<analysis::Proviso>* provisos) {
  const int axis = lane_axis(point);
  if (access.base.varies_along(axis)) return std::nullopt;
  const Poly size = size_of(element_of(op));
  std::optional<Poly> stride = access.offset.stride(axis);
  if (!stride && kernel_.analysis.is_contiguous(access.offset, axis, lanes_, provisos)) stride = 1;
  int run = 0;
  if (!stride || stride->is_zero()) {
    // Only the first lane of a vector is sure to lie within the tile.
    const int shortest = op.kind == ir::OpKind::Load && extent_ % lanes_ == 0 ? 2 : lanes_;
    run = lanes_;
    while (run >= shortest && !kernel_.analysis.is_constant(access.offset, axis, run, provisos)) run /= 2;
    if (run < shortest) return std::nullopt;
    stride = 0;
  }

  const Poly moving = access.offset.filter([&](const analysis::Term& term) { return term.varies_along(axis); });
  const Expr row = row_address(access, (access.offset - moving) * size, point);
  const auto address_of = [&](int lane) {
    Point at = point;
    at[axis] = {lane == 0 ? point[axis].text : fmt::format("({} + {})", point[axis].text, lane), Rate::Step};
    return fmt::format("{} + {}", row.text, evaluate(moving * size, at).text);
  };
  if (run == 0 || op.kind != ir::OpKind::Load)
    return Place{*stride == 1 ? Place::Kind::Contiguous : Place::Kind::Strided, address_of(0),
                 evaluate(*stride * size).text};
  Place place{Place::Kind::Repeated};
  for (int lane = 0; lane < lanes_; lane += run) place.runs.push_back(address_of(lane));
  return place;
}

/// Lanes that are off get any value.
Expr Body::load_repeated(DType type, const Place& place, const Expr& mask) {
  const int run = lanes_ / count(place.runs);
  // With many runs, another axis may be the better one.
  findings_.goes_lane_by_lane |= count(place.runs) > 2;
  Expr loaded;
  for (int number = 0; number < count(place.runs); ++number) {
    std::string element = call("load_repeated", type, lanes_, {place.runs[number]});
    if (!is_true(mask)) {
      const std::string wanted =
          fmt::format("{} & ({} / {} == {})", spread(boolean, mask), call("lanes", i32, lanes_, {"0"}), run, number);
      element = fmt::format("{} ? {} : {}", call("any", i32, lanes_, {wanted}), element, spread(type, {"0"}));
    }
    const Expr all = let(type, element, Rate::Lane);
    const auto source = [&](int lane) { return lane / run == number ? lanes_ + lane : lane; };
    loaded = number == 0 ? all : let(type, shuffle(loaded.text, all.text, lanes_, source), Rate::Lane);
  }
  return loaded;
}

Body::Place Body::locate(const ir::Op& op, const Point& point) {
  if (auto place = locate(op, kernel_.analysis.access(op, Reach::Certain), point, nullptr)) return *place;
  for (const Reach reach : {Reach::Interior, Reach::Certain}) {
    if (!allow_provisos_) break;
    analysis::Access access = kernel_.analysis.access(op, reach);
    if (auto place = locate(op, access, point, &access.provisos)) {
      for (const analysis::Proviso& proviso : access.provisos) {
        auto& known = findings_.provisos;
        if (std::find(known.begin(), known.end(), proviso) == known.end()) known.push_back(proviso);
      }
      return *place;
    }
  }
  return {Place::Kind::Scattered, spread(u64, value(op.operands[0], point)), ""};
}

Expr Body::load(const ir::Op& op, const Point& point) {
  const DType type = element_of(op);
  if (lanes_ == 1) {
    const Expr on = value(op.operands[1], point);
    std::string text = scalar_place(op, value(op.operands[0], point));
    if (type == boolean) text = fmt::format("-({} != 0)", text);
    if (!is_true(on)) text = fmt::format("{} ? {} : {}", on.text, text, value(op.operands[2], point).text);
    return let(type, text, Rate::Row);
  }
  const Expr on = live_mask(kernel_.analysis.mask(ir::mask_of(op)), point);
  if (is_false(on)) {
    const Expr other = value(op.operands[2], point);
    return {other.text, std::max(other.rate, on.rate)};
  }
  const Place place = locate(op, point);
  explain(op, place, on);
  if (place.kind == Place::Kind::Strided) findings_.strided_loads.emplace_back(&op, lane_axis(point));
  if (rows_ahead_ > 0) {
    prefetch_next_rows(op, point, place);
  } else if (is_true(on)) {
    prefetch_later_row(op, point);
  }
  const bool is_repeated = place.kind == Place::Kind::Repeated;
  const Expr loaded = is_repeated ? load_repeated(type, place, on) : transfer(type, place, std::nullopt, on);
  if (is_true(on) || (!is_repeated && ir::constant_bits(op.operands[2]) == Bits{0})) return loaded;
  return select(type, on, loaded, value(op.operands[2], point));
}

void Body::store(const ir::Op& op, const Point& point) {
  if (lanes_ == 1) {
    const Expr on = value(op.operands[2], point);
    const std::string place = scalar_place(op, value(op.operands[0], point));
    const std::string stored = value(op.operands[1], point).text + (element_of(op) == boolean ? " & 1" : "");
    return step().line("{}{} = {};", is_true(on) ? "" : fmt::format("if ({}) ", on.text), place, stored);
  }
  const Expr on = live_mask(kernel_.analysis.mask(ir::mask_of(op)), point);
  if (is_false(on)) return;
  const Expr stored = value(op.operands[1], point);
  const Place place = locate(op, point);
  explain(op, place, on);
  const DType type = element_of(op);
  const bool may_bypass = !bypass_test_.empty() && is_true(on) && lanes_ * size_of(type) >= 16 && type != boolean;
  if (may_bypass) {
    keep_order();
    step().line("if ({}) {{", bypass_test_);
    step().line("{};", call("store_past_cache", type, lanes_, {place.address, spread(type, stored)}));
    step().line("}} else {{");
  }
  if (is_true(on)) prefetch_later_row(op, point);
  transfer(type, place, stored, on);
  if (may_bypass) step().close();
}

/// The last zone that touches memory has the last word.
void Body::explain(const ir::Op& op, const Place& place, const Expr& mask) {
  std::string text =
      fmt::format("{}: {} x {}", op.kind == ir::OpKind::Load ? "load" : "store", lanes_, name_of(element_of(op)));
  switch (place.kind) {
    case Place::Kind::Contiguous: text += " as one vector"; break;
    case Place::Kind::Repeated: text += fmt::format(" from {} of them, each repeated", count(place.runs)); break;
    case Place::Kind::Strided: text += " lane by lane, as the stride is not 1"; break;
    case Place::Kind::Scattered: text += " lane by lane, as the addresses are not known to be evenly spaced"; break;
  }
  if (zone_ == Zone::Interior && !is_true(mask)) text += "; every vector is masked, as the mask is more than bounds";
  auto& remarks = findings_.remarks;
  std::erase_if(remarks, [&](const auto& remark) { return remark.first == &op; });
  remarks.emplace_back(&op, std::move(text));
}

}  // namespace tw::cpu
