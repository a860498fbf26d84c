#include <cmath>

#include "cpu/harness.hpp"
#include "ir/builder.hpp"

namespace tw::test {
namespace {

using namespace ir;

TW_ON_EACH_ISA(Elementwise);

/// A kernel whose programs each load one tile of each input and store one of each output.
class Mapping {
 public:
  explicit Mapping(int extent) : extent_(extent) {}

  Value* input(DType type, std::vector<Bits> elements) {
    size_ = count(elements);
    arguments.push_back(Data::of_bits(std::move(elements)));
    return b.load(pointers("input", type));
  }

  void output(const std::string& name, Value* value, int ulps = 0, bool any_zero = false) {
    b.store(pointers(name, value->type.dtype), value);
    Data& data = arguments.emplace_back(Data::blank(size_));
    data.ulps = ulps;
    data.any_zero = any_zero;
  }

  GridSize grid() const { return {size_ / extent_, 1, 1}; }

  Function kernel;
  Builder b{kernel};
  std::vector<Data> arguments;

 private:
  Value* pointers(const std::string& name, DType type) {
    Value* base = kernel.add_param({name}, {type, {}, 1});
    Value* first = b.apply(Fn::AddPtr, {base, b.apply(Fn::Mul, {b.program_id(0), b.integer({i32}, extent_)})});
    return extent_ == 1 ? first : b.apply(Fn::AddPtr, {b.broadcast(first, {extent_}), b.iota(extent_)});
  }

  int extent_;
  int size_ = 0;
};

/// 32 values at the corners of a type and of the casts from it.
std::vector<Bits> corners(DType type) {
  std::vector<Bits> values;
  if (is_float(type)) {
    for (const double value : {0.0, 0x1p-140, 0.3, 0.49999997, 0.5, 1.0, 2.5, 7.75, 127.5, 300.0, 65520.0, 0x1p31,
                               0x1p32, 0x1p63, double{INFINITY}, double{NAN}}) {
      values.insert(values.end(), {from_double(type, value), from_double(type, -value)});
    }
    return values;
  }
  const Bits top = Bits{1} << (bits_of(type) - 1);
  for (const Bits value : std::initializer_list<Bits>{0, 1, 2, 3, 7, 8, 16, 31, 32, 63, 64, 255, 0x1000001,
                                                      0x9E3779B97F4A7C15, top - 1, top}) {
    values.insert(values.end(), {canonical(type, value), canonical(type, -value)});
  }
  return values;
}

void map_every_function(Mapping& map, DType type) {
  const std::vector<Bits> values = corners(type);
  Values operands;
  for (const int step : {1, 32, 7}) {
    std::vector<Bits> elements;
    for (int i = 0; i < 32 * 32; ++i) elements.push_back(values[i / step % 32]);
    operands.push_back(map.input(type, elements));
  }
  for (int index = 0; index < count(kFnTable); ++index) {
    const auto fn = static_cast<Fn>(index);
    if (info(fn).domain == Domain::Special || !accepts(fn, type) || (is_narrow_float(type) && fn > Fn::Mul)) continue;
    const bool is_approximate = fn >= Fn::Rsqrt && fn <= Fn::Hypot;
    map.output(fmt::format("{} of {}", info(fn).name, name_of(type)),
               map.b.apply(fn, {operands.begin(), operands.begin() + info(fn).operands}), is_approximate ? 4 : 0,
               fn >= Fn::Min && fn <= Fn::MaxNan);
  }
  map.output("select", map.b.select(map.b.cast(operands[2], boolean), operands[0], operands[1]));
  for (const DType to : kAllDTypes) {
    // The passes send every other cast to a narrow float through f32.
    if (is_narrow_float(to) && type != f32) continue;
    if (!is_narrow_float(type) || to == f32)
      map.output(fmt::format("{} to {}", name_of(type), name_of(to)), map.b.cast(operands[0], to));
  }
  for (const DType to : kAllDTypes) {
    if (to != boolean && type != boolean && size_of(to) == size_of(type))
      map.output("bitcast", map.b.bitcast(operands[0], to));
  }
  if (!is_integer(type)) return;
  for (const int divisor : {0, -1, 8, 7}) {
    for (const Fn fn : {Fn::Div, Fn::Rem}) {
      map.output("by a constant", map.b.apply(fn, {operands[0], map.b.integer(operands[0]->type, divisor)}));
    }
  }
}

TEST_P(Elementwise, EveryFunctionOnVectorsOfEveryType) {
  for (const DType type : kAllDTypes) {
    Mapping map(32);
    map_every_function(map, type);
    check(map.kernel, map.grid(), map.arguments);
  }
}

TEST_P(Elementwise, EveryFunctionOnScalarsAndShortVectors) {
  for (const auto& [type, extent] : {std::pair{i8, 1}, {u32, 1}, {i64, 1}, {f16, 1}, {f32, 1}, {f64, 1}, {f32, 2}}) {
    Mapping map(extent);
    map_every_function(map, type);
    check(map.kernel, map.grid(), map.arguments);
  }
}

/// f32 patterns all over the range, among them each tie of every narrow float and its two neighbours.
std::vector<Bits> sweep() {
  std::vector<Bits> patterns;
  for (Bits high = 0; high < (1 << 16); ++high) {
    for (const Bits low : {0x0000, 0x1000, 0x7FFF, 0x8000}) patterns.push_back(high << 16 | low);
    patterns.push_back((high << 16 | (high * 40503 & 0xFFFF)));
    for (const Bits offset : {-1, 1}) patterns.push_back(canonical(u32, (high << 16 | (high & 8) << 9) + offset));
  }
  return patterns;
}

TEST_P(Elementwise, InlineMathIsWithinTwoUlps) {
  Mapping map(1024);
  Value* x = map.input(f32, sweep());
  for (const Fn fn : {Fn::Exp, Fn::Exp2, Fn::Log, Fn::Log2, Fn::Tanh, Fn::Erf}) {
    map.output(std::string(info(fn).name), map.b.apply(fn, {x}), 2);
  }
  check(map.kernel, map.grid(), map.arguments);
}

TEST_P(Elementwise, NarrowFloatsConvertExactly) {
  Mapping map(1024);
  Value* x = map.input(f32, sweep());
  for (const DType type : {f16, bf16, e4m3, e5m2}) {
    std::vector<Bits> patterns(sweep().size());
    for (int i = 0; i < count(patterns); ++i) patterns[i] = canonical(type, i);
    map.output(fmt::format("from {}", name_of(type)), map.b.cast(map.input(type, patterns), f32));
    map.output(fmt::format("to {}", name_of(type)), map.b.cast(x, type));
  }
  check(map.kernel, map.grid(), map.arguments);
}

}  // namespace
}  // namespace tw::test
