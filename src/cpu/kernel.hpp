// What the emitters of one kernel share.
#pragma once

#include <unordered_set>

#include "cpu/schedule.hpp"
#include "cpu/syntax.hpp"
#include "ir/flow.hpp"

namespace tw::cpu {

/// A tile in scratch, with its elements as memory holds them. Reading a vector past its end is harmless.
struct Buffer {
  std::string address;
  DType type = f32;
  std::vector<std::int64_t> strides;  ///< In elements.

  /// If nonzero, the last axis is cut into panels of this width, `panel_stride` elements apart.
  int panel = 0;
  std::int64_t panel_stride = 0;
  /// Rows have room for whole vectors, whose spare lanes are zeroed.
  bool is_padded = false;

  static Buffer dense(std::string address, const ir::Type& type);
};

class Kernel {
 public:
  Kernel(const ir::Function& function, Facts& facts, Isa isa);

  /// The C variable of a scalar.
  static std::string name_of(const ir::Value* scalar) { return fmt::format("v{}", scalar->id); }
  /// The C variable that a ProgramId or a NumPrograms reads.
  static std::string grid_variable(const ir::Op& op) {
    return fmt::format("{}_{}", op.kind == ir::OpKind::ProgramId ? "program" : "programs", "xyz"[op.attrs.axis]);
  }
  std::string fresh_name(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }

  /// Scratch is a stack: what a region allocates is released at its end.
  std::string allocate(std::int64_t bytes);
  Buffer allocate(const ir::Type& type);
  /// Room for a tile that is contiguous along `axis`, with rows an odd number of cache lines apart, which spreads them
  /// over the cache's sets.
  Buffer allocate_padded(DType type, const ir::Shape& shape, int axis);
  std::int64_t scratch_mark() const { return scratch_used_; }
  void release_scratch(std::int64_t mark) { scratch_used_ = mark; }
  std::int64_t scratch_bytes() const;

  /// Where a tile is to be written: the place that was promised to it, else a new one.
  Buffer home_for(const ir::Value* tile);
  bool promise_home(const ir::Value* tile, const Buffer& home) { return homes_.emplace(tile, home).second; }
  bool has_promised_home(const ir::Value* tile) const { return homes_.contains(tile); }

  /// From now on the tile is read from `buffer`.
  void publish(const ir::Value* tile, Buffer buffer) { buffers_.insert_or_assign(tile, std::move(buffer)); }
  void withdraw(const ir::Value* tile) { buffers_.erase(tile); }
  /// Null until the tile is published.
  const Buffer* buffer_of(const ir::Value* tile) const;

  /// The C compiler's time grows faster than a function does, so a long kernel gets fewer copies of each loop.
  bool is_long() const { return count(order_) > 600; }

  bool precedes(const ir::Op& first, const ir::Op& second) const { return order_.at(&first) < order_.at(&second); }
  /// Whether code that stands for `op` can read `value`, which is of its block or of one round it.
  bool is_available(const ir::Value* value, const ir::Op& op) const;

  /// Adds a function to the source, unless it has one with this text after the name. Returns the name.
  std::string define_function(std::string_view stem, const std::string& rest);

  const Isa isa;
  analysis::IndexAnalysis analysis;
  const Schedule schedule;
  const ir::Uses uses;
  Code functions;
  Code code;  ///< The body of one program.
  Remarks remarks;
  bool uses_tiles = false;  ///< AMX's.
  std::unordered_set<const ir::Op*> prefetched;

 private:
  int names_ = 0;
  std::int64_t scratch_used_ = 0;
  std::int64_t scratch_peak_ = 0;
  std::unordered_map<const ir::Op*, int> order_;
  std::unordered_map<const ir::Value*, Buffer> homes_;
  std::unordered_map<const ir::Value*, Buffer> buffers_;
  std::unordered_map<std::string, std::string> function_names_;
};

}  // namespace tw::cpu
