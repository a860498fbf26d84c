// A generated kernel with everything that a launch needs. Its result does not depend on the device or the schedule.
#pragma once

#include <string>
#include <vector>

#include "fuzz/engine/choices.hpp"
#include "target/launch_plan.hpp"
#include "target/options.hpp"

namespace tw::fuzz {

enum class Contents : std::uint8_t {
  Arbitrary,    ///< Small numbers, extremes, infinities and NaNs.
  Whole,        ///< From -kWholeBound to kWholeBound, so that sums and products are exact.
  Permutation,  ///< Each element's index, shuffled.
  Zeros,
  Approximate,  ///< Zeros, to be replaced by results that need only be close.
};

inline constexpr int kWholeBound = 2;

struct Buffer {
  DType type = i32;
  Contents contents = Contents::Arbitrary;
  int elements = 0;
  int skew = 0;  ///< The first element lies this many elements after an aligned address.
};

struct Argument {
  std::string name;
  DType type = i32;
  int buffer = -1;  ///< For a pointer.
  Bits value = 0;   ///< A scalar, or the element that a pointer points at.
};

struct Sample {
  std::string source;
  std::vector<Buffer> buffers;
  std::vector<Argument> arguments;
  GridSize grid = {1, 1, 1};
  CodegenOptions options = {.fuse_multiply_add = false};
  int seed = 0;                 ///< Of the data and the simulator's schedule.
  int multiprocessors = 3;      ///< The most that a persistent kernel may take.
  bool hides_facts = false;     ///< The compiler learns only some of what is true of the arguments.
  bool has_open_zeros = false;  ///< The semantics leave the signs of some zeros open.
};

enum class Family : std::uint8_t { Any, General, Products };

Sample generate(Choices& choices, Family family);

/// The kernel, under comments that hold the rest of the sample.
std::string to_text(const Sample& sample);
/// Reads that back, and skips other comments. Throws a CallError if the file is missing or malformed.
Sample read_sample(const std::string& path);

/// All buffers in one piece of memory, with a guard pattern around each.
struct Image {
  static constexpr int kAlignment = 256;

  explicit Image(const Sample& sample);

  std::vector<std::uint8_t> bytes;
  std::vector<int> offsets;
};

}  // namespace tw::fuzz
