// Vector addition: load a kernel, launch it with arguments by position, check it, time it.
#include "example.hpp"

static void add_vectors(tw::Device device) {
  constexpr int kBlock = 1024;
  const int n = size_for(device, 50'000'003, 8'000'003, 5'003);
  const auto x = tw::Tensor::filled(device, tw::f32, {n}, tw::Distribution::uniform(-1, 1), 1);
  const auto y = tw::Tensor::filled(device, tw::f32, {n}, tw::Distribution::uniform(-1, 1), 2);
  const auto z = tw::Tensor::like(x);

  const tw::Kernel add = tw::Module::load(KERNEL_FILE, {{"TYPE", tw::f32}, {"BLOCK", kBlock}}).kernel("add");
  const auto launch = [&] { add.launch(device, {tw::cdiv(n, kBlock)}, z, x, y, n); };
  launch();

  const std::vector<float> left = x.to_vector<float>(), right = y.to_vector<float>(), sums = z.to_vector<float>();
  for (int i = 0; i < n; ++i) verify(sums[i], left[i] + right[i], 0);

  const double seconds = tw::do_bench(device, launch).median;
  std::printf("add      %d f32 on %s: correct, %.1f us, %.4g GB/s\n", n, device.name().c_str(), seconds * 1e6,
              3.0 * n * sizeof(float) / seconds * 1e-9);
}

int main(int argc, char** argv) { return run_example(argc, argv, add_vectors); }
