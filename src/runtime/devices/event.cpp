#include "tilewright/event.hpp"

#include "runtime/plans/recorder.hpp"
#include "support/report.hpp"

namespace tw {

using runtime::backend_of;
using runtime::refuse_if_recording;

struct Event::State {
  explicit State(Device owner) : device(owner), mark(backend_of(owner).create_mark()) {}

  Device device;
  std::unique_ptr<runtime::Mark> mark;
  std::atomic<bool> is_recorded = false;
};

Event::Event(Device device) : state_(std::make_shared<State>(device)) {}

void Event::record(const Stream& stream) const {
  runtime::require_stream_on(state_->device, stream, "event");
  // A graph on the host runs its calls in order, so it needs no events.
  if (!stream.device().uses_host_memory()) refuse_if_recording("an event");
  state_->mark->record(stream.native());
  state_->is_recorded = true;
}

void Event::order_before(const Stream& stream) const {
  if (state_->device.uses_host_memory()) return;
  refuse_if_recording("an event");
  backend_of(stream).wait_for(stream.native(), *state_->mark);
}

bool Event::is_done() const { return state_->mark->is_done(); }

void Event::synchronize() const {
  refuse_if_recording("a wait for an event");
  state_->mark->synchronize();
}

double Event::seconds_since(const Event& earlier) const {
  if (earlier.state_->device != state_->device) {
    refuse("one event is of {} and the other of {}", state_->device.name(), earlier.state_->device.name());
  }
  if (!state_->is_recorded || !earlier.state_->is_recorded) refuse("an event that was never recorded has no time");
  earlier.synchronize();
  synchronize();
  return state_->mark->seconds_since(*earlier.state_->mark);
}

}  // namespace tw
