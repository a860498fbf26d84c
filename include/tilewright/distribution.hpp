#pragma once

#include <string>
#include <string_view>

#include "tilewright/export.hpp"

namespace tw {

/// Says what to fill a tensor with. Values are made in f64, and cast to the element type last.
///
/// `int_scale` is the number of fraction bits that a random value keeps, rounding ties away from zero: 0 gives whole
/// numbers, whose sums and products are exact in any order. A negative one means no rounding.
class TW_API Distribution {
 public:
  enum class Kind { Uniform, Gaussian, Identity, Sequential };

  static Distribution uniform(double min, double max, int int_scale = -1);
  static Distribution gaussian(double mean, double stddev, int int_scale = -1);
  /// 1 where all coordinates are equal, else 0.
  static Distribution identity();
  /// Element i, in memory order, is start + i * delta.
  static Distribution sequential(double start, double delta);

  /// Reads "KIND[,KEY:VALUE]...", such as "uniform,min:-1,max:1,scale:2". Here `scale` is 0 unless it is given.
  static Distribution parse(std::string_view text);
  /// What `parse` reads back as an equal distribution.
  std::string to_string() const;

  Kind kind() const { return kind_; }
  int int_scale() const { return int_scale_; }
  /// Each of these throws a CallError for a kind that has no such parameter.
  double min() const { return parameter(Kind::Uniform, first_); }
  double max() const { return parameter(Kind::Uniform, second_); }
  double mean() const { return parameter(Kind::Gaussian, first_); }
  double stddev() const { return parameter(Kind::Gaussian, second_); }
  double start() const { return parameter(Kind::Sequential, first_); }
  double delta() const { return parameter(Kind::Sequential, second_); }

  bool operator==(const Distribution&) const = default;

 private:
  Distribution(Kind kind, double first, double second, int int_scale);
  double parameter(Kind owner, double value) const;

  Kind kind_;
  double first_;
  double second_;
  int int_scale_;
};

}  // namespace tw
