#pragma once

#include <shared_mutex>
#include <unordered_map>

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
  std::uint64_t hash_of(const Stream& stream, const Call& call) const;
  std::string key_of(const Call& call) const;

  Subject subject_;  ///< Without a key.
  std::vector<std::string> names_;
  std::vector<KeyPart> key_;
  std::vector<int> restored_;
  std::vector<int> zeroed_;
  bool may_measure_ = true;

  mutable std::shared_mutex mutex_;
  /// By the hash of the key. Two keys that hash alike would share a configuration, which costs only speed.
  std::unordered_map<std::uint64_t, std::size_t> chosen_;
};

}  // namespace tw::tuning
