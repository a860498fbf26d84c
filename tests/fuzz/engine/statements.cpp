#include "fuzz/engine/general.hpp"

namespace tw::fuzz {
namespace {

constexpr int kMaxTrips = 4;
constexpr int kMaxNesting = 2;

std::string dereference(const std::string& pointers, const std::string& mask) {
  return mask.empty() ? fmt::format("*({})", pointers) : fmt::format("*?({})({})", mask, pointers);
}

}  // namespace

void General::write() {
  Sample& sample = draft_.sample;
  sample.options.num_warps = choices_.pick({1, 0, 0, 0, 0, 2, 2, 4, 4, 4, 8, 8, 3, 16, 32});
  if (sample.options.num_warps <= 4) sample.options.num_blocks = choices_.pick({0, 0, 0, 0, 2, 2, 4, 8});
  sample.grid = choices_.pick<GridSize>({{1, 1, 1}, {1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}, {1, 2, 2}});
  for (int axis = 0; axis < 3; ++axis) {
    if (sample.grid[axis] > 1)
      indices_.push_back({fmt::format("get_program_id({})", axis), {0, sample.grid[axis] - 1}});
  }
  extents_ = {choices_.pick({2, 1, 3, 4, 4, 5, 8, 8, 16}), choices_.pick({4, 7, 8, 12, 16, 16, 24, 32, 32, 33}),
              choices_.pick({8, 16, 17, 32, 48, 64, 64, 100, 128, 256, 512, 1000, 2048})};
  if (!choices_.chance(3)) return scope(2, 6);
  // Only tiles as large as these change layout in several rounds.
  max_elements_ = 16384;
  extents_ = {choices_.pick({64, 4}), choices_.pick({128, 100}), choices_.pick({128, 256})};
  sample.grid = {1, 1, 1};
  indices_.clear();
  nesting_ = kMaxNesting;
  scope(1, 2);
}

/// Variables are stored as their scope ends, so that few computations go unobserved.
void General::scope(int least, int most, const std::function<void()>& first) {
  const std::size_t outer_variables = variables_.size();
  const std::size_t outer_indices = indices_.size();
  if (first) first();
  choices_.several(least, most, [&] { statement(); });
  choices_.several(nesting_ == 0 ? 2 : 0, nesting_ == 0 ? 4 : 1, [&] {
    if (const Variable* chosen = any_variable()) {
      const Variable variable = *chosen;
      store(variable, draft_.buffer("out", variable.type, Contents::Arbitrary, true, skew()));
    }
  });
  variables_.resize(outer_variables);
  indices_.resize(outer_indices);
}

void General::statement() {
  const int nests = nesting_ < kMaxNesting ? 1 : 0;
  const int speaks = draft_.sample.grid == GridSize{1, 1, 1} ? 1 : 0;
  const int assigns = variables_.empty() ? 0 : 4 + 12 * nesting_;
  switch (choices_.weighted({14, 8, assigns, 1, 2, 1, 3 * nests, 4 * nests, 2 * nests, nesting_ > 0 ? 3 : 0, speaks})) {
    case 0: {
      const DType type = any_type();
      const Shape shape = any_shape();
      const std::string initializer = value(type, shape);
      const Variable variable = declare(type, shape, initializer);
      return store(variable, private_buffer(type));
    }
    case 1: {
      const DType type = any_type();
      named(type, any_shape());
      return;
    }
    case 2: return assignment();
    case 3: return approximate_store();
    case 4: return atomic();
    case 5: return choices_.chance(50) ? locked_update() : draft_.line("__debug_barrier();");
    case 6: return branch();
    case 7: return loop();
    case 8: return pointer_loop();
    case 9: return jump();
    default: return message();
  }
}

void General::assignment() {
  const Variable target = *any_variable();
  const std::string_view symbol = target.type == boolean ? "" : choices_.pick({"", "+", "+", "-", "*"});
  draft_.line("{} {}= {};", target.name, symbol, loose_value(target.type, target.shape));
}

void General::store(const Variable& stored, const Pointer& target) {
  const Place to = place(target, stored.shape, true);
  draft_.line("{} {}= {};", dereference(to.pointers, to.mask), choices_.chance(10) ? "+" : "", stored.name);
}

/// Nothing reads these results, so their errors cannot grow.
void General::approximate_store() {
  const DType type = choices_.pick({f32, f32, f64});
  const Shape shape = any_shape();
  const std::string x = declare(type, shape, whole(type, shape) + " * 0.75f").name;
  const std::string_view formula = choices_.pick({"exp({0})", "log({0} + 3)", "1 / ({0} + 3)", "{0} / ({1} + 5)",
                                                  "tanh({0})", "rsqrt({0} + 3)", "exp2({0})", "sin({0})", "erf({0})"});
  const std::string divisor = declare(type, {}, whole(type, {})).name;
  const Pointer target = draft_.buffer("near", type, Contents::Approximate, true, skew());
  const Place to = place(target, shape, true);
  draft_.line("{} = {};", dereference(to.pointers, to.mask), fmt::format(fmt::runtime(formula), x, divisor));
}

void General::atomic() {
  const DType type = choices_.pick({i32, u32, i64, u64, f32, f64, f16, bf16});
  const Shape shape = any_shape();
  const std::string_view kind = is_narrow_float(type) ? "add"
                                : is_float(type)      ? choices_.pick({"add", "add", "min", "max"})
                                                 : choices_.pick({"add", "min", "max", "and", "or", "xor", "xchg"});
  // Where the order can show, in a result or in the rounding of a narrow sum, each address has one writer.
  const bool is_alone = choices_.chance(40) || is_narrow_float(type) || kind == "xchg";
  const Pointer target = is_alone && is_integer(type) ? private_buffer(type)
                                                      : draft_.buffer("sum", type, Contents::Whole, is_alone, skew());
  draft_.sample.has_open_zeros |= is_float(type);
  const std::string operand = named(type, shape, true);
  const Place to = place(target, shape, is_alone);
  const char* order = choices_.pick({"", "", R"(, "relaxed", "sys")", R"(, "acq_rel")"});
  const std::string call =
      fmt::format("atomic_{}({}, {}{}{}{})", kind, to.pointers, operand, to.mask.empty() ? "" : ", ", to.mask, order);
  if (is_alone) {
    declare(type, shape, call);
  } else {
    draft_.line("{};", call);
  }
}

void General::locked_update() {
  const Shape shape = any_shape();
  const std::string term = named(i32, shape);
  const Pointer lock = draft_.buffer("lock", i32, Contents::Zeros);
  const Place total = place(draft_.buffer("total", i32, Contents::Arbitrary, false, skew()), shape, true);
  draft_.line("while (atomic_cas({}, 0, 1) != 0) {{}}", lock.name);
  draft_.line("{} += {};", dereference(total.pointers, total.mask), term);
  draft_.line("atomic_xchg({}, 0);", lock.name);
}

void General::branch() {
  const std::string condition = value(boolean, {});
  ++nesting_;
  draft_.block(fmt::format("if ({})", condition), [&] { scope(1, 3); });
  if (choices_.chance(50)) draft_.block("else", [&] { scope(1, 2); });
  --nesting_;
}

void General::loop_body(const Index& counter, const std::function<void()>& first) {
  ++nesting_;
  ++loops_;
  scope(1, 3, [&] {
    indices_.push_back(counter);
    if (first) first();
  });
  --loops_;
  --nesting_;
}

void General::loop() {
  const std::string i = draft_.fresh_name("i");
  const int trips = choices_.pick({2, 1, 3, kMaxTrips, 0});
  const int form = choices_.weighted({4, 2, 2, 2});
  if (form == 2) {
    draft_.line("int {}_end = {} & 3;", i, value(i32, {}));
    return draft_.block(fmt::format("for (int {0} = 0; {0} < {0}_end; ++{0})", i), [&] { loop_body({i, {0, 2}}); });
  }
  if (form == 3) {
    const Variable* flag = any_variable();
    const std::string also = flag != nullptr && flag->shape.empty() ? fmt::format(" && {} != 1", flag->name) : "";
    draft_.line("int {} = 0;", i);
    return draft_.block(fmt::format("while ({} < {}{})", i, draft_.integer(trips), also), [&] {
      draft_.line("{}++;", i);
      loop_body({i, {1, std::max(trips, 1)}});
    });
  }
  const int start = choices_.pick({0, 0, 1, -3});
  const int step = choices_.pick({1, 1, 2, 16}) * (form == 1 ? -1 : 1);
  const bool is_inclusive = choices_.chance(25);
  const int last = start + (trips - 1) * step;
  const std::string first = draft_.integer(start);
  const std::string bound = draft_.integer(is_inclusive ? last : last + (form == 1 ? -1 : 1));
  const std::string stride = draft_.integer(step);
  const DType type = choices_.pick({i32, i32, i32, i32, i64, i16});
  const std::string head = fmt::format("for ({6} {0} = {1}; {0} {2}{3} {4}; {0} += {5})", i, first,
                                       form == 1 ? ">" : "<", is_inclusive ? "=" : "", bound, stride, spelling(type));
  draft_.block(head, [&] { loop_body({i, Range{start, start} + Range{0, std::max(trips - 1, 0)} * step}); });
}

/// A loop that carries a tile of pointers.
void General::pointer_loop() {
  const DType type = any_type();
  const Shape shape = any_shape();
  const Pointer buffer = private_buffer(type);
  const Place start = place(buffer, shape, true);
  const int trips = choices_.between(1, kMaxTrips);
  const int step = choices_.pick({start.offsets.span(), start.offsets.span(), 1, 16, -start.offsets.span()});
  draft_.reach(buffer, start.offsets + Range{0, trips - 1} * step);
  const std::string pointers = draft_.fresh_name("p");
  const std::string mask = start.mask.empty() ? "" : pointers + "_mask";
  draft_.line("{}* {}{} = {};", spelling(type), pointers, brackets(shape), start.pointers);
  if (!mask.empty()) draft_.line("bool {}{} = {};", mask, brackets(shape), start.mask);
  const bool starts_again = choices_.chance(25);
  if (starts_again) draft_.line("auto {0}_start = {0};", pointers);
  const std::string carried = named(type, shape);
  const std::string i = draft_.fresh_name("i");
  const std::string bound = draft_.integer(trips);
  const std::string head = fmt::format("for (int {0} = 0; {0} < {1}; {0}++)", i, bound);
  draft_.block(head, [&] {
    loop_body({i, {0, trips - 1}}, [&] {
      draft_.line("{} += {};", carried, declare(type, shape, dereference(pointers, mask)).name);
      if (choices_.chance(40)) draft_.line("{} = {};", dereference(pointers, mask), carried);
    });
    draft_.line("{} += {};", pointers, draft_.integer(step));
    if (starts_again) draft_.line("if ({0} == 1) {1} = {1}_start;", i, pointers);
  });
  store({carried, type, shape}, private_buffer(type));
}

void General::jump() {
  const std::string_view word = loops_ > 0 ? choices_.pick({"break", "continue", "break", "return"}) : "return";
  draft_.line("if ({}) {};", value(boolean, {}), word);
}

}  // namespace tw::fuzz
