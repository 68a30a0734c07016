// The assignment step of local k-means, for one center's window.
#include "segment/kmeans/assign.kernel.hpp"

#include "simd/vectors.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

SUPERPIX_INLINE Ints gather_shorts(const int16_t* source, const int32_t* indices) {
  using Narrow = int16_t __attribute__((vector_size(2 * kLanes)));
  Narrow result = {};
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = source[indices[lane]];
  return __builtin_convertvector(result, Ints);
}

// kGroupCount is the channel group count, or 0 if it is known only at run time.
template <int kGroupCount, bool kUsesVisibility>
SUPERPIX_FLATTEN void assign_pixels(const Assignment& assignment_ref, const Window& window_ref) {
  const Assignment assignment = assignment_ref;  // local copies, so that stores cannot alias them
  const Window window = window_ref;
  const RegionMoments center = *window.center;
  const int group_count = kGroupCount ? kGroupCount : assignment.colors.group_count;
  const float row_factor = assignment.spatial * assignment.row_weight,
              first_dy = assignment.first_row - center.y;
  for (int left = window.left & -kLanes; left < window.right; left += kLanes) {
    const Ints columns = kLaneIndex + left;
    const Floats dx = to_floats(columns) - center.x;
    const Floats column_distance = dx * dx * assignment.spatial + window.plane_distance;
    const Ints outside = ((columns < window.left) | (columns >= window.right)) & INT32_MAX;
    Floats dy = splat(first_dy + window.first_slot * assignment.row_step);
    for (int slot = window.first_slot; slot < window.end_slot;
         ++slot, dy += float(assignment.row_step)) {
      const int y = assignment.first_row + slot * assignment.row_step;
      Floats squares = {};
      for (int group = 0; group < group_count; ++group) {
        const RegionMoments& model = kGroupCount == 1 ? center : window.center[group];
        const Ints words =
            load<Ints>(assignment.colors.words + group * assignment.colors.group_stride +
                       y * assignment.colors.pitch + left);
        for (int k = 0; k < kFields; ++k) {
          const Floats values =
              kGroupCount == 1
                  ? load<Floats>(assignment.fields + (slot * kFields + k) * assignment.pitch + left)
                  : to_floats(extract_fields(words, k));
          const Floats offset = values - model.mean[k];
          squares = group + k ? squares + offset * offset : offset * offset;
        }
      }
      const Floats distance =
          column_distance + dy * dy * row_factor + squares * window.color_weight;
      Ints keys = (Ints)distance >> 1 | outside;
      int32_t* best = assignment.keys + slot * assignment.pitch + left;
      const Ints current = load<Ints>(best);
      if (kUsesVisibility) {
        const VisibilityMap& visibility = window.visibility;
        const int32_t* rays =
            visibility.rays + (y - visibility.row) * visibility.pitch + (left - visibility.column);
        const Ints depth = gather_shorts(visibility.depths, rays);
        const Ints steps = max(columns - visibility.column, visibility.column - columns) +
                           max(y - visibility.row, visibility.row - y);
        keys |= (min(steps, splat(kUnoccluded)) > depth) & kOccluded;
      }
      int32_t* labels = assignment.labels + slot * assignment.pitch + left;
      store(labels, keys < current ? splat(window.label) : load<Ints>(labels));
      store(best, min(keys, current));
    }
  }
}

}  // namespace

void start_slot(const Assignment& assignment, int slot, int32_t unreached) {
  const int32_t* words =
      assignment.colors.words +
      (assignment.first_row + slot * assignment.row_step) * assignment.colors.pitch;
  const Offset pitch = assignment.pitch;
  for (Offset x = 0; x < pitch; x += kLanes) {
    // No-data pixels get -1 as key and label, from their sign bit, so no center is nearer.
    const Ints word = load<Ints>(words + x), no_data = word >> 31;
    store(assignment.keys + slot * pitch + x, INT32_MAX | no_data);
    store(assignment.labels + slot * pitch + x, unreached | no_data);
    for (int k = 0; assignment.colors.group_count == 1 && k < kFields; ++k)
      store(assignment.fields + (slot * kFields + k) * pitch + x,
            to_floats(extract_fields(word, k)));
  }
}

void assign_window(const Assignment& assignment, const Window& window) {
  const bool uses_visibility = window.visibility.depths;
  if (assignment.colors.group_count == 1)
    return (uses_visibility ? assign_pixels<1, true> : assign_pixels<1, false>)(assignment, window);
  (uses_visibility ? assign_pixels<0, true> : assign_pixels<0, false>)(assignment, window);
}

}  // namespace superpix::SUPERPIX_TARGET
