// The instructions that touch only registers.
#include <numeric>

#include "sim/instructions.hpp"

namespace tw::sim {
namespace {

using cuda::thread::Special;

void assign(Row& target, const Row& value, Mask lanes) {
  if (lanes == kFullMask) {
    target = value;
  } else {
    for_each_lane(lanes, [&](int lane) { target[lane] = value[lane]; });
  }
}

Bits uniform_special(const Warp& warp, Special special) {
  const BlockGrid& grid = warp.launch.grid;
  switch (special) {
    case Special::Thread: return static_cast<Bits>(warp.index) * kLanes;
    case Special::BlockX: return warp.block.coordinates[0];
    case Special::BlockY: return warp.block.coordinates[1];
    case Special::BlockZ: return warp.block.coordinates[2];
    case Special::Blocks: return grid.blocks[0];
    case Special::ClusterRank: return warp.block.rank;
    case Special::ClusterSize: return grid.cluster;
    case Special::ProgramsX: return grid.params.programs[0];
    case Special::ProgramsY: return grid.params.programs[1];
    case Special::ProgramsZ: return grid.params.programs[2];
    case Special::FirstY: return grid.params.first_y;
    case Special::FirstZ: return grid.params.first_z;
    case Special::ValidMaps: return grid.params.valid_maps;
  }
  internal_error("unknown special register");
}

void compute(const Warp& warp, Row& result) {
  const Step& step = warp.step();
  ir::evaluate(step.fn, kLanes, result.data(), warp.in(0).data(), step.inputs > 1 ? warp.in(1).data() : nullptr,
               step.inputs > 2 ? warp.in(2).data() : nullptr);
}

void pack(const Warp& warp, Row& result) {
  const int width = bits_of(warp.instr().in[0].type);
  const Bits mask = (Bits{1} << width) - 1;
  result.fill(0);
  for (int part = 0; part < warp.step().inputs; ++part) {
    const Row& value = warp.in(part);
    for (int lane = 0; lane < kLanes; ++lane) result[lane] |= (value[lane] & mask) << (part * width);
  }
}

void unpack(Warp& warp, Mask lanes) {
  const Row& whole = warp.in(0);
  for (int part = 0; part < warp.step().outputs; ++part) {
    const DType type = warp.instr().out[part].type;
    const int shift = part * bits_of(type);
    Row& result = warp.out(part);
    for_each_lane(lanes, [&](int lane) { result[lane] = canonical(type, whole[lane] >> shift); });
  }
}

/// `fn` on the low and the high halves of the inputs, or on both inputs, packed.
void compute_pair(const Warp& warp, const ir::TypedFn& fn, Row& result) {
  const int in_bits = bits_of(fn.operand);
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto half = [&](int input, int which) {
      return canonical(fn.operand, warp.in(input)[lane] >> which * in_bits);
    };
    result[lane] = 0;
    for (int which = 0; which < 2; ++which) {
      const Bits value = fn.operand == f32 ? ir::evaluate(fn, warp.in(which)[lane])
                                           : ir::evaluate(fn, half(0, which), half(warp.step().inputs - 1, which));
      result[lane] |= value << which * bits_of(fn.result);
    }
  }
}

void shuffle(const Warp& warp, Row& result) {
  const Row& value = warp.in(0);
  const Row& selector = warp.in(1);
  const bool is_xor = warp.step().opcode == Opcode::ShuffleXor;
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = value[(selector[lane] ^ (is_xor ? lane : 0)) % kLanes];
}

}  // namespace

void run_register_instruction(Warp& warp, Mask lanes) {
  const Instr& instr = warp.instr();
  Row result;
  switch (warp.step().opcode) {
    case Opcode::Renew:
    case Opcode::Move: return assign(warp.out(0), warp.in(0), lanes);
    case Opcode::Unpack: return unpack(warp, lanes);
    case Opcode::Compute:
      if (lanes == kFullMask) return compute(warp, warp.out(0));
      compute(warp, result);
      break;
    case Opcode::Pack: pack(warp, result); break;
    case Opcode::ComputePair: compute_pair(warp, {instr.fn, instr.type, instr.type}, result); break;
    case Opcode::CastPair: compute_pair(warp, {ir::Fn::Cast, f32, instr.type}, result); break;
    case Opcode::WidenPair: compute_pair(warp, {ir::Fn::Cast, instr.type, f16}, result); break;
    case Opcode::MaskAndSet:
      for (int lane = 0; lane < kLanes; ++lane)
        result[lane] = ir::evaluate({instr.fn, u32, u32}, warp.in(0)[lane] & warp.in(1)[lane], warp.in(2)[lane]);
      break;
    case Opcode::Elect:
      // Any lane may be chosen, so code that counts on the first one should fail here.
      for (int lane = 0; lane < kLanes; ++lane) result[lane] = lane == 5 ? 1 : 0;
      break;
    case Opcode::ShuffleXor:
    case Opcode::ShuffleIndex: shuffle(warp, result); break;
    case Opcode::ReduceLanes: {
      const ir::TypedFn combine{instr.fn, instr.out[0].type, instr.out[0].type};
      const Row& values = warp.in(0);
      result.fill(std::accumulate(values.begin() + 1, values.end(), values[0],
                                  [&](Bits a, Bits b) { return ir::evaluate(combine, a, b); }));
      break;
    }
    case Opcode::Param: result.fill(canonical(instr.out[0].type, warp.launch.arguments[instr.index])); break;
    case Opcode::BufferAddress:
      result.fill(warp.block.shared_base() + warp.launch.kernel.buffers[instr.index].offset);
      break;
    case Opcode::Special:
      result.fill(uniform_special(warp, instr.special));
      for (int lane = 0; lane < kLanes && instr.special == Special::Thread; ++lane) result[lane] += lane;
      break;
    default: internal_error("the simulator has no meaning for an opcode");
  }
  assign(warp.out(0), result, lanes);
}

}  // namespace tw::sim
