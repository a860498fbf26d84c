#pragma once

#include "harness/turns.hpp"
#include "tilewright/kernel.hpp"

namespace tw::bench {

/// A kernel, in each of its configurations, against a peer.
struct Contest {
  Kernel kernel;
  std::vector<std::vector<Arg>> arguments;  ///< One list for each copy of the inputs.
  std::function<Grid(const Config&)> grid;
  TensorView output;            ///< Of the first copy. It is filled with NaN before each checked launch.
  std::function<void()> check;  ///< Throws if `output` is wrong.

  std::string peer_name;
  Work peer;
  double target = 0;  ///< Our speed over the peer's.
  double amount = 0;  ///< The work of one call, in `unit` times seconds.
  std::string unit;
};

/// Chooses rows by the command line, runs them, and prints them as a Markdown table, which bench/regenerate.py takes.
class Suite {
 public:
  /// What `main` does: reads the command line, calls `rows`, and returns 1 if one failed or gave a wrong result.
  /// A missed target is printed, and is no failure.
  static int main(int argc, char** argv, const std::function<void(Suite&)>& rows);

  /// A file of the folder of kernels: add.tc, softmax.tc or matmul.tc.
  Module module(const std::string& file, Constants constants) const;

  /// Calls `measure` if the row was asked for. An exception fails that row alone.
  void row(const std::string& name, const std::function<void()>& measure);

  /// For `measure`: checks and times every configuration, then times the best for longer and reports it.
  void run(const Stream& stream, const Contest& contest);

  /// For `measure`: reports a figure that should be at least, or else at most, `target`. 0 means that it has none.
  void report(double value, std::string_view unit, bool at_least, double target, std::string_view details);

 private:
  void parse(int argc, char** argv);
  void fail(std::string_view cause);

  std::vector<std::string> filters_;
  std::string kernel_folder_ = "examples";
  bool verbose_ = false;
  bool only_list_ = false;
  std::string row_;
  int reported_ = 0;
  int met_ = 0;
  int missed_ = 0;
  int failed_ = 0;
};

}  // namespace tw::bench
