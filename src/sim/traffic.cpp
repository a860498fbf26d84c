// What a request costs the memory system.
#include <algorithm>

#include "sim/instructions.hpp"

namespace tw::sim {
namespace {

constexpr int kSectorBytes = 32;
constexpr int kBanks = 32;
constexpr int kBankBytes = 4;

/// The different values of address / `unit` among the lanes.
class Units {
 public:
  Units(const Row& addresses, Mask lanes, int unit) {
    const int shift = ceil_log2(unit);
    bool is_sorted = true;
    for_each_lane(lanes, [&](int lane) {
      const Bits value = addresses[lane] >> shift;
      if (size_ > 0 && value == values_[size_ - 1]) return;
      is_sorted = is_sorted && (size_ == 0 || value > values_[size_ - 1]);
      values_[size_++] = value;
    });
    if (is_sorted) return;
    std::sort(values_.begin(), values_.begin() + size_);
    size_ = std::unique(values_.begin(), values_.begin() + size_) - values_.begin();
  }

  std::span<const Bits> values() const { return {values_.data(), size_}; }

 private:
  Row values_;
  std::size_t size_ = 0;
};

}  // namespace

void count_instruction(Warp& warp) {
  Counters& counters = warp.launch.counters;
  const Step& step = warp.step();
  const Instr& instr = warp.instr();
  const std::span<const Slot> slots = std::span(warp.program.slots).subspan(step.operands, step.outputs + step.inputs);
  const auto is_loading = [&](Slot slot) { return std::ranges::find(warp.loading, slot) != warp.loading.end(); };
  const bool reads_load = !warp.loading.empty() && std::ranges::any_of(slots.last(step.inputs), is_loading);
  if (reads_load) {
    ++counters.memory_waits;
    warp.loading.clear();
  }
  if (step.opcode == Opcode::LoadGlobal)
    warp.loading.insert(warp.loading.end(), slots.begin(), slots.begin() + step.outputs);

  constexpr std::array kFree = {Opcode::Move, Opcode::Param, Opcode::Special, Opcode::BufferAddress, Opcode::Unpack};
  counters.instructions += std::ranges::find(kFree, step.opcode) == kFree.end() ? 1 : 0;
  const bool divides = step.opcode == Opcode::Compute && (instr.fn == ir::Fn::Div || instr.fn == ir::Fn::Rem);
  counters.divisions += divides && is_integer(step.fn.operand) && !instr.in[1].is_immediate() ? 1 : 0;
  counters.shuffles += step.opcode == Opcode::ShuffleXor || step.opcode == Opcode::ShuffleIndex ? 1 : 0;
  counters.fences += step.opcode == Opcode::Fence || instr.memory_order != ir::MemoryOrder::Relaxed ? 1 : 0;
}

void count_global_request(Counters& counters, const Row& addresses, Mask lanes, int bytes) {
  ++counters.global_requests;
  counters.global_bytes += std::int64_t{std::popcount(lanes)} * bytes;
  counters.global_sectors += count(Units(addresses, lanes, kSectorBytes).values());
}

/// One pass serves 128 bytes: a whole warp of words, half a warp of 8-byte accesses, or a quarter of 16-byte ones.
void count_shared_request(Counters& counters, const Row& addresses, Mask lanes, int bytes) {
  ++counters.shared_requests;
  const int unit = std::max(bytes, kBankBytes);
  const int width = kBanks * kBankBytes / unit;
  const int shift = ceil_log2(unit);
  for (int first = 0; first < kLanes; first += width) {
    const Mask pass = lanes & (kFullMask >> (kLanes - width) << first);
    Mask banks = 0;
    for_each_lane(pass, [&](int lane) { banks |= Mask{1} << (addresses[lane] >> shift & (width - 1)); });
    if (std::popcount(banks) == std::popcount(pass)) continue;
    std::array<int, kBanks> depths{};
    const Units units(addresses, pass, unit);
    for (const Bits value : units.values()) ++depths[value & (width - 1)];
    counters.bank_conflicts += *std::max_element(depths.begin(), depths.end()) - 1;
  }
}

}  // namespace tw::sim
