// How attention's kernels are launched. kernels/attention_sequences.tc and attention_scores.tc are the other side.
#pragma once

#include "ops/attention/expressions.hpp"
#include "ops/scratch.hpp"
#include "ops/sources.hpp"

namespace tw::ops::attn {

/// A program's queries and keys.
struct Tiling {
  int queries;
  int keys;
  int warps = 0;
  int stages = 0;

  bool operator==(const Tiling&) const = default;
};

/// The width of a tile that holds so many features.
int padded(std::int64_t features);

/// A kernel's arguments, in order.
class Arguments {
 public:
  /// Its address and four strides, as TENSOR declares them. It has 3 or 4 axes.
  Arguments& tensor(const std::optional<TensorView>& tensor);
  /// Its address and `rank` strides.
  Arguments& table(const std::optional<TensorView>& tensor, int rank);
  Arguments& add(std::initializer_list<Arg> more);

  std::span<const Arg> list() const { return list_; }

 private:
  std::vector<Arg> list_;
};

/// One visit to all the scores, in which each program owns a tile of queries or of keys and meets the others in turn.
class Sweep {
 public:
  struct Shape {
    Tiling tiling;
    int key_width;  ///< D.
    bool owns_keys = false;
    bool folds_heads = false;
    bool may_take_pairs = true;
    std::int64_t splits = 1;
  };

  /// Reserves the room for what `prepare` finds. The problem and the expressions must outlive it.
  Sweep(const Problem& problem, const Expressions& expressions, const Shape& shape, ScratchLayout& layout);

  /// Queues the kernels that share out packed sequences, and that list the tiles which a mask leaves.
  void prepare(const Scratch& scratch) const;
  /// Queues a kernel whose parameters are `own` and then PROBLEM.
  void launch(const Scratch& scratch, std::string_view file, std::string_view name, Constants constants,
              Arguments own) const;
  /// The same with other tiles, no lists, and a grid of (`programs`, key heads, sequences).
  void launch_for_sequences(const Scratch& scratch, std::string_view file, std::string_view name, const Tiling& tiling,
                            std::int64_t programs, Constants constants, Arguments own) const;
  /// `constants` are those that only this kernel has. For `is_sequel` see LibraryKernel.
  Kernel kernel(std::string_view file, std::string_view name, const Tiling& tiling, Constants constants,
                bool is_sequel = false) const;

  /// How far apart the lists of two splits are.
  std::int64_t split_step() const { return list_shape_[3] / shape_.splits; }

 private:
  std::int64_t fold() const { return shape_.folds_heads ? problem_.group : 1; }
  std::int64_t grid_heads() const { return shape_.owns_keys ? problem_.key_heads : problem_.heads / fold(); }
  /// The programs for a head, of all packed sequences together, if each takes so many rows.
  std::int64_t programs_for(std::int64_t span) const;
  std::int64_t span() const;
  Grid grid(std::int64_t heads, std::int64_t batches) const;
  Arg records(const Scratch& scratch, std::size_t offset, std::int64_t count) const;
  void append_problem(Arguments& arguments, const Arg& records, const std::optional<TensorView>& lists,
                      std::int64_t batches) const;
  std::optional<TensorView> lists(const Scratch& scratch) const;

  const Problem& problem_;
  const Expressions& expressions_;
  Shape shape_;
  bool takes_pairs_ = false;
  std::int64_t programs_ = 0;
  std::size_t slots_ = 0;
  std::size_t sequences_ = 0;
  std::size_t lists_ = 0;
  Dims list_shape_ = {0, 0, 0, 0};
};

}  // namespace tw::ops::attn
