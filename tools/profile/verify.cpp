#include "profile/verify.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/report.hpp"
#include "support/scalar.hpp"

namespace tw::profile {
namespace {

/// To the nearest value of the type. Integers saturate, as fp8 does.
double rounded(DType type, double value) {
  if (type == boolean) return value != 0 ? 1 : 0;
  if (is_float(type)) return to_double(type, from_double(type, value));
  const double top = std::ldexp(1, bits_of(type) - (is_signed(type) ? 1 : 0));
  return std::clamp(std::nearbyint(value), is_signed(type) ? -top : 0, top - 1);
}

/// Rounding keeps order, so the ends of the interval bound every right result.
std::pair<double, double> bounds_of(DType type, const Expected& expected) {
  const double slack = std::isfinite(expected.value) && !std::isnan(expected.slack) ? expected.slack : 0;
  const double low = expected.value - slack;
  const double high = expected.value + slack;
  // A fraction may become an integer by a cast, or by rounding.
  if (is_integer(type)) return {rounded(type, std::floor(low)), rounded(type, std::ceil(high))};
  return {rounded(type, low), rounded(type, high)};
}

bool passes(DType type, double got, const Expected& expected, const VerificationOptions& options) {
  if (options.epsilon) {
    const double wanted = rounded(type, expected.value);
    const double size = std::abs(got) + std::abs(wanted);
    const bool is_small = got == 0 || wanted == 0 || size < options.nonzero_floor;
    return got == wanted || std::abs(got - wanted) < *options.epsilon * (is_small ? options.nonzero_floor : size);
  }
  if (std::isnan(expected.value)) return std::isnan(got) || !is_float(type);
  const auto [low, high] = bounds_of(type, expected);
  return low <= got && got <= high;
}

/// "D[3, 17]".
std::string place_of(const Buffer& buffer, const HostTensor& tensor, std::int64_t offset) {
  const std::int64_t element = is_complex(tensor.dtype()) ? offset / 2 : offset;
  std::vector<std::int64_t> coordinates;
  for (int axis = 0; axis < tensor.shape().rank(); ++axis) {
    coordinates.push_back(element / tensor.strides()[axis] % tensor.shape()[axis]);
  }
  return fmt::format("{}[{}]", buffer.name, join(coordinates));
}

}  // namespace

std::string find_mistake(const Stream& stream, const std::vector<Buffer>& buffers, const Views& views,
                         const Reference& reference, const VerificationOptions& options) {
  std::vector<std::optional<HostTensor>> results(buffers.size());
  std::string first;
  std::size_t mistakes = 0;
  for (const Expected& expected : reference) {
    std::optional<HostTensor>& result = results[expected.buffer];
    if (!result) result.emplace(stream, views[expected.buffer]);
    const DType type = real_type_of(result->dtype());
    const double got = (*result)[expected.offset];
    if (passes(type, got, expected, options) || mistakes++ > 0) continue;
    first = fmt::format("{} is {:.9g}, not {:.9g}", place_of(buffers[expected.buffer], *result, expected.offset), got,
                        rounded(type, expected.value));
    if (expected.slack > 0 && !options.epsilon) first += fmt::format(" within {:.2g}", expected.slack);
  }
  if (mistakes > 0) return fmt::format("{}; wrong in {} of {} checked elements", first, mistakes, reference.size());

  for (std::size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index].initialize || !results[index]) continue;
    if (const auto offset = Operands::first_unwritten(*results[index])) {
      return place_of(buffers[index], *results[index], *offset) + " was never written";
    }
  }
  return "";
}

void plant_error(const Stream& stream, const Views& views, const Reference& reference) {
  if (reference.empty()) return;
  const Expected& victim = reference[reference.size() / 2];
  const TensorView& view = views[victim.buffer];
  const DType type = real_type_of(view.dtype());
  const auto [low, high] = bounds_of(type, victim);
  // The neighbour of a bound, on a side where there is one.
  Bits wrong = canonical(type, from_double(type, high) + 1);
  if (const double value = to_double(type, wrong); !(value > high))
    wrong = canonical(type, from_double(type, low) + (low < 0 && is_float(type) ? 1 : -1));
  if (type == boolean || !std::isfinite(victim.value)) wrong = victim.value == 0 ? 1 : 0;
  void* const address = static_cast<char*>(view.data()) + victim.offset * size_of(type);
  TensorView(view.device(), address, type, {1}).write(stream, &wrong, size_of(type));
}

std::vector<std::int64_t> sample(std::int64_t size, std::int64_t count) {
  count = std::min(size, std::max<std::int64_t>(count, 2));
  std::mt19937_64 random(size);
  std::vector<std::int64_t> picked(count);
  const auto start_of = [&](std::int64_t stretch) { return size / count * stretch + size % count * stretch / count; };
  for (std::int64_t i = 1; i < count; ++i) {
    const auto within = static_cast<std::int64_t>(random() % (start_of(i + 1) - start_of(i)));
    picked[i] = i + 1 == count ? size - 1 : start_of(i) + within;
  }
  return picked;
}

double epsilon_of(DType type) { return is_float(type) ? to_double(type, from_double(type, 1) + 1) - 1 : 0; }

double working_epsilon(DType type) { return epsilon_of(real_type_of(type) == f64 ? f64 : f32); }

}  // namespace tw::profile
