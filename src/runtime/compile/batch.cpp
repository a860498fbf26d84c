#include "runtime/compile/batch.hpp"

#include "runtime/compile/parallel.hpp"

namespace tw::runtime {

void CompileBatch::add(const std::shared_ptr<Program>& program, Backend& backend, const Knowledge& knowledge) {
  for (const auto& [other, draft] : drafts_) {
    if (other == program && draft.backend == &backend && matches(draft.generated.variant.plan.guard, knowledge)) return;
  }
  if (std::optional<Draft> draft = program->start(backend, knowledge)) drafts_.emplace_back(program, std::move(*draft));
  constexpr std::size_t kMostWaiting = 256;
  if (drafts_.size() == kMostWaiting) finish();
}

void CompileBatch::finish() {
  auto drafts = std::exchange(drafts_, {});
  in_parallel(drafts.size(), [&](std::size_t index) { drafts[index].first->finish(std::move(drafts[index].second)); });
}

}  // namespace tw::runtime
