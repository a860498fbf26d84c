// Walks a kernel in program order: scalars and control flow become plain C, and roots become loop nests.
#include "cpu/compile.hpp"

#include <algorithm>

#include "cpu/amx.hpp"
#include "cpu/nest.hpp"
#include "cpu/prelude/prelude.hpp"
#include "cpu/reuse.hpp"
#include "cpu/roots.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// The variable of one result of control flow. For a tile it is an address, and a loop has a second buffer to write
/// the next iteration's tile into; the two then change places.
struct Carried {
  Type type;
  std::string current;
  std::string next;
};

class Program {
 public:
  explicit Program(Kernel& kernel) : kernel_(kernel), code_(kernel.code) {}

  void emit_ops(const Block& block) {
    for (const Op* op : block.ops) emit(*op);
  }

 private:
  void emit(const Op& op) {
    switch (op.kind) {
      case OpKind::Const: return;
      case OpKind::Barrier: return code_.line("__atomic_thread_fence(__ATOMIC_ACQ_REL);");
      case OpKind::ProgramId:
      case OpKind::NumPrograms: return define(op.result(), Kernel::grid_variable(op));
      case OpKind::Store: return emit_store(kernel_, op);
      case OpKind::Atomic: return emit_atomic(kernel_, op);
      case OpKind::Gather:
        if (table_of_lookup(op) != nullptr) break;
        return emit_gather(kernel_, op);
      case OpKind::Reduce: return emit_reduce(kernel_, op);
      case OpKind::Scan: return emit_scan(kernel_, op);
      case OpKind::Dot: return emit_dot(kernel_, op);
      case OpKind::For: return emit_for(op);
      case OpKind::While: return emit_while(op);
      case OpKind::If: return emit_if(op);
      case OpKind::InlinePtx:
      case OpKind::Target: internal_error("another back end's operation reached the CPU back end");
      default: break;
    }
    const Value* result = op.result();
    if (result->type.is_scalar()) {
      Body body(kernel_);
      const Expr value = body.compute(op, {});
      code_.append(body.row());
      define(result, value.text);
    } else if (kernel_.schedule.placement(result) == Placement::Stored) {
      if (op.kind != OpKind::Reshape || is_view(op)) return emit_stored(kernel_, op);
      kernel_.publish(result, Buffer::dense(materialize(kernel_, op.operands[0]).address, result->type));
    }
  }

  std::string scalar(const Value* value) { return Body(kernel_).value(value, {}).text; }

  void define(const Value* value, const std::string& text) {
    if (!value->type.is_scalar()) return kernel_.publish(value, Buffer::dense(text, value->type));
    code_.line("{} {} = {};", c_type(value->type.storage(), 1), Kernel::name_of(value), text);
  }

  std::vector<Carried> declare(const Op& op) {
    std::vector<Carried> slots;
    for (const Value* result : op.results) {
      const Type& type = result->type;
      const std::string current = kernel_.fresh_name("carried");
      slots.push_back({type, current, is_loop(op) ? kernel_.fresh_name("next") : current});
      if (type.is_scalar()) {
        code_.line("{} {};", c_type(type.storage(), 1), current);
        continue;
      }
      code_.line("u64 {} = {};", current, kernel_.allocate(type).address);
      if (is_loop(op)) code_.line("u64 {} = {};", slots.back().next, kernel_.allocate(type).address);
    }
    return slots;
  }

  void assign(const std::string& variable, const Value* value) {
    if (value->type.is_scalar()) return code_.line("{} = {};", variable, scalar(value));
    Fill(kernel_, nullptr, value, Buffer::dense(variable, value->type)).emit();
  }

  std::vector<Carried> start_loop(const Op& op) {
    std::vector<Carried> slots = declare(op);
    const int first = count(op.operands) - count(slots);
    for (int i = 0; i < count(slots); ++i) assign(slots[i].current, op.operands[first + i]);
    return slots;
  }

  void bind(const Values& values, const std::vector<Carried>& slots) {
    const int first = count(values) - count(slots);
    for (int i = 0; i < count(slots); ++i) define(values[first + i], slots[i].current);
  }

  bool is_at(const Value* value, const std::string& address) const {
    const Buffer* buffer = kernel_.buffer_of(value);
    return buffer != nullptr && buffer->address == address;
  }

  /// Emits a region, and leaves what it yields in `slots`.
  void emit_region(const Block& block, const std::vector<Carried>& slots) {
    const std::int64_t mark = kernel_.scratch_mark();
    std::vector<std::string> places;
    for (int i = 0; i < count(slots); ++i) {
      const Value* value = block.yields[i];
      places.push_back(slots[i].next);
      if (block_of(value) == &block && !value->type.is_scalar()) {
        const bool is_in_place = block.parent->kind == OpKind::For && can_replace(kernel_, block.args[1 + i], value);
        if (is_in_place) places[i] = slots[i].current;
        kernel_.promise_home(value, Buffer::dense(places[i], value->type));
      }
    }
    emit_ops(block);
    std::vector<const Carried*> exchanged;
    for (int i = 0; i < count(slots); ++i) {
      const Value* value = block.yields[i];
      if (is_at(value, slots[i].current)) continue;
      if (value->type.is_scalar()) {
        assign(slots[i].current, value);
        continue;
      }
      if (!is_at(value, places[i])) assign(places[i], value);
      if (places[i] != slots[i].current) exchanged.push_back(&slots[i]);
    }
    for (const Carried* slot : exchanged)
      code_.line("{{ u64 old = {0}; {0} = {1}; {1} = old; }}", slot->current, slot->next);
    kernel_.release_scratch(mark);
  }

