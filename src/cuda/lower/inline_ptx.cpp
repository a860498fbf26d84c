// Each run of the text takes the thread's next `pack` elements, and zeros once they have run out.
#include <utility>

#include "cuda/lower/lowering.hpp"

namespace tw::cuda {
namespace {

using namespace ir;

DType bits_type(DType type) { return unsigned_of_size(size_of(type)); }

Operand to_bits(Emitter& emitter, Operand value) {
  return value.type == boolean ? emitter.cast(value, u8) : emitter.bitcast(value, bits_type(value.type));
}

Operand to_register(Emitter& emitter, Operands elements, DType type) {
  for (Operand& element : elements) element = to_bits(emitter, element);
  Operand word = elements[0];
  if (count(elements) > 1) {
    elements.resize(4 / size_of(word.type), zero_of(word.type));
    word = emitter.pack(elements);
  }
  return emitter.bitcast(emitter.cast(word, bits_type(type)), type);
}

Operands from_register(Emitter& emitter, Operand held, DType type, int number) {
  const Operand word = to_bits(emitter, held);
  Operands elements = number > 1 ? emitter.unpack(emitter.cast(word, u32), bits_type(type))
                                 : Operands{emitter.cast(word, bits_type(type))};
  elements.resize(number);
  for (Operand& element : elements) {
    element = type == boolean ? emitter.cast(element, boolean) : emitter.bitcast(element, type);
  }
  return elements;
}

/// Emits one run, over the elements at `places`, and sets them in `results`.
void run_once(RoleLowering& lowering, const Op& op, std::span<const Index> places, std::vector<Tile>& results) {
  Emitter& emitter = lowering.emitter;
  const int pack = static_cast<int>(op.attrs.bits);
  thread::Instr instr{.opcode = Opcode::InlinePtx,
                      .is_volatile = op.attrs.is_volatile,
                      .index = count(emitter.kernel().inline_ptx) - 1};
  const auto next_type = [&] { return *register_type(op.attrs.constraints[instr.out.size() + instr.in.size()]); };
  for (const Tile& result : results) {
    for (int i = 0; i < pack; i += elements_per_register(result.type(), pack)) {
      instr.out.push_back(emitter.fresh(next_type()));
    }
  }
  for (const Value* operand : op.operands) {
    const DType type = operand->type.storage();
    Operands sharing;
    for (int i = 0; i < pack; ++i) {
      sharing.push_back(i < count(places) ? lowering.element(operand, results[0].layout(), places[i]) : zero_of(type));
      if (count(sharing) < elements_per_register(type, pack)) continue;
      instr.in.push_back(to_register(emitter, std::exchange(sharing, {}), next_type()));
    }
  }
  emitter.emit(instr);

  auto held = instr.out.begin();
  for (Tile& result : results) {
    const int sharing = elements_per_register(result.type(), pack);
    for (int first = 0; first < pack; first += sharing) {
      const Operands elements = from_register(emitter, *held++, result.type(), sharing);
      for (int i = first; i < std::min(first + sharing, count(places)); ++i) result[places[i]] = elements[i - first];
    }
  }
}

}  // namespace

void lower_inline_ptx(RoleLowering& lowering, const Op& op) {
  Emitter& emitter = lowering.emitter;
  emitter.kernel().inline_ptx.push_back(op.attrs.text);
  if (op.attrs.is_volatile) emitter.touch({.kind = thread::Effect::Kind::Ordering});
  const Layout layout = lowering.layout_of(op.result());
  std::vector<Tile> results;
  results.reserve(op.results.size());
  for (const Value* result : op.results) results.emplace_back(layout, result->type.storage());
  const std::vector<Index> places = layout.registers();
  for (std::size_t first = 0; first < places.size(); first += op.attrs.bits) {
    run_once(lowering, op, std::span(places).subspan(first, std::min(op.attrs.bits, places.size() - first)), results);
  }
  for (const Value* result : op.results) lowering.define(result, results[result->position]);
}

}  // namespace tw::cuda
