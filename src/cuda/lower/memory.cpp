// Loads and stores on global memory. Whole vectors go first, without a branch; the one thread in whose vector
// a bound ends then makes up the rest element by element.
#include "cuda/lower/cluster.hpp"
#include "cuda/lower/cut_vectors.hpp"
#include "cuda/lower/global_access.hpp"
#include "cuda/lower/shifted_load.hpp"
#include "cuda/lower/words.hpp"
#include "ir/flow.hpp"

namespace tw::cuda {
namespace {

using namespace ir;
using analysis::Access;
using analysis::Reach;
using thread::Effect;

/// A load or a store, and how it goes in one layout.
struct PlannedAccess {
  PlannedAccess(RoleLowering& lowering, const Op& of, const Layout& in)
      : op(of),
        layout(in),
        is_store(op.kind == OpKind::Store),
        access(lowering.role.analysis.access(op.operands[0], op.operands[is_store ? 2 : 1], Reach::Certain)) {
    if (layout.space.rank() == 0) return;
    analysis::IndexAnalysis& analysis = lowering.role.analysis;
    const int run = layout.run_length(fast_axis(analysis, access, layout.shape()));
    plan = is_store || op.attrs.is_volatile ? plan_vectors(analysis, access, layout.shape(), run)
                                            : plan_load(analysis, access, layout.shape(), run);
  }