  void emit_for(const Op& op) {
    const Block& body = *op.regions[0];
    const std::vector<Carried> slots = start_loop(op);
    code_.line("for (i64 {0} = 0; {0} < {1}; ++{0}) {{", Kernel::name_of(body.args[0]), scalar(op.operands[0]));
    bind(body.args, slots);
    emit_region(body, slots);
    code_.close();
    bind(op.results, slots);
  }

  void emit_while(const Op& op) {
    const Block& test = *op.regions[0];
    const std::vector<Carried> slots = start_loop(op);
    code_.line("for (;;) {{");
    // The loop may wait for another program, so the C compiler must keep no load or store out of it.
    code_.line("__atomic_signal_fence(__ATOMIC_SEQ_CST);");
    bind(test.args, slots);
    emit_region(test, {});
    code_.line("if (!{}) break;", scalar(test.yields[0]));
    bind(op.regions[1]->args, slots);
    emit_region(*op.regions[1], slots);
    code_.close();
    bind(op.results, slots);
  }

  void emit_if(const Op& op) {
    const std::vector<Carried> slots = declare(op);
    code_.line("if ({}) {{", scalar(op.operands[0]));
    emit_region(*op.regions[0], slots);
    code_.line("}} else {{");
    emit_region(*op.regions[1], slots);
    code_.close();
    bind(op.results, slots);
  }

  Kernel& kernel_;
  Code& code_;
};

Code entry_point(const Function& function, const Kernel& kernel) {
  Code code;
  code.line("void {}(const u64* args, i64 first, i64 last, void* memory) {{", kEntryName);
  code.line("const u64 scratch = (u64)memory;");
  for (const Value* param : function.body().args) {
    const DType type = param->type.storage();
    std::string bits = fmt::format("args[{}]", param->position);
    if (type == f32 || type == f64) bits = expression({Fn::Bitcast, unsigned_of_size(size_of(type)), type}, {bits}, 1);
    code.line("const {} {} = {}{};", c_type(type, 1), Kernel::name_of(param), type == boolean ? "-" : "", bits);
  }
  const int grid = count(function.params);
  code.line("const i32 programs_x = args[{}], programs_y = args[{}], programs_z = args[{}];", grid, grid + 1, grid + 2);
  code.line("i32 program_x = first % programs_x, program_y = first / programs_x % programs_y;");
  code.line("i32 program_z = first / programs_x / programs_y;");
  if (kernel.uses_tiles) configure_tiles(code);
  code.line("for (; first < last; ++first) {{");
  code.append(kernel.code);
  code.line("if (++program_x < programs_x) continue;");
  code.line("program_x = 0;");
  code.line("if (++program_y == programs_y) program_y = 0, ++program_z;");
  code.close();
  if (kernel.uses_tiles) release_tiles(code);
  code.close();
  return code;
}

}  // namespace

Compiled compile(const Function& function, Facts& facts, const CodegenOptions& /*options*/, Isa isa) {
  Kernel kernel(function, facts, isa);
  Program(kernel).emit_ops(function.body());
  const std::string program = kernel.functions.text() + entry_point(function, kernel).text();

  // These passes take GCC most of its time on a long function, and find little that has not been shared already.
  const std::string pragmas = kernel.is_long() ? "#pragma GCC optimize(\"no-tree-pre\", \"no-code-hoisting\")\n" : "";
  Compiled compiled{indent(pragmas + prelude_for(program, isa) + "\n" + program), {}, std::move(kernel.remarks)};
  compiled.plan.guard = facts.guard();
  compiled.plan.scratch_bytes = kernel.scratch_bytes();
  std::stable_sort(compiled.remarks.begin(), compiled.remarks.end(), [](const Remark& a, const Remark& b) {
    return std::pair(a.loc.line, a.loc.column) < std::pair(b.loc.line, b.loc.column);
  });
  compiled.remarks.push_back({function.loc, fmt::format("{} vectors; {} bytes of scratch for each thread", name_of(isa),
                                                        compiled.plan.scratch_bytes)});
  return compiled;
}

std::vector<std::string> compiler_flags(const CodegenOptions& options, Isa isa) {
  // The source is vectorized already, and relies on wrapping integers and on untyped memory.
  std::vector<std::string> flags = {"-O2",
                                    "-shared",
                                    "-fPIC",
                                    "-pipe",
                                    "-w",
                                    "-fwrapv",
                                    "-fno-strict-aliasing",
                                    "-fno-math-errno",
                                    "-fno-trapping-math",
                                    "-fno-tree-vectorize",
                                    options.fuse_multiply_add ? "-ffp-contract=fast" : "-ffp-contract=off"};
  if (isa.has(Feature::Avx2)) flags.insert(flags.end(), {"-mavx2", "-mfma", "-mf16c", "-mbmi2"});
  if (isa.has(Feature::Avx512)) flags.insert(flags.end(), {"-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"});
  if (isa.has(Feature::NeonDot) || isa.has(Feature::NeonBf16)) {
    flags.push_back(fmt::format("-march=armv8.2-a{}{}", isa.has(Feature::NeonDot) ? "+dotprod" : "",
                                isa.has(Feature::NeonBf16) ? "+bf16" : ""));
  }
  flags.insert(flags.end(), {"-Wl,--as-needed", "-lm"});
  return flags;
}

}  // namespace tw::cpu
