#include "regions/graph.kernel.hpp"

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {

namespace {

SUPERPIX_INLINE Floats compute_color_distances(const ColorView& colors, Offset index,
                                               Offset color_offset) {
  Floats squares = {};
  for (int group = 0; group < colors.group_count; ++group, index += colors.group_stride) {
    const Ints words = load<Ints>(colors.words + index),
               neighbor_words = load<Ints>(colors.words + index + color_offset);
    for (int k = 0; k < kFields; ++k) {
      const Floats step = to_floats(extract_fields(words, k) - extract_fields(neighbor_words, k));
      squares += step * step;
    }
  }
  return sqrt(squares);
}

SUPERPIX_INLINE Floats compute_mean_values(const ColorView& map, Offset index,
                                           Offset color_offset) {
  const Ints words = load<Ints>(map.words + index),
             neighbor_words = load<Ints>(map.words + index + color_offset);
  return to_floats(extract_fields(words, 0) + extract_fields(neighbor_words, 0)) * 0.5f;
}

}  // namespace

SUPERPIX_FLATTEN int find_boundary_faces(const ColorView& colors_ref, EdgeMeasure measure, int row,
                                         const int32_t* labels, FaceWeights lengths, Edge* out) {
  const ColorView colors = colors_ref;  // a local copy, so that stores cannot alias it
  const struct {
    int width;  // 0 if the row has no neighbor along this axis
    int32_t length;
    Offset label_offset, color_stride;
  } axes[] = {{colors.width - 1, lengths.vertical, 1, 1},
              {(row + 1) % colors.height ? colors.width : 0, lengths.horizontal, colors.width,
               colors.pitch},
              {row + colors.height < colors.rows() ? colors.width : 0, lengths.between_planes,
               Offset{colors.height} * colors.width, colors.plane_pitch}};
  const Offset start = colors.get_row_offset(row);
  int size = 0;
  float steps[64] = {};
  for (const auto [width, length, label_offset, color_offset] : axes) {
    for (int first = 0; first < width; first += 64) {
      const int32_t* neighbor_labels = labels + label_offset;
      const int count = min(64, width - first);
      uint64_t face_bits = 0;
      for (int i = 0; i < count; i += kLanes) {
        const Ints a = load_first(labels + first + i, count - i),
                   b = load_first(neighbor_labels + first + i, count - i);
        // The labels differ, and neither is negative.
        const uint64_t lane_bits = get_sign_bits((a != b) & ~(a | b));
        face_bits |= lane_bits << i;
        if (!colors.group_count) continue;
        const Offset index = start + first + i;
        store(steps + i, measure == EdgeMeasure::mean
                             ? compute_mean_values(colors, index, color_offset)
                             : compute_color_distances(colors, index, color_offset));
      }
      for (; face_bits; face_bits &= face_bits - 1) {
        const int i = __builtin_ctzll(face_bits);
        const int32_t a = labels[first + i], b = neighbor_labels[first + i];
        out[size++] = {
            .a = min(a, b), .b = max(a, b), .length = length, .measure_sum = steps[i] * length};
      }
    }
  }
  return size;
}

}  // namespace superpix::SUPERPIX_TARGET
