// TEMPORARY switches for experiments.
#pragma once
#include <cstdlib>
#include <cstring>
#include <string>
namespace tw::cuda {
inline int knob(const char* name, int fallback) {
  const char* all = std::getenv("TW_X");
  if (all == nullptr) return fallback;
  const std::string text = std::string(",") + all;
  const auto at = text.find(std::string(",") + name + "=");
  return at == std::string::npos ? fallback : std::atoi(text.c_str() + at + std::strlen(name) + 2);
}
}  // namespace tw::cuda
