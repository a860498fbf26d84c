#include "cpu/transpose.hpp"

#include <algorithm>

namespace tw::cpu {

int transpose_side(Isa isa, DType type) { return register_bytes(isa) / std::max(size_of(type), 4); }

int transpose_rows(Isa isa, DType type) { return register_bytes(isa) / size_of(type); }

std::string define_transpose(Kernel& kernel, DType type, std::int64_t to_stride) {
  const int size = size_of(type);
  const int lanes = transpose_side(kernel.isa, type);
  // Small elements of neighbouring rows share a lane, so that each shuffle moves a whole register of them.
  const int in_lane = transpose_rows(kernel.isa, type) / lanes;
  const DType lane = in_lane > 1 ? u32 : type;
  Code code;
  code.line("(u64 from, i64 pitch, u64 to) {{");
  code.line("{} upper;", c_type(type, lanes));
  for (int row = 0; row < lanes; ++row) {
    std::string joined;
    for (int part = 0; part < in_lane; ++part) {
      const std::string loaded = call("load", type, lanes, {fmt::format("from + {} * pitch", row * in_lane + part)});
      joined += part == 0 ? loaded : fmt::format(" | {} << {}", loaded, part * bits_of(type));
    }
    code.line("{} r{} = {};", c_type(type, lanes), row, joined);
  }
  // Each round exchanges one bit of the row's number with the same bit of the lane's.
  for (int bit = lanes / 2; bit > 0; bit /= 2) {
    for (int row = 0; row < lanes; ++row) {
      if ((row & bit) != 0) continue;
      const std::string a = fmt::format("r{}", row);
      const std::string b = fmt::format("r{}", row + bit);
      code.line("upper = {};",
                shuffle(a, b, lanes, [&](int lane) { return (lane & bit) != 0 ? lanes + lane - bit : lane; }));
      code.line("{} = {};", b,
                shuffle(a, b, lanes, [&](int lane) { return (lane & bit) != 0 ? lanes + lane : lane + bit; }));
      code.line("{} = upper;", a);
    }
  }
  for (int row = 0; row < lanes; ++row) {
    code.line("{};",
              call("store", lane, lanes, {fmt::format("to + {}", row * to_stride * size), fmt::format("r{}", row)}));
  }
  code.close();
  return kernel.define_function("transpose", code.text());
}

void emit_transpose(Kernel& kernel, const ir::Shape& shape, const Buffer& from, int from_axis, const Buffer& to,
                    int to_axis, const std::vector<Stream>& streams) {
  const int size = size_of(from.type);
  const std::string function = define_transpose(kernel, unsigned_of_size(size), to.strides[from_axis]);
  std::string source = from.address;
  std::string target = to.address;
  const int side = transpose_side(kernel.isa, from.type);
  const int rows = transpose_rows(kernel.isa, from.type);
  const std::string done = kernel.fresh_name("blocks");
  if (!streams.empty()) kernel.code.line("u64 {} = 0;", done);
  for (int axis = 0; axis < count(shape); ++axis) {
    const int step = axis == from_axis ? side : (axis == to_axis ? rows : 1);
    kernel.code.line("for (i64 i{0}_ = 0; i{0}_ < {1}; i{0}_ += {2}) {{", axis, shape[axis], step);
    source += fmt::format(" + i{}_ * {}", axis, from.strides[axis] * size);
    target += fmt::format(" + i{}_ * {}", axis, to.strides[axis] * size);
  }
  for (const Stream& stream : streams)
    stream.prefetch_share(kernel, kernel.code, done, ir::element_count(shape) / (side * rows));
  if (!streams.empty()) kernel.code.line("++{};", done);
  kernel.code.line("{}({}, {}, {});", function, source, from.strides[to_axis] * size, target);
  for (int axis = 0; axis < count(shape); ++axis) kernel.code.close();
}

}  // namespace tw::cpu
