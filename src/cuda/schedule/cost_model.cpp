#include "cuda/schedule/candidates.hpp"
namespace tw::cuda {
using namespace ir;
void estimate_costs(std::vector<Candidate>& candidates, const CodegenOptions& options) {
  for (Candidate& c : candidates) {
    const Choice& choice = c.choice; const Census& census = c.arrangement->census; const Target& target = c.arrangement->target;
    long flops = 0, alu = 0, mufu = 0, outside = 0, outflops = 0; int dots = 0, reduces = 0, stores = 0, loads = 0, whiles = 0, trips = 0, preloads = 0, ifs = 0, fma = 0, outdots = 0, stagesmul = 1;
    const auto& loops = choice.pipelines.loops;
    for (const Pipeline& l : loops) { trips = std::max<int>(trips, l.trips().value_or(0)); whiles += l.loop->kind == OpKind::While; stagesmul &= multiplies_stages(l, census.wgmma_rows ? DotUnit::Wgmma : DotUnit::Mma, target); }
    walk(c.arrangement->function.body(), [&](const Op& op) {
      const bool in = std::ranges::any_of(loops, [&](const Pipeline& l) { return is_inside(op.parent, *l.loop); });
      if (op.kind == OpKind::Dot) { const long f = long{op.result()->type.size()} * op.operands[0]->type.shape.back() * size_of(op.operands[0]->type.dtype); (in ? flops : outflops) += f; (in ? dots : outdots)++; fma += choose_unit(op, target) == DotUnit::Fma; }
      if (op.kind == OpKind::Elementwise && is_float(op.result()->type.storage()) && op.result()->type.size() >= 256) { (in ? alu : outside) += op.result()->type.size(); if (in && info(op.attrs.fn).domain == Domain::Float) mufu += op.result()->type.size(); }
      reduces += in && op.kind == OpKind::Reduce; stores += in && op.kind == OpKind::Store; ifs += in && op.kind == OpKind::If;
      if (op.kind == OpKind::Load && !choice.pipelines.stream_of(&op)) (in ? loads : preloads)++;
    });
    int all = 0; for (const Pipeline& l : loops) { int s = 0; walk(*l.loop->regions.back(), [&](const Op& op) { if (op.kind == OpKind::Dot) s += op.result()->type.size(); }); all = std::max(all, s); }
    int sb = 0, rb = 0, streams = 0; for (const Pipeline& l : loops) { sb = std::max(sb, l.stage_bytes()); streams += count(l.streams); } for (const Stream& s : choice.pipelines.residents) rb += s.layout.bytes();
    c.traits = fmt::format("all={} pairs={:d} producer={:d} warps={} crews={} flight={:d} stages={} bpm={} hw={} hs={} sums={} short={} wrows={} opbytes={} depth={} tile={} addsreg={:d} rows={:d} chains={:d} computes={:d} atomics={:d} recurrent={:d} loops={} trips={} whiles={} flops={} outflops={} dots={} outdots={} fma={} alu={} mufu={} outside={} reduces={} stores={} ifs={} loads={} preloads={} sb={} rb={} streams={} pipelined={} stagesmul={} way={} late={}",
      all, choice.pairs_dots, choice.fetcher == Fetcher::Producer, choice.warps, choice.crews, choice.stays_in_flight, c.stages, c.persistent_blocks, options.num_warps, options.num_stages, census.sums, census.shorter_side, census.wgmma_rows, census.operand_bytes, census.depth_bytes, census.largest_tile, census.adds_in_registers, census.rows_stay_in_warps, census.chains_dots, census.computes_operands, census.adds_atomically_in_loop, census.is_recurrent, loops.size(), trips, whiles, flops, outflops, dots, outdots, fma, alu, mufu, outside, reduces, stores, ifs, loads, preloads, sb, rb, streams, choice.pipelines.operand_bytes(), stagesmul, static_cast<int>(slowest_way(c.arrangement->analysis, choice.pipelines)), choice.pipelines.late_writes.size());
  }
}
}
