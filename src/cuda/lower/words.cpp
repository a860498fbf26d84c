#include "cuda/lower/words.hpp"

namespace tw::cuda {

Operands Words::pack(Emitter& emitter, Operands elements) const {
  for (Operand& value : elements) value = emitter.cast(value, memory_type(element));
  const int per_word = count(elements) / number;
  if (per_word == 1) return elements;
  Operands words;
  for (auto first = elements.begin(); first != elements.end(); first += per_word) {
    words.push_back(emitter.pack({first, first + per_word}));
  }
  return words;
}

Operands Words::unpack(Emitter& emitter, const Operands& words) const {
  Operands elements;
  for (const Operand& word : words) {
    for (const Operand& part : emitter.unpack(word, memory_type(element)))
      elements.push_back(emitter.cast(part, element));
  }
  return elements;
}

}  // namespace tw::cuda
