#include "cuda/lower/shifted_load.hpp"

namespace tw::cuda {
namespace {

using ir::Fn;

constexpr int kWordBytes = 4;

/// The two aligned vectors that another lies in, and how many bytes into them that one starts.
struct Halves {
  Operands words;
  Operand skew;
};

/// What is left once the vector starts in word `first`.
Operands shifted_within_words(Emitter& emitter, const Halves& halves, int first) {
  const Operand bits = emitter.apply(Fn::Mul, emitter.apply(Fn::And, halves.skew, kWordBytes - 1), 8);
  Operands result;
  for (int i = first; i < first + count(halves.words) / 2; ++i) {
    const Operand two = emitter.pack({halves.words[i], halves.words[i + 1]});
    result.push_back(emitter.cast(emitter.apply(Fn::Shr, two, bits), u32));
  }
  return result;
}

Operands shifted(Emitter& emitter, Halves halves) {
  Operands& words = halves.words;
  const int number = count(words) / 2;
  // Registers cannot be indexed, so whole words move in one round for each bit of the distance.
  for (int distance = number / 2; distance > 0; distance /= 2) {
    const Operand moves = emitter.apply(Fn::Ne, emitter.apply(Fn::And, halves.skew, distance * kWordBytes), 0);
    for (int i = 0; i < number + distance; ++i) words[i] = emitter.select(moves, words[i + distance], words[i]);
  }
  return shifted_within_words(emitter, halves, 0);
}

/// Vectors that all have one skew take one branch for its whole words. It is among `choices` words from `first`.
void shift_alike(Emitter& emitter, const std::vector<Halves>& all, const std::vector<Operands>& results, int first,
                 int choices) {
  if (choices > 1) {
    const int half = choices / 2;
    return emitter.branch(
        emitter.apply(Fn::Ne, emitter.apply(Fn::And, all[0].skew, half * kWordBytes), 0),
        [&] { shift_alike(emitter, all, results, first + half, half); },
        [&] { shift_alike(emitter, all, results, first, half); });
  }
  for (int v = 0; v < count(all); ++v) {
    const Operands words = shifted_within_words(emitter, all[v], first);
    for (int i = 0; i < count(words); ++i) emitter.assign(results[v][i], words[i]);
  }
}

/// Widens the four bits of that word's bytes to a byte each.
Operand byte_mask(Emitter& emitter, Operand live_bytes, int word) {
  const Operand nibble = emitter.apply(Fn::And, emitter.apply(Fn::Shr, live_bytes, kWordBytes * word), 0xF);
  return emitter.apply(Fn::Mul, emitter.apply(Fn::And, emitter.apply(Fn::Mul, nibble, 0x204081), 0x01010101), 0xFF);
}

/// `live_bytes` has a bit for each byte of the vector that is wanted. What is not read is 0.
Halves load_halves(Emitter& emitter, const Address& where, int bytes, Operand is_live, Operand live_bytes,
                   ir::CacheHint cache, std::optional<Operand> known_skew = {}) {
  // Vectors a multiple of their size apart share this arithmetic.
  const int odd_offset = where.offset & (bytes - 1);
  const Operand start = emitter.apply(Fn::Add, where.base, odd_offset);
  const Operand skew = known_skew.value_or(emitter.apply(Fn::And, emitter.cast(start, u32), bytes - 1));
  const Operand wanted = emitter.apply(Fn::Shl, live_bytes, skew);

  Operands words;
  for (const int half : {0, 1}) {
    const Operand own = emitter.apply(Fn::And, emitter.apply(Fn::Shr, wanted, half * bytes), (1 << bytes) - 1);
    Operands loaded(bytes / kWordBytes);
    for (Operand& word : loaded) word = emitter.variable(imm_u32(0));
    emitter.emit({.opcode = Opcode::LoadGlobal,
                  .out = loaded,
                  .in = {emitter.apply(Fn::And, start, -bytes), own},
                  .guard = emitter.both(is_live, emitter.apply(Fn::Ne, own, 0)),
                  .cache = cache,
                  .offset = where.offset - odd_offset + half * bytes});
    words.insert(words.end(), loaded.begin(), loaded.end());
  }
  return {words, skew};
}

}  // namespace

Operands load_shifted_if_whole(Emitter& emitter, GlobalAccess& vectors, Index first, const Operands& fill,
                               ir::CacheHint cache) {
  const int bytes = count(fill) * kWordBytes;
  const Operand is_whole = vectors.is_whole(first);
  Operands words =
      shifted(emitter, load_halves(emitter, vectors.address(first), bytes, is_whole, imm_u32((1 << bytes) - 1), cache));
  for (int i = 0; i < count(words); ++i) {
    words[i] = emitter.variable(fill[i] == imm_u32(0) ? words[i] : emitter.select(is_whole, words[i], fill[i]));
  }
  return words;
}

std::vector<Operands> load_shifted_alike(Emitter& emitter, GlobalAccess& vectors, int words, ir::CacheHint cache) {
  const int bytes = words * kWordBytes;
  std::vector<Halves> all;
  std::vector<Operands> results;
  for (const Index first : vectors.vectors()) {
    const Operand every_byte = imm_u32((1 << bytes) - 1);
    all.push_back(load_halves(emitter, vectors.address(first), bytes, vectors.is_whole(first), every_byte, cache,
                              all.empty() ? std::nullopt : std::optional(all[0].skew)));
    results.push_back(emitter.fresh(u32, words));
  }
  shift_alike(emitter, all, results, 0, words);
  return results;
}

Operands load_shifted(Emitter& emitter, GlobalAccess& vectors, Index first, const Operands& fill, ir::CacheHint cache) {
  const Operand live_bytes = vectors.bytes_within_bounds(first);
  const Operand is_live = vectors.is_live_across(first);
  Operands words = shifted(
      emitter, load_halves(emitter, vectors.address(first), count(fill) * kWordBytes, is_live, live_bytes, cache));
  for (int i = 0; i < count(words); ++i) {
    const Operand kept = vectors.is_ever_cut() ? byte_mask(emitter, live_bytes, i) : imm_u32(-1);
    const Operand filled = emitter.apply(Fn::And, fill[i], emitter.negation(kept));
    words[i] = emitter.apply(Fn::Or, emitter.apply(Fn::And, words[i], kept), filled);
    // What was not read is 0.
    if (fill[i] == imm_u32(0)) continue;
    words[i] = emitter.select(vectors.is_ever_cut() ? is_live : vectors.is_live(first, 0), words[i], fill[i]);
  }
  return words;
}

}  // namespace tw::cuda
