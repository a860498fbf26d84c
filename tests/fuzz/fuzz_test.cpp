#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "fuzz/engine/campaign.hpp"
#include "fuzz/engine/shrink.hpp"
#include "helpers/devices.hpp"

namespace tw::fuzz {
namespace {

void expect_agreement(const std::vector<std::string>& names, std::uint64_t first_seed, int programs,
                      bool checked = false) {
  Campaign campaign{.first_seed = first_seed,
                    .programs = programs,
                    .threads = 2,
                    .shrink_attempts = 200,
                    .max_failures = 3,
                    .checked = checked};
  for (const std::string& name : names) {
    TW_SKIP_IF(test::why_absent(name));
    campaign.devices.push_back(Device::named(name));
  }
  const Summary summary = run(campaign);
  for (const Finding& finding : summary.findings) ADD_FAILURE() << describe(finding);
  EXPECT_LE(summary.refusals, programs / 50);
}

TEST(Fuzz, ThePassesKeepTheMeaning) { expect_agreement({"interp"}, 1000, 200); }
TEST(Fuzz, TheSimulatorsAgreeWithTheInterpreter) { expect_agreement({"sim:sm_80", "sim:sm_90"}, 0, 600); }
TEST(Fuzz, TheCpuAgreesWithTheInterpreter) { expect_agreement({"cpu"}, 0, 100); }
TEST(Fuzz, TheGpuAgreesWithTheInterpreter) { expect_agreement({"cuda"}, 0, 100); }
TEST(Fuzz, CheckedKernelsAgreeAndReportNothing) { expect_agreement({"sim:sm_80", "sim:sm_90", "cpu"}, 0, 30, true); }
TEST(Fuzz, CheckedKernelsAgreeOnTheGpu) { expect_agreement({"cuda"}, 0, 20, true); }

class Regressions : public test::OnEachDevice {};
TW_ON_EACH_DEVICE(Regressions);

TEST_P(Regressions, StayFixed) {
  const std::array devices = {device()};
  for (const auto& file : std::filesystem::directory_iterator("tests/fuzz/regressions")) {
    const Verdict verdict = check(read_sample(file.path()), devices);
    EXPECT_FALSE(verdict.failure) << file.path() << ": " << verdict.failure->message;
    EXPECT_EQ(verdict.refusals, 0) << file.path();
  }
}

TEST(Generator, ASeedAndItsRecordGiveTheSameProgram) {
  std::set<std::string> sources;
  for (int seed = 0; seed < 100; ++seed) {
    Choices choices(seed);
    const std::string text = to_text(generate(choices, Family::Any));
    Choices again(seed);
    Choices replay(choices.recorded());
    EXPECT_EQ(to_text(generate(again, Family::Any)), text);
    EXPECT_EQ(to_text(generate(replay, Family::Any)), text);
    sources.insert(text);
  }
  EXPECT_EQ(sources.size(), 100);
}

TEST(Generator, ShrinkingKeepsTheFaultAndEveryCandidateIsValid) {
  const auto scans = [](const Sample& sample) { return sample.source.find("cumsum") != std::string::npos; };
  for (std::uint64_t seed = 0;; ++seed) {
    Choices choices(seed);
    const Sample sample = generate(choices, Family::General);
    if (!scans(sample) || sample.source.size() < 3000) continue;
    const Sample small = shrink(choices.recorded(), Family::General, 1000, [&](const Sample& candidate) {
      EXPECT_FALSE(check(candidate, {}).failure) << to_text(candidate);
      return scans(candidate);
    });
    EXPECT_TRUE(scans(small));
    EXPECT_LT(small.source.size(), 400) << small.source;
    return;
  }
}

}  // namespace
}  // namespace tw::fuzz
