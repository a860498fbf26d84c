#include <cmath>

#include "triton/harness.hpp"

namespace tw::triton {
namespace {

constexpr int kSize = 256;

class Bessel : public OnDevice {
 protected:
  template <class Real>
  static std::vector<Real> evaluate(const std::string& call, std::vector<Real> x) {
    run("\nfrom triton.language.extra import libdevice\n@triton.jit\ndef k(p):\n i = tl.arange(0, " +
            std::to_string(x.size()) + ")\n x = tl.load(p + i)\n tl.store(p + i, libdevice." + call + ")",
        1, {x});
    return x;
  }

  /// Near a zero the error counts against the height of the waves.
  template <class Real>
  static void compare(const std::string& call, double most, double tolerance,
                      const std::function<double(int, double)>& reference) {
    std::vector<Real> x(kSize);
    for (int i = 0; i < kSize; ++i)
      x[i] = i < 16 ? std::ldexp(1, -2 * i) : most * std::pow((i - 15.0) / (kSize - 16), 3);
    const std::vector<Real> found = evaluate(call, x);
    for (int i = 0; i < kSize; ++i) {
      const Real wanted = reference(i, x[i]);
      const double waves = x[i] > (call[1] == 'n' ? i % 40 : 0.5) ? 1 / std::sqrt(x[i] + 1)
                                                                  : std::numeric_limits<Real>::min() / tolerance;
      if (found[i] == wanted) continue;
      ASSERT_NEAR(found[i], wanted, tolerance * std::max<double>(std::abs(wanted), waves))
          << call << " at " << i << ", " << x[i];
    }
  }

  template <class Real>
  static void compare_all(double tolerance) {
    compare<Real>("j0(x)", 300, tolerance, [](int, double x) { return j0(x); });
    compare<Real>("j1(-x)", 300, tolerance, [](int, double x) { return j1(-x); });
    compare<Real>("y0(x)", 300, tolerance, [](int, double x) { return y0(x); });
    compare<Real>("y1(x)", 300, tolerance, [](int, double x) { return y1(x); });
    compare<Real>("cyl_bessel_i0(-x)", 80, tolerance, [](int, double x) { return std::cyl_bessel_il(0, x); });
    compare<Real>("cyl_bessel_i1(-x)", 80, tolerance, [](int, double x) { return -std::cyl_bessel_il(1, x); });
    compare<Real>("jn(i % 40, -x)", 100, 4 * tolerance, [](int i, double x) { return jn(i % 40, -x); });
    compare<Real>("yn(i % 40, x)", 100, 4 * tolerance, [](int i, double x) { return yn(i % 40, x); });
  }
};
TW_ON_EACH_DEVICE(Bessel);

TEST_P(Bessel, AgreeWithTheCLibrary) {
  compare_all<float>(2e-7);
  compare_all<double>(1e-14);
}

TEST_P(Bessel, AtTheEnds) {
  const Floats ends = {0, INFINITY, -1, NAN};
  const auto nan = testing::IsNan();
  EXPECT_THAT(evaluate("j0(x)", ends), ElementsAre(1, 0, testing::FloatEq(0.7651977F), nan));
  EXPECT_THAT(evaluate("y1(x)", ends), ElementsAre(-INFINITY, 0, nan, nan));
  EXPECT_THAT(evaluate("yn(3, x)", ends), ElementsAre(-INFINITY, 0, nan, nan));
  EXPECT_THAT(evaluate("jn(3 - 2 * i, x)", ends), ElementsAre(0, 0, nan, nan));
  EXPECT_THAT(evaluate("cyl_bessel_i1(x)", ends), ElementsAre(0, INFINITY, testing::FloatEq(-0.5651591F), nan));
}

}  // namespace
}  // namespace tw::triton
