#include "fuzz/engine/shrink.hpp"

#include <tuple>

#include "support/bits.hpp"

namespace tw::fuzz {
namespace {

using Path = std::vector<int>;

std::int64_t total_of(const Decisions& decisions) {
  std::int64_t total = 0;
  for (const int value : decisions.values) total += value;
  for (const Decisions& child : decisions.children) total += total_of(child);
  return total;
}

/// Null if an edit has removed that subtree.
Decisions* find(Decisions& root, const Path& path) {
  Decisions* node = &root;
  for (const int child : path) {
    if (child >= count(node->children)) return nullptr;
    node = &node->children[child];
  }
  return node;
}

class Shrinker {
 public:
  Shrinker(Decisions decisions, Family family, int attempts, const std::function<bool(const Sample&)>& fails)
      : family_(family), attempts_(attempts), fails_(fails), best_(std::move(decisions)) {
    Choices choices(best_);
    sample_ = generate(choices, family);
  }

  Sample run() {
    // Pruning is cheap and removes the most, so it goes on until it stalls before single values are lowered.
    do {
      do {
        improved_ = false;
        visit({}, &Shrinker::prune);
      } while (improved_);
      visit({}, &Shrinker::lower);
    } while (improved_);
    return sample_;
  }

 private:
  void visit(const Path& path, void (Shrinker::*improve)(const Path&)) {
    (this->*improve)(path);
    for (int child = 0; attempts_ > 0 && child < children_at(path); ++child) {
      Path below = path;
      below.push_back(child);
      visit(below, improve);
    }
  }

  int children_at(const Path& path) {
    const Decisions* node = find(best_, path);
    return node == nullptr ? 0 : count(node->children);
  }

  void prune(const Path& path) {
    for (int child = children_at(path) - 1; child >= 0; --child) {
      const auto edit = [&](const std::function<void(Decisions&)>& change) {
        return child < children_at(path) && attempt(path, change);
      };
      if (edit([&](Decisions& node) { node.children.erase(node.children.begin() + child); })) continue;
      if (edit([&](Decisions& node) { node.children[child] = {}; })) continue;
      edit([&](Decisions& node) { node = Decisions(node.children[child]); });
    }
  }

  void lower(const Path& path) {
    for (int i = 0; find(best_, path) != nullptr && i < count(find(best_, path)->values); ++i) {
      const int value = find(best_, path)->values[i];
      for (const int lower : {0, 1, value / 2}) {
        if (lower < value && attempt(path, [&](Decisions& node) { node.values[i] = lower; })) break;
      }
    }
  }

  bool attempt(const Path& path, const std::function<void(Decisions&)>& change) {
    if (attempts_ <= 0) return false;
    Decisions edited = best_;
    change(*find(edited, path));
    Choices choices(edited);
    Sample sample = generate(choices, family_);
    if (std::tuple(sample.source.size(), total_of(choices.recorded())) >=
        std::tuple(sample_.source.size(), total_of(best_))) {
      return false;
    }
    --attempts_;
    if (!fails_(sample)) return false;
    best_ = choices.recorded();
    sample_ = std::move(sample);
    return improved_ = true;
  }

  Family family_;
  int attempts_;
  const std::function<bool(const Sample&)>& fails_;
  Decisions best_;
  Sample sample_;
  bool improved_ = false;
};

}  // namespace

Sample shrink(Decisions decisions, Family family, int attempts, const std::function<bool(const Sample&)>& fails) {
  return Shrinker(std::move(decisions), family, attempts, fails).run();
}

}  // namespace tw::fuzz
