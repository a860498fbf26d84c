// A fused softmax: arguments by name, in a call that is launched many times.
#include "example.hpp"

static void softmax_rows(tw::Device device) {
  const int rows = size_for(device, 32768, 4096, 8);
  const int width = 781;
  const auto x = tw::Tensor::filled(device, tw::f32, {rows, width}, tw::Distribution::gaussian(0, 1));
  const auto y = tw::Tensor::like(x);

  const tw::Kernel softmax = tw::Module::load(KERNEL_FILE, {{"TYPE", tw::f32}, {"BLOCK", 1024}}).kernel("softmax");
  const tw::Call call = softmax.bind({{"x", x}, {"y", y}, {"width", width}});
  call.launch(device, {rows});

  const std::vector<float> logits = x.to_vector<float>(), got = y.to_vector<float>();
  for (int start = 0; start < rows * width; start += width) {
    double total = 0;
    for (int i = start; i < start + width; ++i) total += std::exp(logits[i]);
    for (int i = start; i < start + width; ++i) {
      const double expected = std::exp(logits[i]) / total;
      verify(got[i], expected, 1e-5 * expected);
    }
  }

  const double seconds = tw::do_bench(device, [&] { call.launch(device, {rows}); }).median;
  std::printf("softmax  %d x %d f32 on %s: correct, %.1f us, %.4g GB/s\n", rows, width, device.name().c_str(),
              seconds * 1e6, 2.0 * rows * width * sizeof(float) / seconds * 1e-9);
}

int main(int argc, char** argv) { return run_example(argc, argv, softmax_rows); }
