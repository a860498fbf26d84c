#include "fuzz/engine/products.hpp"

#include <deque>

#include "ir/ir.hpp"

namespace tw::fuzz {
namespace {

/// Keeps the interpreter's time for one program in milliseconds.
constexpr std::int64_t kMaxMultiplies = 6 << 20;

class Product {
 public:
  explicit Product(Draft& draft) : draft_(draft), choices_(draft.choices) {}

  void write() {
    choices_.nested([&] { choose_problem(); });
    CodegenOptions& options = draft_.sample.options;
    options.num_warps = choices_.pick({0, 0, 0, 0, 4, 4, 8, 8, 1, 2, 16});
    options.num_stages = choices_.pick({0, 0, 0, 1, 2, 3, 4, 6});
    options.force_sm80_path = choices_.chance(10);
    options.path_of_arch = choices_.pick({0, 0, 0, 0, 0, 0, 0, 89, 100, 120});
    if (choices_.chance(60)) options.schedule = choices_.between(kUsualSchedule, kLastSchedule);
    draft_.sample.has_open_zeros = true;
    if (choices_.chance(6)) return write_flat_loop();
    for_each_tile([&] { write_tile(); });
  }

 private:
  enum class Form : std::uint8_t { Plain, SecondPair, SharedFactor, Attention, StoresAhead };
  enum class Walk : std::uint8_t { Offsets, Steps, TwoLoops, While, Backwards, Table };

  Shape tile_shape() const { return {m_.tile, n_.tile}; }

  std::string times(const std::string& a, const std::string& b) const { return product(a, b, allows_tf32_); }

  int extent_for(int tile, int tiles) {
    const int cut = choices_.pick({0, 0, 0, 16, 8, 3, tile - 1});
    return tiles == 0 ? 0 : tiles * tile - cut % tile;
  }

  void choose_problem() {
    type_ = choices_.pick({f16, f16, f16, f16, bf16, bf16, bf16, f32, f32, i8, i8, u8, e4m3, e5m2, f64});
    allows_tf32_ = choices_.chance(50) && type_ == f32;
    sum_ = ir::dot_result(type_);
    form_ = static_cast<Form>(choices_.weighted({12, 2, 2, 3, 1}));
    walk_ = static_cast<Walk>(choices_.weighted({12, 6, 2, 2, 1, 2}));
    m_.tile = choices_.pick({16, 32, 64, 64, 64, 128, 128, 128, 256, 48, 192, 80});
    n_.tile = choices_.pick({16, 32, 64, 64, 64, 128, 128, 256, 24, 96});
    k_.tile = choices_.pick({16, 32, 32, 64, 64, 64, 128, 48});
    // Only large stages and an even number of programs make blocks share their loads.
    const bool invites_pairs = choices_.chance(20) && size_of(type_) == 2;
    if (invites_pairs) {
      m_.tile = n_.tile = 128;
      k_.tile = 64;
    }
    const int widest = (form_ == Form::Plain ? 32768 : 16384) / (size_of(type_) >= 4 ? size_of(type_) : 1);
    while (m_.tile * n_.tile > widest) (m_.tile > n_.tile ? m_.tile : n_.tile) /= 2;
    while (k_.tile * size_of(type_) > 256) k_.tile /= 2;

    std::array tiles = {choices_.pick({1, 2, 2, 3, 4}), choices_.pick({1, 1, 2, 3}),
                        choices_.pick({1, 2, 3, 3, 5, 7, 9, 0})};
    int& batches = draft_.sample.grid[2];
    batches = choices_.chance(20) ? 2 : 1;
    if (form_ == Form::StoresAhead) tiles[1] = 1;
    const auto multiplies = [&] {
      return std::int64_t{m_.tile} * n_.tile * k_.tile * tiles[0] * tiles[1] * tiles[2] * batches;
    };
    for (int turn = 0; multiplies() > kMaxMultiplies && turn < 12; ++turn) {
      int& shrunk = tiles[(turn + 1) % 3];
      shrunk -= shrunk > (turn % 3 == 1 ? 3 : 1) ? 1 : 0;
    }
    if (invites_pairs) tiles = {choices_.pick({2, 2, 4}), form_ == Form::StoresAhead ? 1 : choices_.pick({1, 1, 2}), 3};
    Axis* axes[] = {&m_, &n_, &k_};
    for (int i = 0; i < 3; ++i) {
      axes[i]->index = std::string(1, "mnk"[i]);
      axes[i]->extent = extent_for(axes[i]->tile, tiles[i]);
      axes[i]->limit = draft_.integer(axes[i]->extent, std::string(1, "MNK"[i]));
    }
    if (batches > 1) batch_ = "get_program_id(2)";
  }

