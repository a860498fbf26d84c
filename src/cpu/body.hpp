// The inside of a loop nest. Each *row* of the nest runs along its vector axis, in *steps* of one vector.
#pragma once

#include <map>

#include "cpu/kernel.hpp"

namespace tw::cpu {

/// How often something changes: with the row, with each step, or from lane to lane. Only the last is a vector.
enum class Rate : std::uint8_t { Row, Step, Lane };

/// A C name or literal.
struct Expr {
  std::string text;
  Rate rate = Rate::Row;

  // NOLINTNEXTLINE(modernize-use-nullptr): the check takes the implied 0 for a pointer.
  auto operator<=>(const Expr&) const = default;
};
using Exprs = std::vector<Expr>;

/// The i64 coordinates of an element. One whose rate is Lane is that of a vector's first lane.
using Point = std::vector<Expr>;

/// The coordinates of an operand whose axis i runs along axis `axes[i]` of `point`, or has one element at -1.
Point project(const Point& point, const std::vector<int>& axes);

/// A mask limits each row to an interval, its *guard*. Guards cut a row into zones, each with its own code.
enum class Zone : std::uint8_t {
  Edge,      ///< Anywhere: every guard is tested.
  Interior,  ///< A whole vector inside all guards.
  Beyond,    ///< A whole vector past the end of all guards.
};

class Body {
 public:
  /// With one lane there are no steps: a row is one element.
  Body(Kernel& kernel, int lanes = 1, int extent = 1, bool allow_provisos = false)
      : kernel_(kernel), lanes_(lanes), extent_(extent), allow_provisos_(allow_provisos) {}

  /// The variable that steps along a row.
  static Expr position() { return {"i", Rate::Lane}; }

  Kernel& kernel() const { return kernel_; }
  int lanes() const { return lanes_; }

  /// Starts the code of a step afresh. The row's code is kept.
  void enter(Zone zone);
  Zone zone() const { return zone_; }
  Code& row() { return row_; }
  Code& step() { return lanes_ == 1 ? row_ : step_; }
  /// The rest of this step depends on the step before.
  void keep_order() { ordered_from_ = step_.text().size(); }
  /// This step and the next ones as one.
  Code interleaved_steps(int steps) const;

  // Values (body.cpp).
  Expr value(const ir::Value* value, const Point& point);
  /// What `op` yields, whether or not it is published.
  Expr compute(const ir::Op& op, const Point& point);
  Expr apply(ir::TypedFn fn, const Exprs& operands, std::optional<Bits> divisor = std::nullopt);
  Expr select(DType type, const Expr& condition, const Expr& a, const Expr& b);
  Exprs combine(const ir::Block& combiner, const Exprs& left, const Exprs& right);
  /// Names a C expression, once for each text.
  Expr let(DType type, const std::string& text, Rate rate);
  /// The text of `value` in all lanes.
  std::string spread(DType type, const Expr& value);
  /// A polynomial's i64 value at a point with no lanes that it depends on.
  Expr evaluate(const analysis::Poly& poly, const Point& point = {});

  // Masks (masks.cpp).
  /// Which lanes lie within the tile, unless all do.
  std::optional<Expr> live_lanes();
  /// Those of them for which `form` holds.
  Expr live_mask(const analysis::MaskForm& form, const Point& point);
  static bool is_true(const Expr& mask) { return mask.text == literal(boolean, 1); }
  static bool is_false(const Expr& mask) { return mask.text == literal(boolean, 0); }

  // Memory (access.cpp).
  Expr read(const Buffer& buffer, const Point& point);
  void write(const Buffer& buffer, const Point& point, const Expr& value);
  Expr address(const Buffer& buffer, const Point& point);
  void store(const ir::Op& op, const Point& point);
  /// For a nest that reads so many rows of its loads side by side: each load then prefetches for the next so many.
  void prefetch_rows_ahead(int rows) { rows_ahead_ = rows; }
  /// Where that C variable holds, whole vectors are stored past the cache.
  void bypass_cache_if(std::string test) { bypass_test_ = std::move(test); }

  /// What the nest learns from its body.
  struct Findings {
    std::vector<std::string> starts;      ///< Of the guards that the interior lies in.
    std::vector<std::string> ends;        ///< Of the same.
    std::vector<std::string> other_ends;  ///< Of guards that only the zone beyond relies on.
    std::vector<analysis::Proviso> provisos;
    std::vector<std::pair<const ir::Op*, std::string>> remarks;
    std::vector<std::pair<const ir::Op*, int>> strided_loads;  ///< With the load's own vector axis.
    bool has_wide_lanes = false;
    bool goes_lane_by_lane = false;
    int cost = 0;  ///< Roughly the instructions of the latest step.
  };
  const Findings& findings() const { return findings_; }

 private:
  /// The memory that one vector of an access touches.
  struct Place {
    enum class Kind : std::uint8_t { Contiguous, Repeated, Strided, Scattered };
    Kind kind;
    std::string address;
    std::string stride;             ///< In bytes.
    std::vector<std::string> runs;  ///< If it is Repeated: the address of each run of lanes that share an element.
  };

  using Bindings = std::unordered_map<const ir::Value*, Expr>;

  Expr elementwise(const ir::Op& op, const Exprs& operands);
  Expr look_up(const ir::Op& gather, const Point& point);
  Exprs run_combiner(const ir::Block& block, Bindings& bindings);
  bool is_uniform_beyond(const ir::Value* value, const Point& point, int& fuel);

  Expr both(const Expr& a, const Expr& b);
  Expr mask(const analysis::MaskForm& form, const Point& point);
  Expr guard(const Exprs& lower, const Exprs& upper, const Expr& condition);
  bool ends_along_lanes(const ir::Value* mask, const Point& point);

  Expr load(const ir::Op& op, const Point& point);
  Place locate(const ir::Op& op, const Point& point);
  std::optional<Place> locate(const ir::Op& op, const analysis::Access& access, const Point& point,
                              std::vector<analysis::Proviso>* provisos);
  Expr row_address(const analysis::Access& access, const analysis::Poly& bytes, const Point& point);
  void prefetch_later_row(const ir::Op& op, const Point& point);
  void prefetch_next_rows(const ir::Op& op, const Point& point, const Place& place);
  Expr load_repeated(DType type, const Place& place, const Expr& mask);
  Place locate(const Buffer& buffer, const Point& point);
  Expr transfer(DType type, const Place& place, const std::optional<Expr>& stored, const Expr& mask);
  void explain(const ir::Op& op, const Place& place, const Expr& mask);

  Kernel& kernel_;
  int lanes_;
  int extent_;
  bool allow_provisos_;
  int rows_ahead_ = 0;
  std::string bypass_test_;
  Zone zone_ = Zone::Edge;
  Code row_;
  Code step_;
  std::size_t ordered_from_ = std::string::npos;
  std::unordered_map<std::string, std::string> row_names_;
  std::unordered_map<std::string, std::string> step_names_;
  std::map<std::pair<int, Point>, Expr> values_;
  Findings findings_;
};

/// The axis of `point` that runs along the lanes, or -1.
int lane_axis(const Point& point);

}  // namespace tw::cpu
