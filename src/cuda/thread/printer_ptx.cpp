// The instructions that C cannot express: synchronization, memory, copies and tensor cores.
#include "cuda/thread/printer_syntax.hpp"

namespace tw::cuda::thread::printing {
namespace {

template <class Enum, std::size_t N>
std::string_view pick(Enum value, const std::string_view (&names)[N]) {
  return names[static_cast<int>(value)];
}

std::string_view scope_of(const Instr& instr) { return pick(instr.scope, {"cta", "gpu", "sys"}); }

/// "volatile.global", "global.cg".
std::string global_space(const Instr& instr) {
  if (instr.is_volatile) return "volatile.global";
  return fmt::format("global{}", pick(instr.cache, {"", ".cg", ".cs", ".L1::evict_first", ".L1::evict_last"}));
}

std::string vector_type(DType type, int length) {
  const std::string element = is_narrow_float(type) ? fmt::format("b{}", bits_of(type)) : ptx_type(type);
  return length == 1 ? element : fmt::format("v{}.{}", length, element);
}

std::string load(Instr instr, std::string_view space) {
  instr.in.resize(1);  // The hardware reads all bytes, wanted or not.
  Asm line(instr);
  const int length = count(instr.out);
  return line.effect(fmt::format("ld.{}.{} {}, {}", space, vector_type(instr.out[0].type, length),
                                 length == 1 ? line.out(0) : line.outs(), line.address()));
}

std::string store(const Instr& instr, std::string_view space) {
  Asm line(instr);
  const int length = count(instr.in) - 1;
  return line.effect(fmt::format("st.{}.{} {}, {}", space, vector_type(instr.in[1].type, length), line.address(),
                                 length == 1 ? line.in(1) : line.ins(1, length)));
}

std::string_view order_of(const Instr& instr) {
  return pick(instr.memory_order, {"relaxed", "acquire", "release", "acq_rel"});
}

std::string bf16_add_by_exchange(const Instr& instr, Helpers& helpers) {
  const std::string name = fmt::format("atomic_add_bf16_{}_{}", order_of(instr), scope_of(instr));
  helpers[name] = fmt::format(
      "DEVICE u16 {0}(u64 address, u16 value) {{\n"
      "  u16 seen, expected, sum;\n"
      "  asm volatile(\"ld.relaxed.{2}.global.b16 %0, [%1];\" : \"=h\"(seen) : \"l\"(address) : \"memory\");\n"
      "  do {{\n"
      "    expected = seen;\n"
      "    asm(\"fma.rn.bf16 %0, %1, %2, %3;\" : \"=h\"(sum) : \"h\"(value), \"h\"((u16)0x3f80), \"h\"(expected));\n"
      "    asm volatile(\"atom.{1}.{2}.global.cas.b16 %0, [%1], %2, %3;\"\n"
      "                 : \"=h\"(seen) : \"l\"(address), \"h\"(expected), \"h\"(sum) : \"memory\");\n"
      "  }} while (seen != expected);\n"
      "  return seen;\n"
      "}}",
      name, order_of(instr), scope_of(instr));
  return guarded(instr, fmt::format("{}{}({} + {}, {});", instr.out.empty() ? "" : text(instr.out[0]) + " = ", name,
                                    text(instr.in[0]), instr.offset, text(instr.in[1])));
}

/// "add.noftz.v4.f16x2"
std::string atomic_operation(const Instr& instr, int length) {
  using ir::AtomicKind;
  const DType word = instr.in[1].type;
  const bool is_paired = word == u32 && is_narrow_float(instr.type);
  const bool is_numeric =
      instr.atomic == AtomicKind::Add || instr.atomic == AtomicKind::Min || instr.atomic == AtomicKind::Max;
  std::string type = is_numeric ? ptx_type(instr.atomic == AtomicKind::Add && word == i64 ? u64 : word)
                                : fmt::format("b{}", bits_of(word));
  if (is_paired) type = fmt::format("{}x2", name_of(instr.type));
  return fmt::format("{}{}{}.{}", pick(instr.atomic, {"add", "min", "max", "and", "or", "xor", "exch", "cas"}),
                     is_paired || is_narrow_float(word) ? ".noftz" : "", length > 1 ? fmt::format(".v{}", length) : "",
                     type);
}

std::string atomic(const Instr& instr, const Target& target, Helpers& helpers) {
  using ir::AtomicKind;
  const DType type = instr.in[1].type;
  if (type == bf16 && !target.has_sm90_basics) return bf16_add_by_exchange(instr, helpers);
  const bool compares = instr.atomic == AtomicKind::CompareExchange;
  const int length = compares ? 1 : count(instr.in) - 1;
  const std::string operation =
      fmt::format("{}.{}.global.{}", order_of(instr), scope_of(instr), atomic_operation(instr, length));
  Asm line(instr);
  std::string values = length > 1 ? line.ins(1, length) : line.in(1);
  if (compares) values = line.in(2) + ", " + values;
  if (!instr.out.empty()) {
    return line.effect(
        fmt::format("atom.{} {}, {}, {}", operation, length > 1 ? line.outs() : line.out(0), line.address(), values));
  }
  const bool acquires =
      instr.memory_order == ir::MemoryOrder::Acquire || instr.memory_order == ir::MemoryOrder::AcquireRelease;
  if (!acquires && !compares && instr.atomic != AtomicKind::Exchange) {
    return line.effect(fmt::format("red.{} {}, {}", operation, line.address(), values));
  }
  return line.effect(fmt::format("atom.{} old, {}, {}", operation, line.address(), values),
                     fmt::format(".reg .b{} old;", bits_of(type)));
}

std::string matrix_shape(const Instr& instr, int matrices) {
  return fmt::format("sync.aligned.m8n8.x{}{}.shared.b16", matrices, instr.transpose_a ? ".trans" : "");
}

std::string factor_type(DType type) { return type == f32 ? "tf32" : ptx_type(type); }

std::string mma(const Instr& instr) {
  Asm line(instr);
  if (instr.type == f64) {
    const int a = count(instr.out) / 2;
    return line.effect(fmt::format("mma.sync.aligned.m{}n8k4.row.col.f64.f64.f64.f64 {}, {}, {}, {}", 8 * a,
                                   line.outs(), line.ins(0, a), line.ins(a, 1), line.ins(a + 1, 2 * a)));
  }
  return line.effect(fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1} {4}, {5}, {6}, {7}",
                                 32 / size_of(instr.type), ptx_type(instr.out[0].type), factor_type(instr.type),
                                 factor_type(is_fp8(instr.type) ? instr.type_b : instr.type), line.outs(),
                                 line.ins(0, 4), line.ins(4, 2), line.ins(6, 4)));
}