  const Op& op;
  const Layout& layout;
  bool is_store;
  Access access;
  VectorPlan plan;
};

void remark_on(RoleLowering& lowering, const PlannedAccess& planned) {
  const auto& [op, layout, is_store, access, plan] = planned;
  if (layout.space.rank() == 0) return;
  const std::string why =
      plan.is_shifted ? "" : explain_short_vectors(lowering.role.analysis, access, layout.shape(), plan);
  lowering.remark(fmt::format("{}: {} bytes a thread along axis {}{}{}{}", is_store ? "store" : "load",
                              plan.length * element_bytes(access), plan.axis,
                              plan.is_shifted ? ", shifted out of two aligned vectors" : "",
                              plan.is_tested ? ", where a test finds them aligned"
                                             : (plan.provisos.empty() ? "" : ", in tiles whose indices do not wrap"),
                              why.empty() ? "" : "; no wider, because " + why));
}

void emit_load(RoleLowering& lowering, const Op& op, const Operands& out, const Address& where, Operand guard) {
  lowering.emitter.emit({.opcode = Opcode::LoadGlobal,
                         .out = out,
                         .in = {where.base},
                         .guard = guard,
                         .is_volatile = op.attrs.is_volatile,
                         .reads_constants = lowering.reads_constants(op),
                         .may_start_early = reads_constant_tensor(lowering.context.schedule, lowering.role.function,
                                                                  lowering.role.analysis, op),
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
void patch_vector(RoleLowering& lowering, const Op& op, const Words& form, const Operands& words,
                  const std::vector<GlobalAccess::Single>& singles) {
  Emitter& emitter = lowering.emitter;
  const Words stored(memory_type(form.element), form.number * size_of(form.type) / size_of(form.element));
  Operands parts = stored.unpack(emitter, words);
  for (int i = 0; i < count(parts); ++i) {
    parts[i] = emitter.variable(parts[i]);
    emit_load(lowering, op, {parts[i]}, singles[i].where, singles[i].guard);
  }
  const Operands patched = stored.pack(emitter, parts);
  for (int i = 0; i < count(words); ++i) emitter.assign(words[i], patched[i]);
}

Operands fill_words(RoleLowering& lowering, const Op& load, const GlobalAccess& vectors, const Words& form,
                    Index first) {
  Operands fill;
  for (int i = 0; i < vectors.length(); ++i) {
    fill.push_back(lowering.element(load.operands[2], vectors.layout(), vectors.member(first, i)));
  }
  return form.pack(lowering.emitter, fill);
}

/// The words of each vector.
std::vector<Operands> load_aligned(RoleLowering& lowering, const Op& load, GlobalAccess& vectors, const Words& form) {
  Emitter& emitter = lowering.emitter;
  std::vector<Operands> words;
  for (const Index first : vectors.vectors()) {
    const Operand is_whole = vectors.is_whole(first);
    words.push_back(emitter.fresh(form.type, form.number));
    if (is_whole != kTrue) {
      const Operands fill = fill_words(lowering, load, vectors, form, first);
      for (int i = 0; i < form.number; ++i) emitter.assign(words.back()[i], fill[i]);
    }
    emit_load(lowering, load, words.back(), vectors.address(first), is_whole);
  }

  const std::optional<Bits> uniform_fill = constant_bits(load.operands[2]);
  if (CutVectors cuts(emitter, vectors, form); uniform_fill && cuts.is_suitable()) {
    cuts.load(
        words, Operand::immediate(form.element, *uniform_fill),
        [&](Operand out, const Address& where, Operand guard) { emit_load(lowering, load, {out}, where, guard); });
  } else {
    vectors.for_each_leftover(
        kTrue, [&](int v, const auto& singles) { patch_vector(lowering, load, form, words[v], singles); });
  }
  return words;
}

std::vector<Operands> load_misaligned(RoleLowering& lowering, const Op& load, GlobalAccess& vectors,
                                      const Words& form) {
  // With fewer, masking each vector costs less than a branch, which later loads cannot pass.
  constexpr int kVectorsWorthABranch = 5;
  Emitter& emitter = lowering.emitter;
  CutVectors cuts(emitter, vectors, form);
  const std::optional<Bits> uniform_fill = constant_bits(load.operands[2]);
  if (load.kind != OpKind::Load && uniform_fill == Bits{0} && vectors.has_one_skew() && !vectors.is_ever_cut())
    return load_shifted_alike(emitter, vectors, form.number, load.attrs.cache);
  const bool seeks_cuts = uniform_fill && cuts.is_suitable() && count(vectors.vectors()) >= kVectorsWorthABranch;
  std::vector<Operands> words;
  for (const Index first : vectors.vectors()) {
    const Operands fill = fill_words(lowering, load, vectors, form, first);
    words.push_back(
        (seeks_cuts ? load_shifted_if_whole : load_shifted)(emitter, vectors, first, fill, load.attrs.cache));
  }
  if (seeks_cuts) {
    cuts.load(
        words, Operand::immediate(form.element, *uniform_fill),
        [&](Operand out, const Address& where, Operand guard) { emit_load(lowering, load, {out}, where, guard); });
  }
  return words;
}

Tile load_planned(RoleLowering& lowering, const PlannedAccess& planned) {
  const auto& [load, layout, is_store, access, plan] = planned;
  Emitter& emitter = lowering.emitter;
  const Words form(load.operands[2]->type.storage(), plan.length);
  GlobalAccess vectors(lowering, access, layout, plan);
  const std::vector<Index> firsts = vectors.vectors();
  const std::vector<Operands> words = (plan.is_shifted ? load_misaligned : load_aligned)(lowering, load, vectors, form);

  Tile result(layout, form.element);
  for (int v = 0; v < count(firsts); ++v) {
    const Operands elements = form.unpack(emitter, words[v]);
    for (int i = 0; i < plan.length; ++i) {
      if (layout.space.contains(vectors.member(firsts[v], i))) result[vectors.member(firsts[v], i)] = elements[i];
    }
  }
  return result;
}

void store_planned(RoleLowering& lowering, const PlannedAccess& planned, const Tile::Source& source) {
  Emitter& emitter = lowering.emitter;
  const Op& store = planned.op;
  const Words form(store.operands[1]->type.storage(), planned.plan.length);
  GlobalAccess vectors(lowering, planned.access, planned.layout, planned.plan);
  const Operand is_first_copy = emitter.thread_lacks(planned.layout.copy_bits());

  std::vector<Operands> words;
  for (const Index first : vectors.vectors()) {
    Operands elements;
    for (int i = 0; i < vectors.length(); ++i) elements.push_back(source(vectors.member(first, i)));
    words.push_back(form.pack(emitter, elements));
    const Operand is_whole = vectors.is_whole(first);
    emit_store(emitter, store, words.back(), vectors.address(first), emitter.both(is_first_copy, is_whole));
  }

  if (CutVectors cuts(emitter, vectors, form); cuts.is_suitable()) {
    return cuts.store(words, [&](Operand value, const Address& where, Operand guard) {
      emit_store(emitter, store, {value}, where, emitter.both(is_first_copy, guard));
    });
  }
  vectors.for_each_leftover(is_first_copy, [&](int v, const auto& singles) {
    const Operands parts = Words(memory_type(form.element), vectors.length()).unpack(emitter, words[v]);
    for (int i = 0; i < count(parts); ++i) emit_store(emitter, store, {parts[i]}, singles[i].where, singles[i].guard);
  });
}

/// A cluster's barrier takes as long as a trip to memory, and most stores in loops move on and never need one.
bool try_ordering_runs(RoleLowering& lowering, const PlannedAccess& store) {
  if (lowering.context.schedule.blocks == 1 || loop_depth(store.op) == 0) return false;
  const auto reach = GlobalAccess(lowering, store.access, store.layout, 0, 1).reach();
  if (reach) sync_on_return(lowering.emitter, reach->first, reach->second);
  return reach.has_value();
}

}  // namespace

Tile load_tile(RoleLowering& lowering, const Op& load, const Layout& layout) {
  return load_planned(lowering, {lowering, load, layout});
}

Tile load_uncut_tile(RoleLowering& lowering, const Op& load, const Layout& layout) {
  PlannedAccess planned(lowering, load, layout);
  std::erase_if(planned.access.mask.bounds, [&](const auto& bound) { return bound.axis == planned.plan.axis; });
  return load_planned(lowering, planned);
}

Tile lower_load(RoleLowering& lowering, const Op& load, const Layout& layout) {
  // The producer's loads are ordered by the schedule, which starts them only where no write can matter.
  if (lowering.role.first_warp == 0) lowering.emitter.touch({.kind = Effect::Kind::Global, .access = &load});
  const PlannedAccess planned(lowering, load, layout);
  remark_on(lowering, planned);
  const Tile loaded = load_planned(lowering, planned);
  // Memory that changes under it must not give threads different ideas of one element.
  return load.attrs.is_volatile ? agree(lowering.emitter, loaded) : loaded;
}

void store_tile(RoleLowering& lowering, const Op& store, const Layout& layout, const Tile::Source& source) {
  store_planned(lowering, {lowering, store, layout}, source);
}

void lower_store(RoleLowering& lowering, const Op& store) {
  const Value* value = store.operands[1];
  if (try_staged_store(lowering, store)) return;
  const Layout layout = value->type.is_scalar() ? lowering.layout_of(value) : lowering.role.operand_layouts.at(&store);
  const PlannedAccess planned(lowering, store, layout);
  remark_on(lowering, planned);
  const bool orders_itself = try_ordering_runs(lowering, planned);
  lowering.emitter.touch(
      {.kind = Effect::Kind::Global, .writes = true, .access = &store, .orders_itself = orders_itself});
  store_planned(lowering, planned, [&](Index at) { return lowering.element(value, layout, at); });
}

}  // namespace tw::cuda
