#include "cpu/micro_kernel.hpp"

#include <algorithm>

namespace tw::cpu {
namespace {

/// How far ahead of its use a row of b leaves the second-level cache.
constexpr int kStepsAhead = 8;

std::string sum_at(int row, int vector) { return fmt::format("s{}_{}", row, vector); }

bool has_words(const MicroKernel& shape) { return size_of(shape.operand) < 4; }

DType sum_type(const MicroKernel& shape) { return has_words(shape) ? shape.result : shape.operand; }

void write_products(Code& code, const MicroKernel& shape, int lanes) {
  const DType type = has_words(shape) ? u32 : shape.operand;
  const int size = size_of(type);
  const int vectors = ceil_div(shape.columns, lanes);
  const std::string vector_type = c_type(type, lanes);
  code.line("#pragma GCC unroll 4");
  code.line("for (i64 k = 0; k < depth; ++k, a += {}, b += {}) {{", shape.a_step * size, shape.b_stride * size);
  for (int line = 0; shape.streams && line < vectors * lanes * size; line += kCacheLine) {
    code.line("{};", prefetch(fmt::format("b + {}", kStepsAhead * shape.b_stride * size + line), Cache::First));
  }
  for (int vector = 0; vector < vectors; ++vector) {
    code.line("{} b{} = {};", vector_type, vector,
              call("load", type, lanes, {fmt::format("b + {}", vector * lanes * size)}));
  }
  for (int row = 0; row < shape.rows; ++row) {
    const std::string element = call("load", type, 1, {fmt::format("a + {}", row * shape.a_stride * size)});
    code.line("{} a{} = {};", vector_type, row, call("splat", type, lanes, {element}));
    for (int vector = 0; vector < vectors; ++vector) {
      const std::string sum = sum_at(row, vector);
      code.line("{} = {};", sum,
                call(has_words(shape) ? "multiply_words" : "multiply_add", shape.operand, lanes,
                     {fmt::format("a{}", row), fmt::format("b{}", vector), sum}));
    }
  }
  code.close();
}

void write_results(Code& code, const MicroKernel& shape, int lanes) {
  const DType type = shape.result;
  for (int row = 0; row < shape.rows; ++row) {
    for (int column = 0; column < shape.columns; column += lanes) {
      const std::int64_t offset = (row * shape.c_stride + column) * size_of(type);
      std::string value = convert(sum_at(row, column / lanes), sum_type(shape), type, lanes);
      if (shape.reads_c) value += " + " + call("load", type, lanes, {fmt::format("c + {}", offset)});
      std::vector<std::string> arguments = {fmt::format("d + {}", offset), value};
      const bool is_partial = column + lanes > shape.columns;
      if (is_partial)
        arguments.push_back(fmt::format("{} < {}", call("lanes", i32, lanes, {"0"}), shape.columns - column));
      code.line("{};", call(is_partial ? "store_masked" : "store", type, lanes, arguments));
    }
  }
}

}  // namespace

RegisterBlock register_block(Isa isa, int vectors) {
  // Beside the sums, registers hold one row of b and one element of a; the portable set needs one for a product too.
  if (vector_registers(isa) < 32) return vectors == 1 ? RegisterBlock{8, 1} : RegisterBlock{6, 2};
  if (vectors % 4 != 0 && vectors % 3 == 0) return {8, 3};
  return vectors <= 2 ? RegisterBlock{8, vectors} : RegisterBlock{6, 4};
}

std::string define_micro_kernel(Kernel& kernel, const MicroKernel& shape) {
  const int lanes = register_bytes(kernel.isa) / size_of(sum_type(shape));
  Code code;
  code.line("(u64 a, u64 b, u64 c, u64 d, i64 depth{}) {{", shape.has_excess ? ", u64 excess" : "");
  for (int row = 0; row < shape.rows; ++row) {
    for (int column = 0; column < shape.columns; column += lanes) {
      if (shape.streams && column * size_of(shape.result) % kCacheLine == 0) {
        code.line("{};", prefetch(fmt::format("c + {}", (row * shape.c_stride + column) * size_of(shape.result)),
                                  Cache::First));
      }
      const std::string excess = fmt::format("excess + {}", column * size_of(i32));
      code.line("{} {} = {};", c_type(sum_type(shape), lanes), sum_at(row, column / lanes),
                shape.has_excess ? "-" + call("load", i32, lanes, {excess}) : "{0}");
    }
  }
  write_products(code, shape, lanes);
  write_results(code, shape, lanes);
  code.close();
  return kernel.define_function("multiply", code.text());
}

}  // namespace tw::cpu
