#include "measure/volume_texture.kernel.hpp"

#include "regions/runs.kernel.hpp"
#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

SUPERPIX_FLATTEN void encode_voxels(const ColorView& view_ref, int row, AxisWeights weights,
                                    VoxelCode* out) {
  const ColorView channel = view_ref;  // a local copy, so that stores cannot alias it
  const int32_t* words = channel.words + channel.get_row_offset(row);
  for (int x = 0; x < channel.width; x += kLanes) {
    const Ints center = load<Ints>(words + x);
    Floats laplacian = {};
    const auto compute_derivative = [&](Offset step, float weight) {
      const auto get_difference = [&](Offset offset) {
        const Ints word = load<Ints>(words + x + offset);
        return to_floats(word < 0 ? Ints{} : extract_fields(word, 0) - extract_fields(center, 0));
      };
      laplacian += (get_difference(step) + get_difference(-step)) * (weight * weight);
      return (get_difference(step) - get_difference(-step)) * (weight / 2);
    };
    const Floats dx = compute_derivative(1, weights.x),
                 dy = compute_derivative(channel.pitch, weights.y),
                 dz = compute_derivative(channel.is_volume() ? channel.plane_pitch : 0, weights.z);
    const Floats xx = dx * dx, yy = dy * dy, zz = dz * dz;
    store_records(out + x, {{(Ints)sqrt(xx + yy + zz), (Ints)laplacian, (Ints)xx, (Ints)yy}},
                  sizeof *out);
    store_records(out[x].tensor + 2,
                  {{(Ints)zz, (Ints)(dx * dy), (Ints)(dx * dz), (Ints)(dy * dz)}}, sizeof *out);
  }
}

SUPERPIX_FLATTEN void sum_voxel_codes(const int32_t* labels, int width, const EncodedRows& view_ref,
                                      int32_t* starts, double* sums) {
  using FloatOctet = float __attribute__((vector_size(sizeof(VoxelCode))));
  constexpr int kMaxBatchSize = 64;  // limits the float rounding error
  const EncodedRows rows = view_ref;
  const auto add_floats = [](double* destination, FloatQuad values) {
    store(destination, load<DoubleQuad>(destination) + widen_to_doubles(values));
  };
  for (int run = 0, runs = find_run_starts(labels, width, starts); run < runs; ++run) {
    if (labels[starts[run]] < 0) continue;
    double* region = sums + Offset{labels[starts[run]]} * kVolumeScales * kVoxelCodes;
    for (int x = starts[run], end = starts[run + 1]; x < end;) {
      FloatOctet batch_sums[kVolumeScales] = {};
      for (const int stop = min(end, x + kMaxBatchSize); x < stop; ++x) {
        for (int i = 0; i < kVolumeScales; ++i)
          batch_sums[i] += load<FloatOctet>(rows.codes[i] + (x >> rows.downsample_counts[i]));
      }
      for (int i = 0; i < kVolumeScales; ++i) {
        add_floats(region + i * kVoxelCodes,
                   __builtin_shufflevector(batch_sums[i], batch_sums[i], 0, 1, 2, 3));
        add_floats(region + i * kVoxelCodes + 4,
                   __builtin_shufflevector(batch_sums[i], batch_sums[i], 4, 5, 6, 7));
      }
    }
  }
}

}  // namespace superpix::SUPERPIX_TARGET
