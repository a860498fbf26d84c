// Spells out the parts of kernels/map.tc and kernels/reduce.tc that depend on the number of operands. Port 2 becomes
// the parameters p2, p2_0, p2_1 and so on, its address and strides, and the variable v2.
#include <fmt/ranges.h>

#include <algorithm>

#include "ops/map/form.hpp"
#include "ops/sources.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"

namespace tw::ops {
namespace {

/// In which an old value and a new one are added.
DType sum_type(DType old_type, DType new_type) {
  if (!is_float(old_type) && !is_float(new_type)) return i64;
  const auto fits_float = [](DType type) { return type == f32 || size_of(type) < 4; };
  return fits_float(old_type) && fits_float(new_type) ? f32 : f64;
}

class SourceWriter {
 public:
  explicit SourceWriter(const Form& form) : form_(form), first_reduced_(form.rank - form.fold.reduced_rank) {}

  std::string parameters() const {
    std::vector<std::string> list = {"float minus_zero"};
    for (int i = 0; i < count(form_.ports); ++i) {
      const PortForm& port = form_.ports[i];
      const bool promises = port.is_aligned && !form_.peels;
      if (port.role == Role::Number) list.push_back(fmt::format("{} v{}", name_of(port.dtype), i));
      if (port.role == Role::Index) list.push_back(fmt::format("long p{}", i));
      if (port.role == Role::Input || port.role >= Role::Output) {
        list.push_back(fmt::format("{}* p{}{}{}", name_of(port.dtype), i, promises ? " __aligned(16)" : "",
                                   port.role != Role::Input && !form_.has_aliases ? " __noalias" : ""));
      }
      const std::string multiple = promises ? fmt::format(" __multipleof({})", kVectorBytes / size_of(port.dtype)) : "";
      for (int axis = 0; axis < form_.rank; ++axis) {
        if (port.steps[axis] == Step::Any) list.push_back(fmt::format("long p{}_{}{}", i, axis, multiple));
      }
    }
    return fmt::to_string(fmt::join(list, ", "));
  }

  std::string reads() const {
    std::string text;
    for (int i = 0; i < count(form_.ports); ++i) {
      const PortForm& port = form_.ports[i];
      if (port.role == Role::Unread) text += fmt::format("{} v{} = 0; ", name_of(port.dtype), i);
      if (port.role == Role::Input) text += fmt::format("auto v{} = {}; ", i, place(i));
      if (port.role == Role::Index) text += index(i);
    }
    return text;
  }

  std::string writes() const {
    std::string text;
    int output = 0;
    for (int i = 0; i < count(form_.ports); ++i) {
      const PortForm& port = form_.ports[i];
      if (port.role < Role::Output) continue;
      std::string value = value_of(port.formula, output++);
      if (port.role == Role::Accumulated) {
        const DType given = port.formula.expression != nullptr ? port.formula.expression->type : form_.fold.accumulator;
        value = fmt::format("({0}){1} + ({0}){2}", name_of(sum_type(port.dtype, given)), place(i), value);
      }
      text += fmt::format("{} = {}; ", place(i), value);
    }
    return text;
  }

  std::string value_of(const Formula& formula, int output) const {
    if (formula.expression == nullptr) return std::string(formula.text);
    std::vector<std::string> arguments = {"minus_zero"};
    for (int i = 0; i < count(formula.expression->reads); ++i) arguments.push_back(fmt::format("v{}", i));
    return fmt::format("{}({})", function_name(output), fmt::join(arguments, ", "));
  }

  /// The address at which this program's line of the first output starts.
  std::string first_output_line() const {
    const auto is_output = [](const PortForm& port) { return port.role >= Role::Output; };
    const auto i = static_cast<int>(std::ranges::find_if(form_.ports, is_output) - form_.ports.begin());
    return fmt::format("(p{}{})", i, offset(i, 1));
  }

 private:
  std::string coordinate(int axis) const {
    return axis < first_reduced_ ? fmt::format("c{}", axis) : fmt::format("r{}", axis - first_reduced_);
  }

  /// Empty where the coordinate is always in range.
  std::string_view bound(int axis) const {
    if (axis >= first_reduced_) return form_.walk == Walk::Flat || axis == first_reduced_ ? "is_term" : "";
    if (form_.walk == Walk::Flat || axis == 0) return "is_live";
    return axis == 1 && form_.fold.kind.empty() && form_.tile.rows > 1 ? "is_live_row" : "";
  }

