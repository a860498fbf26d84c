#include "runtime/compile/explain.hpp"

#include <algorithm>

#include "cuda/target.hpp"
#include "runtime/gpu/nvrtc.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// Each source line that has remarks, with them below it.
std::string explain_lines(Remarks remarks) {
  const auto place = [](const Remark& remark) {
    return std::pair(remark.loc.file != nullptr ? std::string_view(remark.loc.file->path) : "", remark.loc.line);
  };
  std::stable_sort(remarks.begin(), remarks.end(), [&](const auto& a, const auto& b) { return place(a) < place(b); });
  std::string text;
  const Remark* previous = nullptr;
  for (const Remark& remark : remarks) {
    const Loc& loc = remark.loc;
    if (loc.file != nullptr && (previous == nullptr || place(*previous) != place(remark))) {
      text += fmt::format("{}:{}: {}\n", loc.file->path, loc.line, trimmed(line_of(loc.file->text, loc.line)));
    }
    text += fmt::format("    {}\n", remark.text);
    previous = &remark;
  }
  return text;
}

std::string explain_gpu_resources(const LaunchPlan& plan, const std::string& log, int arch) {
  std::string text = fmt::format("threads: {}\nshared memory: {} bytes\n", plan.threads, plan.shared_bytes);
  if (plan.blocks_per_multiprocessor > 0) {
    text += fmt::format("persistent blocks: {} for each multiprocessor{}\n", plan.blocks_per_multiprocessor,
                        plan.pairs ? ", in pairs" : "");
  }
  const Resources used = parse_resources(log);
  if (plan.blocks_per_multiprocessor == 0) {
    text += fmt::format("blocks that fit a multiprocessor: {}\n",
                        cuda::Target::of(arch).blocks_with(plan.shared_bytes, plan.threads, used.registers));
  }
  if (plan.blocks > 1) text += fmt::format("blocks for each program: {}\n", plan.blocks);
  if (!plan.tensor_maps.empty()) text += fmt::format("tensor maps: {}\n", plan.tensor_maps.size());
  return text + fmt::format("registers: {}\nspills: {} bytes stored, {} bytes loaded\nstack: {} bytes\n{}",
                            used.registers, used.spill_store_bytes, used.spill_load_bytes, used.stack_bytes,
                            used.notes);
}

}  // namespace

std::string explain(const Generated& generated, const Assembled& assembled, const Target& target) {
  const LaunchPlan& plan = generated.variant.plan;
  const std::string lines = explain_lines(generated.remarks);
  if (target.kind == Device::Kind::Cuda) return lines + explain_gpu_resources(plan, assembled.log, target.arch);
  if (target.kind != Device::Kind::Cpu) return lines;
  return lines + fmt::format("scratch: {} bytes for each thread\n", plan.scratch_bytes);
}

}  // namespace tw::runtime
