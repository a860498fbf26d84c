#include "cuda/lower/tensor_load.hpp"

#include <algorithm>

#include "cuda/lower/rings.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using thread::Special;

constexpr int kMaxBoxRows = 256;
/// More pieces leave fewer zeros to TMA, but each takes time to issue.
constexpr int kPieces = 4;

}  // namespace

TensorLoad::TensorLoad(RoleLowering& lowering, const Op& copy)
    : lowering_(lowering),
      emitter_(lowering.emitter),
      stage_(CopyOperands::of(copy).stage),
      buffer_(as<action::Copy>(&copy)->buffer),
      shared_(lowering.context.schedule.buffers[buffer_].layout),
      can_share_(lowering.context.schedule.pairs && has_two_boxes(shared_)),
      whole_(lowering, *lowering.role.feeds.at(&copy).tensor, shared_.slab_elements(),
             std::min(kMaxBoxRows, can_share_ && slabs() == 1 ? rows() / 2 : rows()), shared_.swizzle_bytes()) {}

void TensorLoad::fetch_whole() const {
  emitter_.in_one_lane([&] {
    expect(slabs() * rows());
    for (const Box box : boxes_of(whole_)) emitter_.emit(load(whole_, box));
  });
}

Operand TensorLoad::partner_agrees(const std::vector<analysis::Poly>& values) const {
  Operand agrees = emitter_.apply(Fn::Eq, emitter_.special(Special::ClusterSize), 2);
  for (const analysis::Poly& value : values) {
    const Operand own = lowering_.evaluate(value);
    const Operand other = lowering_.evaluate(value, Whose::Partner);
    if (own != other) agrees = emitter_.both(agrees, emitter_.apply(Fn::Eq, own, other));
  }
  return agrees;
}

// The rank chooses a box by arithmetic, since the assembler makes a branch of each guard.
void TensorLoad::fetch_half() const {
  const std::vector<Box> boxes = boxes_of(whole_);
  const Operand rank = emitter_.special(Special::ClusterRank);
  const auto move_by_rank = [&](Operand& operand, int distance) {
    operand = emitter_.apply(Fn::Add, operand, emitter_.apply(Fn::Mul, rank, distance));
  };
  emitter_.in_one_lane([&] {
    expect(slabs() * rows());
    for (int i = 0; i < count(boxes); i += 2) {
      thread::Instr own = load(whole_, boxes[i]);
      own.amount = 0b11;
      if (i + 1 < count(boxes)) {
        move_by_rank(own.in[0], offset_of(boxes[i + 1]) - offset_of(boxes[i]));
        move_by_rank(own.in[2], boxes[i + 1].column - boxes[i].column);
        move_by_rank(own.in[3], boxes[i + 1].row - boxes[i].row);
      } else {
        own.guard = emitter_.apply(Fn::Eq, rank, 0);
      }
      emitter_.emit(own);
    }
  });
}

void TensorLoad::find_edge(const Op& loop) {
  // The kernel's other copies need maps too.
  const bool has_spare_map = count(lowering_.context.plan.tensor_maps) < kMaxTensorMaps / 2;
  for (const analysis::Bound& bound : access().edges) {
    if (edge_ || changes_in(bound.limit, Iterations::of(loop))) continue;
    if (bound.axis == shared_.inner_axis) {
      if (slabs() > 1) edge_.emplace(Edge{bound, shared_.slab_elements(), whole_});
    } else if (rows() >= kPieces * kSwizzleRows && has_spare_map) {
      const int piece = std::min((1 << ceil_log2(rows())) / kPieces, kMaxBoxRows);
      const TensorCopy pieces(lowering_, access(), shared_.slab_elements(), piece, shared_.swizzle_bytes());
      edge_.emplace(Edge{bound, piece, pieces});
    }
  }
}

Operand TensorLoad::is_short() const {
  if (!edge_) return kFalse;
  const int last_piece = round_up(side_at_edge(), edge_->piece) - edge_->piece;
  return emitter_.both(emitter_.apply(Fn::Le, inside(), last_piece), edge_->tensor.is_encoded());
}

