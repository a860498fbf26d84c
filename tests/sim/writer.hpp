// Writes thread IR by hand. A kernel has one argument, the address of a memory image that holds its inputs and results.
#pragma once

#include <functional>
#include <optional>

#include "sim/simulator.hpp"

namespace tw::test {

using cuda::thread::Instr;
using cuda::thread::Opcode;
using cuda::thread::Operand;
using cuda::thread::Operands;
using cuda::thread::Special;
using ir::Fn;

using Bytes = std::vector<std::uint8_t>;

/// A value for each thread of the grid, or for each element of an array.
using Values = std::function<Bits(int)>;

/// How far two floats may differ. Any NaN matches any other.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
  bool ignores_sign_of_zero = false;
};

/// An array of results in the image.
struct Probe {
  std::string name;
  DType type = u32;
  int offset = 0;
  std::vector<Bits> expected;
  Tolerance tolerance;
};

inline Operand word(Bits value) { return Operand::immediate(u32, value); }

class Writer {
 public:
  Writer(int arch, int threads, int blocks = 1);

  /// Later instructions claim to come from this line of "planted.tc".
  void at_line(int line) { line_ = line; }
  /// Makes the kernel persistent, in clusters of two.
  void pair_blocks();

  Operand reg(DType type) { return {type, kernel.registers++}; }
  Operands regs(DType type, int length);
  /// The reference is valid until the next instruction.
  Instr& emit(Opcode opcode, Operands out = {}, Operands in = {}, int amount = 0);
  Operand move(Operand value);
  Operand special(Special which);
  Operand compute(Fn fn, Operands in, std::optional<DType> result = {});
  Operand add(Operand a, Operand b) { return compute(Fn::Add, {a, b}); }
  /// base + index * step, for a shared or a global base.
  Operand indexed(Operand base, Operand index, int step);
  Operand thread_below(int limit) { return compute(Fn::Lt, {thread, word(limit)}); }

  void when(Operand condition, const std::function<void()>& body, const std::function<void()>& otherwise = {});
  void loop(const std::function<void()>& body);
  void repeat(Operand times, const std::function<void(Operand iteration)>& body);
  void barrier() { emit(Opcode::Barrier, {}, {}, kernel.threads); }

  /// The address of a new buffer in shared memory.
  Operand shared(int bytes, int alignment = 16);
  Operand load_shared(DType type, Operand address);
  Operand load_global(DType type, Operand address);

  /// Appends an array to the image, on 256 bytes, and returns its offset.
  int array(DType type, int length, const Values& values);
  Operand address(int offset) { return add(memory_, Operand::immediate(u64, offset)); }
  /// The address of this thread's element of an array.
  Operand element(int offset, int bytes) { return indexed(address(offset), grid_thread, bytes); }
  Operand input(DType type, const Values& values);
  /// A tensor map on the image; `strides` are the outer ones. Returns its index.
  int tensor_map(int offset, int element_bytes, const std::vector<int>& extents, const std::vector<int>& strides,
                 const std::vector<int>& box, int swizzle_bytes);

  /// Stores every thread's `value`.
  void expect(std::string name, Operand value, const Values& expected, Tolerance tolerance = {});
  void expect_array(std::string name, DType type, int offset, int length, const Values& expected);

  /// Runs the kernel on a copy of the image, and returns that copy.
  Bytes simulate(std::uint64_t seed = 1, sim::Counters* counters = nullptr) const;
  /// Describes the first wrong element of each probe. Empty if there is none.
  std::string differences(const Bytes& result) const;

  cuda::thread::Kernel kernel;
  LaunchPlan plan;
  GridSize grid;
  Bytes image;
  std::vector<Probe> probes;
  Operand thread;
  Operand grid_thread;  ///< Counts through all blocks.

 private:
  cuda::thread::Code capture(const std::function<void()>& body);
  int grid_threads() const { return kernel.threads * grid[0]; }

  Operand memory_;
  int line_ = 1;
};

}  // namespace tw::test