std::string wgmma(const Instr& instr) {
  Asm line(instr, true);
  const int a_operands = count(instr.in) - 2;
  std::string modifiers = is_float(instr.type) ? ", 1, 1" : "";
  if (size_of(instr.type) == 2) {
    if (a_operands == 1) modifiers += instr.transpose_a ? ", 1" : ", 0";
    modifiers += instr.transpose_b ? ", 1" : ", 0";
  }
  return line.effect(fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{} {}, {}, {}, add{}",
                                 2 * count(instr.out), 32 / size_of(instr.type), ptx_type(instr.out[0].type),
                                 factor_type(instr.type), factor_type(instr.type_b), line.outs(),
                                 a_operands == 1 ? line.in(0) : line.ins(0, 4), line.in(a_operands), modifiers),
                     fmt::format(".reg .pred add; setp.ne.u32 add, {}, 0;", line.in(a_operands + 1)));
}

std::string copy_async(const Instr& instr) {
  Asm line(instr);
  const bool whole = instr.in[2].is_immediate() && instr.in[2].bits == static_cast<Bits>(instr.amount);
  // Only 16-byte copies can bypass L1.
  return line.effect(fmt::format("cp.async.{}.shared.global {}, [{}], {}{}", instr.amount == 16 ? "cg" : "ca",
                                 line.address(), line.in(1), instr.amount, whole ? "" : ", " + line.in(2)));
}

std::string map_address(const Instr& instr, Asm& line) { return line.extra('l', fmt::format("&map{}", instr.index)); }

std::string tensor_load(const Instr& instr, const Target& target) {
  Asm line(instr);
  const int rank = count(instr.in) - 2;
  const std::string map = map_address(instr, line);
  const bool multicast = instr.amount != 0;
  const std::string mask = multicast ? ", " + line.extra('h', fmt::format("(u16){}", instr.amount)) : "";
  return line.effect(
      fmt::format("cp.async.bulk.tensor.{}d.shared::{}.global.mbarrier::complete_tx::bytes{} {}, [{}, {}], [{}]{}",
                  rank, target.has_multicast ? "cluster" : "cta", multicast ? ".multicast::cluster" : "",
                  line.address(), map, line.ins(2, rank), line.in(1), mask));
}

std::string tensor_store(const Instr& instr) {
  Asm line(instr);
  const int rank = count(instr.in) - 1;
  const std::string map = map_address(instr, line);
  return line.effect(fmt::format("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}, {}], {}", rank, map,
                                 line.ins(1, rank), line.address()));
}

std::string barrier_arrive(const Instr& instr) {
  Asm line(instr);
  if (count(instr.in) == 1) return line.effect("mbarrier.arrive.shared::cta.b64 _, " + line.address());
  return line.effect(fmt::format("mbarrier.arrive.shared::cluster.b64 _, [peer+{}]", instr.offset),
                     ".reg .b32 peer; mapa.shared::cluster.u32 peer, %0, %1;");
}

std::string store_remote(const Instr& instr) {
  return Asm(instr).effect(
      fmt::format("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b{} [place+{}], %1, [barrier]",
                  bits_of(instr.in[1].type), instr.offset),
      ".reg .b32 place, barrier; mapa.shared::cluster.u32 place, %0, %3; mapa.shared::cluster.u32 barrier, %2, %3;");
}

/// PTX of several instructions, which one predicate cannot guard.
std::string sequence(const Instr& instr, std::string_view ptx, std::string setup = "") {
  Instr unguarded = instr;
  unguarded.guard = kTrue;
  return guarded(instr, Asm(unguarded).effect(ptx, std::move(setup)));
}

}  // namespace

