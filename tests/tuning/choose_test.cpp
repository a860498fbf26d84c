#include "runtime/tuning/choose.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "cpu/isa.hpp"
#include "helpers/errors.hpp"
#include "runtime/compile/parallel.hpp"
#include "runtime/tuning/results.hpp"
#include "tuning/fixture.hpp"

namespace tw::tuning {
namespace {

using Origin = Choice::Origin;
using Step = TuningProgress::Step;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Choose : public testing::Test {
 protected:
  /// Only "quick" does not sleep.
  Problem problem_of(const std::vector<std::string>& names, const std::string& key = "n=1") {
    Problem problem{{"job", "source", key}};
    for (const std::string& name : names) {
      const auto prepare = [name] {
        if (name.starts_with("huge")) throw OutOfResources({name + " is too large", "", 1, 1}, "shared memory", 2, 1);
      };
      const auto run = [this, name] {
        ++runs_;
        if (name != "quick") std::this_thread::sleep_for(std::chrono::milliseconds(10));
      };
      problem.candidates.push_back({name, prepare, run});
    }
    return problem;
  }

  /// A file under a new name is read afresh, as by another process.
  void use_file(const std::string& name, const std::optional<std::string>& text = std::nullopt) {
    path_ = sandbox_.folder / name;
    if (text) write_file(path_, *text);
    TuningSandbox::change([&](TuningSettings& settings) { settings.file = path_; });
  }
  std::string file_text() const { return read_file(path_).value(); }

  TuningSandbox sandbox_;
  const Device cpu_ = Device::cpu();
  std::atomic<int> runs_ = 0;
  std::string path_;
};

TEST_F(Choose, MeasuresOnceForEachKeyAndListOfCandidates) {
  const Choice first = choose(cpu_, problem_of({"slow", "huge", "quick"}));
  EXPECT_EQ(first.index, 2U);
  EXPECT_EQ(first.origin, Origin::Measured);
  EXPECT_THAT(sandbox_.candidates(Step::Timed), ElementsAre("slow", "quick"));
  EXPECT_THAT(sandbox_.candidates(Step::Skipped), ElementsAre("huge"));
  EXPECT_TRUE(std::is_sorted(sandbox_.fractions.begin(), sandbox_.fractions.end()));
  EXPECT_EQ(sandbox_.fractions.back(), 1);

  runs_ = 0;
  const Choice again = choose(cpu_, problem_of({"slow", "huge", "quick"}));
  EXPECT_EQ(std::tuple(again.index, again.origin, runs_.load()), std::tuple(2U, Origin::Remembered, 0));
  EXPECT_EQ(choose(cpu_, problem_of({"slow", "huge", "quick"}, "n=2")).origin, Origin::Measured);
  EXPECT_EQ(choose(cpu_, problem_of({"slow", "quick"})).origin, Origin::Measured);
  Problem edited = problem_of({"slow", "quick"});
  edited.subject.identity = "other source";
  EXPECT_EQ(choose(cpu_, edited).origin, Origin::Measured);
}

TEST_F(Choose, ThrowsWhatTheFirstThrewIfNoneFits) {
  EXPECT_THROW(choose(cpu_, problem_of({"huge 1", "huge 2"})), OutOfResources);
  EXPECT_EQ(test::error_of([&] { choose(cpu_, problem_of({"huge 1", "huge 2", "huge 3"})); }), "huge 1 is too large");
  EXPECT_THAT(test::error_of([&] { choose(cpu_, problem_of({})); }), HasSubstr("no configuration"));
}

TEST_F(Choose, TunesAgainIfTheWinnerNoLongerFits) {
  Problem problem = problem_of({"slow", "quick"});
  choose(cpu_, problem);
  problem.candidates[1].prepare = problem_of({"huge"}).candidates[0].prepare;
  EXPECT_EQ(choose(cpu_, problem).index, 0U);
  EXPECT_EQ(choose(cpu_, problem).origin, Origin::Remembered);
}

TEST_F(Choose, CompilesSideBySide) {
  if (runtime::parallel_jobs() < 2) GTEST_SKIP() << "there is one core";
  Problem problem = problem_of({"slow", "quick"});
  std::atomic<int> arrived = 0;
  for (Candidate& candidate : problem.candidates) {
    candidate.prepare = [&] {
      ++arrived;
      for (int waits = 0; arrived < 2 && waits < 10000; ++waits)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      EXPECT_EQ(arrived, 2);
    };
  }
  choose(cpu_, problem);
}

TEST_F(Choose, ThreadsThatMeetTuneOnce) {
  const Problem problem = problem_of({"slow", "quick"});
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        const Context::Scope scope(sandbox_.context());
        EXPECT_EQ(choose(cpu_, problem).index, 1U);
      });
    }
  }
  EXPECT_EQ(sandbox_.keys.size(), 1U);
}

