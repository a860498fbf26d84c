// Addresses and masks. Every index has a known range, so that every unmasked access lies in its buffer.
#include <algorithm>
#include <numeric>

#include "fuzz/engine/general.hpp"

namespace tw::fuzz {
namespace {

void conjoin(std::string& mask, const std::string& condition) { mask += (mask.empty() ? "" : " && ") + condition; }

}  // namespace

int General::skew() { return choices_.chance(25) ? choices_.between(1, 7) : 0; }

Pointer General::private_buffer(DType type) {
  std::vector<Pointer> alike;
  std::copy_if(private_buffers_.begin(), private_buffers_.end(), std::back_inserter(alike),
               [&](const Pointer& pointer) { return pointer.type == type; });
  const int old = alike.empty() ? 0 : 1;
  const int kind = choices_.weighted({2, 3 * old, old});
  if (kind == 1) return choices_.pick(alike);
  if (kind == 0) return private_buffers_.emplace_back(draft_.buffer("own", type, Contents::Arbitrary, true, skew()));
  const Pointer original = choices_.pick(alike);
  return private_buffers_.emplace_back(draft_.alias(original, choices_.pick({0, 1, -1, 16})));
}

General::Index General::scalar_index() {
  const int kind = choices_.weighted({4, indices_.empty() ? 0 : 6, 1, 1});
  if (kind == 1) return choices_.pick(indices_);
  if (kind == 2) return {fmt::format("({} & 3)", load(i32, {}, Contents::Arbitrary)), {0, 3}};
  if (kind == 3) {
    const Index factor = scalar_index();
    const std::string name = draft_.fresh_name("x");
    draft_.line("int {} __multipleof(4) = ({} * 4) ^ 4;", name, factor.text);
    return {name, factor.range * 4 + Range{-4, 4}};
  }
  const int number = choices_.pick({0, 1, 2, -1});
  return {draft_.integer(number), {number, number}};
}

/// A vector of coordinates along one axis. Conditions on it go to `mask`.
General::Index General::coordinate(int extent, bool is_injective, std::string& mask, const std::string& subscript) {
  Index index{fmt::format("0 ... {}", extent), {0, extent - 1}};
  if (choices_.chance(40)) {
    const Index start = scalar_index();
    const int step = choices_.pick({extent, extent, 1, 4});
    index = {fmt::format("{} * {} + {}", start.text, step, index.text), start.range * step + index.range};
  }
  const std::string name = draft_.fresh_name("x");
  const int is_short = index.range.high < 1 << 15 && index.range.low > -(1 << 15) ? 1 : 0;
  constexpr DType kTypes[] = {i32, i64, i16};
  const DType type = kTypes[choices_.weighted({30, 3, is_short})];
  draft_.line("{} {}[{}] = {};", spelling(type), name, extent, index.text);
  index.text = name;
  Range& range = index.range;
  if (choices_.chance(35)) {
    const int limit = std::max(range.low, range.high + 1 - choices_.pick({1, 0, 3, 4, 16, extent / 2, extent}));
    const int form = choices_.weighted({4, 1, 1, 1});
    constexpr std::string_view kForms[] = {"{0} < {1}", "{1} > {0}", "{0} + 1 <= {1}", "{1} - {0} > 0"};
    conjoin(mask, fmt::format(fmt::runtime(kForms[form]), name + subscript, draft_.integer(limit)));
    range.high = std::max(range.low, limit - 1);
  }
  if (choices_.chance(8)) {
    range.low = std::min(range.high, range.low + choices_.pick({1, 4, 5}));
    conjoin(mask, fmt::format("{}{} >= {}", name, subscript, draft_.integer(range.low)));
  }
  if (choices_.chance(4)) conjoin(mask, fmt::format("{}{} * 1103515245 + 12345 > 0", name, subscript));
  const int natural = range.low >= 0 ? 1 : 0;
  const int repeats = is_injective ? 0 : 1;
  switch (choices_.weighted(
      {30, 2, 2 * natural, 2 * repeats, 2 * natural, natural, repeats, 1, natural, repeats, repeats, natural})) {
    case 0: return index;
    case 1: return {fmt::format("({} - {})", draft_.integer(range.high), name), {0, range.span() - 1}};
    case 2: {
      const int modulus = is_injective ? extent + choices_.below(4) : choices_.pick({3, 4, 8, extent, extent + 5});
      return {fmt::format("({} % {})", name, draft_.integer(modulus)), {0, std::min(range.high, modulus - 1)}};
    }
    case 3: {
      const int divisor = choices_.pick({2, 3, 4, 16});
      return {fmt::format("({} / {})", name, draft_.integer(divisor)), {range.low / divisor, range.high / divisor}};
    }
    case 4: {
      // Masked-off coordinates read the table too.
      const Pointer table = draft_.buffer("table", i32, Contents::Permutation);
      draft_.reach(table, {0, range.high});
      return {fmt::format("(*({0} + clip({1}, 0, {2})))", table.name, name, range.high), {0, range.high}};
    }
    case 5: return {fmt::format("({} ^ 1)", name), {0, range.high | 1}};
    case 6: return {fmt::format("({} & 15)", named(i32, {extent})), {0, 15}};
    case 7: return {fmt::format("(-{})", name), range * -1};
    case 8: {
      const int shift = choices_.between(1, is_injective ? 1 : 3);
      if (is_injective || choices_.chance(30)) return {fmt::format("({} << 1)", name), range * 2};
      return {fmt::format("({} >> {})", name, shift), {range.low >> shift, range.high >> shift}};
    }
    case 9: {
      const std::string limit = draft_.integer(range.high + choices_.pick({1, 0, -3, -15}));
      return {fmt::format("({0} < {1} ? {0} : 0)", name, limit), {std::min(range.low, 0), std::max(range.high, 0)}};
    }
    case 10: return {fmt::format("abs({})", name), {0, std::max(-range.low, range.high)}};
    default: return {"(" + cast(choices_.pick({i64, u64}), {extent}, cast(u32, {extent}, name)) + ")", range};
  }
}

General::Place General::place(const Pointer& pointer, const Shape& shape, bool is_injective) {
  return choices_.nested([&] {
    const int rank = count(shape);
    std::vector<int> inner_first(rank);
    std::iota(inner_first.rbegin(), inner_first.rend(), 0);
    if (rank > 1 && choices_.chance(25)) std::swap(inner_first[0], inner_first[choices_.between(1, rank - 1)]);

    Place result;
    std::string terms;
    for (const int axis : inner_first) {
      const Index index =
          choices_.nested([&] { return coordinate(shape[axis], is_injective, result.mask, along(axis, rank)); });
      const int dense = result.offsets.span();
      int stride = axis == inner_first[0] ? choices_.pick({1, 1, 1, 1, 1, 1, 2, -1})
                                          : choices_.pick({dense, dense, round_up(dense, 16), dense + 1, -dense});
      if (!is_injective && choices_.chance(8)) stride = choices_.pick({0, 1});
      const std::string factor = stride == 1 && !choices_.chance(20) ? "" : " * " + draft_.integer(stride, "stride");
      terms = fmt::format(" + {}{}{}{}", index.text, along(axis, rank), factor, terms);
      result.offsets = result.offsets + index.range * stride;
    }
    if (choices_.chance(30)) {
      const Index start = scalar_index();
      const int step = choices_.pick({1, 16, result.offsets.span()});
      terms = fmt::format(" + {} * {}{}", start.text, step, terms);
      result.offsets = result.offsets + start.range * step;
    }
    const bool sums_first = !terms.empty() && choices_.chance(25);
    result.start =
        choices_.chance(5) ? fmt::format("({}*)((long){})", spelling(pointer.type), pointer.name) : pointer.name;
    result.pointers = sums_first ? fmt::format("{} + ({})", result.start, terms.substr(3)) : result.start + terms;
    if (choices_.chance(10)) conjoin(result.mask, loose_value(boolean, shape));
    draft_.reach(pointer, result.offsets);
    return result;
  });
}

std::string General::load(DType type, const Shape& shape, Contents contents) {
  const bool reads_back = contents == Contents::Arbitrary && choices_.chance(35);
  const Pointer source = reads_back ? private_buffer(type) : draft_.buffer("in", type, contents, false, skew());
  Place from = place(source, shape, false);
  if (choices_.chance(4)) {
    const Pointer other = draft_.buffer("in", type, contents, false, skew());
    const std::string condition = loose_value(boolean, shape);
    draft_.reach(other, from.offsets);
    from.pointers =
        fmt::format("({} ? {} : {}){}", condition, source.name, other.name, from.pointers.substr(from.start.size()));
  }
  if (choices_.chance(3))
    from.pointers = fmt::format("(volatile {}*{})({})", spelling(type), brackets(shape), from.pointers);
  if (from.mask.empty()) return fmt::format("(*({}))", from.pointers);
  if (choices_.chance(50)) return fmt::format("(*?({})({}))", from.mask, from.pointers);
  const std::string fill = contents == Contents::Whole ? cast(type, {}, "1") : literal(type);
  return cast(type, shape, fmt::format("{} ? *({}) : {}", from.mask, from.pointers, fill));
}

}  // namespace tw::fuzz
