// Rejects thread IR that NVRTC would reject, or to which it would give another meaning than the simulator.
#include <algorithm>
#include <span>

#include "cuda/thread/traits.hpp"
#include "sim/program.hpp"

namespace tw::sim {
namespace {

using cuda::Target;
using cuda::thread::Operand;
using List = std::span<const Operand>;

bool all_are(List list, DType type) {
  return std::all_of(list.begin(), list.end(), [&](const Operand& operand) { return operand.type == type; });
}

bool are(List list, std::initializer_list<DType> types) {
  return std::equal(list.begin(), list.end(), types.begin(), types.end(),
                    [](const Operand& operand, DType type) { return operand.type == type; });
}

bool is_word(const Operand& operand) { return operand.type == u32 || operand.type == i32; }
bool are_words(List list, int length) {
  return count(list) == length && std::all_of(list.begin(), list.end(), is_word);
}
bool is_one_two_or_four(List list) { return list.size() == 1 || list.size() == 2 || list.size() == 4; }

bool is_vector(List list) {
  if (!is_one_two_or_four(list) || list[0].type == boolean || !all_are(list, list[0].type)) return false;
  return list.size() == 1 || (size_of(list[0].type) >= 4 && count(list) * size_of(list[0].type) <= 16);
}

bool are_parts(List parts, List whole) {
  const bool is_pair = parts.size() == 2 && (are(whole, {u16}) || are(whole, {u64}));
  if (parts.size() < 2 || !(are(whole, {u32}) || is_pair)) return false;
  return std::all_of(parts.begin(), parts.end(), [&](const Operand& part) {
    return part.type != boolean && size_of(part.type) * count(parts) == size_of(whole[0].type);
  });
}

bool is_half_arithmetic(ir::Fn fn, DType type, const Target& target) {
  return (fn == ir::Fn::Add || fn == ir::Fn::Sub || fn == ir::Fn::Mul) &&
         (type == f16 || (type == bf16 && target.has_sm90_basics));
}

bool is_computation(const Instr& instr, const Target& target) {
  using ir::Fn;
  const ir::FnInfo& info = ir::info(instr.fn);
  if (instr.out.size() != 1 || count(instr.in) != info.operands) return false;
  const DType type = instr.in.back().type;
  const DType result = instr.out[0].type;
  switch (instr.fn) {
    case Fn::Select: return are(instr.in, {boolean, result, result});
    case Fn::Bitcast: return size_of(type) == size_of(result) && type != boolean && result != boolean;
    case Fn::Cast:
      return type == result || type == f32 || result == f32 || (!is_narrow_float(type) && !is_narrow_float(result));
    case Fn::AddPtr: return false;
    default:
      return all_are(instr.in, type) && (!is_narrow_float(type) || is_half_arithmetic(instr.fn, type, target)) &&
             ir::accepts(instr.fn, type) && result == (info.domain == ir::Domain::Compare ? boolean : type);
  }
}

bool is_vector_atomic(const Instr& instr, const Target& target) {
  const List values = List(instr.in).subspan(1);
  const bool is_paired = instr.type == f16 || instr.type == bf16;
  const bool is_there = target.has_sm90_basics || (instr.type == f16 && values.size() == 1);
  return is_there && instr.atomic == ir::AtomicKind::Add && is_vector(values) &&
         all_are(values, is_paired ? u32 : f32) &&
         (instr.out.empty() ? instr.memory_order == ir::MemoryOrder::Relaxed
                            : instr.out.size() == values.size() && all_are(instr.out, values[0].type));
}

bool is_atomic(const Instr& instr, const Target& target) {
  using ir::AtomicKind;
  const List in = instr.in;
  if (count(in) >= 2 && in[0].type == u64 && is_vector_atomic(instr, target)) return true;
  if (count(in) != (instr.atomic == AtomicKind::CompareExchange ? 3 : 2) || in[0].type != u64) return false;
  const DType type = in[1].type;
  if (instr.out.size() > 1 || !all_are(instr.out, type) || !all_are(in.subspan(1), type)) return false;
  if (instr.atomic == AtomicKind::Add && (type == f16 || type == bf16)) return true;
  if (instr.atomic == AtomicKind::CompareExchange && type == u16) return true;
  const bool takes_floats = instr.atomic == AtomicKind::Add || instr.atomic == AtomicKind::Exchange ||
                            instr.atomic == AtomicKind::CompareExchange;
  return size_of(type) >= 4 && (takes_floats || is_integer(type));
}

bool is_mma(const Instr& instr, const cuda::Target& target) {
  const List in = instr.in;
  if (instr.type == f64) {
    const bool is_shaped = (instr.out.size() == 2 && in.size() == 4) || (instr.out.size() == 4 && in.size() == 7);
    return is_shaped && all_are(instr.out, f64) && all_are(in, f64);
  }
  const bool is_byte = instr.type == i8 || instr.type == u8;
  const bool are_fp8 = target.has_fp8 && is_fp8(instr.type) && is_fp8(instr.type_b);
  if (!is_byte && !are_fp8 && instr.type != f16 && instr.type != bf16 && instr.type != f32) return false;
  const DType sum = is_byte ? i32 : f32;
  return are(instr.out, {sum, sum, sum, sum}) && in.size() == 10 && are_words(in.first(6), 6) &&
         all_are(in.last(4), sum);
}

bool is_wgmma(const Instr& instr) {
  const List in = instr.in;
  const bool a_in_registers = in.size() == 6;
  if (a_in_registers ? !are_words(in.first(4), 4) || instr.transpose_a : in.size() != 3 || in[0].type != u64) {
    return false;
  }
  const bool is_half = instr.type == f16 || instr.type == bf16;
  const bool is_byte = instr.type == i8 || instr.type == u8;
  const bool types_fit = is_fp8(instr.type) ? is_fp8(instr.type_b)
                         : is_byte          ? instr.type_b == i8 || instr.type_b == u8
                                            : (is_half || instr.type == f32) && instr.type_b == instr.type;
  const int n = 2 * count(instr.out);
  return types_fit && are(in.last(2), {u64, boolean}) && all_are(instr.out, is_byte ? i32 : f32) && n >= 8 &&
         n <= 256 && n % (is_byte && n > 24 ? 16 : 8) == 0 && (is_half || (!instr.transpose_a && !instr.transpose_b));
}

bool is_well_formed(const Instr& instr, const Kernel& kernel, const Target& target) {
  const List out = instr.out;
  const List in = instr.in;
  const auto below = [&](int limit) { return instr.index >= 0 && instr.index < limit; };
  switch (instr.opcode) {
    case Opcode::Renew: return out.size() == 1 && all_are(out, u32) && are_words(in, 1);
    case Opcode::Move: return out.size() == 1 && are(in, {out[0].type});
    case Opcode::Compute: return is_computation(instr, target);
    case Opcode::ComputePair:
      return are(out, {u32}) && are(in, {u32, u32}) && is_half_arithmetic(instr.fn, instr.type, target);
    case Opcode::Pack: return are_parts(in, out);
    case Opcode::Unpack: return are_parts(out, in);
    case Opcode::CastPair:
      return are(in, {f32, f32}) && is_narrow_float(instr.type) &&
             (is_fp8(instr.type) ? target.has_fp8 && are(out, {u16}) : are(out, {u32}));
    case Opcode::MaskAndSet:
      return are(out, {u32}) && are(in, {u32, u32, u32}) && (instr.fn == ir::Fn::Or || instr.fn == ir::Fn::Xor);
    case Opcode::WidenPair:
      return are(out, {u32}) && are(in, {u16}) && (instr.type == e5m2 || (instr.type == e4m3 && target.has_fp8));
    case Opcode::Param: return below(count(kernel.params)) && are(out, {kernel.params[instr.index]});
    case Opcode::Special: return are(out, {u32});
    case Opcode::BufferAddress: return below(count(kernel.buffers)) && are(out, {u32});
    case Opcode::Elect: return are(out, {boolean});
    case Opcode::ReduceLanes:
      return out.size() == 1 && is_word(out[0]) && are(in, {out[0].type}) &&
             (instr.fn == ir::Fn::Add || instr.fn == ir::Fn::Min || instr.fn == ir::Fn::Max);
    case Opcode::ShuffleXor:
    case Opcode::ShuffleIndex:
      return out.size() == 1 && size_of(out[0].type) == 4 && in.size() == 2 && in[0].type == out[0].type &&
             is_word(in[1]);
    case Opcode::If: return are(in, {boolean});
    case Opcode::Barrier:
      return below(16) && instr.amount > 0 && instr.amount % kLanes == 0 && instr.amount <= kernel.threads;
    case Opcode::LoadGlobal: return (are(in, {u64}) || are(in, {u64, u32})) && is_vector(out);
    case Opcode::StoreGlobal: return !in.empty() && in[0].type == u64 && is_vector(in.subspan(1));
    case Opcode::Atomic: return is_atomic(instr, target);
    case Opcode::PrefetchL2: return are(in, {u64});
    case Opcode::LoadShared: return are_words(in, 1) && is_vector(out);
    case Opcode::StoreShared: return !in.empty() && is_word(in[0]) && is_vector(in.subspan(1));
    case Opcode::LoadMatrix: return are_words(in, 1) && is_one_two_or_four(out) && all_are(out, u32);
    case Opcode::StoreMatrix: return !in.empty() && are_words(in, count(in)) && is_one_two_or_four(in.subspan(1));
    case Opcode::Mma: return is_mma(instr, target);
    case Opcode::CopyAsync:
      return in.size() == 3 && is_word(in[0]) && in[1].type == u64 && is_word(in[2]) &&
             (instr.amount == 4 || instr.amount == 8 || instr.amount == 16);
    case Opcode::BarrierInit:
    case Opcode::BarrierExpect: return are_words(in, 1) && instr.amount >= 1 && instr.amount < 1 << 20;
    case Opcode::CopyAsyncArrive: return are_words(in, 1);
    case Opcode::BarrierArrive: return are_words(in, 1) || are_words(in, 2);
    case Opcode::BarrierWait: return are_words(in, 2);
    case Opcode::StoreRemote: return are(in, {u32, u32, u32, u32}) || are(in, {u32, u64, u32, u32});
    case Opcode::TensorLoad: return below(kernel.tensor_maps) && in.size() >= 3 && are_words(in, count(in));
    case Opcode::TensorStore: return below(kernel.tensor_maps) && in.size() >= 2 && are_words(in, count(in));
    case Opcode::TensorPrefetch: return below(kernel.tensor_maps);
    case Opcode::Wgmma: return is_wgmma(instr);
    case Opcode::GrowRegisters:
    case Opcode::ShrinkRegisters: return instr.amount >= 24 && instr.amount <= 256 && instr.amount % 8 == 0;
    case Opcode::InlinePtx:
    case Opcode::For:
    case Opcode::Touch: return false;
    default: return true;
  }
}

std::string types_of(List list) {
  std::string text;
  for (const Operand& operand : list) text += fmt::format(" {}", name_of(operand.type));
  return text;
}

}  // namespace

void validate(const Instr& instr, const Kernel& kernel) {
  const auto require = [&](bool holds, std::string_view fault) {
    if (holds) return;
    const std::string name = instr.opcode == Opcode::Compute ? std::string(ir::info(instr.fn).name)
                                                             : fmt::format("opcode {}", static_cast<int>(instr.opcode));
    internal_error(fmt::format("{}: thread IR's {} ({} <-{} ) {}", to_string(instr.loc), name, types_of(instr.out),
                               types_of(instr.in), fault));
  };
  const Target target = Target::of(kernel.arch);
  const cuda::thread::Traits traits = traits_of(instr.opcode);
  require(is_well_formed(instr, kernel, target), "is malformed");
  require(std::none_of(instr.out.begin(), instr.out.end(), [](const Operand& out) { return out.is_immediate(); }),
          "assigns to an immediate");
  require(instr.guard.type == boolean && (!traits.is_structured || instr.guard == cuda::thread::kTrue),
          "has a bad guard");
  require(traits.needs == nullptr || target.*traits.needs, "needs a later GPU");
}

}  // namespace tw::sim