TEST_F(Choose, RunsNothingWhenOffOrOnASimulator) {
  choose(cpu_, problem_of({"slow", "quick"}));
  runs_ = 0;
  EXPECT_EQ(choose(Device::named("sim:sm_90"), problem_of({"huge", "slow", "quick"})).index, 1U);
  TuningSandbox::change([](TuningSettings& settings) { settings.enabled = false; });
  EXPECT_EQ(choose(cpu_, problem_of({"huge", "slow", "quick"})).index, 1U);
  EXPECT_EQ(choose(cpu_, problem_of({"slow", "quick"})).origin, Origin::Remembered);
  EXPECT_EQ(runs_, 0);
}

TEST_F(Choose, StopsAtTheTimeLimitOnceOneHasRun) {
  TuningSandbox::change([](TuningSettings& settings) { settings.cpu_seconds = 0; });
  EXPECT_EQ(choose(cpu_, problem_of({"huge 1", "huge 2", "slow", "quick"})).index, 2U);
  EXPECT_THAT(sandbox_.candidates(Step::Timed), ElementsAre("slow"));
  EXPECT_THAT(test::error_of([] { set_tuning_settings({.cpu_seconds = -1}); }), HasSubstr("cpu_seconds is -1"));
}

TEST_F(Choose, EveryRunSeesTheCallersDataAndAFailureRestoresIt) {
  std::array<int, 6> data = {1, 2, 3, 4, 5, 6};
  const auto part = [&](int first, int size) { return region_of(TensorView(cpu_, &data[first], i32, {size})); };
  Problem problem = problem_of({"first", "second"});
  problem.written = {part(1, 2)};
  problem.zeroed = {part(5, 1)};
  const auto spoil = [&](int count) {
    EXPECT_THAT(data, ElementsAre(1, 2, 3, 4, 5, 0));
    std::fill_n(&data[1], count, -1);
    data[5] = 9;
  };
  problem.candidates[0].run = [&] { spoil(2); };
  problem.candidates[1].run = [&] { spoil(4); };
  problem.candidates[1].writes = [&] { return Writes{{part(0, 5), part(2, 2)}}; };
  choose(cpu_, problem);
  EXPECT_THAT(data, ElementsAre(1, 2, 3, 4, 5, 0));

  problem.subject.key = "n=2";
  TuningSandbox::change([](TuningSettings& settings) {
    settings.progress = [](const TuningProgress& progress) {
      if (progress.step == Step::Timed) throw CallError("interrupted");
    };
  });
  EXPECT_EQ(test::error_of([&] { choose(cpu_, problem); }), "interrupted");
  EXPECT_THAT(data, ElementsAre(1, 2, 3, 4, 5, testing::_));
}

TEST_F(Choose, AShippedFileIsObeyed) {
  use_file("made here.json");
  const Problem problem = problem_of({"slöw \"one\"", "quick"});
  choose(cpu_, problem);
  std::string text = file_text();
  EXPECT_THAT(text, testing::StartsWith(R"({"tilewright_tuning": 1, )"));
  use_file("shipped.json", "\xEF\xBB\xBF" + text.replace(text.find("quick"), 5, "slöw \\\"one\\\"") + "\r\n");
  const Choice choice = choose(cpu_, problem);
  EXPECT_EQ(std::pair(choice.index, choice.origin), std::pair(std::size_t{0}, Origin::Remembered));
  EXPECT_THAT(sandbox_.warnings, IsEmpty());
}

