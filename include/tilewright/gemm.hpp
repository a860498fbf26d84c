// Matrix products: D = epilogue(alpha * A * B + beta * C).
#pragma once

#include "tilewright/epilogue.hpp"
#include "tilewright/weights.hpp"

namespace tw {

/// Only a complex product takes an imaginary part.
struct GemmScalar {
  /// A zero that nobody has asked for.
  GemmScalar() = default;
  GemmScalar(double real_part, double imaginary_part = 0)
      : real(real_part), imaginary(imaginary_part), is_given_(true) {}

  bool is_given() const { return is_given_ || real != 0 || imaginary != 0; }

  double real = 0;
  double imaginary = 0;

 private:
  bool is_given_ = false;
};

/// How the bytes of an `i8` or `u8` operand hold its elements along k, the first in the lowest bits. The tensor's
/// extent there counts bytes.
enum class GemmPacking {
  None,
  Nibbles,  ///< Two integers, signed if the tensor's type is.
  Bits,     ///< Eight. Both operands must be so, and a product counts the bits that `GemmOptions::bit_product` leaves.
};

enum class BitProduct { And, Xor };

/// How the slices of k are added up. Either way their order is fixed, and they keep the accumulator's type.
enum class SplitKMode {
  Parallel,  ///< By a second kernel.
  Serial,    ///< By the slice that finishes last.
};

/// The part of a product that one program makes: m x n of D, in steps of k.
struct GemmTile {
  int m = 0;
  int n = 0;
  int k = 0;
  int num_warps = 0;
  int num_stages = 0;

  bool operator==(const GemmTile&) const = default;
};

/// One way to compute a product. If D is in column-major order, it describes the transposed product.
struct TW_API GemmConfig {
  GemmTile tile;
  int split_k = 1;
  SplitKMode split_k_mode = SplitKMode::Parallel;
  /// Only the tiles of the last, partly filled wave are split, so that they keep every multiprocessor busy.
  bool splits_last_wave = false;
  /// The operand is first copied into a form that loads faster. Some types always are.
  bool repacks_a = false;
  bool repacks_b = false;

  /// Such as "128x256x64, split 4 parallel, repacks b".
  std::string to_string() const;

  bool operator==(const GemmConfig&) const = default;
};

/// A batch whose matrices lie anywhere. The `d`, `a`, `b` and `c` of the call are then single matrices, which give only
/// types, sizes and strides: their memory is not touched.
struct GemmArrays {
  /// Addresses, as u64[count] on the device.
  TensorView d;
  TensorView a;
  TensorView b;
  std::optional<TensorView> c;
  /// i32[count, 3]: each product's m, n and k, read on the device. The call's matrices give the most that they may be.
  std::optional<TensorView> sizes;
  /// i64[count, 4]: the stride that is not 1, of each product's a, b, c and d.
  std::optional<TensorView> pitches;
  /// A promise that every address and pitch is a multiple of so many bytes. 16 is several times faster on a GPU.
  int alignment = 1;
};

struct GemmOptions {
  GemmScalar alpha = 1;
  GemmScalar beta;
  /// Broadcasts to D, and may be D. It needs a `beta`, and is never read if that is 0.
  std::optional<TensorView> c;

  /// An expression over `acc`, which is alpha * A * B + beta * C, and the inputs. Empty means "acc". Its value is
  /// rounded once; one for an integer or fp8 output saturates.
  std::string epilogue;
  /// Numbers, and tensors that broadcast to D.
  std::vector<NamedOperand> inputs;
  /// Tile-C with `__device__` functions that the expressions may call.
  std::string functions;
  std::vector<EpilogueOutput> outputs;
  /// D has half of B's columns. In place of `acc` the expressions have `gate`, from the first half, and `up`, from the
  /// second. An empty epilogue means "silu(gate) * up".
  bool gated = false;

  /// A's elements count for so much: the scale broadcasts to [..., m, 1].
  std::optional<TensorView> a_scale;
  /// Broadcasts to [..., 1, n]. For integer weights against a float A it may be [..., groups, n], with a row for each
  /// `b_group` elements of k. A weight is then (B - b_zero) * b_scale, rounded to A's type.
  std::optional<TensorView> b_scale;
  std::optional<TensorView> b_zero;
  /// 0 means k divided by the rows of `b_scale`.
  std::int64_t b_group = 0;
  /// For two factors of fp8: 32, 64 or 128. `a_scale` is then [..., m, blocks along k], and `b_scale` is
  /// [..., blocks along k, blocks along n] or [..., blocks along k, n].
  int scale_block = 0;
  GemmPacking a_packing = GemmPacking::None;
  GemmPacking b_packing = GemmPacking::None;
  BitProduct bit_product = BitProduct::And;
  bool conjugate_a = false;
  bool conjugate_b = false;
  /// Lets f32 operands lose all but 10 bits of their fractions, for the tensor cores.
  bool allow_tf32 = false;

  /// i32 or i64 [groups], read on the device. B is then [groups, k, n], and each of its matrices multiplies the next so
  /// many rows of A. Rows past the last group are left alone. Scales and inputs broadcast to [groups, m, n].
  std::optional<TensorView> group_sizes;
  std::optional<GemmArrays> arrays;

  /// The slices of k, at most. 0 lets the planner choose.
  int split_k = 0;
  SplitKMode split_k_mode = SplitKMode::Parallel;
  /// Makes the bits of each row of D independent of how many rows and batches there are.
  bool row_invariant = false;
  /// Times the likely configurations when a problem is first met, and remembers the best.
  bool tune = false;
  /// Overrides the planner, and the four options above.
  std::optional<GemmConfig> config;
  Workspace workspace;

  /// A promise that no unfinished work on the stream writes B or its scales. From Hopper on, they are then fetched
  /// while the kernel before ends.
  bool constant_b = false;
};

/// Queues d[..., m, n] = epilogue(alpha * a[..., m, k] * b[..., k, n] + beta * c). Batch axes broadcast, and all
/// tensors may have any strides and alignment.
TW_API void gemm(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
                 const GemmOptions& options = {});
/// A is f16, bf16 or f32. The weights are widened in registers, to A's type or to f32.
TW_API void gemm(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
                 const GemmOptions& options = {});

/// The type that D has by custom: A's, or i32 for a product of integers.
TW_API DType gemm_result_type(DType a, DType b);

/// A product whose configuration can be looked at. It shares its tensors' owners. It never changes, and threads may
/// share it.
class TW_API GemmPlan {
 public:
  /// Compiles nothing, unless it tunes, which it does on `stream`. It launches on any stream of that device.
  GemmPlan(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
           const GemmOptions& options = {});
  GemmPlan(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
           const GemmOptions& options = {});

  const GemmConfig& config() const;
  /// What the planner weighed, the one that it expects to be fastest first.
  std::vector<GemmConfig> candidates() const;
  std::size_t workspace_bytes() const;

  /// Compiles and loads its kernels now.
  void prepare() const;
  /// The same for every product that differs from this one only in having fewer rows, and is not tuned. Returns the
  /// most workspace that one of them needs.
  std::size_t prepare_fewer_rows() const;

  /// With no workspace it takes that of its options, or else memory in stream order.
  void launch(const Stream& stream, const Workspace& workspace = {}) const;
  /// On other matrices, of the same types, shapes and strides. If C was D, it is the new D.
  void launch(const Stream& stream, const TensorView& d, const TensorView& a, const TensorView& b,
              const Workspace& workspace = {}) const;
  void launch(const Stream& stream, const TensorView& d, const TensorView& a, const PackedWeights& b,
              const Workspace& workspace = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tw
