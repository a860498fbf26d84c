// A GPU gives a new block to whichever multiprocessor is free, but a persistent block's programs are fixed. Where their
// lengths follow a pattern, as under a causal mask, the plain order can give one block all the long ones.
#include <algorithm>

#include "cuda/schedule/steps.hpp"

namespace tw::cuda {

using namespace ir;

ProgramOrder choose_program_order(const Schedule& schedule) {
  bool may_wait = false;
  walk(schedule.roles[0]->function.body(), [&](const Op& op) { may_wait = may_wait || op.kind == OpKind::While; });

  // The producer has only the loops that multiply. Programs that merely end early are mostly the last, as is best.
  const Function& producer = schedule.roles[1]->function;
  Values steering;
  walk(producer.body(), [&](const Op& op) {
    if (op.kind == OpKind::For) steering.push_back(op.operands[0]);
  });
  const std::vector<bool> steers =
      mark_backwards(producer, steering, [](const Value& value) { return value.def ? value.def->operands : Values{}; });
  std::array<bool, 3> varies{};
  walk(producer.body(), [&](const Op& op) {
    if (op.kind == OpKind::ProgramId && steers[op.result()->id]) varies.at(op.attrs.axis) = true;
  });

  if (schedule.pairs || std::ranges::count(varies, true) == 0) return ProgramOrder::Plain;
  // A program may wait for those before it. And one whose length depends on both x and y may have an order of its own.
  return varies[0] && !varies[1] && !may_wait ? ProgramOrder::InBands : ProgramOrder::BackAndForth;
}

}  // namespace tw::cuda
