// With its operands packed, a few rows of a stay in the first-level cache while the panels of b stream past them.
#include <algorithm>

#include "cpu/amx.hpp"
#include "cpu/dot_plan.hpp"
#include "cpu/inner_products.hpp"
#include "cpu/lookahead.hpp"
#include "cpu/nest.hpp"
#include "cpu/roots.hpp"
#include "cpu/words.hpp"

namespace tw::cpu {
namespace {

using namespace ir;

/// A short tile often holds a single row, so it gets a micro-kernel for few.
constexpr int kShortTile = 32;
constexpr int kFewRows = 2;

class Dot {
 public:
  Dot(Kernel& kernel, const Op& op) : kernel_(kernel), op_(op), plan_(kernel, op) {}

  void emit() {
    const Value* addend = op_.operands[2];
    const Buffer* published = kernel_.buffer_of(addend);
    const bool in_place = published != nullptr && can_overwrite(addend);
    d_ = in_place ? *published : kernel_.home_for(op_.result());
    c_ = published != nullptr ? *published : d_;
    reads_c_ = constant_bits(addend) != Bits{0};
    if (reads_c_ && published == nullptr) Fill(kernel_, nullptr, addend, d_).emit();

    const std::int64_t mark = kernel_.scratch_mark();
    if (plan_.form == DotForm::InnerProducts) {
      emit_inner_products(kernel_, plan_, reads_c_ ? &c_ : nullptr, d_);
    } else if (plan_.form == DotForm::InnerProductsOfWords) {
      emit_inner_products_of_words(kernel_, plan_, reads_c_ ? &c_ : nullptr, d_);
    } else {
      a_ = pack_operand(kernel_, plan_, 0);
      b_ = pack_operand(kernel_, plan_, 1);
      if (plan_.flips_signs()) measure_excess();
      multiply();
    }
    kernel_.release_scratch(mark);
    kernel_.publish(op_.result(), d_);
    kernel_.remarks.push_back(
        {op_.loc, fmt::format("dot: {}{}{}", description(), plan_.notes, in_place ? "; accumulates in place" : "")});
  }

 private:
  std::string description() const {
    const std::string_view type = name_of(plan_.multiplied_type());
    if (plan_.form != DotForm::Vectors && plan_.form != DotForm::Tiles)
      return fmt::format("{} as inner products", type);
    return fmt::format("{} x {} {} in {}", plan_.block.rows, plan_.panel(), type,
                       plan_.form == DotForm::Tiles ? "AMX tiles" : "registers");
  }

  bool can_overwrite(const Value* tile) const {
    if (!kernel_.uses.has_one_use(tile) || block_of(tile) != op_.parent) return false;
    if (tile->def == nullptr) return tile->owner->parent->kind == OpKind::For;
    return tile->def->kind == OpKind::Dot || is_control_flow(*tile->def);
  }

  /// With its signs flipped, every row of a gains what a row of zeros now gives.
  void measure_excess() {
    const int columns = round_up(plan_.shape.back(), plan_.panel());
    excess_ = kernel_.allocate(Type{i32, plan_.row_axis > 0 ? Shape{plan_.shape[0], 1, columns} : Shape{1, columns}});
    const std::string zeros = kernel_.fresh_name("zeros");
    kernel_.code.line("static const u32 {} = {};", zeros, kSignBits);
    const std::string function = define_micro_kernel(kernel_, {.operand = plan_.multiplied_type(),
                                                               .result = i32,
                                                               .rows = 1,
                                                               .columns = plan_.panel(),
                                                               .b_stride = plan_.panel()});
    plan_.loop(kernel_, "1", 1, plan_.columns, plan_.panel(), [&](Body& body) {
      const Expr panel = body.address(b_, plan_.point("0", "column"));
      body.row().line("{}((u64)&{}, {}, 0, {}, {});", function, zeros, panel.text,
                      body.address(excess_, plan_.point("0", "column")).text, plan_.steps);
    });
  }

