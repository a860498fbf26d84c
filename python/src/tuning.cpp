// The autotuner, over launches that Python has planned.
#include "tuning.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "framework.hpp"
#include "launch.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/tuning/race.hpp"

namespace tw::python {
namespace {

/// `before_run` gets a candidate's index. Returns the winner's index, whether that is final, and each one's seconds.
/// With `only_measure` no result is looked up or kept.
nb::tuple choose(std::string kernel, std::string identity, std::string key, const std::vector<std::string>& names,
                 const std::vector<const Launch*>& launches, nb::handle before_run, const nb::list& restored,
                 bool only_measure) {
  tuning::Problem problem{.subject = {std::move(kernel), std::move(identity), std::move(key)}};
  problem.may_measure = !runtime::Access::state(launches.at(0)->call.kernel()).options.checked;
  for (const nb::handle tensor : restored) {
    const Framework* framework = Framework::of(tensor);
    if (framework == nullptr) continue;
    const Borrowed borrowed = framework->borrow(tensor, "restore_value", Framework::Axes::Any);
    if (!borrowed.is_read_only) problem.restored.push_back(tuning::region_of(borrowed.view));
  }
  for (std::size_t index = 0; index < launches.size(); ++index) {
    const Launch& launch = *launches[index];
    const auto grid = [size = launch.grid](const Call&, const Config&) { return size; };
    problem.candidates.push_back(tuning::candidate_of(names.at(index), launch.stream, launch.call, grid));
    problem.candidates.back().before_run = [before_run, index] {
      const WithGil gil;
      unless_exiting([&] { before_run(index); });
    };
  }
  tuning::Choice choice;
  {
    const WithoutGil released;
    const Stream& stream = launches.at(0)->stream;
    choice = only_measure ? tuning::race(stream, problem, tuning_settings()).value_or(choice)
                          : tuning::choose(stream, problem);
  }
  return nb::make_tuple(choice.index, choice.origin != tuning::Choice::Origin::Provisional, choice.seconds);
}

/// It is also where Ctrl-C ends a tuning.
void report(const TuningProgress& progress) {
  const WithGil gil;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  static constinit FromPackage show("tuning", "_show_progress");
  show(to_str(progress.kernel), to_str(progress.key), progress.fraction, progress.elapsed_seconds,
       progress.step == TuningProgress::Step::Chosen);
}

nb::dict settings() {
  const TuningSettings now = tuning_settings();
  nb::dict all;
  all["enabled"] = now.enabled;
  all["save_buffers"] = now.save_buffers;
  all["cpu_seconds"] = now.cpu_seconds;
  all["file"] = to_str(now.file);
  return all;
}

void configure(bool enabled, bool save_buffers, double cpu_seconds, std::string file) {
  set_tuning_settings({enabled, save_buffers, cpu_seconds, std::move(file), report});
}

const Submodule kTuning("tuning", [](nb::module_& module) {
  module.def("choose", choose);
  module.def("settings", settings);
  module.def("configure", configure);
  report_tunings();
});

}  // namespace

void report_tunings() {
  TuningSettings initial = tuning_settings();
  initial.progress = report;
  set_tuning_settings(std::move(initial));
}

}  // namespace tw::python
