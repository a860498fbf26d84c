// Tiles that the edge of a matrix cuts. TMA leaves out their pieces past it, which must still read as zeros.
#include <gtest/gtest.h>

#include "helpers/devices.hpp"

namespace tw {
namespace {

// The sums along both axes take in the rows and columns past the edges, which a masked store would hide.
constexpr const char* kProduct = R"(
__global__ void product(float* c, half* a, half* b, int M, int N, int K, int a_m, int a_k, int b_k, int b_n, int down) {
  int m[TM] = get_program_id(0) % down * TM + 0 ... TM;
  int n[TN] = get_program_id(0) / down * TN + 0 ... TN;
  float sum[TM, TN] = 0;
  for (int done = 0; done < K; done += TK) {
    int k[TK] = done + 0 ... TK;
    sum += *?(m[:, newaxis] < M && k[newaxis, :] < K)(a + m[:, newaxis] * a_m + k[newaxis, :] * a_k) @
           *?(k[:, newaxis] < K && n[newaxis, :] < N)(b + k[:, newaxis] * b_k + n[newaxis, :] * b_n);
  }
  *?(m[:, newaxis] < M && n[newaxis, :] < N)(c + m[:, newaxis] * N + n[newaxis, :]) =
      sum + sum[+, :][newaxis, :] + sum[:, +][:, newaxis];
})";

struct Case {
  const char* name;
  int tile_m, tile_n, tile_k;
  int m, n;
  bool is_along_k = true;
  int spare_tiles_down = 0;  ///< These lie wholly outside.
};

const Case kCases[] = {
    {"one_row_and_column", 128, 128, 64, 129, 257},
    {"on_the_end_of_a_piece", 128, 128, 64, 160, 224},
    {"into_the_last_piece", 128, 128, 64, 225, 241},
    {"a_pair_with_one_short_tile", 128, 128, 64, 40, 512},
    {"two_slabs", 64, 64, 128, 81, 137},
    {"short_slabs", 64, 64, 16, 81, 137},
    {"narrow", 128, 208, 64, 129, 400},
    {"wholly_outside", 128, 128, 64, 128, 256, true, 1},
    {"across_k", 128, 256, 64, 136, 328, false},
    {"narrow_across_k", 128, 208, 64, 192, 400, false},
};

std::vector<float> run_on(Device device, const Case& each) {
  constexpr int kStages = 3;
  constexpr int kPitch = 512;
  // Each program goes round the ring twice, and ends in another stage than it began in.
  const int k = (2 * kStages + 1) * each.tile_k;
  const int pitch = std::max(k, kPitch);
  const Module module = Module::parse(kProduct, {{"TM", each.tile_m}, {"TN", each.tile_n}, {"TK", each.tile_k}});
  const Kernel kernel = module.kernel({}, {.num_stages = kStages, .max_multiprocessors = 2});
  const auto matrix = [&](int seed) {
    return Tensor::filled(device, f16, {pitch * pitch}, Distribution::uniform(-2, 2, 0), seed);
  };
  const Tensor c = Tensor::filled(device, f32, {each.m * each.n}, Distribution::uniform(77, 77, 0));
  const int outer = each.is_along_k ? pitch : 1;
  const int depth = each.is_along_k ? 1 : pitch;
  const std::int64_t down = cdiv(each.m, each.tile_m) + each.spare_tiles_down;
  kernel.launch(device, down * cdiv(each.n, each.tile_n), c, matrix(1), matrix(2), each.m, each.n, k, outer, depth,
                depth, outer, down);
  return c.to_vector<float>();
}

class PipelinesAtEdges : public testing::TestWithParam<Case> {};
INSTANTIATE_TEST_SUITE_P(, PipelinesAtEdges, testing::ValuesIn(kCases),
                         [](const auto& info) { return info.param.name; });

TEST_P(PipelinesAtEdges, GiveTheResultOfTheInterpreter) {
  const std::vector<float> expected = run_on(Device::named("interp"), GetParam());
  for (const std::string& device : test::present_devices()) {
    EXPECT_TRUE(device == "interp" || run_on(Device::named(device), GetParam()) == expected) << device;
  }
}

}  // namespace
}  // namespace tw
