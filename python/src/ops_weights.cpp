#include <nanobind/stl/string.h>

#include "ops/matrices.hpp"
#include "ops/weights/form.hpp"
#include "options.hpp"
#include "packed_weights.hpp"
#include "tilewright/experts.hpp"

namespace tw::python {

std::optional<PackedWeights> to_packed(OperatorCall& call, nb::handle value, std::string_view name) {
  constexpr std::size_t kMembers = 9;
  if (!nb::isinstance<nb::tuple>(value)) return std::nullopt;
  if (nb::len(value) != kMembers) refuse("'{}' is a tuple, but must be a tensor or a result of pack_weights", name);
  constexpr std::string_view kWanted = "a result of pack_weights";
  return PackedWeights{call.input(value[0], name),
                       call.input(value[1], name),
                       call.optional_input(value[2], name),
                       parse_weight_format(option_as<std::string>(value[3], name, kWanted)),
                       option_as<std::int64_t>(value[4], name, kWanted),
                       option_as<std::int64_t>(value[5], name, kWanted),
                       option_as<int>(value[6], name, kWanted),
                       option_as<int>(value[7], name, kWanted),
                       option_as<int>(value[8], name, kWanted)};
}

namespace {

nb::tuple pack(nb::handle format, nb::handle qweight, nb::handle qzeros, nb::handle scales, nb::handle g_idx,
               nb::handle blocks) {
  OperatorCall call;
  const WeightFormat known = parse_weight_format(option_as<std::string>(format, "format", "a string"));
  const WeightArrays arrays{call.optional_input(qweight, "qweight"), call.optional_input(qzeros, "qzeros"),
                            call.optional_input(scales, "scales"), call.optional_input(g_idx, "g_idx"),
                            call.optional_input(blocks, "blocks")};
  nb::dict made;
  made["order"] = nb::none();
  const WeightAllocator allocate = [&](std::string_view member, DType type, const Dims& shape) {
    const WithGil gil;
    const Result result = call.allocate(type, shape);
    made[to_str(member)] = result.object;
    return result.view;
  };
  std::optional<PackedWeights> packed;
  call.run([&](const Stream& stream) { packed = pack_weights(stream, known, arrays, allocate); });
  return nb::make_tuple(made["codes"], made["scales"], made["order"], format, packed->k, packed->n, packed->bits,
                        packed->group, packed->version);
}

nb::object unpack(nb::handle weights, nb::handle rows, nb::handle out_dtype) {
  OperatorCall call;
  const std::optional<PackedWeights> packed = to_packed(call, weights, "weights");
  if (!packed) refuse("'weights' must be a result of pack_weights");
  const std::optional<TensorView> chosen = call.optional_input(rows, "rows");
  ops::require_matrices(packed->codes, "weights.codes");
  const Dims shape =
      ops::with_matrix(ops::batch_of(packed->codes.shape()), chosen ? chosen->size() : packed->n, packed->k);
  const Result out = call.allocate(to_optional_dtype(out_dtype, "out_dtype").value_or(f32), shape);
  call.run([&](const Stream& stream) { unpack_weights(stream, out.view, *packed, chosen); });
  return out.object;
}

nb::tuple quantize(nb::handle x, nb::handle scale_block) {
  OperatorCall call;
  const TensorView values = call.input(x, "x");
  const int block = option_as<int>(scale_block, "scale_block", "an integer");
  ops::require_scale_block(block);
  ops::require_matrices(values, "x");
  const Result codes = call.allocate(e4m3, values.shape());
  const Result scales = call.allocate(
      f32, ops::with_matrix(ops::batch_of(values.shape()), ops::rows_of(values), cdiv(ops::columns_of(values), block)));
  call.run([&](const Stream& stream) { quantize_fp8(stream, codes.view, scales.view, values, block); });
  return nb::make_tuple(codes.object, scales.object);
}

nb::object mix_experts(nb::handle x, nb::handle w_in, nb::handle w_out, nb::handle chosen, nb::handle shares,
                       nb::handle activation, nb::handle w_in_scale, nb::handle w_out_scale, nb::handle scale_block,
                       nb::handle out) {
  OperatorCall call;
  const TensorView tokens = call.input(x, "x");
  const TensorView picks = call.input(chosen, "chosen");
  const TensorView weights = call.input(shares, "shares");
  const ExpertOptions options{
      option_as<std::string>(activation, "activation", "a string"), call.optional_input(w_in_scale, "w_in_scale"),
      call.optional_input(w_out_scale, "w_out_scale"), option_as<int>(scale_block, "scale_block", "an integer")};
  const Result y = call.output_or_new(out, tokens.dtype(), tokens.shape());
  const auto run = [&](const auto& first, const auto& second) {
    call.run([&](const Stream& stream) { experts(stream, y.view, tokens, first, second, picks, weights, options); });
  };
  const std::optional<PackedWeights> packed_in = to_packed(call, w_in, "w_in");
  const std::optional<PackedWeights> packed_out = to_packed(call, w_out, "w_out");
  if (packed_in.has_value() != packed_out.has_value()) refuse("only one of 'w_in' and 'w_out' is packed");
  packed_in ? run(*packed_in, *packed_out) : run(call.input(w_in, "w_in"), call.input(w_out, "w_out"));
  return y.object;
}

const Submodule kWeights("weights", [](nb::module_& module) {
  const auto any = [] { return nb::arg().none(); };
  module.def("pack", pack, any(), any(), any(), any(), any(), any());
  module.def("unpack", unpack, any(), any(), any());
  module.def("quantize", quantize, any(), any());
  module.def("experts", mix_experts, any(), any(), any(), any(), any(), any(), any(), any(), any(), any());
});

}  // namespace
}  // namespace tw::python
