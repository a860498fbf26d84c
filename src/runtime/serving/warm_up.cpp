#include "runtime/serving/warm_up.hpp"

#include <algorithm>

#include "support/report.hpp"

namespace tw {
namespace runtime {
namespace {

std::atomic<std::uint64_t> warm_ups = 0;

/// A deleter, which is the one thing that a shared pointer can be asked for.
struct MadeInWarmUp {
  std::uint64_t number;
  std::shared_ptr<const void> memory;

  void operator()(const void* /*address*/) { memory.reset(); }
};

/// The first sizes of a range, and then runs that have every remainder of 16, with a gap that grows with the size.
struct Sampling {
  std::int64_t first_run;
  std::int64_t gap_in_eighths;
};

std::vector<std::int64_t> samples_of(const SizeRange& range, const Sampling& sampling) {
  constexpr std::int64_t kRun = 17;
  std::vector<std::int64_t> sizes;
  for (std::int64_t size = range.least, run = sampling.first_run;; run = kRun) {
    for (; run > 0; --run, ++size) {
      sizes.push_back(size);
      if (size == range.most) return sizes;
    }
    const std::int64_t room = std::max<std::int64_t>(range.most - size - (kRun - 1), 0);
    size += size / 8 > room / sampling.gap_in_eighths ? room : size / 8 * sampling.gap_in_eighths;
  }
}

/// For each range, as many as keep the combinations few.
std::vector<std::vector<std::int64_t>> samples_of(const std::vector<SizeRange>& ranges) {
  constexpr double kFewCombinations = 1 << 16;
  constexpr double kMostCombinations = 1 << 22;
  constexpr Sampling kSamplings[] = {{4096, 1}, {64, 1}, {33, 4}, {17, 8}, {17, 24}, {17, INT64_MAX}};
  for (const auto& [least, most] : ranges) {
    if (least < 0 || most < least) refuse("the sizes from {} to {} are no range of sizes", least, most);
  }
  std::vector<std::vector<std::int64_t>> samples;
  double combinations = 1;
  for (const Sampling& sampling : kSamplings) {
    samples.clear();
    combinations = 1;
    for (const SizeRange& range : ranges) combinations *= count(samples.emplace_back(samples_of(range, sampling)));
    if (combinations <= kFewCombinations) break;
  }
  if (combinations > kMostCombinations) {
    refuse(
        "these {} ranges have {:.0f} combinations of sizes to warm up, and the limit is {:.0f}: take fewer at a time",
        ranges.size(), combinations, kMostCombinations);
  }
  return samples;
}

}  // namespace

WarmUp::WarmUp() : number(++warm_ups) {}

std::shared_ptr<const void> owner_for_warm_up(std::shared_ptr<const void> memory) {
  const void* address = memory.get();
  return {address, MadeInWarmUp{this_thread.warm_up->number, std::move(memory)}};
}

bool is_made_in_this_warm_up(const std::shared_ptr<const void>& owner) {
  if (!is_warming_up() || this_thread.recorder != nullptr || this_thread.has_stand_ins) return false;
  const auto* made = std::get_deleter<MadeInWarmUp>(owner);
  return made != nullptr && made->number == this_thread.warm_up->number;
}

void outside_warm_up(const std::function<void()>& work) {
  const Override ended(this_thread.warm_up, nullptr);
  work();
}

void for_each_sample(const std::vector<SizeRange>& ranges,
                     const std::function<void(std::span<const std::int64_t>)>& work) {
  const std::vector<std::vector<std::int64_t>> samples = samples_of(ranges);
  std::vector<std::int64_t> sizes(ranges.size());
  const auto vary = [&](const auto& again, std::size_t range) -> void {
    if (range == ranges.size()) return work(sizes);
    for (const std::int64_t size : samples[range]) {
      sizes[range] = size;
      again(again, range + 1);
    }
  };
  vary(vary, 0);
}

}  // namespace runtime

void warm_up(const std::function<void()>& work) {
  runtime::WarmUp state;
  {
    const runtime::Override unrecorded(runtime::this_thread.recorder, nullptr);
    const runtime::Override warming(runtime::this_thread.warm_up, &state);
    work();
  }
  state.compiles.finish();
}

void warm_up(const std::vector<SizeRange>& ranges, const std::function<void(std::span<const std::int64_t>)>& work) {
  warm_up([&] { runtime::for_each_sample(ranges, work); });
}

void warm_up(std::int64_t least, std::int64_t most, const std::function<void(std::int64_t)>& work) {
  warm_up({{least, most}}, [&](std::span<const std::int64_t> sizes) { work(sizes[0]); });
}

}  // namespace tw
