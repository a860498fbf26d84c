// Each block sends its part of a tile to a mailbox in every block, by st.async, and waits on its own mbarrier until all
// the parts are in. That is one trip between multiprocessors, and no fence.
//
// A loop uses two mailboxes in turn. No block can be two turns ahead of another, as it needs that one's part of each.
#include "cuda/lower/cluster.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "cuda/thread/walk.hpp"

namespace tw::cuda {
namespace {

using ir::Fn;
using thread::Instr;

constexpr int kMaxMailboxBytes = 8 * 1024;
constexpr int kMaxWordsInThread = 128;
constexpr int kBarrierBytes = 8;

/// Its words are ordered by register, then by the thread that sent them, then by that thread's block.
class Mailbox {
 public:
  Mailbox(Emitter& emitter, const Tile& tile)
      : emitter_(emitter),
        tile_(tile),
        blocks_(emitter.kernel().blocks),
        registers_(tile.layout().registers()),
        word_(size_of(tile.type()) == 8 ? u64 : u32),
        register_stride_(blocks_ * size_of(word_)) {
    BitMap offsets = tile.layout().threads();
    offsets.resize(offsets.size() - emitter.rank_bits());
    for (Index& offset : offsets) {
      if (offset != 0) offset = std::exchange(register_stride_, 2 * register_stride_);
    }
    if (bytes() > kMaxMailboxBytes || count(registers_) * blocks_ > kMaxWordsInThread)
      throw NeedsOneBlock{emitter.loc(), "too much of a tile would pass between blocks here"};
    take_turn();
    own_ = emitter.apply(Fn::Add, own_, emitter.spread(emitter.thread_in_block(), offsets));
  }

  void send() {
    const Index in_block = emitter_.kernel().threads - 1;
    emitter_.branch(emitter_.thread_lacks(in_block), [&] {
      emitter_.emit({.opcode = Opcode::BarrierExpect, .in = {barrier_}, .amount = bytes()});
      emitter_.emit({.opcode = Opcode::BarrierArrive, .in = {barrier_}});
    });
    emitter_.branch(emitter_.thread_lacks(tile_.layout().copy_bits() & in_block), [&] {
      const Operand rank = emitter_.special(thread::Special::ClusterRank);
      const Operand place = emitter_.apply(Fn::Add, own_, emitter_.apply(Fn::Mul, rank, size_of(word_)));
      for (int i = 0; i < count(registers_); ++i) {
        for (int peer = 0; peer < blocks_; ++peer) {
          emitter_.emit({.opcode = Opcode::StoreRemote,
                         .in = {place, to_word(tile_[registers_[i]]), barrier_, imm_u32(peer)},
                         .offset = i * register_stride_});
        }
      }
    });
  }

  Tile receive() {
    Layout gathered = tile_.layout();
    const auto first_rank_bit = gathered.warp.end() - emitter_.rank_bits();
    const BitMap from_rank(first_rank_bit, gathered.warp.end());
    std::fill(first_rank_bit, gathered.warp.end(), 0);

    emitter_.emit({.opcode = Opcode::BarrierWait, .in = {barrier_, parity_}});
    Tile result(gathered, tile_.type());
    for (int i = 0; i < count(registers_); ++i) {
      const Operands words = read(i * register_stride_);
      for (int rank = blocks_ - 1; rank >= 0; --rank) {
        const Index at = registers_[i] | map_bits(from_rank, rank);
        if (gathered.space.contains(at)) result[at] = from_word(words[rank]);
      }
    }
    return result;
  }

 private:
  int bytes() const { return count(registers_) * register_stride_; }