  void for_each_tile(const std::function<void()>& body) {
    GridSize& grid = draft_.sample.grid;
    const int rows = ceil_div(m_.extent, m_.tile);
    const int columns = ceil_div(n_.extent, n_.tile);
    const std::string across = fmt::format("(({} + {}) / {})", n_.limit, n_.tile - 1, n_.tile);
    const auto at = [&](const std::string& row, const std::string& column) {
      if (choices_.chance(5)) draft_.line("if ({} == {}) return;", row, draft_.integer(1));
      draft_.line("int m[{0}] = {1} * {0} + 0 ... {0};", m_.tile, row);
      draft_.line("int n[{0}] = {1} * {0} + 0 ... {0};", n_.tile, column);
      body();
    };
    switch (choices_.weighted({8, 8, 2, 1, 2})) {
      case 0: grid = {rows, columns, grid[2]}; return at("get_program_id(0)", "get_program_id(1)");
      case 1: grid[0] = rows * columns; return at("get_program_id(0) / " + across, "get_program_id(0) % " + across);
      case 2:
        grid[0] = rows;
        return draft_.block(fmt::format("for (int j = 0; j < {}; j++)", across), [&] { at("get_program_id(0)", "j"); });
      case 3: {
        const std::string next =
            fmt::format("atomic_add({}, 1)", draft_.buffer("queue", i32, Contents::Zeros, true).name);
        return draft_.block(
            fmt::format("for (int t = {0}; t < {1}; t = {0})", next, draft_.integer(rows * columns, "tiles")),
            [&] { at("t / " + across, "t % " + across); });
      }
      default:
        grid[0] = choices_.between(1, 3);
        return draft_.block(fmt::format("for (int t = get_program_id(0); t < {}; t += get_num_programs(0))",
                                        draft_.integer(rows * columns, "tiles")),
                            [&] { at("t / " + across, "t % " + across); });
    }
  }

  /// One loop over both the tiles and k, which sets its indices and stores its sums in branches.
  void write_flat_loop() {
    const int columns = ceil_div(n_.extent, n_.tile);
    const int tiles = ceil_div(m_.extent, m_.tile) * columns;
    const std::string steps = draft_.integer(k_.padded() / k_.tile, "steps");
    draft_.sample.grid[0] = choices_.between(1, std::min(tiles, 2));
    walk_ = Walk::Table;
    Matrix& a = factor("a", m_, k_, 1);
    Matrix& b = factor("b", k_, n_, 0);
    Matrix c(draft_, "c", sum_, Matrix::Role::Owned, {m_, n_}, -1, batch_);
    draft_.line("int m[{0}] = 0 ... {0}, n[{1}] = 0 ... {1};", m_.tile, n_.tile);
    draft_.line("int t = get_program_id(0) - get_num_programs(0), step = -1;");
    draft_.line("{} acc{} = 0;", spelling(sum_), brackets(tile_shape()));
    const std::string own = fmt::format("({} - 1 - t) / get_num_programs(0)", tiles);
    draft_.line("int trips = {} * ({});", steps, own);
    draft_.block("for (int i = 0; i < trips; i++)", [&] {
      draft_.line("step = step == {} - 1 ? 0 : step + 1;", steps);
      draft_.block("if (step == 0)", [&] {
        draft_.line("t += get_num_programs(0);");
        draft_.line("m = t / {0} * {1} + 0 ... {1};", columns, m_.tile);
        draft_.line("n = t % {0} * {1} + 0 ... {1};", columns, n_.tile);
        if (choices_.chance(30)) draft_.line("m = min(m, {});", draft_.integer(m_.padded() - 1));
      });
      draft_.line("int k[{0}] = step * {0} + 0 ... {0};", k_.tile);
      const std::string left = loaded(a, m_, k_);
      draft_.line("acc += {};", times(left, loaded(b, k_, n_)));
      draft_.block(fmt::format("if (step == {} - 1)", steps), [&] {
        write_result(c, sum_);
        draft_.line("acc = 0;");
      });
    });
  }

  /// Adds a factor up beside its dot, which reads its stage at another time.
  void add_up(const std::string& total, const std::string& tile) {
    if (!total.empty()) draft_.line("{} += {};", total, tile);
  }

  /// Declares a sum of factors now and then, and returns its name.
  std::string declare_total(const Shape& shape) {
    if (!choices_.chance(12)) return "";
    draft_.line("{} total{} = 0;", spelling(sum_), brackets(shape));
    return "total";
  }