std::string print_ptx(const Instr& instr, const Kernel& kernel, const Target& target, Helpers& helpers) {
  switch (instr.opcode) {
    case Opcode::LoadGlobal: return load(instr, global_space(instr));
    case Opcode::StoreGlobal: return store(instr, global_space(instr));
    case Opcode::LoadShared: return load(instr, "shared");
    case Opcode::StoreShared: return store(instr, "shared");
    case Opcode::Atomic: return atomic(instr, target, helpers);
    case Opcode::Mma: return mma(instr);
    case Opcode::Wgmma: return wgmma(instr);
    case Opcode::CopyAsync: return copy_async(instr);
    case Opcode::TensorLoad: return tensor_load(instr, target);
    case Opcode::TensorStore: return tensor_store(instr);
    case Opcode::BarrierArrive: return barrier_arrive(instr);
    case Opcode::StoreRemote: return store_remote(instr);
    case Opcode::WarpSync: return "__syncwarp();";
    case Opcode::ClusterSync: return sequence(instr, "barrier.cluster.arrive.release; barrier.cluster.wait.acquire");
    case Opcode::WgmmaFence: return Asm(instr, true).effect("wgmma.fence.sync.aligned");
    case Opcode::WgmmaWait:
      return Asm(instr, true).effect(fmt::format("wgmma.wait_group.sync.aligned {}", instr.amount));
    default: break;
  }
  Asm line(instr);
  const auto with_amount = [&](const std::string& ptx) { return line.effect(fmt::format("{} {}", ptx, instr.amount)); };
  switch (instr.opcode) {
    case Opcode::Barrier:
      if (instr.index == 0 && instr.amount == kernel.threads) return "__syncthreads();";
      if (!instr.is_per_crew) return with_amount(fmt::format("bar.sync {},", instr.index));
      return with_amount(fmt::format("bar.sync {},",
                                     line.extra('r', fmt::format("{} + threadIdx.x / {}", instr.index, instr.amount))));
    case Opcode::Renew:
      return line.effect(fmt::format("xor.b32 {}, {}, zero", line.out(0), line.in(0)),
                         ".reg .b32 zero; mov.u32 zero, %%dynamic_smem_size; shr.u32 zero, zero, 31;");
    case Opcode::ClusterArrive: return line.effect("barrier.cluster.arrive.relaxed");
    case Opcode::ClusterWait: return line.effect("barrier.cluster.wait");
    case Opcode::AwaitEarlierKernel: return line.effect("griddepcontrol.wait");
    case Opcode::AdmitLaterKernel: return line.effect("griddepcontrol.launch_dependents");
    case Opcode::Fence: return line.effect(fmt::format("fence.acq_rel.{}", scope_of(instr)));
    case Opcode::ProxyFence: return line.effect("fence.proxy.async.shared::cta");
    case Opcode::PrefetchL2: return line.effect("prefetch.global.L2 " + line.address());
    case Opcode::LoadMatrix:
      return line.effect(
          fmt::format("ldmatrix.{} {}, {}", matrix_shape(instr, count(instr.out)), line.outs(), line.address()));
    case Opcode::StoreMatrix:
      return line.effect(fmt::format("stmatrix.{} {}, {}", matrix_shape(instr, count(instr.in) - 1), line.address(),
                                     line.ins(1, count(instr.in) - 1)));
    case Opcode::CopyAsyncCommit: return line.effect("cp.async.commit_group");
    case Opcode::CopyAsyncWait: return with_amount("cp.async.wait_group");
    case Opcode::CopyAsyncArrive:
      return line.effect("cp.async.mbarrier.arrive.noinc.shared::cta.b64 " + line.address());
    case Opcode::BarrierInit: return with_amount(fmt::format("mbarrier.init.shared::cta.b64 {},", line.address()));
    case Opcode::BarrierInitFence: return line.effect("fence.mbarrier_init.release.cluster");
    case Opcode::BarrierExpect:
      return with_amount(fmt::format("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 {},", line.address()));
    case Opcode::BarrierWait:
      return sequence(
          instr,
          fmt::format("again: mbarrier.try_wait.parity.shared::cta.b64 done, {}, %1; @!done bra again", line.address()),
          ".reg .pred done;");
    case Opcode::TensorStoreCommit: return line.effect("cp.async.bulk.commit_group");
    case Opcode::TensorStoreWait:
      return with_amount(instr.reads_only ? "cp.async.bulk.wait_group.read" : "cp.async.bulk.wait_group");
    case Opcode::TensorPrefetch: return line.effect(fmt::format("prefetch.tensormap [{}]", map_address(instr, line)));
    case Opcode::WgmmaCommit: return line.effect("wgmma.commit_group.sync.aligned");
    case Opcode::GrowRegisters: return with_amount("setmaxnreg.inc.sync.aligned.u32");
    case Opcode::ShrinkRegisters: return with_amount("setmaxnreg.dec.sync.aligned.u32");
    default: internal_error("the printer met an instruction that no finished kernel has");
  }
}

}  // namespace tw::cuda::thread::printing
