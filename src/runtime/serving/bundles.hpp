#pragma once

#include "runtime/devices/backend.hpp"
#include "runtime/serving/bundle_file.hpp"
#include "runtime/serving/stand_in.hpp"

namespace tw::runtime {

/// What a context's loaded bundles hold, and what the next one that it saves will beside its programs. Threads may
/// share it.
class Bundles {
 public:
  void load(Bundle bundle);
  /// Adds all of that to the programs' variants in `bundle`.
  void add_to(Bundle& bundle) const;

  /// The variants of a program that the device can run, those for the nearest target first. It leaves out those that a
  /// known fault may have spoiled, and unless `is_last_resort` also those for which that is unlikely.
  Variants variants(const ProgramNames& names, const ir::Function& lowered, const Backend& backend,
                    bool is_last_resort) const;
  /// For a message about a program that has none of those: "", or else what the bundles have instead.
  std::string alternatives(const ProgramNames& names, const ir::Function& lowered, const Backend& backend) const;

  bool has_code_for(Device::Kind kind) const;
  /// The multiprocessors of the machines that saved them.
  std::set<int> machine_sizes() const;
  /// Of their code for a CPU, the instruction sets that the device can run, the best first.
  std::set<cpu::Isa, std::greater<>> instruction_sets(const Backend& backend) const;

  /// `subject` tells what was tuned, in a way that suits any process.
  std::optional<std::string> choice(const std::string& subject, const Backend& backend) const;
  void note_choice(const std::string& subject, const Backend& backend, const std::string& winner);

  /// For CUDA C++, which has no program. Null if no bundle has it.
  std::shared_ptr<const Variant> module(const std::string& digest, int arch) const;
  /// It is saved for as long as `variant` lives.
  void note_module(const std::string& digest, int arch, const std::shared_ptr<const Variant>& variant);

 private:
  std::vector<BundledVariant> named(const ProgramNames& names) const;

  Bundle loaded_;
  std::map<std::string, std::string> noted_choices_;
  std::map<std::pair<std::string, int>, std::shared_ptr<const Variant>> noted_modules_;
};

}  // namespace tw::runtime
