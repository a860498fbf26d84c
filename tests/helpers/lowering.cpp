#include "helpers/lowering.hpp"

#include "front/tilec/tilec.hpp"
#include "passes/pipeline.hpp"

namespace tw::test {

ir::Function unoptimized(const std::string& source) {
  const tilec::Unit unit({"kernel.tc", source}, {});
  return passes::finish(unit.lower(unit.entry_names().front()));
}

ir::Function optimized(const std::string& source) { return passes::optimize(unoptimized(source)); }

Facts facts_for(const ir::Function& function, const Arguments& arguments, bool are_disjoint) {
  std::vector<FactSet> known;
  for (const ir::Param& param : function.params) {
    const auto given = arguments.find(param.name);
    known.push_back(facts_of(given == arguments.end() ? 4096 : given->second));
  }
  return {known, [=](int, int) { return are_disjoint; }};
}

int count_ops(const ir::Function& function, ir::OpKind kind) {
  int total = 0;
  ir::walk(function.body(), [&](const ir::Op& op) { total += op.kind == kind ? 1 : 0; });
  return total;
}

const ir::Op& first_op(const ir::Function& function, ir::OpKind kind) {
  const ir::Op* found = nullptr;
  ir::walk(function.body(), [&](const ir::Op& op) { found = found == nullptr && op.kind == kind ? &op : found; });
  ensure(found != nullptr, "the kernel has no such operation");
  return *found;
}

}  // namespace tw::test
