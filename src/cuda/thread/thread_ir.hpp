// Thread IR: what one GPU thread does. Each instruction is a line of CUDA or PTX with that line's meaning, so the
// printer decides nothing and the simulator runs what the card runs. Registers may be assigned many times.
// Global addresses are u64. Shared addresses are u32, in the block's own shared window.
#pragma once

#include <string>
#include <vector>

#include "ir/ir.hpp"

namespace tw::cuda::thread {

/// A register or an immediate. Narrow floats are bit patterns; pointers are u64.
struct Operand {
  DType type = boolean;
  int reg = -1;
  Bits bits = 1;

  static constexpr Operand immediate(DType type, Bits bits) { return {type, -1, canonical(type, bits)}; }
  constexpr bool is_immediate() const { return reg < 0; }
  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const Operand&) const = default;
};

using Operands = std::vector<Operand>;

inline constexpr Operand kTrue = Operand::immediate(boolean, 1);
inline constexpr Operand kFalse = Operand::immediate(boolean, 0);

/// What `Special` reads, as u32.
enum class Special : std::uint8_t {
  Thread,  ///< threadIdx.x
  BlockX,
  BlockY,
  BlockZ,
  Blocks,  ///< gridDim.x
  ClusterRank,
  ClusterSize,
  ProgramsX,  ///< From here on, the fields of GridParams.
  ProgramsY,
  ProgramsZ,
  FirstY,
  FirstZ,
  ValidMaps,
};

// "out <- in". Memory instructions add `offset` bytes to their (first) address. A vector is 1, 2 or 4 operands of one
// type other than bool, 16 bytes at most, aligned to its size; only 4- and 8-byte types come several at a time.
// Instructions marked (warp) need all 32 lanes together, and (warpgroup) four such warps from a multiple of four.
enum class Opcode : std::uint8_t {
  // Registers.
  Move,           ///< value <- value
  Renew,          ///< u32 <- u32: a Move that the assembler cannot see through, merge or hoist
  Compute,        ///< result <- operands: `fn` of the elementwise table, not AddPtr. Narrow floats take part only in
                  ///< Select, Bitcast, and Cast from and to f32; f16, and bf16 from sm_90, also in Add, Sub and Mul.
  ComputePair,    ///< u32 <- u32, u32: those three on two values of `type` at once
  Pack,           ///< u32 <- two 16-bit or four 8-bit values, lowest first; or u64 <- two 32-bit values
  Unpack,         ///< The reverse of Pack.
  CastPair,       ///< u32 <- low f32, high f32: both rounded to `type` and packed. For fp8, from sm_89, a u16.
  WidenPair,      ///< u32 <- u16: two values of the fp8 `type` as f16. For e4m3, from sm_89.
  MaskAndSet,     ///< u32 <- three u32s: (first & second) `fn` third, where `fn` is Or or Xor
  Param,          ///< value <- argument number `index`
  Special,        ///< u32 <- `special`
  BufferAddress,  ///< u32 <- the shared address of buffer `index`
  Elect,       ///< bool <- elect.sync: true in one lane, which tells the assembler that one thread acts. sm_90. (warp)
  ShuffleXor,  ///< value <- value, u32 lane mask. (warp) 32-bit types.
  ShuffleIndex,  ///< value <- value, u32 source lane modulo 32. (warp) 32-bit types.
  ReduceLanes,   ///< i32 or u32 <- the same: `fn` of all lanes' values, which is Add, Min or Max. (warp)
  InlinePtx,     ///< registers <- registers: the kernel's `inline_ptx` number `index`; `is_volatile`

  // Control.
  If,     ///< <- bool: runs `body`, else `otherwise`. Lanes may part; they meet again after it.
  Loop,   ///< Repeats `body` until a Break.
  For,    ///< i64 counter <- i64 count: runs `body`, which has no Break, from 0. None is left in a finished kernel.
  Break,  ///< Leaves the innermost Loop.
  Group,  ///< Runs `body`. It is a place where a compiler can add code later.

  // Synchronization.
  /// bar.sync on barrier `index` for `amount` threads. If `is_per_crew`, each further `amount` threads of the block
  /// use the next barrier. (warp)
  Barrier,
  WarpSync,       ///< __syncwarp(). (warp)
  ClusterSync,    ///< barrier.cluster.arrive.release and wait.acquire, by every thread of the cluster.
  ClusterArrive,  ///< The first half of a kernel's first cluster barrier. It orders only mbarriers' initialization.
  ClusterWait,    ///< Its second half.
  /// griddepcontrol.wait: until the kernel before in the stream has ended. No global access may come earlier.
  AwaitEarlierKernel,
  /// griddepcontrol.launch_dependents: once every block has passed this, the next kernel may start and wait there.
  AdmitLaterKernel,
  Fence,       ///< fence.acq_rel at `scope`.
  ProxyFence,  ///< fence.proxy.async.shared::cta: lets TMA and wgmma see earlier ordinary shared accesses.

  // Memory.
  /// vector <- address[, u32 wanted]; `is_volatile`, `cache`. `wanted` has a bit for each byte, in one run. The other
  /// bytes may hold anything, belong to nobody and be written meanwhile.
  LoadGlobal,
  StoreGlobal,  ///< <- address, vector; `is_volatile`, `cache`
  /// [old] <- address, value[, expected]; `atomic`, `memory_order`, `scope`. Types as in tile IR. An Add of floats also
  /// takes a vector: of f32, or of u32 that each hold two of `type`. Before sm_90 that is one word of f16.
  Atomic,
  PrefetchL2,   ///< <- address. Any address is allowed.
  LoadShared,   ///< vector <- address
  StoreShared,  ///< <- address, vector
  LoadMatrix,   ///< 1, 2 or 4 u32 <- address: ldmatrix.m8n8.b16, `.trans` if `transpose_a`. (warp)
  StoreMatrix,  ///< <- address, 1, 2 or 4 u32: stmatrix, likewise. sm_90. (warp)

