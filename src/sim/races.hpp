// Checks each access against the earlier ones, and records it.
#pragma once

#include "sim/machine.hpp"

namespace tw::sim {

enum class Space : std::uint8_t { Shared, Global };

/// The accesses that one instruction of one warp makes to one block's memory.
class RaceCheck {
 public:
  RaceCheck(const Warp& warp, Space space) : RaceCheck(warp, space, warp.block) {}
  RaceCheck(const Warp& warp, Space space, Block& owner);

  /// `address` is an offset for shared memory. The bytes lie within one aligned run of 16.
  void read(Bits address, int bytes, Access access) const;
  /// A plain store passes the bytes that it finds and those that it brings, since repeating a value is no race.
  void write(Bits address, int bytes, Access access, const std::uint8_t* before = nullptr,
             const std::uint8_t* after = nullptr) const;

 private:
  bool is_after(Access earlier, Access access) const {
    return !earlier.exists() || warp_.is_after(earlier, access.lane);
  }
  bool sees_value(const Cell& cell, Access access) const;
  bool is_same_store(Access earlier) const;
  void check_proxy(const Cell& cell, Bits address, Access access) const;
  void remember(Cell& cell, Bits address, Access access) const;
  [[noreturn]] void fail(std::string_view fault, Bits address, Access access, Access earlier) const;
  [[noreturn]] void fail_race(Bits address, Access access, Access earlier) const;

  const Warp& warp_;
  Space space_;
  Shadow& shadow_;
  bool is_async_proxy_;
};

/// "the store by thread 3 at line 12".
std::string describe(const Warp& observer, Access access);

}  // namespace tw::sim
