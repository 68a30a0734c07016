#include "measure/texture_levels.kernel.hpp"

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

SUPERPIX_FLATTEN void read_levels(const ImageView& image, const ChunkScale& scale, float* scaled,
                                  int row, const LevelRows& out) {
  const Offset channel_count = image.channel_count;
  for (int left = 0; left < image.width; left += kChunkPixels) {
    const int count = min(kChunkPixels, image.width - left);
    read_scaled(image, row, left, count, scale, scaled);
    for (Offset i = 0; scale.lows && i < count * channel_count; i += kLanes)
      store(scaled + i, clamp(load<Floats>(scaled + i), 0, 255));
    for (int x = 0; x < count; x += kLanes) {
      const auto load_four_channels = [&](Offset first) {
        return gather_four<Floats>(
            [&](int lane) { return scaled + (x + lane) * channel_count + first; });
      };
      // The opponent channels use the first three channels, and are 0 if there are fewer.
      const auto [red, green, blue, fourth] = load_four_channels(0).at;
      Floats sum = channel_count < 2 ? red : channel_count < 3 ? red + green : red + green + blue;
      for (Offset channel = 3; channel < channel_count; ++channel)
        sum += load_four_channels(channel).at[0];
      store(out.channels[0] + left + x, sum / float(channel_count));
      store(out.channels[1] + left + x, channel_count < 3 ? Floats{} : (255 + red - green) / 2);
      store(out.channels[2] + left + x,
            channel_count < 3 ? Floats{} : (255 + (red + green) / 2 - blue) / 2);
    }
  }
  for (int k = 0; image.valid && k < kTextureChannels; ++k) {
    const uint8_t* __restrict valid = image.valid + Offset{row} * image.width;
    float* __restrict levels = out.channels[k];
    for (int x = 0, width = image.width; x < width; ++x) levels[x] = valid[x] ? levels[x] : -1;
  }
}

SUPERPIX_FLATTEN void add_levels(const LevelRows& row, int width, float weight, bool starts,
                                 FloatQuad* sums) {
  for (int x = 0; x < width; x += kLanes) {
    const Floats weights = load<Floats>(row.channels[0] + x) < 0 ? Floats{} : splat(weight);
    const auto apply_weights = [&](int k) {
      return (Ints)(load<Floats>(row.channels[k] + x) * weights);
    };
    FloatQuad records[kLanes];
    store_records(records, {{apply_weights(0), apply_weights(1), apply_weights(2), (Ints)weights}});
    for (int lane = 0; lane < kLanes; ++lane)
      sums[x + lane] = starts ? records[lane] : sums[x + lane] + records[lane];
  }
}

SUPERPIX_FLATTEN void resample_levels(const FloatQuad* sums, const Resampling& column_taps,
                                      const LevelRows& out) {
  const Offset taps = column_taps.taps;
  for (int x = 0; x < column_taps.size; x += kLanes) {
    FloatQuad totals[kLanes] = {};
    for (int tap = 0; tap < taps; ++tap) {
      for (int lane = 0; lane < kLanes; ++lane)
        totals[lane] += sums[column_taps.offsets[x + lane] + tap] *
                        column_taps.weights[(x + lane) * taps + tap];
    }
    const VectorQuad<Floats> channel_sums =
        transpose<Floats>([&](int lane) { return totals[lane]; });
    const Floats weight = channel_sums.at[kTextureChannels];
    // Quantize to 1/256, so that rounding errors create no patterns in a constant area.
    const Floats gain = weight > 0 ? 256 / weight : Floats{};
    for (int k = 0; k < kTextureChannels; ++k)
      store(out.channels[k] + x,
            weight > 0 ? to_floats(truncate(channel_sums.at[k] * gain + 0.5f)) / 256 : splat(-1.f));
  }
}

void downsample_levels(const float* __restrict upper, const float* __restrict lower, int size,
                       float* __restrict out) {
  for (Offset x = 0; x < size; ++x) {
    const float sources[4] = {upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]};
    int invalid_count = 0;
    for (const float level : sources) invalid_count += __builtin_bit_cast(uint32_t, level) >> 31;
    const int empty = invalid_count == 4;
    out[x] = (sources[0] + sources[1] + sources[2] + sources[3] + invalid_count) /
                 (4 - invalid_count + empty) -
             empty;
  }
}

}  // namespace superpix::SUPERPIX_TARGET
