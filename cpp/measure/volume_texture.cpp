#include "measure/volume_texture.hpp"

#include <algorithm>
#include <deque>
#include <utility>

namespace superpix {

void sum_volume_texture(const Colors& channel, const int32_t* labels, int count, double* out) {
  fill_array(out, size_t(count) * kVolumeScales * kVoxelCodes, 0);
  std::deque<Colors> pyramid;
  struct Scale {
    const Colors* colors;
    Buffer<VoxelCode> codes;
    int encoded_row = -1;
  } scales[kVolumeScales];
  EncodedRows rows;
  for (int i = 0; i < kVolumeScales; ++i) {
    scales[i].colors = i ? &pyramid.emplace_back(scales[i - 1].colors->downsample(1)) : &channel;
    scales[i].codes = Buffer<VoxelCode>(scales[i].colors->width + kVectorPadding);
    rows.codes[i] = scales[i].codes.data();
    rows.downsample_counts[i] = scales[i].colors->downsample_counts.columns;
  }
  const Buffer<int32_t> starts(channel.width + kVectorPadding);
  InterruptCounter interrupts;
  for (int row = 0; row < channel.rows(); ++row, labels += channel.width) {
    interrupts.add_work(channel.width);
    for (auto& [colors, codes, encoded_row] : scales) {
      const int level_row =
          (row / channel.height >> colors->downsample_counts.planes) * colors->height +
          (row % channel.height >> colors->downsample_counts.rows);
      if (std::exchange(encoded_row, level_row) == level_row) continue;
      const float finest_spacing = colors->min_spacing();
      kernel::encode_voxels(*colors, level_row,
                            AxisWeights{finest_spacing, finest_spacing / colors->aspect,
                                        finest_spacing / colors->thickness},
                            codes.data());
    }
    kernel::sum_voxel_codes(labels, channel.width, rows, starts.data(), out);
  }
}

}  // namespace superpix
