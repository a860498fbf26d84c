#include "interp/interpreter.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "interp/lifetimes.hpp"
#include "interp/races.hpp"
#include "interp/tiles.hpp"
#include "ir/evaluate.hpp"
#include "support/interrupts.hpp"

namespace tw::interp {
namespace {

using ir::Fn;
using ir::Op;
using ir::OpKind;
using Tiles = std::vector<Tile>;

/// Refuses what is never a process's memory: the page of the null pointer, and the top of the address space.
void* address(const Op& access, Bits pointer) {
  if (pointer < 4096 || pointer >= Bits{1} << 56) {
    fail_at(access.loc, "this access is at {:#x}: its pointer is null, or far outside its buffer", pointer);
  }
  return reinterpret_cast<void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

Bits atomic_update(ir::AtomicKind kind, DType type, Bits old, Bits value, Bits expected) {
  const auto apply = [&](Fn fn) { return ir::evaluate({fn, type, type}, old, value); };
  switch (kind) {
    case ir::AtomicKind::Add: return apply(Fn::Add);
    case ir::AtomicKind::Min: return apply(Fn::Min);
    case ir::AtomicKind::Max: return apply(Fn::Max);
    case ir::AtomicKind::And: return apply(Fn::And);
    case ir::AtomicKind::Or: return apply(Fn::Or);
    case ir::AtomicKind::Xor: return apply(Fn::Xor);
    case ir::AtomicKind::Exchange: return value;
    case ir::AtomicKind::CompareExchange: return old == expected ? value : old;
  }
  internal_error("unknown atomic");
}

/// Whether a combiner works on arrays as it does on scalars.
bool is_lane_wise(const ir::Block& combiner) {
  return std::all_of(combiner.ops.begin(), combiner.ops.end(), [](const Op* op) {
    return (op->kind == OpKind::Const || op->kind == OpKind::Elementwise) && op->result()->type.is_scalar();
  });
}

class Interpreter {
 public:
  Interpreter(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments, RaceFinder* races)
      : function_(function), grid_(grid), races_(races), values_(function.value_count()) {
    ensure(arguments.size() >= function.body().args.size(), "the interpreter was given too few arguments");
    for (const ir::Value* param : function.body().args) at(param) = {arguments[param->position]};
  }

  void run_program(const GridSize& program) {
    program_ = program;
    if (races_ != nullptr) races_->start_program(program);
    run(function_.body());
  }

 private:
  Tile& at(const ir::Value* value) { return values_[value->id]; }
  Tile& operand(const Op& op, int position) { return at(op.operands[position]); }

  Tiles read(const ir::Values& values, int first = 0) {
    Tiles tiles;
    for (int i = first; i < count(values); ++i) tiles.push_back(at(values[i]));
    return tiles;
  }

  void bind(const ir::Values& values, Tiles tiles) {
    for (int i = 0; i < count(values); ++i) at(values[i]) = std::move(tiles[i]);
  }

  Tiles call(const ir::Block& block, Tiles arguments) {
    bind(block.args, std::move(arguments));
    run(block);
    Tiles yields = read(block.yields);
    for (const ir::Value* value : block.yields) {
      if (is_large(*value) && ir::block_of(value) == &block) at(value) = Tile();
    }
    return yields;
  }

  void run(const ir::Block& block) {
    interrupts_.tick();
    for (const Op* op : block.ops) {
      interrupts_.tick();
      execute(*op);
      const auto dead = last_uses_.empty() ? last_uses_.end() : last_uses_.find(op);
      if (dead == last_uses_.end()) continue;
      for (const ir::Value* value : dead->second) at(value) = Tile();
    }
  }

  void execute(const Op& op) {
    switch (op.kind) {
      case OpKind::Reduce: return bind(op.results, reduce(op));
      case OpKind::Scan: return bind(op.results, scan(op));
      case OpKind::For: return bind(op.results, for_loop(op));
      case OpKind::While: return bind(op.results, while_loop(op));
      case OpKind::If: return bind(op.results, call(*op.regions[operand(op, 0).front() != 0 ? 0 : 1], {}));
      case OpKind::Store: return store(op);
      case OpKind::Barrier: return;
      case OpKind::InlinePtx:
      case OpKind::Target: internal_error("the interpreter cannot run a back end's own operation");
      default: return compute(op, at(op.result()));
    }
  }

  void compute(const Op& op, Tile& result) {
    switch (op.kind) {
      case OpKind::Const: return result.assign(lanes_, op.attrs.bits);
      case OpKind::ProgramId: return result.assign(1, program_[op.attrs.axis]);
      case OpKind::NumPrograms: return result.assign(1, grid_[op.attrs.axis]);
      case OpKind::Iota: result.resize(op.result()->type.size()); return std::iota(result.begin(), result.end(), 0);
      case OpKind::Elementwise: return elementwise(op, result);
      case OpKind::Load: return load(op, result);
      case OpKind::Atomic: return atomic(op, result);
      case OpKind::MultipleOf:
      case OpKind::Reshape: result = operand(op, 0); break;
      case OpKind::Broadcast: result = broadcast(op, operand(op, 0)); break;
      case OpKind::Permute: result = permute(op, operand(op, 0)); break;
      case OpKind::Gather: result = gather(op, operand(op, 0), operand(op, 1)); break;
      case OpKind::Dot: result = dot(op, operand(op, 0), operand(op, 1), operand(op, 2)); break;
      default: internal_error("the interpreter met an unknown operation");
    }
  }

  void elementwise(const Op& op, Tile& result) {
    result.resize(operand(op, 0).size());
    const Bits* in[3] = {};
    for (int i = 0; i < count(op.operands); ++i) in[i] = operand(op, i).data();
    if (op.is(Fn::AddPtr)) {
      const Bits step = size_of(op.result()->type.pointee().storage());
      for (int i = 0; i < count(result); ++i) result[i] = in[0][i] + in[1][i] * step;
      return;
    }
    const ir::TypedFn fn{op.attrs.fn, op.operands.back()->type.storage(), op.result()->type.storage()};
    ir::evaluate(fn, result.size(), result.data(), in[0], in[1], in[2]);
  }

  void load(const Op& op, Tile& result) {
    const DType type = op.result()->type.storage();
    const Tile& pointers = operand(op, 0);
    const Tile& mask = operand(op, 1);
    result = operand(op, 2);
    for (int i = 0; i < count(result); ++i) {
      if (mask[i] != 0) result[i] = read_scalar(type, address(op, pointers[i]));
    }
    if (races_ != nullptr) races_->note(op, pointers, mask);
  }

  void store(const Op& op) {
    const DType type = op.operands[1]->type.storage();
    const Tile& pointers = operand(op, 0);
    const Tile& values = operand(op, 1);
    const Tile& mask = operand(op, 2);
    if (races_ != nullptr) {
      const auto is_there = [&](int i) { return read_scalar(type, address(op, pointers[i])) == values[i]; };
      races_->note(op, pointers, mask, is_there);
    }
    for (int i = 0; i < count(values); ++i) {
      if (mask[i] != 0) write_scalar(type, address(op, pointers[i]), values[i]);
    }
  }

  void atomic(const Op& op, Tile& result) {
    const DType type = op.result()->type.storage();
    const Tile& pointers = operand(op, 0);
    result.assign(pointers.size(), 0);
    for (int i = 0; i < count(result); ++i) {
      if (operand(op, 2)[i] == 0) continue;
      const Bits expected = count(op.operands) > 3 ? operand(op, 3)[i] : 0;
      void* const place = address(op, pointers[i]);
      result[i] = read_scalar(type, place);
      write_scalar(type, place, atomic_update(op.attrs.atomic, type, result[i], operand(op, 1)[i], expected));
    }
    if (races_ != nullptr) races_->note(op, pointers, operand(op, 2));
  }

  /// Combines `size` elements of `tiles` from `left` on with as many from `right` on, and writes them from `to` on.
  void combine(const ir::Block& combiner, Tiles& tiles, int left, int right, int to, int size) {
    const int lanes = is_lane_wise(combiner) ? size : 1;
    const int outer_lanes = std::exchange(lanes_, lanes);
    Tiles results(tiles.size());
    for (int done = 0; done < size; done += lanes) {
      Tiles arguments;
      for (const int first : {left + done, right + done}) {
        for (const Tile& tile : tiles) arguments.emplace_back(tile.begin() + first, tile.begin() + first + lanes);
      }
      const Tiles yields = call(combiner, std::move(arguments));
      for (int i = 0; i < count(tiles); ++i) results[i].insert(results[i].end(), yields[i].begin(), yields[i].end());
    }
    lanes_ = outer_lanes;
    for (int i = 0; i < count(tiles); ++i) std::copy(results[i].begin(), results[i].end(), tiles[i].begin() + to);
  }

  Tiles sliced_operands(const Op& op, const AxisView& view) {
    Tiles tiles;
    for (const ir::Value* value : op.operands) tiles.push_back(to_slices(at(value), view));
    return tiles;
  }

  /// Folds the last half of the slices onto the first until one is left, so that sums are pairwise.
  Tiles reduce(const Op& op) {
    const AxisView view(op.operands[0]->type.shape, op.attrs.axis);
    const int slice = view.outer * view.inner;
    Tiles tiles = sliced_operands(op, view);
    for (int left = view.extent; left > 1; left -= left / 2) {
      combine(*op.regions[0], tiles, 0, (left - left / 2) * slice, 0, left / 2 * slice);
    }
    for (Tile& tile : tiles) tile.resize(slice);
    return tiles;
  }

  /// Each round doubles how many earlier slices a slice has taken in.
  Tiles scan(const Op& op) {
    const AxisView view(op.operands[0]->type.shape, op.attrs.axis);
    const int slice = view.outer * view.inner;
    Tiles tiles = sliced_operands(op, view);
    for (int distance = 1; distance < view.extent; distance *= 2) {
      const int earlier = op.attrs.reverse ? distance * slice : 0;
      const int later = distance * slice - earlier;
      combine(*op.regions[0], tiles, earlier, later, later, (view.extent - distance) * slice);
    }
    for (Tile& tile : tiles) tile = from_slices(tile, view);
    return tiles;
  }

  Tiles for_loop(const Op& op) {
    const auto trips = static_cast<std::int64_t>(operand(op, 0).front());
    Tiles carried = read(op.operands, 1);
    for (std::int64_t iteration = 0; iteration < trips; ++iteration) {
      carried.insert(carried.begin(), Tile{static_cast<Bits>(iteration)});
      carried = call(*op.regions[0], std::move(carried));
    }
    return carried;
  }

  Tiles while_loop(const Op& op) {
    Tiles carried = read(op.operands);
    while (call(*op.regions[0], carried).front().front() != 0) carried = call(*op.regions[1], std::move(carried));
    return carried;
  }

  const ir::Function& function_;
  GridSize grid_;
  RaceFinder* races_;
  GridSize program_{};
  Tiles values_;
  LastUses last_uses_ = last_uses(function_);
  InterruptCounter interrupts_;
  int lanes_ = 1;  ///< How many elements each scalar of a combiner stands for.
};

}  // namespace

void run(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments,
         const std::function<std::string(Bits address)>* name_of_address) {
  const auto races =
      name_of_address != nullptr ? std::make_unique<RaceFinder>(function.name, *name_of_address) : nullptr;
  Interpreter interpreter(function, grid, arguments, races.get());
  for (std::int32_t z = 0; z < grid[2]; ++z) {
    for (std::int32_t y = 0; y < grid[1]; ++y) {
      for (std::int32_t x = 0; x < grid[0]; ++x) interpreter.run_program({x, y, z});
    }
  }
}

void run_program(const ir::Function& function, const GridSize& grid, std::span<const Bits> arguments,
                 const GridSize& program) {
  Interpreter(function, grid, arguments, nullptr).run_program(program);
}

}  // namespace tw::interp
