// What every operator goes through, and so how each gets its cached plan, its workspace, the warm-up, the fallbacks of
// the freeze, bundles, and a place in plans and graphs.
//
// An operator gives two functions. `describe(add)` lists all that its plan depends on. `plan()` checks the call, and
// queues its kernels as if they ran, for `current_attempt`. It may call other operators.
#pragma once

#include "runtime/plans/describer.hpp"
#include "runtime/plans/recorder.hpp"

namespace tw::runtime {

struct OperatorCall {
  std::string_view name;
  const Stream& stream;
  const Operands& operands;
  const Workspace& workspace;
  std::function<Wording()> wording;
  std::function<void()> plan;
  std::function<int()> alternatives;  ///< How many runners-up `plan` has, if any.
};

/// Prepares a plan, keeps it and queues it; or warms it up.
void plan_and_queue(const OperatorCall& call);

/// Returns false if the context has no plan for the call, or if it is a warm-up's.
bool queue_known_plan(const Stream& stream, const Operands& operands, const Workspace& workspace);

/// A repeated call takes no lock, and allocates nothing.
template <class Describe, class Plan, class Alternatives = std::nullptr_t>
void run_operator(std::string_view name, const Stream& stream, const Workspace& workspace, const Describe& describe,
                  const Plan& plan, const Alternatives& alternatives = nullptr) {
  if (this_thread.recorder != nullptr && this_thread.recorder->attempt()) return plan();
  Operands operands(name, stream);
  describe(Describer(operands));
  operands.finish();
  if (queue_known_plan(stream, operands, workspace)) return;
  const auto wording = [&] {
    Wording words;
    describe(Describer(words));
    return words;
  };
  plan_and_queue({name, stream, operands, workspace, wording, plan, alternatives});
}

/// What `plan` queues, at the addresses that it gives. It is not prepared.
Recording record_operator(const Stream& stream, const std::function<void()>& plan);

}  // namespace tw::runtime
