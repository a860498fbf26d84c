#pragma once

#include "cuda/schedule/schedule.hpp"

namespace tw::cuda {

enum class DotUnit : std::uint8_t { Fma, Mma, Wgmma };

/// Tensor-core instructions take 32 bytes of k at a time.
inline constexpr int kDotStepBytes = 32;
inline constexpr int kWarpgroupWarps = 4;
inline constexpr int kWgmmaRows = 64;
/// Elements of k in each step of a dot that runs without tensor cores.
inline constexpr int kFmaUnroll = 4;

/// The fastest unit that takes a dot of these types and shapes.
DotUnit choose_unit(const ir::Op& dot, const Target& target);

/// Why it is not a faster one, for the kernel's author; "" if there is none.
std::string explain_unit(const ir::Op& dot, const Target& target);

/// Whether it is a load's result, as it is or transposed.
bool is_loaded(const ir::Value* operand);

/// The fp8 units keep about 14 bits of a sum, so such a dot's product is added to the running one outside them.
bool adds_outside(const ir::Op& dot);
/// The casts and products that alone take a dot's result, and last the addition that they lead to. Else empty.
std::vector<const ir::Op*> scaling_of(const ir::Op& dot, const ir::Uses& uses);

bool is_read_by_wgmma(const Schedule& schedule, int buffer);

/// A dot's operand, where it lies in a shared buffer as it is or transposed.
struct SharedOperand {
  const ir::Value* view;  ///< The result of a View or a Stash.
  int buffer;
  BitMap offset;  ///< From the operand's own index to a byte offset.
  bool is_k_major;
};

/// `side` is 0 for a and 1 for b.
std::optional<SharedOperand> shared_operand(const ir::Value* operand, int side, const std::vector<SharedTile>& buffers);

/// Whether wgmma can read it from there: only 16-bit operands may have m or n contiguous.
bool suits_wgmma(const SharedOperand& operand, DType type);

/// Whether no thread reads the stages of that buffer.
bool only_wgmma_reads(const Schedule& schedule, int buffer);

Layout result_layout(const ir::Op& dot, const Schedule& schedule, int warps);

/// The layout in which a thread needs one operand, given that of the result. For Fma most of k is in steps.
Layout fragment_layout(const ir::Op& dot, DotUnit unit, const Layout& result, int side);

}  // namespace tw::cuda
