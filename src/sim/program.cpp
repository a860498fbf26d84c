#include "sim/program.hpp"

#include <optional>
#include <unordered_map>

#include "cuda/thread/traits.hpp"

namespace tw::sim {
namespace {

using cuda::thread::Code;
using cuda::thread::Operand;

class Decoder {
 public:
  explicit Decoder(const Kernel& kernel) : kernel_(kernel), types_(kernel.registers) {}

  Program decode() {
    static const Instr& exit = *new Instr;
    decode_code(kernel_.code, -1);
    add_flow(exit, Flow::Exit, -1);
    assign_rows(program_, kernel_.registers);
    return std::move(program_);
  }

 private:
  Slot slot_of(const Operand& operand) {
    if (!operand.is_immediate()) {
      ensure(operand.reg < kernel_.registers, "a register's number is not below the kernel's count");
      std::optional<DType>& type = types_[operand.reg];
      if (type && type != operand.type) {
        internal_error(fmt::format("r{} is both {} and {}", operand.reg, name_of(*type), name_of(operand.type)));
      }
      type = operand.type;
      return operand.reg;
    }
    const auto [entry, is_new] = constants_.try_emplace(operand.bits, count(program_.constants));
    if (is_new) program_.constants.emplace_back().fill(operand.bits);
    return ~entry->second;
  }

  int add_flow(const Instr& instr, Flow flow, int scope) {
    program_.steps.push_back(
        {.instr = &instr, .opcode = instr.opcode, .flow = flow, .operands = count(program_.slots), .scope = scope});
    return count(program_.steps) - 1;
  }

  int add(const Instr& instr, Flow flow, int scope) {
    const int index = add_flow(instr, flow, scope);
    Step& step = program_.steps.back();
    step.outputs = count(instr.out);
    step.inputs = count(instr.in);
    for (const Operand& operand : instr.out) program_.slots.push_back(slot_of(operand));
    for (const Operand& operand : instr.in) program_.slots.push_back(slot_of(operand));
    step.is_guarded = instr.guard != cuda::thread::kTrue;
    step.guard = slot_of(instr.guard);
    step.needs_whole_warp = traits_of(instr.opcode).is_warp_wide;
    if (instr.opcode == Opcode::Compute) step.fn = {instr.fn, instr.in.back().type, instr.out[0].type};
    program_.uses_async_proxy |=
        instr.opcode == Opcode::TensorLoad || instr.opcode == Opcode::TensorStore || instr.opcode == Opcode::Wgmma;
    return index;
  }

  /// Decodes `code` as the scope that step `opener` opens, and returns the step that closes it.
  int decode_scope(int opener, const Code& code, Flow closer) {
    decode_code(code, opener);
    const int index = add_flow(*program_.steps[opener].instr, closer, program_.steps[opener].scope);
    program_.steps[opener].partner = index;
    program_.steps[index].partner = opener;
    return index;
  }

  void decode_code(const Code& code, int scope) {
    for (const Instr& instr : code) {
      validate(instr, kernel_);
      if (instr.opcode == Opcode::Group) {
        decode_code(instr.body, scope);
      } else if (instr.opcode == Opcode::If) {
        const int otherwise = decode_scope(add(instr, Flow::If, scope), instr.body, Flow::Else);
        decode_scope(otherwise, instr.otherwise, Flow::EndIf);
      } else if (instr.opcode == Opcode::Loop) {
        ++loop_depth_;
        decode_scope(add(instr, Flow::Loop, scope), instr.body, Flow::Repeat);
        --loop_depth_;
      } else {
        ensure(instr.opcode != Opcode::Break || loop_depth_ > 0, "thread IR has a Break outside any Loop");
        add(instr, instr.opcode == Opcode::Break ? Flow::Break : Flow::None, scope);
      }
    }
  }

  const Kernel& kernel_;
  Program program_;
  std::vector<std::optional<DType>> types_;
  std::unordered_map<Bits, int> constants_;
  int loop_depth_ = 0;
};

}  // namespace

Program decode(const Kernel& kernel) {
  ensure(kernel.threads >= kLanes && kernel.threads <= 1024 && kernel.threads % kLanes == 0,
         "a block is not 1 to 32 whole warps");
  for (const cuda::thread::Buffer& buffer : kernel.buffers) {
    ensure(buffer.offset >= 0 && buffer.offset + buffer.bytes <= kernel.shared_bytes,
           "a buffer lies outside the block's shared memory");
    ensure(buffer.offset % buffer.alignment == 0, "a buffer lacks its alignment");
  }
  return Decoder(kernel).decode();
}

}  // namespace tw::sim
