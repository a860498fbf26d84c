#include "cuda/lower/shared_access.hpp"

#include <algorithm>

#include "cuda/lower/words.hpp"

namespace tw::cuda {

using ir::Fn;

SharedAccess::SharedAccess(Emitter& emitter, const Layout& layout, BitMap offsets, DType type, Operand base,
                           Purpose purpose, Operand guard)
    : emitter_(emitter), layout_(layout), offsets_(std::move(offsets)), type_(type), base_(base), guard_(guard) {
  Index bytes = size_of(type);
  for (; bytes < 16 && owner_of(bytes, layout.register_bits()) != 0; bytes *= 2) {
    group_.push_back(owner_of(bytes, layout.register_bits()));
  }

  Layout addressing = layout;
  const bool has_instruction =
      guard == kTrue && type != boolean && (purpose != Purpose::Write || emitter.target().has_sm90_basics);
  uses_matrices_ = has_instruction && bytes <= 4 && try_matrices(addressing.lane, purpose);
  own_offset_ = emitter.spread(addressing, offsets_);
  own_bits_ = span(compose(offsets_, addressing.threads())) | span(compose(offsets_, layout.step));
}

/// The index bit among `among` that alone sets that bit of the offset, and sets no other; or 0.
Index SharedAccess::owner_of(Index offset, Index among) const {
  Index owner = 0;
  for (int bit = 0; bit < count(offsets_); ++bit) {
    if ((offsets_[bit] & offset) == 0) continue;
    if (owner != 0 || offsets_[bit] != offset) return 0;
    owner = Index{1} << bit;
  }
  return owner & among;
}

/// An 8 x 8 matrix has rows of 16 bytes. Four neighbouring lanes hold a row, or, transposed, a column; each lane names
/// one row of up to four matrices, and `lanes` becomes the map from lanes to those rows.
bool SharedAccess::try_matrices(BitMap& lanes, Purpose purpose) {
  const BitMap& own = layout_.lane;
  const IndexSpace& space = layout_.space;
  // Bits that tell the rounds of an exchange apart have no offset, so one instruction cannot span them.
  Index registers = 0;
  for (const Index bit : bits_in(layout_.register_bits())) registers |= map_bits(offsets_, bit) != 0 ? bit : 0;
  const bool holds_words = (size_of(type_) << count(group_)) == 4;
  if (holds_words && owner_of(4, own[0]) != 0 && owner_of(8, own[1]) != 0) {
    lanes = {own[2], own[3], own[4]};
  } else if (size_of(type_) == 2 && own[0] != 0 && owner_of(2, own[2]) != 0 && owner_of(4, own[3]) != 0 &&
             owner_of(8, own[4]) != 0) {
    const Index pairs = registers & space.mask(space.axis_of(own[0]));
    if (pairs == 0) return false;
    group_ = {pairs & -pairs};
    lanes = {group_[0], own[0], own[1]};
    is_transposed_ = true;
  } else {
    return false;
  }
  // The matrices come in the order of a fragment's registers, which spares a move for each.
  BitMap further;
  const auto add_lowest = [&](Index among) {
    const Index free = among & registers & ~span(group_) & ~span(further);
    if (free != 0 && count(further) < 2) further.push_back(free & -free);
  };
  const Index along_k = space.mask(space.axis_of(own[0]));
  if (purpose == Purpose::ReadLeftOperand && own[2] != 0) add_lowest(space.mask(space.axis_of(own[2])));
  for (const Index among : {along_k, along_k, space.all(), space.all()}) add_lowest(among);
  group_.insert(group_.end(), further.begin(), further.end());
  lanes.insert(lanes.end(), further.begin(), further.end());
  lanes.resize(kLaneBits);
  return true;
}

std::vector<Index> SharedAccess::members(Index first) const {
  std::vector<Index> all(std::size_t{1} << count(group_));
  for (Index i = 0; i < all.size(); ++i) all[i] = first | map_bits(group_, i);
  return all;
}

Address SharedAccess::address(Index first) {
  // XOR is a sum where bits do not meet, and a sum's constant part is free.
  const Index offset = map_bits(offsets_, first);
  const Operand own = emitter_.apply(Fn::Xor, own_offset_, offset & own_bits_);
  return {emitter_.apply(Fn::Add, base_, own), static_cast<int>(offset & ~own_bits_)};
}

Operands SharedAccess::read(Index first, const Tile::Source& old) {
  const std::vector<Index> group = members(first);
  const Words words(type_, count(group));
  Operands out = emitter_.fresh(uses_matrices_ ? u32 : words.type, words.number);
  if (guard_ != kTrue) {
    Operands kept;
    for (const Index at : group) kept.push_back(old(at));
    kept = words.pack(emitter_, kept);
    for (int i = 0; i < words.number; ++i) emitter_.assign(out[i], kept[i]);
  }
  const Address where = address(first);
  emitter_.emit({.opcode = uses_matrices_ ? Opcode::LoadMatrix : Opcode::LoadShared,
                 .out = out,
                 .in = {where.base},
                 .guard = guard_,
                 .transpose_a = is_transposed_,
                 .offset = where.offset});
  return words.unpack(emitter_, out);
}

void SharedAccess::write(Index first, const Tile::Source& source) {
  Operands elements;
  for (const Index at : members(first)) elements.push_back(source(at));
  const Address where = address(first);
  Operands in = {where.base};
  for (const Operand& word : Words(type_, count(elements)).pack(emitter_, elements)) {
    in.push_back(uses_matrices_ ? emitter_.bitcast(word, u32) : word);
  }
  emitter_.emit({.opcode = uses_matrices_ ? Opcode::StoreMatrix : Opcode::StoreShared,
                 .in = in,
                 .guard = guard_,
                 .transpose_a = is_transposed_,
                 .offset = where.offset});
}

Tile SharedAccess::read_all() {
  Tile tile(layout_, type_);
  for (const Index first : subsets(layout_.register_bits() & ~group_bits())) {
    const Operands values = read(first);
    for (int i = 0; i < count(values); ++i) tile[first | map_bits(group_, i)] = values[i];
  }
  return tile;
}

void SharedAccess::write_all(const Tile::Source& source) {
  for (const Index first : subsets(layout_.register_bits() & ~group_bits())) write(first, source);
}

}  // namespace tw::cuda
