// All that tells one compiled kernel of map or reduce from another. Whatever else a call has is passed at launch, and
// the compiler is told nothing of it, so there is exactly one compile for each form.
#pragma once

#include "ops/map/space.hpp"
#include "target/gpu_sizes.hpp"
#include "tilewright/kernel.hpp"

namespace tw::ops {

/// What the kernel knows of a stride.
enum class Step : std::uint8_t { Zero, One, Two, Any };

enum class Walk : std::uint8_t {
  Tiles,  ///< A program takes a tile of two axes.
  Flat,   ///< A program takes consecutive indices, and divides to find each one's coordinates.
};

struct TileShape {
  int rows = 1;
  int columns = 1;  ///< Along the axis that is fastest in memory.
  int warps = 4;
};

struct PortForm {
  Role role = Role::Input;
  DType dtype = f32;
  /// Each line of unit stride starts on 16 bytes. If the form peels, it does so after the peel.
  bool is_aligned = false;
  PerAxis<Step> steps{};
  Formula formula;
};

/// The constants of kernels/reduce.tc.
struct FoldForm {
  std::string_view kind;  ///< Empty for a map.
  Formula term;
  DType accumulator = f32;
  DType second = i32;
  bool is_sequel = false;  ///< See LibraryKernel.
  bool merges = false;     ///< The inputs are the partial results of an earlier launch.
  bool splits = false;     ///< The outputs are partial results.
  bool along_columns = false;
  bool has_unmasked_steps = false;  ///< Whole tiles of terms have code of their own.
  bool index_rises = false;         ///< Each step has greater indices than the last.
  int reduced_rank = 0;             ///< The reduced axes come last.
};

struct Form {
  Walk walk = Walk::Tiles;
  TileShape tile;
  int rank = 1;
  /// Each line's tiles start early, by as much as puts the first output's on a cache line.
  bool peels = false;
  bool has_aliases = true;
  FoldForm fold;
  std::vector<PortForm> ports;
};

/// A form for those ports that knows nothing of their strides.
Form general_form(const Space& space);

/// The name under which the expression of an output must be compiled. A reduction's is that of output 0.
std::string function_name(int output);

/// The arguments for TW_EXTENTS: the axes from `first` to before `end`.
void append_extents(std::vector<Arg>& args, const Space& space, int first, int end);

/// Appends the ports' arguments to the kernel's own, and launches. `functions` is what the expressions were compiled
/// with.
void launch_form(const Stream& stream, const Form& form, const Space& space, std::string_view functions,
                 const Grid& grid, std::vector<Arg> args);

// source.cpp
Kernel make_kernel(const Form& form, std::string_view functions);

}  // namespace tw::ops
