#include "runtime/compile/checked.hpp"

#include "passes/messages.hpp"
#include "runtime/kernel/arguments.hpp"
#include "runtime/messages/places.hpp"
#include "support/process.hpp"

namespace tw::runtime {
namespace {

class BoundedExecutable final : public Executable {
 public:
  BoundedExecutable(std::unique_ptr<Executable> loaded, Pointees pointees)
      : loaded_(std::move(loaded)), pointees_(std::move(pointees)) {}

  void run(const Launch& given) const override {
    ensure(given.extents != nullptr || pointees_.empty(), "a checked kernel was launched without extents");
    std::array<Bits, kMaxParameters> arguments;
    Bits* next = std::copy(given.arguments.begin(), given.arguments.end(), arguments.data());
    for (int param = 0; param < count(pointees_); ++param) {
      if (pointees_[param].bytes == 0) continue;
      const Extent& extent = given.extents[param];
      const bool is_raw = extent.state == Extent::State::Unbounded;
      *next++ = is_raw ? passes::kLowestAddress : extent.first_byte;
      *next++ = is_raw ? passes::kEndOfAddresses : extent.end_byte;
    }
    const std::function<std::string(Bits)> namer = [&](Bits address) { return name_of(address, given); };
    Launch launch = given;
    launch.arguments = {arguments.data(), next};
    launch.name_of_address = &namer;
    loaded_->run(launch);
  }

 private:
  std::string name_of(Bits address, const Launch& launch) const {
    for (int param = 0; param < count(pointees_); ++param) {
      const Extent& extent = launch.extents[param];
      if (pointees_[param].bytes == 0 || address < extent.first_byte || address >= extent.end_byte) continue;
      return name_of_place(pointees_[param], static_cast<std::int64_t>(address - launch.arguments[param]));
    }
    return fmt::format("the address {:#x}", address);
  }

  std::unique_ptr<Executable> loaded_;
  Pointees pointees_;
};

}  // namespace

bool checks_every_kernel() { return environment_switch("TILEWRIGHT_CHECKED", false); }

ir::Function with_checks(const ir::Function& lowered) {
  ir::Function checked = passes::check_accesses(lowered);
  constexpr int kMost = kMaxParameters - passes::kMessageArguments;
  if (count(checked.params) > kMost) {
    fail_at(lowered.loc, "a checked kernel may have {} parameters, counting each pointer as three, not {}", kMost,
            checked.params.size());
  }
  return checked;
}

std::unique_ptr<Executable> with_bounds(std::unique_ptr<Executable> loaded, const ir::Function& lowered) {
  return std::make_unique<BoundedExecutable>(std::move(loaded), pointees_of(lowered));
}

}  // namespace tw::runtime