  /// d... <- a..., b..., c...: mma.sync.row.col on operands of `type`. (warp) Fragments are u32, sums f32 or i32:
  /// f16 and bf16 m16n8k16, f32 (as tf32) m16n8k8, i8, u8 and, from sm_89, fp8 m16n8k32, each with 4 a, 2 b and 4 c.
  /// An fp8 b has `type_b`.
  /// f64 is m8n8k4 with 1 a, 1 b and 2 c, all f64, or on sm_90 m16n8k4 with 2, 1 and 4.
  Mma,

  // cp.async.
  CopyAsync,        ///< <- shared address, global address, u32 bytes to read: copies `amount` bytes (4, 8 or 16),
                    ///< zeros after those read. `offset` is added to the shared address.
  CopyAsyncCommit,  ///< cp.async.commit_group
  CopyAsyncWait,    ///< cp.async.wait_group `amount`
  CopyAsyncArrive,  ///< <- mbarrier address: arrives when the thread's copies so far have landed (.noinc).

  // mbarrier; sm_90. The first operand is its shared address.
  BarrierInit,       ///< <- address: expects `amount` arrivals.
  BarrierInitFence,  ///< fence.mbarrier_init.release.cluster
  BarrierArrive,     ///< <- address[, u32 rank]: on that block of the cluster if a rank is given.
  BarrierExpect,     ///< <- address: mbarrier.expect_tx of `amount` bytes. It is no arrival.
  BarrierWait,       ///< <- address, u32 parity: spins until the phase of that parity has ended.
  /// <- address, u32 or u64 value, mbarrier address, u32 rank: st.async to that block of the cluster. The bytes count
  /// on its mbarrier.
  StoreRemote,

  // TMA on tensor map `index`; sm_90. Coordinates are i32, innermost first.
  TensorLoad,         ///< <- shared address, mbarrier address, coordinates...; a nonzero `amount` is a multicast mask.
  TensorStore,        ///< <- shared address, coordinates...
  TensorStoreCommit,  ///< cp.async.bulk.commit_group
  TensorStoreWait,    ///< cp.async.bulk.wait_group `amount`, with .read if `reads_only`.
  TensorPrefetch,     ///< prefetch.tensormap

  // wgmma; sm_90. (warpgroup)
  /// d... <- a, u64 descriptor of b, bool accumulate: m64nN with N twice the number of d, which it updates in place.
  /// `a` is a u64 descriptor or four u32. `type` and `type_b` are f16, bf16, f32 (as tf32), i8, u8 or fp8.
  /// `transpose_a` and `transpose_b` say that an operand is M- or N-major.
  Wgmma,
  WgmmaFence,       ///< wgmma.fence. No other use of the `out` registers moves across it.
  WgmmaCommit,      ///< wgmma.commit_group
  WgmmaWait,        ///< wgmma.wait_group `amount`. No other use of the `out` registers moves across it.
  GrowRegisters,    ///< setmaxnreg.inc to `amount`
  ShrinkRegisters,  ///< setmaxnreg.dec to `amount`

  /// Announces accesses to the barrier pass (see effects.hpp): entry `index`. None is left in a finished kernel.
  Touch,
};

struct Instr {
  Opcode opcode = Opcode::Move;
  Operands out;
  Operands in;
  /// Where it is false the instruction does nothing and `out` keeps its values. Warp-wide and structured
  /// instructions have none.
  Operand guard = kTrue;

  ir::Fn fn = ir::Fn::Add;
  Special special = Special::Thread;
  DType type = f32;
  DType type_b = f32;
  bool transpose_a = false;
  bool transpose_b = false;
  bool reads_only = false;
  bool is_per_crew = false;
  bool is_volatile = false;
  bool reads_constants = false;  ///< LoadGlobal: nothing changes that memory while the kernel runs.
  bool may_start_early = false;  ///< LoadGlobal: nor do the kernels before it, so it need not await them.
  ir::CacheHint cache = ir::CacheHint::None;
  ir::AtomicKind atomic = ir::AtomicKind::Add;
  ir::MemoryOrder memory_order = ir::MemoryOrder::Relaxed;
  ir::MemoryScope scope = ir::MemoryScope::Device;
  int index = 0;
  int amount = 0;
  int offset = 0;

  std::vector<Instr> body;
  std::vector<Instr> otherwise;
  Loc loc;
};

using Code = std::vector<Instr>;

/// A piece of the block's dynamic shared memory, which starts on 1024 bytes. Pieces overlap if their lives do not.
struct Buffer {
  int bytes = 0;
  int alignment = 16;
  int offset = 0;
  bool is_remote = false;  ///< Other blocks may write it at any time.
  int twin = -1;           ///< The buffer that a second crew of threads has in its place, at times of its own.
};

struct Kernel {
  std::string name;
  int arch = 80;
  std::vector<DType> params;
  int tensor_maps = 0;
  int threads = 32;
  int blocks = 1;      ///< Those of a cluster that run one program together.
  int min_blocks = 0;  ///< The second launch bound; 0 for none.
  int registers = 0;   ///< Operands are numbered below this, and each number has one type.
  std::vector<Buffer> buffers;
  int shared_bytes = 0;
  Code code;
  std::vector<std::string> inline_ptx;  ///< Users' texts, with operands written as %0.
};

}  // namespace tw::cuda::thread
