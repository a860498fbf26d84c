// What the examples share: their command line, which is a device's name or nothing, and their errors.
#pragma once

#include <cmath>
#include <cstdio>
#include <tilewright/tilewright.hpp>

/// Throws unless `got` is within `tolerance` of `expected`.
inline void verify(double got, double expected, double tolerance) {
  if (std::abs(got - expected) <= tolerance) return;
  throw tw::Error("wrong result: " + std::to_string(got) + " should be " + std::to_string(expected));
}

inline int run_example(int argc, char** argv, void (*example)(tw::Device)) {
  try {
    example(argc > 1 ? tw::Device::named(argv[1]) : tw::Device::best());
    return 0;
  } catch (const tw::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

/// The size that suits a device: the interpreter and the simulators are for checking, and slow.
inline int size_for(tw::Device device, int on_gpu, int on_cpu, int elsewhere) {
  if (device.kind() == tw::Device::Kind::Cuda) return on_gpu;
  return device.kind() == tw::Device::Kind::Cpu ? on_cpu : elsewhere;
}