  /// A factor that the loop walks along axis `moving`. It may be stored in another type and converted after loading.
  Matrix& factor(std::string_view name, const Axis& rows, const Axis& columns, int moving, bool is_written = false) {
    const DType stored = choices_.chance(12) && is_float(type_) ? choices_.pick({i8, e4m3, f32}) : type_;
    Matrix& matrix =
        factors_.emplace_back(draft_, name, stored, is_written ? Matrix::Role::Owned : Matrix::Role::Factor,
                              std::array{rows, columns}, moving, is_written || choices_.chance(80) ? batch_ : "");
    if (walk_ < Walk::Backwards) matrix.prepare(moving, fmt::format("(0 ... {})", k_.tile));
    return matrix;
  }

  /// A vector along an axis, ready to broadcast on side `side` of a tile. One that `moves` differs from step to step.
  std::string vector(DType type, const Axis& axis, int side, bool moves = false) {
    const Pointer source = draft_.buffer("vector", type, Contents::Whole);
    draft_.reach(source, {0, std::max(axis.extent - 1, 0) + (moves ? 16 : 0)});
    return fmt::format("(*?({0} < {1})({2} + {0}{3})){4}", axis.index, axis.limit, source.name,
                       moves ? " + step % 5 * 4" : "", along(side, 2));
  }

  std::string loaded(Matrix& matrix, const Axis& rows, const Axis& columns) {
    const std::string tile = matrix.load(type_);
    // The tensor cores keep few bits of a sum of fp8 products, so those factors stay small.
    const int changes = is_fp8(type_) ? 0 : 1;
    switch (choices_.nested([&] { return choices_.weighted({24, changes, changes, changes}); })) {
      case 1: draft_.line("{0} = {0} + {0};", tile); break;
      case 2: draft_.line("{} *= {};", tile, vector(type_, rows, 0)); break;
      case 3: draft_.line("{} += {};", tile, vector(type_, columns, 1)); break;
      default: break;
    }
    return tile;
  }

  /// `sums` as a factor again.
  std::string squeezed(const std::string& sums, const Shape& shape) const {
    return cast(type_, shape, fmt::format("min(max({}, {}), 2)", sums, is_unsigned(type_) ? 0 : -2));
  }

  /// The end of the walk along k, which may differ from one program to the next.
  std::string end_of_k() {
    const int kind = choices_.weighted({16, 1, 1});
    if (kind == 0) return k_.limit;
    if (kind == 1) return fmt::format("min({}, (get_program_id(0) + 1) * {})", k_.limit, k_.tile);
    skipped_ = draft_.buffer("skipped", i32, Contents::Whole, true).name;
    draft_.line("int end = {} - max(*{}, 0) * {};", k_.limit, skipped_, k_.tile);
    return "end";
  }

  void over_k(const std::function<void()>& body) {
    const std::string end = choices_.nested([&] { return end_of_k(); });
    const std::string steps = fmt::format("({} + {}) / {}", end, k_.tile - 1, k_.tile);
    const auto loop = [&](const std::string& head, const std::string& first) {
      draft_.block("for (" + head + ")", [&] {
        draft_.line("int k[{0}] = {1} + 0 ... {0};", k_.tile, first);
        if (choices_.chance(3)) draft_.line("if (step > {}) break;", draft_.integer(1));
        if (choices_.chance(4)) {
          draft_.block(fmt::format("if (step != {})", draft_.integer(0)), [&] { choices_.nested(body); });
        } else {
          choices_.nested(body);
        }
        for (Matrix& matrix : factors_) matrix.advance();
      });
    };
    const std::string counted = fmt::format("int step = 0; step < {}; step++", steps);
    const std::string scaled = fmt::format("step * {}", k_.tile);
    switch (walk_) {
      case Walk::Offsets: return loop(fmt::format("int step = 0; step < {}; step += {}", end, k_.tile), "step");
      case Walk::Steps: return loop(counted, scaled);
      case Walk::TwoLoops:
        loop(fmt::format("int step = 0; step < {} / 2; step++", steps), scaled);
        return loop(fmt::format("int step = max({0} / 2, 0); step < {0}; step++", steps), scaled);
      case Walk::While:
        return loop(fmt::format("int step = 0; step < {} && step * step < {}; step++", steps, draft_.integer(50)),
                    scaled);
      case Walk::Backwards: return loop(fmt::format("int step = {} - 1; step >= 0; step--", steps), scaled);
      case Walk::Table: {
        const Pointer order = draft_.buffer("order", i32, Contents::Permutation);
        draft_.reach(order, {0, k_.padded() / k_.tile - 1});
        return loop(counted, fmt::format("*({} + step) * {}", order.name, k_.tile));
      }
    }
  }

