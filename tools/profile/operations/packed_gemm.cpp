#include "profile/operations/packed_weights.hpp"
#include "profile/operations/rows.hpp"
#include "tilewright/gemm.hpp"

namespace tw::profile {
namespace {

enum Role { kA, kD };

constexpr std::int64_t kSampledSide = 64;

Reference packed_reference(const PackedBuffers& b, const HostTensors& tensors) {
  const HostTensor& d = tensors[kD];
  std::vector<std::pair<std::int64_t, Line>> rows;
  for (const std::int64_t row : sample(d.shape()[0], kSampledSide)) rows.emplace_back(row, row_of(tensors[kA], row));
  Reference reference;
  for (const std::int64_t column : sample(d.shape()[1], 4 * kSampledSide)) {
    const Line weights = b.column(tensors, 0, column);
    for (const auto& [row, values] : rows) {
      const Sum sum = Sum::of_products(values, weights);
      reference.push_back({kD, d.offset({row, column}), sum.total, sum.slack_of_additions(working_epsilon(f32))});
    }
  }
  return reference;
}

Workload make_packed_gemm(const Problem& problem, const Setting& setting) {
  const std::int64_t m = problem.integer("m"), n = problem.integer("n"), k = problem.integer("k");
  const DType type = setting.dtype(problem, "type");
  PackedBuffers b(problem.text("format"), problem.integer("group"), {}, k, n);
  std::vector<Buffer> buffers = {setting.input("A", type, {m, k}, 0), {"D", type, {m, n}}};
  b.add_to(buffers, "B", setting.options.seed + 1);
  Workload workload = streaming(std::move(buffers), 2 * static_cast<double>(n));
  workload.multiplied_as = ElementType::of(type);
  workload.job = [b, tunes = problem.is_on("tune")](const Site& site, const Views& views) {
    const GemmPlan plan(site.stream, views[kD], views[kA], b.weights(views), {.tune = tunes && !site.is_rehearsal});
    const Workspace workspace = site.workspace(plan.workspace_bytes());
    return Job{.run = [plan, workspace, stream = site.stream] { plan.launch(stream, workspace); },
               .compile = [plan] { plan.prepare(); },
               .label = plan.config().to_string()};
  };
  workload.reference = std::bind_front(packed_reference, b);
  return workload;
}

}  // namespace

std::vector<Operation> packed_gemm_operations() {
  using Kind = Argument::Kind;
  Argument format{"format", Kind::Choice, "awq", "Of the weights", PackedBuffers::formats()};
  format.is_essential = true;
  return {{"packed_gemm",
           "A product with quantized weights",
           {size_argument("m", 16, "Rows of A"),
            size_argument("n", 4096, "Columns of the weights"),
            size_argument("k", 4096, "Their rows"),
            format,
            {"group", Kind::Integer, "128", "Of gptq and awq"},
            type_argument("type", "Of A and D: f16, bf16 or f32"),
            {"tune", Kind::Boolean, "false", "Times the likely tiles, and takes the best"}},
           make_packed_gemm}};
}

}  // namespace tw::profile
