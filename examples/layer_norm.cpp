// A Triton kernel, from its own file and with no Python. The arguments give it its types, and a heuristic its BLOCK.
#include "example.hpp"

static void normalize_rows(tw::Device device) {
  const int rows = size_for(device, 32768, 4096, 8);
  const int width = 1000;
  const auto x = tw::Tensor::filled(device, tw::f32, {rows, width}, tw::Distribution::gaussian(3, 2));
  const auto y = tw::Tensor::like(x);

  const tw::Kernel normalize = tw::Module::load(KERNEL_FILE).kernel("normalize");
  normalize.launch(device, {rows}, y, x, width);

  const std::vector<float> given = x.to_vector<float>(), got = y.to_vector<float>();
  for (int start = 0; start < rows * width; start += width) {
    double mean = 0, variance = 0;
    for (int i = start; i < start + width; ++i) mean += given[i] / double{width};
    for (int i = start; i < start + width; ++i) variance += std::pow(given[i] - mean, 2) / width;
    for (int i = start; i < start + width; ++i) verify(got[i], (given[i] - mean) / std::sqrt(variance + 1e-5), 1e-5);
  }

  const double seconds = tw::do_bench(device, [&] { normalize.launch(device, {rows}, y, x, width); }).median;
  std::printf("Triton layer norm  %d x %d f32 on %s: correct, %.1f us, %.4g GB/s\n", rows, width, device.name().c_str(),
              seconds * 1e6, 2.0 * rows * width * sizeof(float) / seconds * 1e-9);
}

int main(int argc, char** argv) { return run_example(argc, argv, normalize_rows); }
