#include "runtime/plans/operator.hpp"

#include "runtime/serving/warm_up.hpp"
#include "support/hash.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

Recording record(const Stream& stream, const Operands* operands, const Attempt& attempt,
                 const std::function<void()>& plan) {
  Recorder recorder(stream, operands, attempt);
  const Override unkept(this_thread.used_tensors, nullptr);
  plan();
  return std::move(recorder.recording());
}

void keep_tensors(const Operands& operands) {
  if (this_thread.used_tensors == nullptr) return;
  for (const Operands::Tensor& tensor : operands.tensors()) this_thread.used_tensors->emplace_back(*tensor.view);
}

class Planner {
 public:
  explicit Planner(const OperatorCall& call) : call_(call) {}

  /// The first attempt, or where nothing can be compiled, the first whose kernels are ready.
  Recording prepare() const {
    const std::uint64_t epoch = context_.epoch();
    Recording best = record(first_);
    best.takes(call_.workspace);
    if (!may_compile()) {
      const Program* missing = best.prepare_from_ready(backend_);
      if (missing == nullptr) {
        best.epoch = epoch;
        return best;
      }
      if (std::optional<Recording> ready = find_stand_in()) {
        ready->epoch = epoch;
        return std::move(*ready);
      }
      if (context_.is_frozen()) refuse_frozen(*missing);
    }
    best.prepare(backend_);
    note();
    return best;
  }

  /// The general plan is for the calls after the freeze that the warm-up has missed.
  void warm_up(WarmUp& state) const {
    if (!may_compile()) return prepare().warm_up(backend_, state.compiles);
    const std::uint64_t hash = quick_hash(call_.operands.key().bytes()) + reinterpret_cast<std::uintptr_t>(&context_);
    if (state.planned.contains(hash)) return;
    const Recording best = record(first_);
    best.takes(call_.workspace);
    best.warm_up(backend_, state.compiles);
    record(general_).warm_up(backend_, state.compiles);
    note();
    state.planned.insert(hash);
  }

 private:
  Recording record(const Attempt& attempt) const {
    return runtime::record(call_.stream, &call_.operands, attempt, call_.plan);
  }

  bool may_compile() const {
    const Device::Kind kind = backend_.traits.kind;
    return !context_.is_frozen() && (!context_.bundles.has_code_for(kind) || has_compiler(kind));
  }

  /// The first attempts of the other machines that may have saved the loaded bundles.
  std::vector<Attempt> attempts_elsewhere() const {
    std::vector<Attempt> attempts;
    const auto instruction_sets = context_.bundles.instruction_sets(backend_);
    for (const int multiprocessors : context_.bundles.machine_sizes()) {
      if (multiprocessors != first_.multiprocessors) attempts.push_back({multiprocessors});
      for (const cpu::Isa isa : instruction_sets) {
        if (isa != cpu::host_isa()) attempts.push_back({.multiprocessors = multiprocessors, .isa = isa});
      }
    }
    return attempts;
  }

  std::optional<Recording> find_stand_in() const {
    const std::vector<Attempt> elsewhere = attempts_elsewhere();
    std::vector<Attempt> attempts = elsewhere;
    for (int number = 1, last = call_.alternatives ? call_.alternatives() : 0; number <= last; ++number) {
      attempts.push_back({first_.multiprocessors, number});
    }
    attempts.push_back(general_);
    for (const Attempt& other : elsewhere) {
      if (other.isa)
        attempts.push_back({.multiprocessors = other.multiprocessors, .is_general = true, .isa = other.isa});
    }
    for (const Attempt& attempt : attempts) {
      Recording recording = record(attempt);
      recording.is_stand_in = true;
      if (recording.prepare_from_ready(backend_) == nullptr) return recording;
    }
    return std::nullopt;
  }

  /// All GPUs count as one.
  std::string subject() const {
    return fmt::format("{} on {}", call_.name,
                       backend_.traits.kind == Device::Kind::Cuda ? "cuda" : backend_.traits.name);
  }
  void note() const { context_.prepared_calls.note(subject(), call_.wording().details); }

  [[noreturn]] void refuse_frozen(const Program& missing) const {
    const Wording words = call_.wording();
    const std::string difference = context_.prepared_calls.difference(subject(), words.details);
    throw Unprepared(fmt::format("compiling is frozen, and {} was not prepared for {}{}{}{}", call_.name,
                                 backend_.traits.name, difference.empty() ? " with " : ": ",
                                 difference.empty() ? to_string(words.operands) : difference,
                                 missing.alternatives(backend_)));
  }

  const OperatorCall& call_;
  ContextState& context_ = current_context();
  Backend& backend_ = backend_of(call_.stream);
  const Attempt first_{backend_.traits.multiprocessors};
  const Attempt general_{.multiprocessors = backend_.traits.multiprocessors, .is_general = true};
};

}  // namespace

bool queue_known_plan(const Stream& stream, const Operands& operands, const Workspace& workspace) {
  if (is_warming_up()) return false;
  const ContextState& context = current_context();
  const std::shared_ptr<const Recording> plan = context.plans.find(operands.key());
  if (!plan || !plan->is_valid_in(context)) return false;
  keep_tensors(operands);
  plan->queue(stream, operands.sources(), workspace);
  return true;
}

void plan_and_queue(const OperatorCall& call) {
  if (is_warming_up()) return Planner(call).warm_up(*this_thread.warm_up);
  const auto plan = std::make_shared<const Recording>(Planner(call).prepare());
  ContextState& context = current_context();
  if (!plan->is_provisional && !context.is_closed()) context.plans.keep(call.operands.key(), plan);
  keep_tensors(call.operands);
  plan->queue(call.stream, call.operands.sources(), call.workspace);
}

Recording record_operator(const Stream& stream, const std::function<void()>& plan) {
  return record(stream, nullptr, current_attempt(stream.device()), plan);
}

}  // namespace tw::runtime
