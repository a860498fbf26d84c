#include "cuda/lower/cut_vectors.hpp"

namespace tw::cuda {

using ir::Fn;

CutVectors::CutVectors(Emitter& emitter, GlobalAccess& vectors, const Words& form)
    : emitter_(emitter),
      vectors_(vectors),
      layout_(vectors.layout()),
      axis_(vectors.axis()),
      length_(form.number * size_of(form.type) / size_of(form.element)),
      form_(memory_type(form.element), length_),
      firsts_(vectors.vectors()),
      rows_(firsts_) {
  if (length_ > 1) std::erase_if(rows_, [&](Index at) { return layout_.space.coordinate(at, axis_) != 0; });
}

void CutVectors::for_each_cut(const std::function<void(Index, Operand)>& visit) {
  const auto visit_rows = [&](Operand start) {
    for (const Index row : rows_) visit(row, start);
  };
  const auto [lower, upper] = vectors_.bounds();
  const Operand lower_start = emitter_.apply(Fn::And, lower, -length_);
  const Operand cuts_lower = vectors_.is_cut_at(lower);
  const Operand cuts_upper = vectors_.is_cut_at(upper);
  const Operand upper_start = emitter_.apply(Fn::And, upper, -length_);
  // Different lanes mostly hold the two, and then take one pass together.
  emitter_.branch(vectors_.has_cut_vector(), [&] {
    visit_rows(emitter_.select(cuts_lower, lower_start, upper_start));
    emitter_.branch(emitter_.both(cuts_lower, cuts_upper), [&] { visit_rows(upper_start); });
  });
}

Operand CutVectors::past_own_first(Operand start) {
  return emitter_.apply(Fn::Sub, start, emitter_.coordinate(layout_, axis_, 0));
}

Operand CutVectors::is_at(Index row, Index first, Operand start) {
  if ((first & ~layout_.space.mask(axis_)) != row) return kFalse;
  return emitter_.apply(Fn::Eq, past_own_first(start), layout_.space.coordinate(first, axis_));
}

void CutVectors::access_elements(Index row, Operand start, const Operands& values, const Single& single) {
  const auto members_below = [&](Operand limit) {
    const Operand number =
        emitter_.apply(Fn::Min, emitter_.apply(Fn::Max, emitter_.apply(Fn::Sub, limit, start), 0), length_);
    return emitter_.apply(Fn::Sub, emitter_.apply(Fn::Shl, imm32(1), number), 1);
  };
  const auto [lower, upper] = vectors_.bounds();
  const Operand within = emitter_.apply(Fn::And, members_below(upper), emitter_.negation(members_below(lower)));
  const Operand live = emitter_.select(vectors_.is_live_across(row), within, imm32(0));
  const int bytes = size_of(form_.element);
  const Address first = vectors_.address(row);
  const Operand base = emitter_.apply(Fn::Add, first.base, emitter_.apply(Fn::Mul, past_own_first(start), bytes));
  for (int i = 0; i < length_; ++i) {
    single(values[i], {base, first.offset + i * bytes},
           emitter_.apply(Fn::Ne, emitter_.apply(Fn::And, live, 1 << i), 0));
  }
}

void CutVectors::load(const std::vector<Operands>& words, Operand fill, const Single& single) {
  for_each_cut([&](Index row, Operand start) {
    Operands elements(length_);
    for (Operand& element : elements) element = emitter_.variable(emitter_.cast(fill, form_.element));
    access_elements(row, start, elements, single);
    const Operands loaded = form_.pack(emitter_, elements);
    for (int v = 0; v < count(firsts_); ++v) {
      const Operand is_cut = is_at(row, firsts_[v], start);
      for (int i = 0; i < form_.number; ++i)
        emitter_.emit({.opcode = Opcode::Move, .out = {words[v][i]}, .in = {loaded[i]}, .guard = is_cut});
    }
  });
}

void CutVectors::store(const std::vector<Operands>& words, const Single& single) {
  for_each_cut([&](Index row, Operand start) {
    Operands chosen(form_.number, zero_of(form_.type));
    for (int v = 0; v < count(firsts_); ++v) {
      const Operand is_cut = is_at(row, firsts_[v], start);
      for (int i = 0; i < form_.number; ++i) chosen[i] = emitter_.select(is_cut, words[v][i], chosen[i]);
    }
    access_elements(row, start, form_.unpack(emitter_, chosen), single);
  });
}

}  // namespace tw::cuda
