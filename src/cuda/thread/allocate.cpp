#include <algorithm>
#include <limits>
#include <numeric>

#include "cuda/thread/effects.hpp"

namespace tw::cuda::thread {
namespace {

constexpr int kForever = std::numeric_limits<int>::max();

// Reusing memory costs a barrier, which a few small buffers are not worth.
constexpr int kSmallBuffer = 1024;
constexpr int kSmallTotal = 2048;

struct Life {
  int first = kForever;
  int last = -1;
};

void trace_lives(const Code& code, const std::vector<Effect>& effects, std::vector<Life>& lives, int& clock) {
  for (const Instr& instr : code) {
    const int start = ++clock;
    if (instr.opcode == Opcode::Touch && effects[instr.index].kind == Effect::Kind::Shared) {
      Life& life = lives[effects[instr.index].buffer];
      life = {std::min(life.first, start), start};
    }
    trace_lives(instr.body, effects, lives, clock);
    trace_lives(instr.otherwise, effects, lives, clock);
    if (instr.opcode != Opcode::Loop && instr.opcode != Opcode::For) continue;
    // What was filled before a loop and is used in it is needed by the next iteration too.
    for (Life& life : lives) {
      if (life.first < start && life.last > start) life.last = clock;
    }
  }
}

/// Gives those buffers offsets from `start` on, and returns their end.
int place(std::vector<Buffer>& buffers, std::vector<int> order, const std::vector<Life>& lives, int start) {
  std::ranges::stable_sort(order, [&](int a, int b) { return buffers[a].bytes > buffers[b].bytes; });
  std::vector<int> placed;  // By offset.
  int end = start;
  for (const int next : order) {
    Buffer& buffer = buffers[next];
    buffer.offset = start;
    for (const int other : placed) {
      if (lives[other].last < lives[next].first || lives[next].last < lives[other].first) continue;
      if (buffer.offset + buffer.bytes <= buffers[other].offset) break;
      buffer.offset = std::max(buffer.offset, round_up(buffers[other].offset + buffers[other].bytes, buffer.alignment));
    }
    const auto is_later = [&](int other) { return buffers[other].offset > buffer.offset; };
    placed.insert(std::ranges::find_if(placed, is_later), next);
    end = std::max(end, buffer.offset + buffer.bytes);
  }
  return end;
}

}  // namespace

void allocate_shared(Kernel& kernel, const std::vector<Effect>& effects) {
  std::vector<Buffer>& buffers = kernel.buffers;
  std::vector<Life> lives(buffers.size());
  int clock = 0;
  trace_lives(kernel.code, effects, lives, clock);
  int small_total = 0;
  for (int i = 0; i < count(buffers); ++i) {
    const bool is_small = buffers[i].bytes <= kSmallBuffer && (small_total += buffers[i].bytes) <= kSmallTotal;
    if (is_small || buffers[i].is_remote || lives[i].last < 0) lives[i] = {0, kForever};
  }

  std::vector<int> firsts;
  for (int i = 0; i < count(buffers); ++i) {
    if (buffers[i].twin >= 0) firsts.push_back(i);
  }
  constexpr int kLargestAlignment = 1024;
  const int crew_bytes = round_up(place(buffers, firsts, lives, 0), kLargestAlignment);
  std::vector<int> common(buffers.size());
  std::iota(common.begin(), common.end(), 0);
  for (const int first : firsts) {
    buffers[buffers[first].twin].offset = buffers[first].offset + crew_bytes;
    std::erase_if(common, [&](int i) { return i == first || i == buffers[first].twin; });
  }
  kernel.shared_bytes = place(buffers, common, lives, 2 * crew_bytes);
}

}  // namespace tw::cuda::thread
