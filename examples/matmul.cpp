// A matrix product: several configurations, a grid that depends on them, and timing each to find the best.
#include "example.hpp"

static tw::Config tile(int rows, int columns, int depth) { return {{{"TM", rows}, {"TN", columns}, {"TK", depth}}}; }

static tw::Grid one_program_per_tile(const tw::Call& call, const tw::Config& config) {
  return tw::cdiv(call.integer("M"), config.at("TM").integer()) *
         tw::cdiv(call.integer("N"), config.at("TN").integer());
}

static void multiply(tw::Device device) {
  const int size = size_for(device, 4096, 1024, 72);
  const bool is_cpu = device.kind() == tw::Device::Kind::Cpu;
  const tw::DType type = is_cpu ? tw::f32 : tw::bf16;
  // Whole numbers make the sums exact, in whatever order they are taken.
  const auto whole_numbers = tw::Distribution::uniform(-3, 3, 0);
  const auto a = tw::Tensor::filled(device, type, {size, size}, whole_numbers, 1);
  const auto b = tw::Tensor::filled(device, type, {size, size}, whole_numbers, 2);

  tw::KernelOptions options;
  options.configs = {tile(128, 256, 64), tile(128, 128, 64)};
  const tw::Kernel matmul = tw::Module::load(KERNEL_FILE, {{"TYPE", type}, {"OUT", tw::f32}}).kernel("matmul", options);
  tw::Call call = matmul.bind({{"a", a}, {"b", b}, {"M", size}, {"N", size}, {"K", size}});
  call.set("a_m", size).set("a_k", 1).set("b_k", size).set("b_n", 1);

  const std::vector<double> left = a.to_vector<double>(), right = b.to_vector<double>();
  double best = INFINITY;
  for (std::size_t config = 0; config < matmul.configs().size(); ++config) {
    const auto c = tw::Tensor::zeros(device, tw::f32, {size, size});
    call.set("c", c).pin(config).launch(device, one_program_per_tile);

    // One element of each row and of each column.
    const std::vector<float> got = c.to_vector<float>();
    for (int i = 0; i < size; ++i) {
      const int j = i * 37 % size;
      double expected = 0;
      for (int k = 0; k < size; ++k) expected += left[i * size + k] * right[k * size + j];
      verify(got[i * size + j], expected, 0);
    }
    best = std::fmin(best, tw::do_bench(device, [&] { call.launch(device, one_program_per_tile); }).median);
  }
  std::printf("matmul   %d cubed %s on %s: correct, %.1f us, %.4g TFLOP/s\n", size, is_cpu ? "f32" : "bf16",
              device.name().c_str(), best * 1e6, 2.0 * size * size * size / best * 1e-12);
}

int main(int argc, char** argv) { return run_example(argc, argv, multiply); }
