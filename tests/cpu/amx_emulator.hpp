#pragma once

#include <csignal>

namespace tw::test {

/// While it lives, an AMX instruction that the processor lacks is decoded and carried out by a signal handler. So the
/// very machine code that a Xeon would run is tested on any x86 processor. What would fault there aborts here.
class AmxEmulator {
 public:
  AmxEmulator();
  AmxEmulator(const AmxEmulator&) = delete;
  ~AmxEmulator();

 private:
  struct sigaction before_ {};
};

}  // namespace tw::test
