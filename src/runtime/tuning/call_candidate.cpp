// A launch as a candidate: what it writes is found from the kernel's IR and the extents of its arguments.
#include "analysis/effects.hpp"
#include "ir/text.hpp"
#include "passes/messages.hpp"
#include "runtime/kernel/bound_program.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/tuning/choose.hpp"
#include "runtime/tuning/rehearsal.hpp"

namespace tw::tuning {
namespace {

using runtime::Access;
using runtime::Extent;

class TimedCall {
 public:
  TimedCall(Stream stream, Call call, GridFunction grid)
      : stream_(std::move(stream)), call_(std::move(call)), grid_function_(std::move(grid)) {}

  void prepare() const { call_.prepare(stream_); }

  void run() {
    if (!grid_) grid_ = grid_function_(call_, call_.prepare(stream_));
    if (!rehearsal_) return call_.launch(stream_, *grid_);
    rehearsal_->launch(stream_, *grid_);
  }

  /// Only a tensor has an extent to save. If anything else is written, `run` is a rehearsal from now on.
  Writes protect() {
    const runtime::BoundProgram bound(call_, stream_.device());
    const ir::Function& function = bound.program().lowered();
    const analysis::MemoryEffects effects = analysis::memory_effects(function);
    std::string unsaved = effects.elsewhere.writes ? "pointers that are not its arguments" : "";
    std::vector<bool> is_raw;
    Writes writes;
    for (int param = 0; param < count(effects.of_params); ++param) {
      const Extent& extent = bound.arguments().extents[param];
      is_raw.push_back(extent.state == Extent::State::Unbounded);
      if (!effects.of_params[param].writes) continue;
      if (is_raw.back()) {
        unsaved = fmt::format("'{}', a raw pointer", function.params[param].name);
      } else {
        writes.regions.push_back({extent.first_byte, extent.end_byte});
      }
    }
    if (unsaved.empty()) return writes;
    const bool has_room = count(function.params) + passes::kMessageArguments < runtime::kMaxParameters;
    const std::string obstacle = has_room ? why_no_rehearsal(function, is_raw) : "it has too many parameters";
    if (!obstacle.empty()) return {.hazard = fmt::format("it writes through {}, and {}", unsaved, obstacle)};
    rehearse(bound, rehearsal_of(function, is_raw));
    writes.is_rehearsed = true;
    return writes;
  }

 private:
  /// The program is not interned, which keeps it out of bundles.
  void rehearse(const runtime::BoundProgram& bound, ir::Function function) {
    runtime::Signature signature(function, {});
    const runtime::Signature& own = bound.specialization().signature;
    std::vector<Arg> args;
    for (int param = 0; param < own.size(); ++param) {
      signature.hide(param, bound.arguments().extents[param].hidden);
      args.push_back(own.argument_for(param, bound.arguments().values[param], bound.arguments().extents[param]));
    }
    signature.hide(own.size(), static_cast<FactSet>(~FactSet()));
    args.emplace_back(0);

    const Access::KernelState& kernel = Access::state(call_.kernel());
    std::string identity = bound.program().identity() + ir::print(function);
    auto program = std::make_shared<runtime::Program>(*kernel.context, std::move(function), bound.program().options(),
                                                      std::move(identity), runtime::Origin{.is_users = false});
    const Access::KernelState state{kernel.module,
                                    {.configs = {{}}, .max_multiprocessors = kernel.options.max_multiprocessors},
                                    kernel.context,
                                    runtime::fixed_specializer({{std::move(signature), std::move(program)}})};
    rehearsal_ = Access::kernel(std::make_shared<const Access::KernelState>(state)).bind(args);
    rehearsal_->prepare(stream_);
  }

  Stream stream_;
  Call call_;
  GridFunction grid_function_;
  std::optional<Grid> grid_;
  std::optional<Call> rehearsal_;
};

}  // namespace

Candidate candidate_of(std::string name, const Stream& stream, Call call, GridFunction grid) {
  const auto timed = std::make_shared<TimedCall>(stream, std::move(call), std::move(grid));
  return {.name = std::move(name),
          .prepare = [timed] { timed->prepare(); },
          .run = [timed] { timed->run(); },
          .writes = [timed] { return timed->protect(); }};
}

}  // namespace tw::tuning