  /// Chooses the mailbox, its barrier and that barrier's phase by how often this place in the code has run.
  void take_turn() {
    const int barriers = 2 * round_up(bytes(), 16);
    const int buffer = emitter_.add_buffer(barriers + 2 * kBarrierBytes);
    emitter_.kernel().buffers[buffer].is_remote = true;
    Operand turns;
    emitter_.at_site(emitter_.opening(), [&] {
      turns = emitter_.variable(imm_u32(0));
      for (const int offset : {barriers, barriers + kBarrierBytes}) {
        emitter_.emit({.opcode = Opcode::BarrierInit,
                       .in = {emitter_.buffer_address(buffer)},
                       .guard = emitter_.apply(Fn::Eq, emitter_.thread_in_block(), 0),
                       .amount = 1,
                       .offset = offset});
      }
    });
    const Operand turn = emitter_.variable(turns);
    emitter_.assign(turns, emitter_.apply(Fn::Add, turn, 1));
    const Operand base = emitter_.buffer_address(buffer);
    const Operand which = emitter_.apply(Fn::And, turn, 1);
    own_ = emitter_.apply(Fn::Add, base, emitter_.apply(Fn::Mul, which, barriers / 2));
    barrier_ =
        emitter_.apply(Fn::Add, emitter_.apply(Fn::Add, base, barriers), emitter_.apply(Fn::Mul, which, kBarrierBytes));
    parity_ = emitter_.apply(Fn::And, emitter_.apply(Fn::Shr, turn, 1), 1);
    // So a block sends only when all its warps have read the last turn's words.
    emitter_.touch_buffer(buffer, true);
  }

  /// One word from each block.
  Operands read(int offset) {
    Operands words;
    while (count(words) < blocks_) {
      const Operands out = emitter_.fresh(word_, std::min(blocks_, 16 / size_of(word_)));
      emitter_.emit(
          {.opcode = Opcode::LoadShared, .out = out, .in = {own_}, .offset = offset + count(words) * size_of(word_)});
      words.insert(words.end(), out.begin(), out.end());
    }
    return words;
  }

  DType bits_type() const { return tile_.type() == boolean ? boolean : unsigned_of_size(size_of(tile_.type())); }
  Operand to_word(Operand value) { return emitter_.cast(emitter_.bitcast(value, bits_type()), word_); }
  Operand from_word(Operand word) { return emitter_.bitcast(emitter_.cast(word, bits_type()), tile_.type()); }

  Emitter& emitter_;
  const Tile& tile_;
  int blocks_;
  std::vector<Index> registers_;
  DType word_;
  int register_stride_;
  Operand own_;  ///< Where the words for this thread's first register start.
  Operand barrier_;
  Operand parity_;
};

}  // namespace

Tile gather_from_blocks(Emitter& emitter, const Tile& tile) {
  Mailbox mailbox(emitter, tile);
  mailbox.send();
  return mailbox.receive();
}

void sync_on_return(Emitter& emitter, Operand lowest, Operand highest) {
  Operand floor;
  Operand ceiling;
  emitter.at_site(emitter.opening(), [&] {
    floor = emitter.variable(imm64(std::numeric_limits<std::int64_t>::max()));
    ceiling = emitter.variable(imm64(std::numeric_limits<std::int64_t>::min()));
  });
  const Operand old_floor = emitter.variable(floor);
  const Operand old_ceiling = emitter.variable(ceiling);
  const Operand returns =
      emitter.both(emitter.apply(Fn::Le, lowest, old_ceiling), emitter.apply(Fn::Ge, highest, old_floor));
  emitter.branch(returns, [&] { emitter.emit({.opcode = Opcode::ClusterSync}); });
  emitter.assign(floor, emitter.select(returns, lowest, emitter.apply(Fn::Min, old_floor, lowest)));
  emitter.assign(ceiling, emitter.select(returns, highest, emitter.apply(Fn::Max, old_ceiling, highest)));
}

void open_cluster(thread::Kernel& kernel) {
  thread::Code& code = kernel.code;
  const auto last_init =
      std::find_if(code.rbegin(), code.rend(), [](const Instr& instr) { return instr.opcode == Opcode::BarrierInit; });
  if (last_init == code.rend()) return;
  const auto start = code.insert(last_init.base(),
                                 {Instr{.opcode = Opcode::BarrierInitFence}, Instr{.opcode = Opcode::ClusterArrive}});
  // The later the wait, the more of it the first loads hide.
  const auto first_need = std::find_if(start, code.end(), [](const Instr& instr) {
    return has(instr, Opcode::BarrierExpect) || has(instr, Opcode::ClusterSync);
  });
  code.insert(first_need, Instr{.opcode = Opcode::ClusterWait});
}

}  // namespace tw::cuda
