#include "cuda/thread/printer.hpp"

#include <optional>

#include "cuda/thread/printer_syntax.hpp"
#include "cuda/thread/traits.hpp"

namespace tw::cuda::thread {
namespace {

using namespace printing;

// The pragma silences what is normal here: unused names, sums that a wgmma overwrites, comparisons that cannot fail.
constexpr std::string_view kPrelude = R"(#pragma nv_diag_suppress 177, 186, 514, 549, 550
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
#define DEVICE static __device__ __forceinline__
struct Grid { u32 programs_x, programs_y, programs_z, first_y, first_z, valid_maps; };
struct alignas(64) TensorMap { u64 opaque[16]; };
)";

constexpr std::string_view kSpecials[] = {
    "threadIdx.x",    "blockIdx.x",     "blockIdx.y",      "blockIdx.z",      "gridDim.x",
    "cluster_rank()", "cluster_size()", "grid.programs_x", "grid.programs_y", "grid.programs_z",
    "grid.first_y",   "grid.first_z",   "grid.valid_maps",
};

/// The bits of `operand` as an unsigned integer of its size.
std::string raw_bits(const Operand& operand) {
  if (operand.type == f32) return fmt::format("__float_as_uint({})", text(operand));
  return is_signed(operand.type) ? fmt::format("(u{}){}", bits_of(operand.type), text(operand)) : text(operand);
}

std::string pack(const Instr& instr) {
  // Of a shift and an or, ptxas makes two instructions where one would do.
  if (size_of(instr.in[0].type) == 2 && !(instr.in[0].is_immediate() && instr.in[1].is_immediate())) {
    return Asm(instr).pure("mov.b32 %0, {%1, %2}");
  }
  std::string value;
  for (int i = 0; i < count(instr.in); ++i) {
    value += fmt::format("{}(u{}){}", i > 0 ? " | " : "", bits_of(instr.out[0].type), raw_bits(instr.in[i]));
    if (i > 0) value += fmt::format(" << {}", i * bits_of(instr.in[i].type));
  }
  return fmt::format("{} = {};", text(instr.out[0]), value);
}

std::string unpack(const Instr& instr) {
  // The assembler can then name a half in place, where a shift would be an instruction.
  if (instr.out[0].type == f16 && !instr.in[0].is_immediate()) return Asm(instr).pure("mov.b32 {%0, %1}, %2");
  std::string parts;
  for (int i = 0; i < count(instr.out); ++i) {
    const Operand& part = instr.out[i];
    std::string value = text(instr.in[0]);
    if (i > 0) value += fmt::format(" >> {}", i * bits_of(part.type));
    if (part.type == f32) value = fmt::format("__uint_as_float({})", value);
    parts += fmt::format("{}{} = {}", i > 0 ? ", " : "", text(part), value);
  }
  return parts + ";";
}

std::string shuffle(const Instr& instr, std::string_view function) {
  return fmt::format("{} = {}(0xffffffff, {}, {});", text(instr.out[0]), function, text(instr.in[0]),
                     text(instr.in[1]));
}

class Printer {
 public:
  explicit Printer(const Kernel& kernel)
      : kernel_(kernel), target_(Target::of(kernel.arch)), types_(kernel.registers) {}

  std::string print() {
    print_code(kernel_.code, 1);
    std::string source(kPrelude);
    for (const auto& [name, definition] : helpers_) source += definition + "\n";
    source += "\n" + signature() + " {\n";
    if (!kernel_.buffers.empty()) {
      source +=
          "  extern __shared__ __align__(1024) u8 shared_memory[];\n"
          "  const u32 shared = (u32)__cvta_generic_to_shared(shared_memory);\n";
    }
    return source + declarations() + body_ + "}\n";
  }

 private:
  std::string signature() const {
    std::string line =
        fmt::format("extern \"C\" __global__ void __launch_bounds__({}{}) {}(", kernel_.threads,
                    kernel_.min_blocks > 0 ? fmt::format(", {}", kernel_.min_blocks) : "", entry_name(kernel_.name));
    for (int i = 0; i < count(kernel_.params); ++i) line += fmt::format("{} p{}, ", c_type(kernel_.params[i]), i);
    line += "Grid grid";
    for (int i = 0; i < kernel_.tensor_maps; ++i)
      line += fmt::format(",\n    const __grid_constant__ TensorMap map{}", i);
    return line + ")";
  }

  /// Every register lives in the function's scope, since one that a branch assigns may be used after it.
  std::string declarations() const {
    constexpr int kNamesPerLine = 16;
    std::string lines;
    for (const DType type : kAllDTypes) {
      int names = 0;
      for (int reg = 0; reg < kernel_.registers; ++reg) {
        if (types_[reg] != type) continue;
        if (names == 0) lines += fmt::format("  {} ", c_type(type));
        if (names > 0) lines += names % kNamesPerLine == 0 ? ",\n      " : ", ";
        lines += text({type, reg});
        ++names;
      }
      if (names > 0) lines += ";\n";
    }
    return lines;
  }

  void declare(const Operand& operand) {
    if (operand.is_immediate()) return;
    ensure(operand.reg < kernel_.registers, "a register's number is not below the kernel's count");
    types_[operand.reg] = operand.type;
  }