  std::string offset(int i, int first_axis) const {
    std::string text;
    for (int axis = first_axis; axis < form_.rank; ++axis) {
      const Step step = form_.ports[i].steps[axis];
      if (step != Step::Zero) text += " + " + coordinate(axis);
      if (step == Step::Two) text += " * 2";
      if (step == Step::Any) text += fmt::format(" * p{}_{}", i, axis);
    }
    return text;
  }

  /// The part that differs within a tile is worked out in the index's own type, which may be narrower than a long.
  std::string index(int i) const {
    const Step step = form_.ports[i].steps[first_reduced_];
    const std::string stride =
        step == Step::Any ? fmt::format("p{}_{}", i, first_reduced_) : std::to_string(static_cast<int>(step));
    return fmt::format("auto index = (TW_SECOND)(p{}{}) + narrow_r0 * (TW_SECOND){}; ", i,
                       offset(i, first_reduced_ + 1), stride);
  }

  /// It has only the axes along which the port moves, so what is broadcast is read once.
  std::string place(int i) const {
    const PortForm& port = form_.ports[i];
    std::vector<std::string_view> mask;
    for (int axis = 0; axis < form_.rank; ++axis) {
      const std::string_view name = port.steps[axis] == Step::Zero ? "" : bound(axis);
      if (!name.empty() && std::ranges::count(mask, name) == 0) mask.push_back(name);
    }
    std::string address = fmt::format("p{}{}", i, offset(i, 0));
    if (form_.peels && port.is_aligned) address = fmt::format("on_vector(p{}{} + first) + lane", i, offset(i, 1));
    if (form_.fold.splits && port.role >= Role::Output) address += " + split * results";
    return mask.empty() ? fmt::format("*({})", address) : fmt::format("*?({})({})", fmt::join(mask, " && "), address);
  }

  const Form& form_;
  int first_reduced_;
};

Constants constants_of(const Form& form) {
  const SourceWriter writer(form);
  const FoldForm& fold = form.fold;
  Constants constants = {{"TW_OPERANDS", writer.parameters()},  {"TW_READ_INPUTS", writer.reads()},
                         {"TW_WRITE_OUTPUTS", writer.writes()}, {"TW_RANK", form.rank - fold.reduced_rank},
                         {"TW_ROWS", form.tile.rows},           {"TW_COLUMNS", form.tile.columns},
                         {"TW_FLAT", form.walk == Walk::Flat}};
  if (form.peels) constants.push_back({"TW_PEELED_LINE", writer.first_output_line()});
  if (fold.kind.empty()) return constants;
  constants.insert(constants.end(), {{"TW_KIND", std::string(fold.kind)},
                                     {"TW_TERM", writer.value_of(fold.term, 0)},
                                     {"TW_FIRST", fold.accumulator},
                                     {"TW_SECOND", fold.second},
                                     {"TW_MERGES", fold.merges},
                                     {"TW_ALONG_COLUMNS", fold.along_columns},
                                     {"TW_HAS_UNMASKED_STEPS", fold.has_unmasked_steps},
                                     {"TW_INDEX_RISES", fold.index_rises},
                                     {"TW_REDUCED_RANK", fold.reduced_rank}});
  return constants;
}

}  // namespace

Kernel make_kernel(const Form& form, std::string_view functions) {
  std::string generated = fmt::format("{}\n", functions);
  if (form.fold.term.expression != nullptr) generated += form.fold.term.expression->function;
  for (const PortForm& port : form.ports) {
    if (port.formula.expression != nullptr) generated += port.formula.expression->function + '\n';
  }
  const bool is_map = form.fold.kind.empty();
  return library_kernel({.file = is_map ? "map.tc" : "reduce.tc",
                         .name = is_map ? "tw_map" : "tw_reduce",
                         .constants = constants_of(form),
                         .generated = std::move(generated),
                         .num_warps = form.tile.warps,
                         .fuse_multiply_add = functions.empty(),
                         .assumes_nothing = true,
                         .is_sequel = form.fold.is_sequel});
}

}  // namespace tw::ops
