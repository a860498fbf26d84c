#include "helpers/limits.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include "support/stack.hpp"

namespace tw::test {

std::string repeat(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string series(const char* pattern, int last) {
  std::string all;
  for (int i = 1; i <= last; ++i) all += fmt::format(fmt::runtime(pattern), i, i - 1);
  return all;
}

void on_small_stack(std::function<void()> work) {
  const auto call = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kFrameGrowth * 128 << 10);
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, call, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace tw::test