  void line(int depth, std::string_view statement) {
    body_.append(2 * static_cast<std::size_t>(depth), ' ').append(statement).push_back('\n');
  }

  void print_code(const Code& code, int depth) {
    for (const Instr& instr : code) {
      if (instr.opcode == Opcode::Group) {
        print_code(instr.body, depth);
        continue;
      }
      if (instr.guard == kFalse) continue;
      for (const Operand& operand : instr.out) declare(operand);
      for (const Operand& operand : instr.in) declare(operand);
      declare(instr.guard);
      if (instr.loc.line != 0 && instr.loc.line != source_line_) {
        source_line_ = instr.loc.line;
        line(depth, fmt::format("// line {}", source_line_));
      }
      print_instr(instr, depth);
    }
  }

  void print_instr(const Instr& instr, int depth) {
    if (instr.opcode == Opcode::If) {
      line(depth, fmt::format("if ({}) {{", text(instr.in[0])));
      print_code(instr.body, depth + 1);
      if (!instr.otherwise.empty()) line(depth, "} else {");
      print_code(instr.otherwise, depth + 1);
      line(depth, "}");
    } else if (instr.opcode == Opcode::Loop) {
      line(depth, "#pragma unroll 1");
      line(depth, "for (;;) {");
      print_code(instr.body, depth + 1);
      line(depth, "}");
    } else if (traits_of(instr.opcode).is_pure || instr.opcode == Opcode::InlinePtx || instr.opcode == Opcode::Break) {
      line(depth, guarded(instr, plain_statement(instr)));
    } else {
      line(depth, print_ptx(instr, kernel_, target_, helpers_));
    }
  }

  std::string plain_statement(const Instr& instr) {
    const auto assign = [&](std::string_view value) { return fmt::format("{} = {};", text(instr.out[0]), value); };
    switch (instr.opcode) {
      case Opcode::Move: return assign(text(instr.in[0]));
      case Opcode::Compute: return print_compute(instr, target_, helpers_);
      case Opcode::Pack: return pack(instr);
      case Opcode::Unpack: return unpack(instr);
      case Opcode::ComputePair:
        return Asm(instr).pure(fmt::format("{}.rn.{}x2 %0, %1, %2", ir::info(instr.fn).name, name_of(instr.type)));
      case Opcode::CastPair:
        return Asm(instr).pure(
            fmt::format("cvt.rn{}.{}x2.f32 %0, %2, %1", is_fp8(instr.type) ? ".satfinite" : "", name_of(instr.type)));
      case Opcode::MaskAndSet:
        return Asm(instr).pure(instr.fn == ir::Fn::Or ? "lop3.b32 %0, %1, %2, %3, 0xEA"
                                                      : "lop3.b32 %0, %1, %2, %3, 0x6A");
      case Opcode::WidenPair:
        // An e5m2 is the upper half of an f16.
        if (instr.type == e5m2) return assign(fmt::format("__byte_perm({}, 0, 0x1404)", text(instr.in[0])));
        return Asm(instr).pure("cvt.rn.f16x2.e4m3x2 %0, %1");
      case Opcode::Param: return assign(fmt::format("p{}", instr.index));
      case Opcode::Special: return assign(special(instr.special));
      case Opcode::BufferAddress: return assign(fmt::format("shared + {}", kernel_.buffers.at(instr.index).offset));
      case Opcode::Elect:
        return fmt::format(
            R"({{ u32 d; asm volatile("{{.reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p;}}" : "=r"(d)); {} = d; }})",
            text(instr.out[0]));
      case Opcode::ShuffleXor: return shuffle(instr, "__shfl_xor_sync");
      case Opcode::ShuffleIndex: return shuffle(instr, "__shfl_sync");
      case Opcode::ReduceLanes:
        return fmt::format("{} = __reduce_{}_sync(0xffffffff, {});", text(instr.out[0]), ir::info(instr.fn).name,
                           text(instr.in[0]));
      case Opcode::InlinePtx: return Asm(instr).verbatim(kernel_.inline_ptx.at(instr.index));
      case Opcode::Break: return "break;";
      default: internal_error("the printer has no statement for an opcode");
    }
  }

  std::string_view special(Special which) {
    const std::string_view value = kSpecials[static_cast<int>(which)];
    if (which != Special::ClusterRank && which != Special::ClusterSize) return value;
    const bool is_rank = which == Special::ClusterRank;
    if (!target_.has_sm90_basics) return is_rank ? "0" : "1";
    helpers_[std::string(value)] =
        fmt::format("DEVICE u32 {} {{ u32 d; asm(\"mov.u32 %0, %%cluster_{}ctarank;\" : \"=r\"(d)); return d; }}",
                    value, is_rank ? "" : "n");
    return value;
  }

  const Kernel& kernel_;
  Target target_;
  std::vector<std::optional<DType>> types_;
  Helpers helpers_;
  std::string body_;
  int source_line_ = 0;
};

}  // namespace

std::string entry_name(std::string_view name) {
  constexpr std::size_t kMaxLength = 1000;
  // The prefix keeps a kernel named `float` or `exp` apart from what CUDA declares.
  std::string entry = "tw_";
  for (const char c : name.substr(0, kMaxLength)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    entry += plain ? c : '_';
  }
  return entry;
}

std::string print(const Kernel& kernel) { return Printer(kernel).print(); }

}  // namespace tw::cuda::thread
