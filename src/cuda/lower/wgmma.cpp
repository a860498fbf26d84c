#include <algorithm>
#include <set>

#include "cuda/lower/lowering.hpp"
#include "cuda/schedule/dot_plan.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

constexpr int kRows = 64;
constexpr int kMaxColumns = 256;

/// Two columns of two rows.
constexpr int kRegistersInFragment = 4;

using Take = std::function<void(Index, Operand)>;
using Ready = std::function<void(Index)>;

/// Whether the registers of a dot's left operand may be needed again after it: by a later iteration or program, or by
/// another dot. Up to CUDA 13.2 the assembler drops the copy that a wgmma takes of such registers, and then gives the
/// same registers to the next wgmma.
bool is_needed_again(const Op& dot, const Uses& uses, bool is_persistent) {
  const Value* operand = dot.operands[0];
  const auto takes_it = [&](const Op* user) { return user->kind == OpKind::Dot && user->operands[0] == operand; };
  if (std::ranges::count_if(uses.users(operand), takes_it) > 1) return true;

  const Op* loop = dot.parent->parent;
  while (loop != nullptr && !is_loop(*loop)) loop = loop->parent->parent;
  if (loop == nullptr && !is_persistent) return false;
  while (operand->def != nullptr && is_shape_op(*operand->def)) operand = operand->def->operands[0];
  if (slot_of(operand)) return true;
  // The C++ compiler hoists whatever does not come from a load, a dot or a carried value of this iteration.
  std::set<const Value*> seen;
  for (std::vector<const Value*> pending = {operand}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    const bool is_of_iteration = loop != nullptr ? is_inside(block_of(value), *loop) : value->def != nullptr;
    if (!is_of_iteration || !seen.insert(value).second) continue;
    if (value->def == nullptr || !is_formula_step(*value->def)) return false;
    pending.insert(pending.end(), value->def->operands.begin(), value->def->operands.end());
  }
  return true;
}

/// Describes the parts of an operand in shared memory to wgmma.
class Descriptors {
 public:
  Descriptors(RoleLowering& lowering, const SharedOperand& operand, const Layout& fragments)
      : emitter_(lowering.emitter), offsets_(operand.offset) {
    const OperandLayout& shared = lowering.context.schedule.buffers[operand.buffer].layout;
    const int swizzle = shared.swizzle_bytes();
    const int slab_pitch = swizzle << ceil_log2(shared.space.shape()[1 - shared.inner_axis]);
    // Bits 0-13: the address. 16-29: the distance between slabs, read only when m or n is inner. 32-45: that between
    // groups of 8 rows. All three count 16 bytes. 62-63: 1, 2 or 3 for a swizzle of 128, 64 or 32 bytes.
    const Bits leading = operand.is_k_major ? 1 : slab_pitch / 16 & 0x3FFF;
    high_ = imm_u32(8 * swizzle / 16 | (8 - ceil_log2(swizzle)) << 30);

    BitMap by_thread(kLaneBits + 2);
    for (int i = 2; i < count(fragments.warp); ++i) by_thread.push_back(map_bits(offsets_, fragments.warp[i]));
    const Operand own = emitter_.spread(lowering.context.uniform_thread, by_thread);
    const Operand address =
        emitter_.apply(Fn::And, emitter_.apply(Fn::Add, lowering.view_address(operand.view), own), 0x3FFFF);
    low_ = emitter_.apply(Fn::Add, emitter_.apply(Fn::Shr, address, 4), static_cast<std::int64_t>(leading << 16));
  }

  /// For a fence to name. Otherwise the compiler works out every descriptor of a tile that stays in place once, at the
  /// start of the kernel, and then spills them.
  Operand pin() { return low_ = emitter_.variable(low_); }

  /// `corner` lies on a multiple of 8 rows, where the swizzle changes nothing.
  Operand at(Index corner) const {
    return emitter_.pack({emitter_.apply(Fn::Add, low_, map_bits(offsets_, corner) / 16), high_});
  }

 private:
  Emitter& emitter_;
  BitMap offsets_;
  Operand low_;
  Operand high_;
};

