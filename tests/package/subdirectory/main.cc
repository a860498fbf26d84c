#include <tilewright/kernel.hpp>

int main() {
  int x = 1;
  tw::Module::parse("__global__ void k(int* x) { *x = 0; }").kernel().launch(tw::Device::named("interp"), 1, &x);
  return x;
}
