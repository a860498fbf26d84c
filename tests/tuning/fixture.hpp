#pragma once

#include <gmock/gmock.h>

#include "helpers/sandbox.hpp"
#include "tilewright/kernel.hpp"
#include "tilewright/tuning.hpp"

namespace tw::tuning {

/// For its lifetime nothing is remembered from elsewhere, the settings are the defaults, and progress is recorded.
class TuningSandbox : public test::Sandbox {
 public:
  using Step = TuningProgress::Step;

  TuningSandbox() {
    const auto record = [this](const TuningProgress& progress) {
      steps_.emplace_back(progress.step, progress.candidate);
      fractions.push_back(progress.fraction);
      if (progress.step == Step::Chosen) keys.emplace_back(progress.key);
    };
    before_ = set_tuning_settings({.cpu_seconds = 1e6, .progress = record});
  }
  ~TuningSandbox() { set_tuning_settings(before_); }

  static void change(const std::function<void(TuningSettings&)>& how) {
    TuningSettings settings = tuning_settings();
    how(settings);
    set_tuning_settings(settings);
  }

  std::vector<std::string> candidates(Step step) const {
    std::vector<std::string> names;
    for (const auto& [its_step, name] : steps_) {
      if (its_step == step) names.push_back(name);
    }
    return names;
  }

  std::vector<std::string> keys;  ///< Of each tuning that ended.
  std::vector<double> fractions;

 private:
  TuningSettings before_;
  std::vector<std::pair<Step, std::string>> steps_;
};

}  // namespace tw::tuning
