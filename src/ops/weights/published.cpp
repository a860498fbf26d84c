#include "ops/weights/published.hpp"

#include <algorithm>
#include <numeric>

#include "ops/matrices.hpp"
#include "ops/views.hpp"
#include "support/bits.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"

namespace tw::ops {
namespace {

struct BlockFormat {
  WeightFormat format;
  int length;
  int bytes;
};

constexpr BlockFormat kBlockFormats[] = {{WeightFormat::Q8_0, 32, 34},
                                         {WeightFormat::Q4_0, 32, 18},
                                         {WeightFormat::Q4_K, 256, 144},
                                         {WeightFormat::Q6_K, 256, 210}};

void require_just(const Stream& stream, WeightFormat format, const WeightArrays& arrays,
                  std::initializer_list<std::string_view> needed) {
  const auto check = [&](const std::optional<TensorView>& array, std::string_view name) {
    const bool is_needed = std::ranges::count(needed, name) > 0;
    if (is_needed && !array) refuse("the format '{}' needs the array '{}'", name_of(format), name);
    if (!array) return;
    if (!is_needed && !(format == WeightFormat::Gptq && name == "g_idx"))
      refuse("the format '{}' has no array '{}'", name_of(format), name);
    require_device(stream, *array, name);
    if (name != "g_idx") require_matrices(*array, name);
  };
  const auto& [qweight, qzeros, scales, g_idx, blocks] = arrays;
  check(qweight, "qweight");
  check(qzeros, "qzeros");
  check(scales, "scales");
  check(g_idx, "g_idx");
  check(blocks, "blocks");
}

/// Groups divide k evenly, or else are a power of two long, with a shorter last one.
std::int64_t group_for(std::int64_t k, std::int64_t groups) {
  if (groups == 1 || (k % groups == 0 && k / groups % kShortestGroup == 0)) return k / groups;
  const auto length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(cdiv(k, groups)));
  if (cdiv(k, length) != groups)
    refuse("'scales' has {} groups, which do not suit the {} rows of 'qweight'", groups, k);
  return length;
}

Published from_words(WeightFormat format, const WeightArrays& arrays) {
  const TensorView &qweight = *arrays.qweight, &qzeros = *arrays.qzeros, &scales = *arrays.scales;
  if (qweight.dtype() != u32) require_dtype(qweight, i32, "qweight");
  if (qzeros.dtype() != u32) require_dtype(qzeros, i32, "qzeros");
  require_network_float(scales, "scales");
  const bool is_gptq = format == WeightFormat::Gptq;
  const std::int64_t n = columns_of(qweight) * (is_gptq ? 1 : 8);
  const int bits = is_gptq && n > 4 && columns_of(qzeros) == cdiv(n, 4) ? 8 : 4;
  const std::int64_t k = rows_of(qweight) * (is_gptq ? 32 / bits : 1);
  const Dims batch = batch_of(qweight.shape());
  const std::int64_t groups = rows_of(scales);
  require_shape(scales, with_matrix(batch, groups, n), "scales");
  require_shape(qzeros, with_matrix(batch, groups, cdiv(n * bits, 32)), "qzeros");
  if ((groups == 0) != (k == 0)) refuse("'scales' has {} groups, but 'qweight' has {} rows", groups, k);

  Published found{{format, k, n, bits, kLongestGroup, scales.dtype()}, batch, qweight, scales, qzeros, 0, groups};
  if (k > 0 && !arrays.g_idx) set_group(found, group_for(k, groups), "scales");
  return found;
}

Published from_blocks(const BlockFormat& kind, const TensorView& blocks) {
  require_dtype(blocks, u8, "blocks");
  if (columns_of(blocks) % kind.bytes != 0) {
    refuse("'blocks' has rows of {} bytes, but a block of '{}' has {}", columns_of(blocks), name_of(kind.format),
           kind.bytes);
  }
  const std::int64_t k = columns_of(blocks) / kind.bytes * kind.length;
  const WeightForm form = WeightForm::usual(kind.format, k, rows_of(blocks));
  return {.form = form,
          .batch = batch_of(blocks.shape()),
          .codes = blocks,
          .scales = blocks,
          .zeros = blocks,
          .group = form.group,
          .block_length = kind.length,
          .block_bytes = kind.bytes};
}

Published from_mxfp4(const TensorView& blocks, const TensorView& scales) {
  constexpr int kLength = 32;
  constexpr int kBytes = kLength / 2;
  require_dtype(blocks, u8, "blocks");
  require_dtype(scales, u8, "scales");
  if (blocks.shape().rank() < 3 || columns_of(blocks) != kBytes)
    refuse("'blocks' has the shape {}, but must be [..., n, k / 32, 16]", to_string(blocks.shape()));
  if (rows_of(blocks) > 1 && row_stride_of(blocks) != kBytes * column_stride_of(blocks))
    refuse("'blocks' has gaps between the blocks of a row");
  require_shape(scales, blocks.select(-1, 0).shape(), "scales");
  const TensorView starts = blocks.select(-1, 0);
  const TensorView codes =
      reshaped(starts, rows_of(starts), columns_of(starts) * kBytes, row_stride_of(starts), column_stride_of(blocks));
  const WeightForm form = WeightForm::usual(WeightFormat::Mxfp4, columns_of(scales) * kLength, rows_of(scales));
  return {form, batch_of(scales.shape()), codes, scales, codes, kLength};
}

}  // namespace

Published check_published(const Stream& stream, WeightFormat format, const WeightArrays& arrays) {
  if (const auto* kind = std::ranges::find(kBlockFormats, format, &BlockFormat::format);
      kind != std::end(kBlockFormats)) {
    require_just(stream, format, arrays, {"blocks"});
    return from_blocks(*kind, *arrays.blocks);
  }
  if (format == WeightFormat::Mxfp4) {
    require_just(stream, format, arrays, {"blocks", "scales"});
    return from_mxfp4(*arrays.blocks, *arrays.scales);
  }
  require_just(stream, format, arrays, {"qweight", "qzeros", "scales"});
  return from_words(format, arrays);
}

void set_group(Published& published, std::int64_t length, std::string_view name) {
  published.group = length;
  published.form.group = published.groups == 1 ? kLongestGroup : static_cast<int>(std::gcd(length, kLongestGroup));
  if (published.form.group < kShortestGroup)
    refuse("'{}' makes groups of {} weights, but their length must be a multiple of {}", name, length, kShortestGroup);
}

}  // namespace tw::ops
