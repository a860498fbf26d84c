// The operations that scheduling adds to tile IR. Each is a Target operation that holds one of these structs.
#pragma once

#include <variant>

#include "ir/builder.hpp"

namespace tw::cuda {

inline constexpr int kNoRing = -1;

namespace action {

/// (tile): writes a buffer, with zeros in the padding. The result is the tile, in shared memory.
struct Stash {
  int buffer;
};
/// (i32 stage): the tile that is in that stage of a buffer.
struct View {
  int buffer;
};
/// Starts a load into a stage of a buffer. CopyOperands names what it takes.
struct Copy {
  int buffer;
  bool may_use_tma;
};

// A ring's stages are filled and used in order, and each side keeps its own place in it.

/// Gives the number of the next stage to fill. A producer waits until it is free.
struct Acquire {
  int ring;
};
/// (bool): hands that stage over, to be used once its copies have landed. False says that no one will use it.
struct Publish {
  int ring;
};
/// Waits until the next stage is full, and gives its number.
struct Await {
  int ring;
};
/// Waits likewise, but stays where it is.
struct Peek {
  int ring;
};
/// Waits again for the stage that was awaited last, which passes at once.
struct Recheck {
  int ring;
};
/// Tells the producer that the oldest stage that was awaited is free.
struct Release {
  int ring;
};

// Where the threads that use a ring also fill it, a barrier of the block does for Release.

/// Starts the life of the ring's buffers.
struct Open {
  int ring;
};
/// The threads meet once all but their last `pending` Publishes have landed. The stages that they have used are then
/// free. It comes before each Await.
struct Meet {
  int ring;
  int pending;
};
/// Where dots stay in flight, a Meet comes in two parts. This one waits for the copies, before the Await.
struct Land {
  int ring;
  int pending;
};
/// And this one frees the stage before the last, once its dots have settled.
struct Free {
  int ring;
};
/// Ends the life of the ring's buffers.
struct Close {
  int ring;
};

/// Waits until the other crew is done with the rings, and takes over its places in them.
struct TakeTurn {
  int turns;
};
struct PassTurn {
  int turns;
};

/// (tiles...): starts the dots whose sums these are, in this order. With a ring, warpgroups take turns at it.
struct Launch {
  int turns;
};
/// (tiles...): waits until at most `pending` dots are under way. The tiles are their sums.
struct Settle {
  int pending;
};

/// (pointer, mask): asks for those elements to be brought into L2.
struct Warm {
  enum class When : std::uint8_t { BeforeLoop, IterationAhead, BeforeWait } when;
};

}  // namespace action

using Action =
    std::variant<action::Stash, action::View, action::Copy, action::Acquire, action::Publish, action::Await,
                 action::Peek, action::Recheck, action::Release, action::Open, action::Meet, action::Land, action::Free,
                 action::Close, action::TakeTurn, action::PassTurn, action::Launch, action::Settle, action::Warm>;

ir::Values build(ir::Builder& builder, const Action& action, ir::Values operands = {},
                 const std::vector<ir::Type>& results = {});

/// Of a Target operation.
Action action_of(const ir::Op& op);
std::string action_name(const ir::Op& op);

/// Empty unless `op` is that action. It may be null.
template <class A>
std::optional<A> as(const ir::Op* op) {
  if (op == nullptr || op->kind != ir::OpKind::Target) return std::nullopt;
  const Action action = action_of(*op);
  return std::holds_alternative<A>(action) ? std::optional(std::get<A>(action)) : std::nullopt;
}

template <class... A>
bool is(const ir::Op* op) {
  return (as<A>(op).has_value() || ...);
}

/// The buffer that a View or a Stash gives a tile of.
std::optional<int> buffer_of(const ir::Value* tile);

struct CopyOperands {
  /// The first three are those of a Load.
  ir::Value* pointer;
  ir::Value* mask;
  ir::Value* other;
  ir::Value* stage;
  ir::Value* is_wanted;
  /// In a counted loop: the iteration that it fetches for, and how many there are. Else null.
  ir::Value* iteration = nullptr;
  ir::Value* iterations = nullptr;

  static CopyOperands of(const ir::Op& copy);
  ir::Values list() const;
};

/// When a Dot runs.
enum class DotMode : std::uint8_t {
  InPlace,
  Background,  ///< It starts where it stands, on its own accumulator, and goes on until a Settle.
  Launched,    ///< It does nothing until its Launch.
  InParts,     ///< It does nothing until the end of its scaling, which takes its product a part at a time.
};

inline DotMode mode_of(const ir::Op& dot) { return static_cast<DotMode>(dot.attrs.code); }
inline void set_mode(ir::Op& dot, DotMode mode) { dot.attrs.code = static_cast<int>(mode); }

}  // namespace tw::cuda
