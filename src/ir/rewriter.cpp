#include "ir/rewriter.hpp"

namespace tw::ir {

Rewriter::Rewriter(const Function& source) : Builder(output), source_(source), mapping_(source.value_count()) {
  function().name = source.name;
  function().loc = source.loc;
  function().sources = source.sources;
  for (const Value* argument : source.body().args) {
    map(argument, function().add_param(source.params[argument->position], argument->type));
  }
}

Function Rewriter::run() {
  set_loc(source_.loc);
  rewrite_body();
  return std::move(function());
}

void Rewriter::copy(const Op& op) {
  std::vector<Block*> regions;
  regions.reserve(op.regions.size());
  for (const Block* old : op.regions) regions.push_back(copy_region(*old));
  map(op.results, create(op.kind, op.attrs, mapped(op.operands), types_of(op.results), std::move(regions)));
}

Block* Rewriter::copy_region(const Block& region) {
  return Builder::region(types_of(region.args), [&](const Values& args) {
    map(region.args, args);
    return rewrite_ops(region);
  });
}

Values Rewriter::rewrite_ops(const Block& from) {
  for (const Op* op : from.ops) {
    set_loc(op->loc);
    rewrite(*op);
  }
  return mapped(from.yields);
}

Values Rewriter::mapped(const Values& old) const {
  Values replacements;
  replacements.reserve(old.size());
  for (const Value* value : old) replacements.push_back(mapped(value));
  return replacements;
}

void Rewriter::map(const Values& old, const Values& replacements) {
  for (int i = 0; i < count(old); ++i) map(old[i], replacements[i]);
}

}  // namespace tw::ir
