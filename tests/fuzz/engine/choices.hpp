// The generator's only source of variety. Its decisions are recorded as a tree, and any tree replays as a valid
// program, so a failure shrinks by editing the tree. Decision 0 is always the simplest.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <vector>

namespace tw::fuzz {

struct Decisions {
  std::vector<int> values;
  std::vector<Decisions> children;
};

/// SplitMix64, so that a seed means the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return mixed ^ mixed >> 31;
  }
  int below(int limit) { return static_cast<int>((next() >> 32) * limit >> 32); }

 private:
  std::uint64_t state_;
};

class Choices {
 public:
  explicit Choices(std::uint64_t seed) : random_(Random(seed).next()), open_(1) {}
  /// Replays `script`, which must outlive this. Where it runs out, decisions are 0.
  explicit Choices(const Decisions& script) : open_{{&script}} {}

  int below(int limit);
  int between(int low, int high) { return low + below(high - low + 1); }
  bool chance(int percent) { return weighted({100 - percent, percent}) == 1; }
  /// An index whose weight is not 0.
  int weighted(std::initializer_list<int> weights);

  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[below(static_cast<int>(items.size()))];
  }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(static_cast<int>(items.size()))];
  }

  /// Runs `decide` in a subtree, so that editing it disturbs no other decision.
  template <class Decide>
  auto nested(Decide decide) {
    const Subtree subtree(*this);
    return decide();
  }

  /// Runs `decide` in up to `most` subtrees. Shrinking may leave fewer than `least`.
  void several(int least, int most, const std::function<void()>& decide);

  const Decisions& recorded() const { return open_.front().recorded; }

 private:
  struct Node {
    const Decisions* script = nullptr;
    Decisions recorded;
  };

  class Subtree {
   public:
    explicit Subtree(Choices& choices);
    Subtree(const Subtree&) = delete;
    Subtree& operator=(const Subtree&) = delete;
    ~Subtree();

   private:
    std::vector<Node>& open_;
  };

  int scripted() const;
  int record(int value);

  std::optional<Random> random_;
  std::vector<Node> open_;
};

}  // namespace tw::fuzz
