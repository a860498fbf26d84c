#pragma once

#include "runtime/context/memo.hpp"
#include "runtime/tuning/choose.hpp"

namespace tw::tuning {

/// Chooses among the configurations of one kernel, once for each device and key. Threads may share it.
class Tuner {
 public:
  /// Throws a CallError if its TuningOptions name what is no parameter.
  explicit Tuner(const Kernel& kernel);

  /// For the precompiled form of the kernel: it shares the original's results, and never measures.
  Tuner(const Tuner& original, const Kernel& precompiled);

  /// The configuration that was chosen for such a call. It allocates nothing.
  std::optional<std::size_t> find(const Stream& stream, const Call& call) const;

  /// Chooses anew. Without a grid nothing can be timed.
  std::size_t choose(const Stream& stream, const Call& call, const GridFunction* grid);

 private:
  struct KeyPart {
    std::string name;
    std::optional<int> param;  ///< None for a constant that is no parameter.
    Constant otherwise;        ///< Stands for an argument that is left out.
    bool by_magnitude = false;
  };

  void find_key_parts(const Kernel& kernel, const TuningOptions& options);
  void adopt(const Kernel& kernel, const Constants& constants);
  void describe(runtime::Key& key, const Stream& stream, const Call& call) const;
  std::string key_of(const Call& call) const;

  Subject subject_;  ///< Without a key.
  std::vector<std::string> names_;
  std::vector<KeyPart> key_;
  std::vector<int> restored_;
  std::vector<int> zeroed_;
  bool may_measure_ = true;

  /// A key that holds a size can take any number of values.
  static constexpr std::size_t kMaxChosen = 1 << 16;
  runtime::Memo<std::size_t> chosen_{kMaxChosen};
};

}  // namespace tw::tuning
