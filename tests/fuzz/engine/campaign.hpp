// Checks a range of seeds, and explains what fails.
#pragma once

#include "fuzz/engine/check.hpp"

namespace tw::fuzz {

struct Campaign {
  std::uint64_t first_seed = 0;
  int programs = 100;
  Family family = Family::Any;
  std::vector<Device> devices;
  int threads = 1;
  int shrink_attempts = 500;  ///< Only the first failure of each kind is shrunk.
  int max_failures = 10;
  Hook hook;
  bool checked = false;  ///< Compiles the programs in checked mode.
};

struct Finding {
  std::uint64_t seed = 0;
  Failure failure;
  Sample sample;
};

struct Summary {
  int programs = 0;
  int refusals = 0;
  std::vector<Finding> findings;
};

/// `report` is called for each finding as it is made, by one thread at a time.
Summary run(const Campaign& campaign, const std::function<void(const Finding&)>& report = {});

/// The seed that this thread is checking, for a handler of crashes.
std::uint64_t current_seed();

std::string describe(const Finding& finding);

}  // namespace tw::fuzz
