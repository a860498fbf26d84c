// Loads, stores and atomics on global memory. Whole vectors go first, without a branch; the one thread in whose vector
// a bound ends then makes up the rest element by element.
#include "cuda/lower/cut_vectors.hpp"
#include "cuda/lower/global_access.hpp"
#include "cuda/lower/words.hpp"
#include "cuda/schedule/access_plan.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using analysis::Access;
using analysis::Reach;
using thread::Effect;

VectorPlan plan_in(RoleLowering& lowering, const Access& access, const Layout& layout) {
  if (layout.space.rank() == 0) return {};
  const int axis = fast_axis(lowering.role.analysis, access, layout.shape());
  return plan_vectors(lowering.role.analysis, access, layout.shape(), layout.run_length(axis));
}

void remark_on(RoleLowering& lowering, const Op& op, const Layout& layout) {
  if (layout.space.rank() == 0) return;
  const Access access = lowering.role.analysis.access(op, Reach::Certain);
  const VectorPlan plan = plan_in(lowering, access, layout);
  const std::string why = explain_short_vectors(lowering.role.analysis, access, layout.shape(), plan);
  lowering.remark(fmt::format("{}: {} bytes a thread along axis {}{}{}", op.kind == OpKind::Load ? "load" : "store",
                              plan.length * element_bytes(access), plan.axis,
                              plan.provisos.empty() ? "" : ", in tiles whose indices do not wrap",
                              why.empty() ? "" : "; no wider, because " + why));
}

void emit_load(Emitter& emitter, const Op& op, const Operands& out, const Address& where, Operand guard) {
  emitter.emit({.opcode = Opcode::LoadGlobal,
                .out = out,
                .in = {where.base},
                .guard = guard,
                .is_volatile = op.attrs.is_volatile,
                .cache = op.attrs.cache,
                .offset = where.offset});
}

void emit_store(Emitter& emitter, const Op& op, Operands words, const Address& where, Operand guard) {
  words.insert(words.begin(), where.base);
  emitter.emit({.opcode = Opcode::StoreGlobal,
                .in = std::move(words),
                .guard = guard,
                .is_volatile = op.attrs.is_volatile,
                .cache = op.attrs.cache,
                .offset = where.offset});
}

/// Loads into `words`, which hold the fill, one element at a time.
void patch_vector(Emitter& emitter, const Op& op, const Words& form, const Operands& words,
                  const std::function<std::pair<Address, Operand>(int)>& element_at) {
  const Words stored(memory_type(form.element), form.number * size_of(form.type) / size_of(form.element));
  Operands parts = stored.unpack(emitter, words);
  for (int i = 0; i < count(parts); ++i) {
    parts[i] = emitter.variable(parts[i]);
    const auto [where, guard] = element_at(i);
    emit_load(emitter, op, {parts[i]}, where, guard);
  }
  const Operands patched = stored.pack(emitter, parts);
  for (int i = 0; i < count(words); ++i) emitter.assign(words[i], patched[i]);
}

/// The tile as the first copy of each element has it.
Tile share(Emitter& emitter, const Tile& tile) {
  return tile.layout().copy_bits() == 0 ? tile : exchange(emitter, tile, tile.layout());
}

}  // namespace

Tile load_tile(RoleLowering& lowering, const Op& load, const Layout& layout) {
  Emitter& emitter = lowering.emitter;
  const Access access = lowering.role.analysis.access(load.operands[0], load.operands[1], Reach::Certain);
  const VectorPlan plan = plan_in(lowering, access, layout);
  const DType type = load.operands[2]->type.storage();
  const Words form(type, plan.length);
  GlobalAccess vectors(lowering, access, layout, plan.axis, plan.length);
  const std::vector<Index> firsts = vectors.vectors();
  const Operand as_planned = lowering.holds(plan.provisos);

  std::vector<Operands> words;
  for (const Index first : firsts) {
    const Operand is_whole = emitter.both(as_planned, vectors.is_whole(first));
    words.push_back(emitter.fresh(form.type, form.number));
    if (is_whole != kTrue) {
      Operands fill;
      for (int i = 0; i < plan.length; ++i)
        fill.push_back(lowering.element(load.operands[2], layout, vectors.member(first, i)));
      fill = form.pack(emitter, fill);
      for (int i = 0; i < form.number; ++i) emitter.assign(words.back()[i], fill[i]);
    }
    emit_load(emitter, load, words.back(), vectors.address(first), is_whole);
  }

  CutVectors cuts(emitter, vectors, form);
  const std::optional<Bits> uniform_fill = constant_bits(load.operands[2]);
  const bool seeks_cuts = plan.provisos.empty() && uniform_fill && cuts.is_suitable();
  if (seeks_cuts) {
    cuts.load(words, Operand::immediate(type, *uniform_fill),
              [&](Operand out, const Address& where, Operand guard) { emit_load(emitter, load, {out}, where, guard); });
  }
  emitter.branch(seeks_cuts ? kFalse : emitter.either(emitter.negation(as_planned), vectors.has_cut_vector()), [&] {
    GlobalAccess singles(lowering, access, layout, plan.axis, 1);
    for (int v = 0; v < count(firsts); ++v) {
      const Operand is_left = emitter.negation(emitter.both(as_planned, vectors.is_whole(firsts[v])));
      if (is_left == kFalse) continue;
      patch_vector(emitter, load, form, words[v], [&](int i) -> std::pair<Address, Operand> {
        if (plan.provisos.empty())
          return {vectors.address(firsts[v], i), emitter.both(is_left, vectors.is_live(firsts[v], i))};
        const Index at = vectors.member(firsts[v], i);
        return {singles.address(at), emitter.both(is_left, singles.is_live(at, 0))};
      });
    }
  });

  Tile result(layout, type);
  for (int v = 0; v < count(firsts); ++v) {
    const Operands elements = form.unpack(emitter, words[v]);
    for (int i = 0; i < plan.length; ++i) {
      if (layout.space.contains(vectors.member(firsts[v], i))) result[vectors.member(firsts[v], i)] = elements[i];
    }
  }
  return result;
}