class WgmmaLowering {
 public:
  WgmmaLowering(RoleLowering& lowering, const Op& dot)
      : lowering_(lowering),
        emitter_(lowering.emitter),
        dot_(dot),
        type_(dot.operands[0]->type.dtype),
        layout_(lowering.layout_of(dot.result())),
        a_layout_(fragment_layout(dot, DotUnit::Wgmma, layout_, 0)),
        b_layout_(fragment_layout(dot, DotUnit::Wgmma, layout_, 1)),
        a_(shared_operand(dot.operands[0], 0, lowering.context.schedule.buffers)),
        b_(*shared_operand(dot.operands[1], 1, lowering.context.schedule.buffers)),
        depth_(kDotStepBytes / size_of(type_)),
        sums_(lowering.tile(dot.operands[2], layout_)) {
    if (a_ && !suits_wgmma(*a_, type_)) a_.reset();
  }

  /// Runs the dot to its end, unless it is a background one.
  Tile run() {
    if (!adds_outside(dot_)) {
      complete(prepare());
      return sums_;
    }
    run_in_parts([&](Index at, Operand product) { sums_[at] = emitter_.apply(Fn::Add, sums_[at], product); });
    return sums_;
  }

  /// Gives the bare product.
  void run_in_parts(const Take& take, const Ready& ready = nullptr) {
    for (const Block& block : split_result()) {
      if (block.row + block.column > 0) end_basic_block();
      if (ready) std::for_each_n(block.registers.begin(), kRegistersInFragment, ready);
      complete(prepare({block}, false));
      hand_over(block, registers_[0], take);
    }
  }

  /// Readies all that the instructions read from registers, and lists it. `sums` then names the result's registers.
  Operands prepare() {
    Operands fenced = prepare(split_result(), constant_bits(dot_.operands[2]) != Bits{0});
    for (int i = 0; i < count(blocks_); ++i)
      hand_over(blocks_[i], registers_[i], [&](Index at, Operand sum) { sums_[at] = sum; });
    return fenced;
  }

  /// After a fence.
  void issue() {
    for (int k = 0; k < a_layout_.shape()[1]; k += depth_) {
      for (int i = 0; i < count(blocks_); ++i) {
        const int row = blocks_[i].row;
        Operands in = a_ ? Operands{a_descriptors_->at(a_layout_.space.at(0, row) | a_layout_.space.at(1, k))}
                         : a_fragments_[{row, k}];
        in.push_back(b_descriptors_->at(b_layout_.space.at(0, k) | b_layout_.space.at(1, blocks_[i].column)));
        in.push_back(adds_ || k > 0 ? kTrue : kFalse);
        emitter_.emit({.opcode = Opcode::Wgmma,
                       .out = registers_[i],
                       .in = in,
                       .type = type_,
                       .type_b = dot_.operands[1]->type.dtype,
                       .transpose_a = a_ && !a_->is_k_major,
                       .transpose_b = !b_.is_k_major});
      }
    }
    emitter_.emit({.opcode = Opcode::WgmmaCommit});
  }

  const Tile& sums() const { return sums_; }

 private:
  /// The part of the result that one instruction covers.
  struct Block {
    int row;
    int column;
    std::vector<Index> registers;
  };

  std::vector<Block> split_result() const {
    const IndexSpace& space = layout_.space;
    const Index warp_bits = span(layout_.warp);
    const int unit = is_integer(type_) || !b_.is_k_major ? 16 : 8;
    const int own_columns = space.coordinate(~warp_bits, 1) + 1;
    const int columns = std::min(own_columns, round_up(space.shape()[1], unit));
    const int widest = adds_outside(dot_) || mode_of(dot_) == DotMode::InParts ? kMaxColumns / 2 : kMaxColumns;
    std::vector<Block> blocks;
    for (int row = 0; row < space.shape()[0]; row += kRows) {
      for (int column = 0; column < columns && (space.at(0, row) & warp_bits) == 0; column += widest) {
        Block& block = blocks.emplace_back(Block{row, column, {}});
        for (int r = 0; r < std::min(widest, columns - column) / 2; ++r) {
          block.registers.push_back(space.at(0, row + r / 2 % 2 * 8) | space.at(1, column + r / 4 * 8 + r % 2));
        }
      }
    }
    return blocks;
  }

  /// The assembler would start a part before the last has been taken, in registers that it has to spill others for. A
  /// second wait for the stage passes at once, and nothing is moved across it.
  void end_basic_block() const {
    const int ring = lowering_.context.schedule.buffers[b_.buffer].ring;
    if (ring != kNoRing && lowering_.context.schedule.has_producer())
      emitter_.emit({.opcode = Opcode::BarrierWait, .in = lowering_.cursors[ring].awaited});
  }

  void hand_over(const Block& block, const Operands& results, const Take& take) const {
    for (int i = 0; i < count(results); ++i) {
      if (layout_.space.contains(block.registers[i])) take(block.registers[i], results[i]);
    }
  }