  /// The function for the block at `row` and `column`: the last ones may be smaller.
  std::string micro_kernel() {
    const auto with_rows = [&](int rows) {
      return function_for_block("column", plan_.shape.back(), plan_.panel(), [&](int columns) {
        const int b_bytes = op_.operands[1]->type.size() * size_of(plan_.type) / plan_.in_word;
        const MicroKernel shape{.operand = plan_.multiplied_type(),
                                .result = d_.type,
                                .rows = rows,
                                .columns = columns,
                                .a_stride = a_.strides[plan_.row_axis],
                                .a_step = a_.strides.back(),
                                .b_stride = b_.strides[plan_.row_axis],
                                .c_stride = d_.strides[plan_.row_axis],
                                .reads_c = reads_c_,
                                .streams = b_bytes > kSmallOperandBytes,
                                .has_excess = plan_.flips_signs()};
        return plan_.form == DotForm::Tiles ? define_tile_kernel(kernel_, shape, narrowest_type(op_.operands[0]))
                                            : define_micro_kernel(kernel_, shape);
      });
    };
    const int height = plan_.shape[plan_.row_axis];
    const std::string usual = function_for_block("row", height, plan_.block.rows, with_rows);
    const bool may_have_few = plan_.form == DotForm::Vectors && plan_.rows != std::to_string(height) &&
                              kFewRows < height && height <= kShortTile;
    return may_have_few ? fmt::format("({} > {} ? {} : {})", plan_.rows, kFewRows, usual, with_rows(kFewRows)) : usual;
  }

  /// Fetches one block's share of what the loop round the dot loads in its next iteration, if there is one.
  void prefetch_share(Code& code, const Stream& stream, const std::string& blocks_done) {
    const std::int64_t blocks = plan_.batches() * ceil_div(plan_.shape[plan_.row_axis], plan_.block.rows) *
                                ceil_div(plan_.shape.back(), plan_.panel());
    const Op& loop = *op_.parent->parent;
    code.line("if ({} + 1 < {}) {{", Kernel::name_of(op_.parent->args[0]),
              Body(kernel_).value(loop.operands[0], {}).text);
    stream.prefetch_share(kernel_, code, blocks_done, blocks);
    code.close();
  }

  void multiply() {
    const std::vector<Stream> streams = claim_streams(kernel_, op_, [&](const Stream& stream) {
      return op_.parent->parent != nullptr && stream.access->kind == OpKind::Load &&
             kernel_.precedes(*stream.access, op_);
    });
    const std::string blocks = kernel_.fresh_name("blocks");
    if (!streams.empty()) kernel_.code.line("u64 {} = 0;", blocks);
    plan_.loop(kernel_, plan_.rows, plan_.block.rows, plan_.columns, plan_.panel(), [&](Body& body) {
      for (const Stream& stream : streams) prefetch_share(body.row(), stream, blocks);
      if (!streams.empty()) body.row().line("++{};", blocks);
      std::vector<std::string> arguments = {body.address(a_, plan_.point("row", "0")).text,
                                            body.address(b_, plan_.point("0", "column")).text,
                                            body.address(c_, plan_.point("row", "column")).text,
                                            body.address(d_, plan_.point("row", "column")).text, plan_.steps};
      if (plan_.flips_signs()) arguments.push_back(body.address(excess_, plan_.point("0", "column")).text);
      body.row().line("{}({});", micro_kernel(), join(arguments, ", "));
    });
  }

  Kernel& kernel_;
  const Op& op_;
  DotPlan plan_;
  Buffer a_;
  Buffer b_;
  Buffer c_;
  Buffer d_;
  Buffer excess_;
  bool reads_c_ = true;
};

}  // namespace

void emit_dot(Kernel& kernel, const Op& op) { Dot(kernel, op).emit(); }

}  // namespace tw::cpu