void TensorLoad::fetch_to_edge() const {
  const std::vector<Box> boxes = boxes_of(edge_->tensor);
  // The tests nest, so that at most one of them jumps.
  const std::function<void(int)> fetch_from = [&](int start) {
    if (start + edge_->piece >= side_at_edge()) return;
    emitter_.branch(emitter_.apply(Fn::Gt, inside(), start), [&] {
      expect(cuts_columns() ? rows() : slabs() * edge_->piece);
      for (const Box box : boxes) {
        if ((cuts_columns() ? box.column : box.row) == start) emitter_.emit(load(edge_->tensor, box));
      }
      fetch_from(start + edge_->piece);
    });
  };
  emitter_.in_one_lane([&] { fetch_from(0); });
}

// A swizzle stays within a row, so the pieces past an edge lie together: in the tile, or in each of its slabs.
void TensorLoad::clear_past_edge(Operand own, int threads) const {
  const int piece = edge_->piece;
  const int piece_bytes = offset_of(cuts_columns() ? Box{piece, 0} : Box{0, piece});
  const int end = cuts_columns() ? slabs() * piece_bytes : rows() * shared_.slab_bytes;
  const Operand fetched =
      emitter_.apply(Fn::Div, emitter_.apply(Fn::Add, emitter_.cast(inside(), u32), piece - 1), piece);
  const Operand next = emitter_.variable(emitter_.apply(Fn::Add, emitter_.apply(Fn::Mul, fetched, piece_bytes),
                                                        emitter_.apply(Fn::Mul, own, kVectorBytes)));
  emitter_.loop([&] {
    const Operand offset = emitter_.variable(next);
    emitter_.break_if(emitter_.apply(Fn::Ge, offset, end));
    Operands in(1 + kVectorBytes / size_of(u32), zero_of(u32));
    in[0] = emitter_.apply(Fn::Add, destination(), offset);
    for (int slab = 0; slab < (cuts_columns() ? 1 : slabs()); ++slab)
      emitter_.emit(
          {.opcode = Opcode::StoreShared, .in = in, .offset = offset_of({slab * shared_.slab_elements(), 0})});
    emitter_.assign(next, emitter_.apply(Fn::Add, offset, std::int64_t{threads} * kVectorBytes));
  });
  emitter_.emit({.opcode = Opcode::ProxyFence});
}

std::vector<TensorLoad::Box> TensorLoad::boxes_of(const TensorCopy& tensor) const {
  std::vector<Box> boxes;
  for (int column = 0; column < columns(); column += shared_.slab_elements()) {
    for (int row = 0; row < rows(); row += tensor.box_rows()) boxes.push_back({column, row});
  }
  return boxes;
}

int TensorLoad::offset_of(Box box) const {
  const Index corner =
      shared_.space.at(shared_.inner_axis, box.column) | shared_.space.at(1 - shared_.inner_axis, box.row);
  return static_cast<int>(map_bits(shared_.offset, corner));
}

Operand TensorLoad::destination() const { return lowering_.stage_address(buffer_, lowering_.scalar(stage_)); }

Operand TensorLoad::barrier() const {
  const int ring = lowering_.context.schedule.buffers[buffer_].ring;
  return full_barrier(lowering_, ring, lowering_.scalar(stage_));
}

void TensorLoad::expect(int rows_of_slabs) const {
  emitter_.emit({.opcode = Opcode::BarrierExpect, .in = {barrier()}, .amount = rows_of_slabs * shared_.slab_bytes});
}

thread::Instr TensorLoad::load(const TensorCopy& tensor, Box box) const {
  Operands in = {destination(), barrier()};
  for (const Operand& coordinate : tensor.coordinates(imm32(box.column), imm32(box.row))) in.push_back(coordinate);
  return {.opcode = Opcode::TensorLoad, .in = in, .index = tensor.map(), .offset = offset_of(box)};
}

}  // namespace tw::cuda
