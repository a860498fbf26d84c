#pragma once

#include "interp/history.hpp"
#include "interp/tiles.hpp"
#include "target/launch_plan.hpp"

namespace tw::interp {

/// Finds two programs that touch one byte, at least one writing and not both atomically, with no release and acquire
/// between them. A volatile access counts as an atomic one, and a store of what is already there disturbs no one.
class RaceFinder {
 public:
  RaceFinder(std::string kernel, std::function<std::string(Bits)> name_of_address)
      : kernel_(std::move(kernel)), name_of_address_(std::move(name_of_address)), accesses_(1) {}

  void start_program(const GridSize& program);

  /// Throws a KernelError if the access races. For a store, `is_there` says whether an element's value is in memory.
  void note(const ir::Op& op, const Tile& pointers, const Tile& mask, const std::function<bool(int)>& is_there = {});

 private:
  using Time = History::Time;

  /// One run of an operation. Its place in `accesses_` is its time, and 0 is none.
  struct Access {
    const ir::Op* op = nullptr;
    int program = 0;
  };
  /// The last plain store, and the last other accesses of the two programs that most recently made any.
  struct Cell {
    Time store = 0;
    Time others[2] = {};
  };
  /// Its cells are as wide as its accesses allow.
  struct Page {
    static constexpr Bits kBytes = 512;
    Bits cell_bytes = 8;
    std::vector<Cell> cells = std::vector<Cell>(kBytes / 8);
  };

  void touch(Bits address, int bytes, bool is_there);
  void touch(Cell& cell, Bits address, bool is_there);
  void check_against(Time earlier, Bits address);

  std::string kernel_;
  std::function<std::string(Bits)> name_of_address_;
  std::vector<GridSize> programs_;
  std::vector<Access> accesses_;
  std::unordered_map<Bits, Page> pages_;
  History history_;
  Time last_ordered_ = 0;  ///< The elements of a tile mostly meet the same earlier access.
};

}  // namespace tw::interp
