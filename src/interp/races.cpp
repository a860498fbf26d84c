#include "interp/races.hpp"

#include <algorithm>

namespace tw::interp {
namespace {

using ir::MemoryOrder;
using ir::Op;
using ir::OpKind;

bool is_atomic(const Op& op) { return op.kind == OpKind::Atomic || op.attrs.is_volatile; }

bool conflict(const Op& a, const Op& b) {
  return (a.kind != OpKind::Load || b.kind != OpKind::Load) && !(is_atomic(a) && is_atomic(b));
}

/// `side` is Acquire or Release.
bool orders(const Op& op, MemoryOrder side) {
  if (op.attrs.is_volatile) return (op.kind == OpKind::Load) == (side == MemoryOrder::Acquire);
  if (op.kind != OpKind::Atomic || op.attrs.scope == ir::MemoryScope::Program) return false;
  return op.attrs.memory_order == side || op.attrs.memory_order == MemoryOrder::AcquireRelease;
}

const char* verb_of(const Op& op) {
  return op.kind == OpKind::Load ? "reads" : op.kind == OpKind::Store ? "writes" : "atomically updates";
}

std::string text_of(const GridSize& program) { return fmt::format("({}, {}, {})", program[0], program[1], program[2]); }

}  // namespace

void RaceFinder::start_program(const GridSize& program) {
  programs_.push_back(program);
  history_.start_program();
  last_ordered_ = 0;
}

void RaceFinder::note(const Op& op, const Tile& pointers, const Tile& mask, const std::function<bool(int)>& is_there) {
  if (accesses_.size() == UINT32_MAX) fail_at(op.loc, "too many accesses to look for races among them");
  const auto now = static_cast<Time>(accesses_.size());
  accesses_.push_back({&op, count(programs_) - 1});
  const auto for_each_element = [&](const auto& action) {
    for (int i = 0; i < count(pointers); ++i) {
      if (mask[i] != 0) action(i);
    }
  };
  const int bytes = size_of(op.operands[0]->type.pointee().storage());
  if (orders(op, MemoryOrder::Acquire)) for_each_element([&](int i) { history_.acquire(pointers[i], now); });
  for_each_element([&](int i) { touch(pointers[i], bytes, is_there && is_there(i)); });
  if (orders(op, MemoryOrder::Release)) for_each_element([&](int i) { history_.release(pointers[i], now); });
}

void RaceFinder::touch(Bits address, int bytes, bool is_there) {
  for (Bits at = address; at < address + bytes;) {
    Page& page = pages_[at / Page::kBytes];
    while ((address | bytes) % page.cell_bytes != 0) {
      std::vector<Cell> halves(2 * page.cells.size());
      for (std::size_t i = 0; i < halves.size(); ++i) halves[i] = page.cells[i / 2];
      page = {page.cell_bytes / 2, std::move(halves)};
    }
    touch(page.cells[at % Page::kBytes / page.cell_bytes], address, is_there);
    at += page.cell_bytes;
  }
}

void RaceFinder::touch(Cell& cell, Bits address, bool is_there) {
  const auto now = static_cast<Time>(accesses_.size() - 1);
  const Access& access = accesses_.back();
  if (!is_there) {
    for (const Time earlier : {cell.store, cell.others[0], cell.others[1]}) check_against(earlier, address);
  }
  if (access.op->kind == OpKind::Store && !is_atomic(*access.op)) {
    cell = is_there ? Cell{now, {cell.others[0], cell.others[1]}} : Cell{now};
    return;
  }
  if (accesses_[cell.others[0]].program != access.program) cell.others[1] = cell.others[0];
  cell.others[0] = now;
}

void RaceFinder::check_against(Time earlier, Bits address) {
  const Access& theirs = accesses_[earlier];
  const Access& ours = accesses_.back();
  if (earlier == 0 || earlier == last_ordered_ || theirs.program == ours.program || !conflict(*theirs.op, *ours.op))
    return;
  if (!history_.is_ordered(theirs.program, earlier)) {
    fail_at(ours.op->loc,
            "race in '{}' on {}: program {} {} it here, and program {} {} it at {}, with nothing to order them",
            kernel_, name_of_address_(address), text_of(programs_[ours.program]), verb_of(*ours.op),
            text_of(programs_[theirs.program]), verb_of(*theirs.op), to_string(theirs.op->loc));
  }
  last_ordered_ = earlier;
}

}  // namespace tw::interp
