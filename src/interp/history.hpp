#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "support/scalar.hpp"

namespace tw::interp {

/// What happens before the running program, where programs run one after another, each to its end. Acquiring at an
/// address then learns of every earlier release there. Times are the caller's, and only grow.
///
/// Vector clocks would cost a lock the square of its users. This keeps the releases and acquires, and searches them.
class History {
 public:
  using Time = std::uint32_t;

  /// Programs are numbered from 0.
  void start_program();
  void release(Bits address, Time time);
  void acquire(Bits address, Time time);

  /// Whether what an earlier program did at `time` happens before all that the running one does from now on.
  bool is_ordered(int program, Time time);

 private:
  struct Event {
    Time time;
    Bits address;
  };
  struct Program {
    std::vector<Event> releases;
    std::vector<Event> acquires;
  };
  struct Release {
    Time time;
    int program;
  };

  bool is_ordered_directly(const Program& program, Time time) const;
  /// Brings `known_` up to date with the running program's acquires, through any chain of other programs.
  void search();

  std::vector<Program> programs_;
  std::unordered_map<Bits, std::vector<Release>> releases_;

  // Of the running program.
  std::unordered_set<Bits> acquired_;
  std::vector<Event> unsearched_;
  std::unordered_map<Bits, std::size_t> releases_seen_;
  struct Known {
    Time until = 0;
    std::size_t acquires_seen = 0;
  };
  std::unordered_map<int, Known> known_;
};

}  // namespace tw::interp