TEST_F(Choose, AResultFromBeforeAFeatureWasKnownStillApplies) {
  if (!cpu::can_run(cpu::Feature::AvxVnni)) GTEST_SKIP() << "the processor lacks AVX-VNNI";
  use_file("old.json");
  const Problem problem = problem_of({"slow", "quick"});
  const test::ScopedVariable before("TILEWRIGHT_CPU_ISA", "avx2");
  choose(cpu_, problem);
  const test::ScopedVariable now("TILEWRIGHT_CPU_ISA", "avx_vnni");
  EXPECT_EQ(choose(cpu_, problem).origin, Origin::Remembered);
}

TEST_F(Choose, AnEditedChoiceIsUnderstoodOrReported) {
  use_file("made here.json");
  const Problem problem = problem_of({"quick", "A=1 S=(2, 3)", "A=1 S=(3, 2) num_warps=8", "A=7 S=(2, 3)"});
  choose(cpu_, problem);
  const std::string text = file_text();
  TuningSandbox::change([](TuningSettings& settings) { settings.enabled = false; });
  const auto index_for = [&](const std::string& choice) {
    use_file(choice, std::string(text).replace(text.find("quick"), 5, choice));
    return choose(cpu_, problem).index;
  };
  EXPECT_EQ(index_for("A=1,S=(3,2),num_warps=8"), 2U);
  EXPECT_EQ(index_for(" S = (2, 3), A = 1 "), 1U);
  EXPECT_EQ(index_for("A=7"), 3U);
  EXPECT_THAT(sandbox_.warnings, IsEmpty());
  for (const char* wrong : {"A=1", "A=8", "slow", "=", "not A=7"}) {
    EXPECT_EQ(index_for(wrong), 0U);
    EXPECT_THAT(std::exchange(sandbox_.warnings, {}), ElementsAre(HasSubstr("must name one of \"quick\", ")));
  }
}

TEST_F(Choose, AUsersFileThatCannotBeReadIsLeftAlone) {
  const std::pair<std::string, std::string> files[] = {{R"({"tilewright_tuning": 2})", "version 2"},
                                                       {R"({"tilewright_tuning": 1, "results": [7]})", "number"},
                                                       {"my notes", "parse error"}};
  for (const auto& [text, cause] : files) {
    sandbox_.warnings.clear();
    use_file(cause, text);
    EXPECT_EQ(choose(cpu_, problem_of({"slow", "quick"})).origin, Origin::Measured);
    EXPECT_EQ(choose(cpu_, problem_of({"slow", "quick"})).origin, Origin::Remembered);
    EXPECT_EQ(file_text(), text);
    EXPECT_THAT(sandbox_.warnings, ElementsAre(HasSubstr(cause)));
  }
  sandbox_.warnings.clear();
  use_file("no folder/tuning.json");
  EXPECT_EQ(choose(cpu_, problem_of({"slow", "quick"})).index, 1U);
  EXPECT_THAT(sandbox_.warnings, ElementsAre(HasSubstr("cannot write the tuning results")));
}

TEST_F(Choose, TheCachesOwnFileIsRepaired) {
  choose(cpu_, problem_of({"slow", "quick"}));
  path_ = sandbox_.folder / "the cache/tuning.json";
  write_file(path_, file_text().substr(0, 50));
  choose(cpu_, problem_of({"slow", "quick"}, "n=2"));
  EXPECT_THAT(file_text(), HasSubstr(R"("key":"n=2","choice":"quick")"));
}

TEST_F(Choose, ProcessesShareAFileAndAgree) {
  constexpr int kProcesses = 4;
  constexpr int kKeys = 10;
  use_file("shared.json");
  const auto key_of = [](int process, int number) {
    return ResultKey{"job", "cpu", "", std::to_string(100 * process + number)};
  };
  Results results;
  std::vector<pid_t> children;
  for (int process = 1; process <= kProcesses; ++process) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    for (int number = 0; number < kKeys; ++number) results.remember(path_, key_of(process, number), {"own"}, "");
    _exit(std::stoi(results.remember(path_, key_of(0, 0), {std::to_string(process)}, "").choice));
  }
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(std::to_string(WEXITSTATUS(status)), results.recall(path_, key_of(0, 0)).value().choice);
  }
  for (int i = 0; i < kProcesses * kKeys; ++i)
    EXPECT_TRUE(results.recall(path_, key_of(1 + i / kKeys, i % kKeys))) << i;
}

}  // namespace
}  // namespace tw::tuning
