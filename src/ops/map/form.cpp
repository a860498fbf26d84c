#include "ops/map/form.hpp"

#include "runtime/plans/operands.hpp"
#include "support/report.hpp"

namespace tw::ops {

Form general_form(const Space& space) {
  Form form{.rank = space.rank};
  form.ports.reserve(space.ports.size());
  for (const Port& port : space.ports) {
    PortForm& known =
        form.ports.emplace_back(PortForm{.role = port.role, .dtype = port.dtype, .formula = port.formula});
    for (int axis = 0; axis < space.rank && port.role > Role::Number; ++axis) {
      const bool lacks_axis = space.axes[axis].is_reduced ? port.is_output() : port.role == Role::Index;
      known.steps[axis] = lacks_axis ? Step::Zero : Step::Any;
    }
  }
  return form;
}

std::string function_name(int output) { return "tw_output_" + std::to_string(output); }

void append_extents(std::vector<Arg>& args, const Space& space, int first, int end) {
  for (int axis = first; axis < first + Dims::kMaxRank; ++axis)
    args.emplace_back(axis < end ? space.axes[axis].extent : 1);
}

void launch_form(const Stream& stream, const Form& form, const Space& space, std::string_view functions,
                 const Grid& grid, std::vector<Arg> args) {
  args.reserve(args.size() + 1 + space.ports.size() * (1 + space.rank));
  args.emplace_back(kMinusZero);
  for (std::size_t i = 0; i < space.ports.size(); ++i) {
    const Port& port = space.ports[i];
    if (port.role == Role::Number) args.push_back(runtime::number_argument(*port.number));
    if (port.role == Role::Index) args.emplace_back(port.offset);
    if (port.tensor != nullptr) args.emplace_back(*port.tensor, port.offset);
    for (int axis = 0; axis < space.rank; ++axis) {
      if (form.ports[i].steps[axis] == Step::Any) args.emplace_back(port.strides[axis]);
    }
  }
  if (args.size() > runtime::kMaxParameters) {
    refuse("there are too many operands: with their strides, these {} need {} arguments, and the limit is {}",
           space.ports.size(), args.size(), runtime::kMaxParameters);
  }
  make_kernel(form, functions).launch(stream, grid, args);
}

}  // namespace tw::ops
