#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tw::bench {

/// One direction in which a kernel can grow. Each kernel takes (float* y, float* x, int n).
struct Direction {
  std::string name;
  int usual_size = 0;
  std::function<std::string(int size)> source;
  std::string path = "kernel.tc";
};

std::vector<Direction> directions();

}  // namespace tw::bench
