#include "front/ptx/emulate.hpp"

#include "front/ptx/machine.hpp"
#include "ir/rewriter.hpp"

namespace tw::front {
namespace {

using ir::Value;

/// One run of the text takes elements that follow each other in row-major order, as a GPU's thread mostly does.
class Packs {
 public:
  Packs(Emitter& emit, const ir::Type& tile, int pack)
      : emit_(emit), tile_(tile.shape), size_(tile.size()), pack_(pack), runs_((size_ + pack - 1) / pack) {}

  ir::Shape shape() const { return pack_ == 1 ? tile_ : ir::Shape{runs_}; }

  /// A tile for each place in a pack. Past the end there are zeros.
  Nums scatter(Value* tile) const {
    if (tile->type.is_pointer()) tile = emit_.bitcast(tile, u64);
    if (pack_ == 1) return {Num(emit_, tile)};
    Nums places;
    for (int place = 0; place < pack_; ++place) {
      const Num index = Num(emit_, emit_.iota(runs_)) * pack_ + place;
      const Num element(emit_, emit_.gather(flat(tile), select(index < size_, index, 0).value(), 0));
      places.push_back(select(index < size_, element, element.with_bits(0)));
    }
    return places;
  }

  Value* collect(const Nums& places) const {
    if (pack_ == 1) return places[0].value();
    const Num index(emit_, emit_.iota(size_));
    const auto spread = [&](int place) {
      return Num(emit_, emit_.gather(places[place].value(), (index / pack_).value(), 0));
    };
    Num tile = spread(0);
    for (int place = 1; place < pack_; ++place) tile = select(index % pack_ == place, spread(place), tile);
    return emit_.reshape(tile.value(), tile_);
  }

 private:
  Value* flat(Value* tile) const { return tile_.empty() ? emit_.broadcast(tile, {1}) : emit_.reshape(tile, {size_}); }

  Emitter& emit_;
  ir::Shape tile_;
  int size_;
  int pack_;
  int runs_;
};

int sharing(const Value* value, int pack) { return ir::elements_per_register(value->type.storage(), pack); }

class Emulation : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const ir::Op& op) override {
    if (op.kind != ir::OpKind::InlinePtx) return copy(op);
    Emitter emit(function());
    emit.set_block(block());
    emit.set_loc(op.loc);
    map(op.results, emulate_inline_ptx(emit, op, mapped(op.operands), op.results[0]->type));
  }
};

}  // namespace

ir::Values emulate_inline_ptx(Emitter& emit, const ir::Op& op, const ir::Values& operands, const ir::Type& tile) {
  const int pack = static_cast<int>(op.attrs.bits);
  const Packs packs(emit, tile, pack);
  const ir::Shape shape = packs.shape();

  ptx::Registers registers;
  const auto add = [&](Num word) { registers.emplace(fmt::format("%{}", registers.size()), word); };
  for (const Value* result : op.results) {
    for (int i = 0; i < pack; i += sharing(result, pack)) add({emit, emit.integer({u8, shape}, 0)});
  }
  for (Value* operand : operands) {
    const Nums places = packs.scatter(operand);
    for (auto first = places.begin(); first != places.end(); first += sharing(operand, pack))
      add(ptx::packed({first, first + sharing(operand, pack)}));
  }
  for (const ptx::Statement& statement : ptx::statements_of(op.attrs.text)) {
    ptx::Instruction instruction(emit, shape, registers, statement);
    ptx::run(instruction);
  }
  ir::Values results;
  int next = 0;
  for (const Value* result : op.results) {
    Nums places;
    while (count(places) < pack) {
      const Num word = registers.at(fmt::format("%{}", next++));
      for (const Num& part : ptx::unpacked(word, result->type.dtype, sharing(result, pack))) places.push_back(part);
    }
    results.push_back(packs.collect(places));
  }
  return results;
}

ir::Function emulate_inline_ptx(const ir::Function& function) { return Emulation(function).run(); }

}  // namespace tw::front