  /// Stores a tile where only this program writes.
  void keep(DType type, const Shape& shape, const std::string& tile) {
    const Pointer target = draft_.buffer("kept", type, Contents::Zeros, true);
    draft_.reach(target, {0, shape[0] * shape[1] - 1});
    draft_.line("*({0} + (0 ... {1})[:, newaxis] * {2} + (0 ... {2})[newaxis, :]) = {3};", target.name, shape[0],
                shape[1], tile);
  }

  void plain_loop() {
    Matrix& a = factor("a", m_, k_, 1, form_ == Form::StoresAhead);
    Matrix& b = factor("b", k_, n_, 0);
    Matrix* second_a = form_ == Form::SecondPair ? &factor("a", m_, k_, 1) : nullptr;
    Matrix* second_b = form_ == Form::SecondPair || form_ == Form::SharedFactor ? &factor("b", k_, n_, 0) : nullptr;
    if (form_ == Form::SharedFactor) draft_.line("{} gate{} = 0;", spelling(sum_), brackets(tile_shape()));
    const bool sums_rows = choices_.chance(5);
    if (sums_rows) draft_.line("{} row_sums[{}] = 0;", spelling(sum_), m_.tile);
    const std::string total = declare_total({k_.tile, n_.tile});
    over_k([&] {
      const std::string left = loaded(a, m_, k_);
      const std::string right = loaded(b, k_, n_);
      add_up(total, right);
      const std::string_view formula =
          choices_.chance(10) ? choices_.pick({"acc -= {};", "acc += 2 * {};", "acc = {} - acc;"}) : "acc += {};";
      std::string term = times(left, right);
      for (const int side : {0, 1}) {
        if (choices_.chance(10)) term = fmt::format("({}) * {}", term, vector(sum_, side == 0 ? m_ : n_, side, true));
      }
      draft_.line("{}", fmt::format(fmt::runtime(formula), term));
      if (second_b != nullptr) {
        const std::string other = second_a != nullptr ? loaded(*second_a, m_, k_) : left;
        draft_.line("{} += {};", second_a != nullptr ? "acc" : "gate", times(other, loaded(*second_b, k_, n_)));
      }
      if (sums_rows) draft_.line("row_sums += ({})[:, +];", cast(sum_, {m_.tile, k_.tile}, left));
      if (choices_.chance(3)) keep(type_, {k_.tile, n_.tile}, right);
      if (form_ == Form::StoresAhead) store_ahead(a, left);
    });
    if (!total.empty()) keep(sum_, {k_.tile, n_.tile}, total);
    if (form_ == Form::SharedFactor) draft_.line("acc -= gate;");
    if (sums_rows) draft_.line("acc += row_sums[:, newaxis];");
  }

  /// Overwrites the tile that the next step loads, through an alias, so that loading early would be wrong.
  void store_ahead(const Matrix& a, const std::string& tile) {
    draft_.line("k += {};", k_.tile);
    draft_.line("*?(m[:, newaxis] < {} && k[newaxis, :] < {})({}) = {};", m_.limit, k_.limit,
                a.addresses(draft_.alias(a.pointer(), 0).name), squeezed(tile, {m_.tile, k_.tile}));
  }

  Axis inner_axis() {
    const int side = choices_.pick({16, 32, 64, 64, 128}) / (size_of(type_) == 8 ? 2 : 1);
    draft_.line("int d[{0}] = 0 ... {0};", side);
    return {"d", std::to_string(side), side, side};
  }

  /// One dot's result is the next one's factor, and the sums change between steps.
  void attention_loop() {
    const Axis d = inner_axis();
    const std::string queries = Matrix(draft_, "q", type_, Matrix::Role::Factor, {m_, d}, 1, batch_).load(type_);
    Matrix& keys = factor("key", d, k_, 1);
    Matrix& values = factor("value", k_, n_, 0);
    const Shape scores = {m_.tile, k_.tile};
    draft_.line("{} top[{}] = -1000;", spelling(sum_), m_.tile);
    const std::string total = declare_total({d.tile, k_.tile});
    over_k([&] {
      const std::string key = loaded(keys, d, k_);
      add_up(total, key);
      draft_.line("{} s{} = {};", spelling(sum_), brackets(scores), times(queries, key));
      if (choices_.chance(10)) draft_.line("s += {};", vector(sum_, m_, 0, true));
      if (choices_.chance(40)) draft_.line("s = m[:, newaxis] >= k[newaxis, :] ? s : -9;");
      if (choices_.chance(60)) {
        draft_.line("auto higher = max(top, s[:, max]);");
        draft_.line("acc *= (higher > top ? -1 : 1)[:, newaxis];");
        draft_.line("s += 2 - higher[:, newaxis];");
        draft_.line("top = higher;");
      }
      draft_.line("acc += {};", times(squeezed("s", scores), loaded(values, k_, n_)));
    });
    if (!total.empty()) keep(sum_, {d.tile, k_.tile}, total);
  }

