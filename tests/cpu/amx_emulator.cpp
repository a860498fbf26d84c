#include "cpu/amx_emulator.hpp"

#include <gtest/gtest.h>
#include <ucontext.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace tw::test {
namespace {

struct Configuration {
  std::uint8_t palette;
  std::uint8_t reserved[15];
  std::uint16_t bytes[16];
  std::uint8_t rows[16];
};

Configuration configuration;

#ifdef __x86_64__
std::uint32_t tiles[8][16][16];

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "AMX would fault: %s\n", what);
  std::abort();
}

/// One with a VEX prefix of three bytes.
struct Instruction {
  enum Prefix { kNone, k66, kF3, kF2 };

  Instruction(const std::uint8_t* code, const greg_t* registers)
      : prefix(static_cast<Prefix>(code[2] & 3)),
        opcode(code[3]),
        reg(code[4] >> 3 & 7),
        rm(code[4] & 7),
        vvvv(~code[2] >> 3 & 15),
        has_memory(code[4] >> 6 != 3) {
    require(code[0] == 0xC4 && (code[1] & 31) == 2, "it is no AMX instruction");
    if (!has_memory) return;
    const auto value_of = [&](int low_bits, int inverted_bit) {
      constexpr int kOrder[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
      return registers[kOrder[low_bits + ((code[1] >> inverted_bit & 1) == 0 ? 8 : 0)]];
    };
    const bool has_index = rm == 4;
    address = reinterpret_cast<char*>(value_of(has_index ? code[5] & 7 : rm, 5));
    if (has_index) stride = value_of(code[5] >> 3 & 7, 6) << (code[5] >> 6);
    length += has_index ? 1 : 0;
    require(code[4] >> 6 < 2, "the emulator knows no long displacement");
    if (code[4] >> 6 == 1) address += static_cast<std::int8_t>(code[length++]);
  }

  Prefix prefix;
  int opcode;
  int reg;
  int rm;
  int vvvv;
  bool has_memory;
  char* address = nullptr;
  std::int64_t stride = 0;
  int length = 5;
};

void configure(const Instruction& in) {
  configuration = {};
  std::memset(tiles, 0, sizeof tiles);
  if (!in.has_memory) return;
  std::memcpy(&configuration, in.address, sizeof configuration);
  require(configuration.palette == 1, "the palette is unknown");
  for (const std::uint8_t byte : configuration.reserved) require(byte == 0, "a reserved byte is set");
  for (int tile = 0; tile < 16; ++tile) {
    require(configuration.bytes[tile] == (tile < 8 ? 64 : 0) && configuration.rows[tile] == (tile < 8 ? 16 : 0),
            "the emulator knows only eight whole tiles");
  }
}

std::uint32_t add_products(const Instruction& in, std::uint32_t sum, std::uint32_t a, std::uint32_t b) {
  if (in.opcode == 0x5C) {
    const auto half = [](std::uint32_t word, int which) { return std::bit_cast<float>(word >> 16 * which << 16); };
    return std::bit_cast<std::uint32_t>(std::bit_cast<float>(sum) + half(a, 0) * half(b, 0) + half(a, 1) * half(b, 1));
  }
  const auto byte = [](std::uint32_t word, int which, bool is_signed) {
    return is_signed ? int{static_cast<std::int8_t>(word >> 8 * which)}
                     : int{static_cast<std::uint8_t>(word >> 8 * which)};
  };
  const bool is_a_signed = in.prefix == Instruction::kF2 || in.prefix == Instruction::kF3;
  const bool is_b_signed = in.prefix == Instruction::kF2 || in.prefix == Instruction::k66;
  for (int which = 0; which < 4; ++which) sum += byte(a, which, is_a_signed) * byte(b, which, is_b_signed);
  return sum;
}

void multiply(const Instruction& in) {
  require(in.opcode == 0x5E || (in.opcode == 0x5C && in.prefix == Instruction::kF3), "the opcode is unknown");
  require(in.reg != in.rm && in.reg != in.vvvv && in.rm != in.vvvv, "a product names a tile twice");
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 16; ++column) {
        std::uint32_t& sum = tiles[in.reg][row][column];
        sum = add_products(in, sum, tiles[in.rm][row][k], tiles[in.vvvv][k][column]);
      }
    }
  }
}

void execute(const Instruction& in) {
  if (in.opcode == 0x49 && in.prefix == Instruction::kNone) return configure(in);
  require(configuration.palette == 1, "the tiles are not configured");
  if (in.opcode != 0x49 && in.opcode != 0x4B) return multiply(in);
  for (int row = 0; row < 16; ++row) {
    if (in.opcode == 0x49) {
      std::memset(tiles[in.reg][row], 0, 64);
    } else if (in.prefix == Instruction::kF3) {
      std::memcpy(in.address + row * in.stride, tiles[in.reg][row], 64);
    } else {
      std::memcpy(tiles[in.reg][row], in.address + row * in.stride, 64);
    }
  }
}

void on_illegal_instruction(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const Instruction in(reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]), registers);
  execute(in);
  registers[REG_RIP] += in.length;
}
#else
void on_illegal_instruction(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) { std::abort(); }
#endif

}  // namespace

AmxEmulator::AmxEmulator() {
  struct sigaction action {};
  action.sa_sigaction = on_illegal_instruction;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, &before_);
}

AmxEmulator::~AmxEmulator() {
  sigaction(SIGILL, &before_, nullptr);
  EXPECT_EQ(configuration.palette, 0) << "the kernel did not release its tiles";
}

}  // namespace tw::test