  Operands a_fragment(int row, int k) {
    const bool renews = is_needed_again(dot_, lowering_.role.uses, lowering_.context.schedule.has_producer());
    Operands words;
    for (const int half : {0, depth_ / 2}) {
      for (const int lower : {0, 8}) {
        const Index at = a_layout_.space.at(0, row + lower) | a_layout_.space.at(1, k + half);
        const Operand word = fragment_word(lowering_, dot_, 0, a_layout_, at);
        emitter_.emit({.opcode = renews ? Opcode::Renew : Opcode::Move,
                       .out = {words.emplace_back(emitter_.fresh(u32))},
                       .in = {word}});
      }
    }
    return words;
  }

  /// Gives each block its registers, which start from `sums_` if the product `adds`.
  Operands prepare(std::vector<Block> blocks, bool adds) {
    blocks_ = std::move(blocks);
    adds_ = adds;
    registers_.clear();
    a_fragments_.clear();
    for (const Block& block : blocks_) {
      Operands& own = registers_.emplace_back();
      for (const Index at : block.registers) {
        own.push_back(mode_of(dot_) == DotMode::Background ? sums_[at] : emitter_.fresh(dot_.result()->type.dtype));
        if (adds) emitter_.assign(own.back(), sums_[at]);
      }
    }

    Operands fenced = in_flight();
    if (a_) a_descriptors_.emplace(lowering_, *a_, a_layout_);
    if (a_ && block_of(a_->view) != dot_.parent) fenced.push_back(a_descriptors_->pin());
    for (int k = 0; k < a_layout_.shape()[1] && !a_; k += depth_) {
      for (const Block& block : blocks_) {
        Operands& words = a_fragments_[{block.row, k}];
        if (!words.empty()) continue;
        words = a_fragment(block.row, k);
        fenced.insert(fenced.end(), words.begin(), words.end());
      }
    }
    b_descriptors_.emplace(lowering_, b_, b_layout_);
    return fenced;
  }

  void complete(const Operands& fenced) {
    emitter_.emit({.opcode = Opcode::WgmmaFence, .out = fenced});
    issue();
    if (mode_of(dot_) != DotMode::Background) emitter_.emit({.opcode = Opcode::WgmmaWait, .out = in_flight()});
  }

  Operands in_flight() const {
    Operands all;
    for (const Operands& own : registers_) all.insert(all.end(), own.begin(), own.end());
    return all;
  }

  RoleLowering& lowering_;
  Emitter& emitter_;
  const Op& dot_;
  DType type_;
  Layout layout_;
  Layout a_layout_;
  Layout b_layout_;
  std::optional<SharedOperand> a_;
  SharedOperand b_;
  int depth_;
  Tile sums_;

  // What `prepare` leaves for `issue`.
  std::vector<Block> blocks_;
  std::vector<Operands> registers_;
  std::map<std::pair<int, int>, Operands> a_fragments_;
  std::optional<Descriptors> a_descriptors_;
  std::optional<Descriptors> b_descriptors_;
  bool adds_ = false;
};

}  // namespace

Tile lower_wgmma(RoleLowering& lowering, const Op& dot) { return WgmmaLowering(lowering, dot).run(); }

void lower_wgmma_in_parts(RoleLowering& lowering, const Op& dot, const Ready& ready, const Take& take) {
  touch_stashes(lowering, dot);
  WgmmaLowering(lowering, dot).run_in_parts(take, ready);
}

void launch_wgmmas(RoleLowering& lowering, const Op& launch, const std::function<void(Emitter::Action)>& in_turn) {
  std::deque<WgmmaLowering> dots;
  Operands fenced;
  for (const Value* sums : launch.operands) {
    lowering.emitter.set_loc(sums->def->loc);
    touch_stashes(lowering, *sums->def);
    const Operands own = dots.emplace_back(lowering, *sums->def).prepare();
    fenced.insert(fenced.end(), own.begin(), own.end());
  }
  // The first fence keeps the work on those registers out of the turn. The assembler wants another after the wait for
  // it.
  if (as<action::Launch>(&launch)->turns != kNoRing)
    lowering.emitter.emit({.opcode = Opcode::WgmmaFence, .out = fenced});
  in_turn([&] {
    lowering.emitter.emit({.opcode = Opcode::WgmmaFence, .out = fenced});
    for (WgmmaLowering& dot : dots) dot.issue();
  });
  for (int i = 0; i < count(dots); ++i) lowering.define(launch.operands[i], dots[i].sums());
}

}  // namespace tw::cuda
