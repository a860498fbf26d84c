#include "fuzz/engine/choices.hpp"

#include <algorithm>
#include <numeric>

#include "support/bits.hpp"

namespace tw::fuzz {

Choices::Subtree::Subtree(Choices& choices) : open_(choices.open_) {
  const Node& parent = open_.back();
  const std::size_t position = parent.recorded.children.size();
  const bool is_scripted = parent.script != nullptr && position < parent.script->children.size();
  open_.push_back({is_scripted ? &parent.script->children[position] : nullptr});
}

Choices::Subtree::~Subtree() {
  Decisions finished = std::move(open_.back().recorded);
  open_.pop_back();
  open_.back().recorded.children.push_back(std::move(finished));
}

int Choices::scripted() const {
  const Node& node = open_.back();
  const std::size_t position = node.recorded.values.size();
  return node.script != nullptr && position < node.script->values.size() ? node.script->values[position] : 0;
}

int Choices::record(int value) {
  open_.back().recorded.values.push_back(value);
  return value;
}

int Choices::below(int limit) { return record(random_ ? random_->below(limit) : scripted() % limit); }

int Choices::weighted(std::initializer_list<int> weights) {
  const int* weight = weights.begin();
  int index = 0;
  if (random_) {
    int rest = random_->below(std::accumulate(weights.begin(), weights.end(), 0));
    for (; rest >= weight[index]; ++index) rest -= weight[index];
  } else if (scripted() < count(weights) && weight[scripted()] > 0) {
    index = scripted();
  } else {
    while (weight[index] == 0) ++index;
  }
  return record(index);
}

void Choices::several(int least, int most, const std::function<void()>& decide) {
  const Subtree list(*this);
  const Decisions* script = open_.back().script;
  const int replayed = script == nullptr ? 0 : std::min(most, count(script->children));
  const int length = random_ ? least + random_->below(most - least + 1) : replayed;
  for (int i = 0; i < length; ++i) nested(decide);
}

}  // namespace tw::fuzz