  void epilogue_step() {
    switch (choices_.weighted({3, 2, 2, 2, 1, n_.tile <= 128 && n_.tile * size_of(type_) <= 256 ? 2 : 0})) {
      case 0: return draft_.line("acc = max(acc, 0);");
      case 1: return draft_.line("acc += {};", vector(sum_, n_, 1));
      case 2: return draft_.line("acc *= {};", vector(sum_, m_, 0));
      case 3:
        return draft_.line("acc += {};",
                           Matrix(draft_, "r", type_, Matrix::Role::Factor, {m_, n_}, -1, batch_).load(sum_));
      case 4: return draft_.line("acc -= acc[:, max][:, newaxis];");
      default: {
        const Axis side{fmt::format("(0 ... {})", n_.tile), std::to_string(n_.tile), n_.tile, n_.tile};
        const std::string weights = Matrix(draft_, "w", type_, Matrix::Role::Factor, {side, n_}, 0, "").load(type_);
        return draft_.line("acc = {};", times(squeezed("acc", tile_shape()), weights));
      }
    }
  }

  void write_tile() {
    const DType result = choices_.chance(45) ? (is_integer(type_) ? i8 : choices_.pick({f16, bf16, type_})) : sum_;
    Matrix c(draft_, "c", result, Matrix::Role::Owned, {m_, n_}, -1, batch_);
    const int start = choices_.weighted({10, 1, 1});
    const std::string initial = start == 2 ? c.load(sum_) : std::to_string(start);
    draft_.line("{} acc{} = {};", spelling(sum_), brackets(tile_shape()), initial);
    choices_.nested([&] { form_ == Form::Attention ? attention_loop() : plain_loop(); });
    if (choices_.chance(50)) choices_.several(1, 2, [&] { epilogue_step(); });
    choices_.nested([&] { write_result(c, result); });
    // This must not overtake the read that decided the number of steps.
    if (!skipped_.empty()) draft_.line("*{} = 1;", skipped_);
  }

  void write_result(Matrix& c, DType type) {
    const std::string mask = c.mask();
    const std::string addresses = c.addresses(c.pointer().name);
    const std::string place = fmt::format("*{}({})", mask.empty() ? "" : "?(" + mask + ")", addresses);
    switch (choices_.weighted({24, 2, type == sum_ ? 2 : 0, 1, 1})) {
      case 0: draft_.line("{} = acc;", place); break;
      case 1: draft_.line("{} += acc;", place); break;
      case 2: draft_.line("atomic_add({}, acc{}{});", addresses, mask.empty() ? "" : ", ", mask); break;
      case 3: draft_.block("if (acc[max, :][max] > 0)", [&] { draft_.line("{} = acc;", place); }); break;
      default: {
        const std::string lock = draft_.buffer("lock", i32, Contents::Zeros).name;
        draft_.line("while (atomic_cas({}, 0, 1) != 0) {{}}", lock);
        draft_.line("{} += acc;", place);
        draft_.line("atomic_xchg({}, 0);", lock);
      }
    }
    const int more = choices_.weighted({20, 1, 1, 1});
    if (more == 1) keep(f32, tile_shape(), "acc");
    if (more == 2) keep(type, {n_.tile, m_.tile}, "^acc");
    if (more == 3) keep(type, tile_shape(), c.load(type));
  }

  Draft& draft_;
  Choices& choices_;
  DType type_ = f16;
  DType sum_ = f32;
  bool allows_tf32_ = false;
  Form form_ = Form::Plain;
  Walk walk_ = Walk::Offsets;
  std::string skipped_;
  Axis m_;
  Axis n_;
  Axis k_;
  std::string batch_;
  std::deque<Matrix> factors_;
};

}  // namespace

void write_product(Draft& draft) { Product(draft).write(); }

}  // namespace tw::fuzz
