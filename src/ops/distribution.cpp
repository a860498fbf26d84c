#include "tilewright/distribution.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/report.hpp"

namespace tw {

namespace {

constexpr int kMaxIntScale = 64;

struct Spelling {
  Distribution::Kind kind;
  std::string_view name;
  std::array<std::string_view, 2> keys;
  std::array<double, 2> defaults;
};

constexpr std::array<Spelling, 4> kSpellings = {{
    {Distribution::Kind::Uniform, "uniform", {"min", "max"}, {-4, 4}},
    {Distribution::Kind::Gaussian, "gaussian", {"mean", "stddev"}, {0, 4}},
    {Distribution::Kind::Identity, "identity", {}, {}},
    {Distribution::Kind::Sequential, "sequential", {"start", "delta"}, {0, 4}},
}};

const Spelling& spelling_of(Distribution::Kind kind) { return kSpellings[static_cast<int>(kind)]; }

bool is_random(Distribution::Kind kind) {
  return kind == Distribution::Kind::Uniform || kind == Distribution::Kind::Gaussian;
}

template <class T>
T number_in(std::string_view field) {
  const std::size_t colon = field.find(':');
  const auto value = colon == std::string_view::npos ? std::nullopt : parse_number<T>(field.substr(colon + 1));
  if (!value) refuse("'{}' in a distribution should be KEY:{}", field, std::is_integral_v<T> ? "INTEGER" : "NUMBER");
  return *value;
}

}  // namespace

Distribution::Distribution(Kind kind, double first, double second, int int_scale)
    : kind_(kind), first_(first), second_(second), int_scale_(is_random(kind) ? std::max(int_scale, -1) : -1) {
  const char* problem = nullptr;
  if (is_random(kind) && !std::isfinite(second - first)) problem = "its parameters must be finite";
  if (kind == Kind::Uniform && first > second) problem = "min is above max";
  if (kind == Kind::Gaussian && second < 0) problem = "stddev is negative";
  if (int_scale_ > kMaxIntScale) problem = "scale is above 64";
  if (problem != nullptr) refuse("the distribution {} is wrong: {}", to_string(), problem);
}

Distribution Distribution::uniform(double min, double max, int int_scale) {
  return {Kind::Uniform, min, max, int_scale};
}
Distribution Distribution::gaussian(double mean, double stddev, int int_scale) {
  return {Kind::Gaussian, mean, stddev, int_scale};
}
Distribution Distribution::identity() { return {Kind::Identity, 0, 0, -1}; }
Distribution Distribution::sequential(double start, double delta) { return {Kind::Sequential, start, delta, -1}; }

double Distribution::parameter(Kind owner, double value) const {
  if (owner != kind_) refuse("the distribution {} is not {}", to_string(), spelling_of(owner).name);
  return value;
}

Distribution Distribution::parse(std::string_view text) {
  const std::vector<std::string_view> fields = split(text, ',');
  const auto* spelling = std::find_if(kSpellings.begin(), kSpellings.end(),
                                      [&](const Spelling& other) { return other.name == fields[0]; });
  if (spelling == kSpellings.end()) {
    refuse("unknown distribution '{}': the kinds are uniform, gaussian, identity and sequential", fields[0]);
  }
  std::array<double, 2> values = spelling->defaults;
  int int_scale = 0;
  for (std::size_t i = 1; i < fields.size(); ++i) {
    const std::string_view key = fields[i].substr(0, fields[i].find(':'));
    if (fields[i] == "integer") {
      int_scale = 0;
    } else if (key == "scale") {
      int_scale = number_in<int>(fields[i]);
    } else if (!key.empty() && (key == spelling->keys[0] || key == spelling->keys[1])) {
      values[key == spelling->keys[0] ? 0 : 1] = number_in<double>(fields[i]);
    } else if (spelling->kind == Kind::Identity) {
      refuse("identity has no key '{}'", key);
    } else {
      refuse("{} has no key '{}': it takes {}, {} and scale", spelling->name, key, spelling->keys[0],
             spelling->keys[1]);
    }
  }
  return {spelling->kind, values[0], values[1], int_scale};
}

std::string Distribution::to_string() const {
  const Spelling& spelling = spelling_of(kind_);
  std::string text(spelling.name);
  if (kind_ != Kind::Identity) text += fmt::format(",{}:{},{}:{}", spelling.keys[0], first_, spelling.keys[1], second_);
  if (is_random(kind_)) text += fmt::format(",scale:{}", int_scale_);
  return text;
}

}  // namespace tw