Tile lower_load(RoleLowering& lowering, const Op& load, const Layout& layout) {
  // The producer's loads are ordered by the schedule, which starts them only where no write can matter.
  if (lowering.role.first_warp == 0) lowering.emitter.touch({.kind = Effect::Kind::Global, .access = &load});
  remark_on(lowering, load, layout);
  const Tile loaded = load_tile(lowering, load, layout);
  // Memory that changes under it must not give threads different ideas of one element.
  return load.attrs.is_volatile ? share(lowering.emitter, loaded) : loaded;
}

void store_tile(RoleLowering& lowering, const Op& store, const Layout& layout, const Tile::Source& source) {
  Emitter& emitter = lowering.emitter;
  const Access access = lowering.role.analysis.access(store, Reach::Certain);
  const VectorPlan plan = plan_in(lowering, access, layout);
  const DType type = store.operands[1]->type.storage();
  GlobalAccess vectors(lowering, access, layout, plan.axis, plan.length);
  const std::vector<Index> firsts = vectors.vectors();
  const Operand as_planned = lowering.holds(plan.provisos);
  const Operand is_first_copy = emitter.thread_lacks(layout.copy_bits());

  std::vector<Operands> words;
  const Words form(type, plan.length);
  for (const Index first : firsts) {
    Operands elements;
    for (int i = 0; i < plan.length; ++i) elements.push_back(source(vectors.member(first, i)));
    words.push_back(form.pack(emitter, elements));
    const Operand is_whole = emitter.both(as_planned, vectors.is_whole(first));
    emit_store(emitter, store, words.back(), vectors.address(first), emitter.both(is_first_copy, is_whole));
  }

  if (CutVectors cuts(emitter, vectors, form); plan.provisos.empty() && cuts.is_suitable()) {
    return cuts.store(words, [&](Operand value, const Address& where, Operand guard) {
      emit_store(emitter, store, {value}, where, emitter.both(is_first_copy, guard));
    });
  }
  const Operand has_rest = emitter.either(emitter.negation(as_planned), vectors.has_cut_vector());
  emitter.branch(emitter.both(is_first_copy, has_rest), [&] {
    GlobalAccess singles(lowering, access, layout, plan.axis, 1);
    for (int v = 0; v < count(firsts); ++v) {
      const Operand is_left = emitter.negation(emitter.both(as_planned, vectors.is_whole(firsts[v])));
      const Operands parts = Words(memory_type(type), plan.length).unpack(emitter, words[v]);
      for (int i = 0; i < plan.length; ++i) {
        const Index at = vectors.member(firsts[v], i);
        const Address where = plan.provisos.empty() ? vectors.address(firsts[v], i) : singles.address(at);
        const Operand is_live = plan.provisos.empty() ? vectors.is_live(firsts[v], i) : singles.is_live(at, 0);
        emit_store(emitter, store, {parts[i]}, where, emitter.both(is_left, is_live));
      }
    }
  });
}

void lower_store(RoleLowering& lowering, const Op& store) {
  const Value* value = store.operands[1];
  if (try_staged_store(lowering, store)) return;
  const Layout layout = value->type.is_scalar() ? lowering.layout_of(value) : lowering.role.operand_layouts.at(&store);
  remark_on(lowering, store, layout);
  lowering.emitter.touch({.kind = Effect::Kind::Global, .writes = true, .access = &store});
  store_tile(lowering, store, layout, [&](Index at) { return lowering.element(value, layout, at); });
}

void lower_atomic(RoleLowering& lowering, const Op& atomic) {
  Emitter& emitter = lowering.emitter;
  const Attrs& attrs = atomic.attrs;
  const Layout layout = lowering.layout_of(atomic.result());
  const DType type = atomic.result()->type.storage();
  const bool is_read = !lowering.role.uses.users(atomic.result()).empty();
  const bool orders = attrs.memory_order != MemoryOrder::Relaxed;
  emitter.touch({.kind = orders ? Effect::Kind::Ordering : Effect::Kind::Global, .writes = true, .access = &atomic});

  const Access access = lowering.role.analysis.access(atomic, Reach::Certain);
  GlobalAccess singles(lowering, access, layout, 0, 1);
  const Tile old(layout, type, [&](Index at) {
    const Address where = singles.address(at);
    const Operand guard = emitter.both(emitter.thread_lacks(layout.copy_bits()), singles.is_live(at, 0));
    Operands in = {where.base, lowering.element(atomic.operands[1], layout, at)};
    if (attrs.atomic == AtomicKind::CompareExchange) in.push_back(lowering.element(atomic.operands[3], layout, at));
    const Operands out = is_read ? Operands{emitter.variable(zero_of(type))} : Operands{};
    emitter.emit({.opcode = Opcode::Atomic,
                  .out = out,
                  .in = in,
                  .guard = guard,
                  .atomic = attrs.atomic,
                  .memory_order = attrs.memory_order,
                  .scope = attrs.scope,
                  .offset = where.offset});
    return is_read ? out[0] : zero_of(type);
  });
  if (is_read) lowering.define(atomic.result(), share(emitter, old));
}

}  // namespace tw::cuda
