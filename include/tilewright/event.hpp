#pragma once

#include "tilewright/device.hpp"

namespace tw {

/// A point in a stream's work. One that has not been recorded counts as done. Copies are the same event.
class TW_API Event {
 public:
  explicit Event(Device device);

  /// Moves it to after the work that is queued on `stream` now.
  void record(const Stream& stream) const;
  /// Work that is queued on `stream` from now on waits for it. That may be a stream of another device.
  void order_before(const Stream& stream) const;

  bool is_done() const;
  /// Waits for it.
  void synchronize() const;
  /// Waits for both, which must have been recorded, and reads the device's clock.
  double seconds_since(const Event& earlier) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tw
