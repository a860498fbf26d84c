#include "sim/writer.hpp"

#include <cmath>
#include <cstring>

namespace tw::test {
namespace {

constexpr int kArrayAlignment = 256;

bool matches(const Probe& probe, Bits got, Bits expected) {
  if (got == expected || !is_float(probe.type)) return got == expected;
  const double a = to_double(probe.type, got);
  const double b = to_double(probe.type, expected);
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  const Tolerance& tolerance = probe.tolerance;
  if (a == b) return tolerance.ignores_sign_of_zero || tolerance.absolute > 0;
  return std::isfinite(b) && std::fabs(a - b) <= tolerance.absolute + tolerance.relative * std::fabs(b);
}

HostExpr constant(Bits value) { return {{{HostExpr::Step::Kind::Constant, value}}}; }

}  // namespace

Writer::Writer(int arch, int threads, int blocks)
    : kernel{.name = "test", .arch = arch, .params = {u64}, .threads = threads},
      plan{.threads = threads},
      grid{blocks, 1, 1} {
  memory_ = reg(u64);
  emit(Opcode::Param, {memory_});
  thread = special(Special::Thread);
  grid_thread = indexed(thread, special(Special::BlockX), threads);
}

void Writer::pair_blocks() {
  plan.blocks_per_multiprocessor = 1;
  plan.pairs = true;
}

Operands Writer::regs(DType type, int length) {
  Operands list;
  for (int i = 0; i < length; ++i) list.push_back(reg(type));
  return list;
}

Instr& Writer::emit(Opcode opcode, Operands out, Operands in, int amount) {
  static const SourceFile file{"planted.tc", ""};
  return kernel.code.emplace_back(
      Instr{.opcode = opcode, .out = std::move(out), .in = std::move(in), .amount = amount, .loc = {&file, line_, 1}});
}

Operand Writer::move(Operand value) { return emit(Opcode::Move, {reg(value.type)}, {value}).out[0]; }

Operand Writer::special(Special which) {
  const Operand value = reg(u32);
  emit(Opcode::Special, {value}).special = which;
  return value;
}

Operand Writer::compute(Fn fn, Operands in, std::optional<DType> result) {
  const Operand value = reg(result.value_or(ir::info(fn).domain == ir::Domain::Compare ? boolean : in.back().type));
  emit(Opcode::Compute, {value}, std::move(in)).fn = fn;
  return value;
}

Operand Writer::indexed(Operand base, Operand index, int step) {
  return add(base, compute(Fn::Cast, {compute(Fn::Mul, {index, word(step)})}, base.type));
}

cuda::thread::Code Writer::capture(const std::function<void()>& body) {
  cuda::thread::Code code;
  code.swap(kernel.code);
  if (body) body();
  code.swap(kernel.code);
  return code;
}

void Writer::when(Operand condition, const std::function<void()>& body, const std::function<void()>& otherwise) {
  cuda::thread::Code first = capture(body);
  cuda::thread::Code second = capture(otherwise);
  Instr& branch = emit(Opcode::If, {}, {condition});
  branch.body = std::move(first);
  branch.otherwise = std::move(second);
}

void Writer::loop(const std::function<void()>& body) {
  cuda::thread::Code code = capture(body);
  emit(Opcode::Loop).body = std::move(code);
}

void Writer::repeat(Operand times, const std::function<void(Operand)>& body) {
  const Operand iteration = move(word(0));
  loop([&] {
    const Operand done = compute(Fn::Ge, {iteration, times});
    emit(Opcode::Break).guard = done;
    body(iteration);
    emit(Opcode::Compute, {iteration}, {iteration, word(1)}).fn = Fn::Add;
  });
}

Operand Writer::shared(int bytes, int alignment) {
  const int offset = round_up(kernel.shared_bytes, alignment);
  kernel.buffers.push_back({bytes, alignment, offset});
  plan.shared_bytes = kernel.shared_bytes = offset + bytes;
  const Operand start = reg(u32);
  emit(Opcode::BufferAddress, {start}).index = count(kernel.buffers) - 1;
  return start;
}

Operand Writer::load_shared(DType type, Operand from) { return emit(Opcode::LoadShared, {reg(type)}, {from}).out[0]; }
Operand Writer::load_global(DType type, Operand from) { return emit(Opcode::LoadGlobal, {reg(type)}, {from}).out[0]; }

int Writer::array(DType type, int length, const Values& values) {
  const int offset = count(image);
  image.resize(offset + round_up(length * size_of(type), kArrayAlignment));
  for (int i = 0; i < length; ++i) write_scalar(type, &image[offset + i * size_of(type)], values(i));
  return offset;
}

Operand Writer::input(DType type, const Values& values) {
  if (type == boolean) return compute(Fn::Cast, {input(u8, values)}, boolean);
  return load_global(type, element(array(type, grid_threads(), values), size_of(type)));
}

int Writer::tensor_map(int offset, int element_bytes, const std::vector<int>& extents, const std::vector<int>& strides,
                       const std::vector<int>& box, int swizzle_bytes) {
  using Kind = HostExpr::Step::Kind;
  const HostExpr base{{{Kind::Argument, 0}, constant(offset).steps[0], {Kind::Apply, 0, {Fn::Add, u64, u64}}}};
  TensorMapPlan& map = plan.tensor_maps.emplace_back(TensorMapPlan{element_bytes, swizzle_bytes, base});
  for (int axis = 0; axis < count(extents); ++axis) {
    map.dimensions.push_back(
        {constant(extents[axis]), constant(axis == 0 ? element_bytes : strides[axis - 1]), box[axis]});
  }
  return kernel.tensor_maps++;
}

void Writer::expect(std::string name, Operand value, const Values& expected, Tolerance tolerance) {
  if (value.type == boolean) value = compute(Fn::Cast, {value}, u8);
  const int offset = array(value.type, grid_threads(), [](int) { return 0x5A5A5A5A5A5A5A5A; });
  emit(Opcode::StoreGlobal, {}, {element(offset, size_of(value.type)), value});
  expect_array(std::move(name), value.type, offset, grid_threads(), expected);
  probes.back().tolerance = tolerance;
}

void Writer::expect_array(std::string name, DType type, int offset, int length, const Values& expected) {
  Probe& probe = probes.emplace_back(Probe{std::move(name), type, offset});
  for (int i = 0; i < length; ++i) probe.expected.push_back(canonical(type, expected(i)));
}

Bytes Writer::simulate(std::uint64_t seed, sim::Counters* counters) const {
  Bytes room(image.size() + kArrayAlignment);
  const Bits start = round_up<Bits>(reinterpret_cast<Bits>(room.data()), kArrayAlignment);
  auto* memory = reinterpret_cast<std::uint8_t*>(start);
  std::copy(image.begin(), image.end(), memory);
  const sim::Counters totals =
      sim::run(kernel, plan, grid, {&start, 1}, {.seed = seed, .memory = {{start, start + image.size()}}});
  if (counters != nullptr) *counters = totals;
  return {memory, memory + image.size()};
}

std::string Writer::differences(const Bytes& result) const {
  std::string report;
  for (const Probe& probe : probes) {
    for (int i = 0; i < count(probe.expected); ++i) {
      const Bits got = read_scalar(probe.type, &result[probe.offset + i * size_of(probe.type)]);
      if (matches(probe, got, probe.expected[i])) continue;
      report += fmt::format("{}: element {} is {}, not {}\n", probe.name, i, format_scalar(probe.type, got),
                            format_scalar(probe.type, probe.expected[i]));
      break;
    }
  }
  return report;
}

}  // namespace tw::test
