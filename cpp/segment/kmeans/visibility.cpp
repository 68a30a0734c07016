#include "segment/kmeans/visibility.hpp"

#include <algorithm>
#include <cmath>

#include "support/interrupts.hpp"

namespace superpix {
namespace {

// Returns a value in [0, 4) that increases with the angle, without trigonometry.
double compute_pseudo_angle(double dy, double dx) {
  const double rise = dy / (std::abs(dx) + std::abs(dy));
  return dx < 0 ? 2 - rise : dy < 0 ? 4 + rise : rise;
}

}  // namespace

VisibilityMaps::VisibilityMaps(const uint8_t* edge_map, int height, int width, WindowRadius radius,
                               int centers)
    : height_(height),
      width_(width),
      ray_count_(16 * std::min(std::max(radius.rows, radius.columns), kMaxRays / 16)),
      radius_(radius),
      pitch_(2 * radius.columns + 1),
      edges_before_(Offset{height} * width + 1),
      rays_(make_vector<int32_t>((2 * radius.rows + 1) * pitch_ + 2 * kVectorPadding)),
      arcs_(make_vector<Arc>(rays_.size())),
      sources_(centers, {{-1, -1}, false}),
      depths_(size_t(centers) * ray_count_) {
  const Offset pixels = Offset{height} * width;
  edge_columns_ =
      make_vector<int32_t>(pixels - std::count(edge_map, edge_map + pixels, 0) + kVectorPadding);
  int32_t edge_count = 0;
  InterruptCounter interrupts;
  for (Offset i = 0; i < pixels;) {
    interrupts.add_work(width);
    for (int x = 0; x < width; ++x, ++i) {
      edges_before_[i] = edge_count;
      edge_columns_[edge_count] = x;
      edge_count += edge_map[i] != 0;
    }
  }
  edges_before_[pixels] = edge_count;
  const double quarter = ray_count_ / 4, epsilon = 1e-9;
  for (int dy = -radius.rows; dy <= radius.rows; ++dy) {
    interrupts.add_work(pitch_);
    for (int dx = -radius.columns; dx <= radius.columns; ++dx) {
      if (dx == 0 && dy == 0) continue;
      const double middle = compute_pseudo_angle(dy, dx);
      double first = middle, last = middle;
      for (const double y : {dy - 0.5, dy + 0.5}) {
        for (const double x : {dx - 0.5, dx + 0.5}) {
          const double corner =
              compute_pseudo_angle(y, x) - (compute_pseudo_angle(y, x) > middle + 2 ? 4 : 0);
          first = std::min(first, corner);
          last = std::max(last, corner);
        }
      }
      const int begin = std::ceil(first * quarter - epsilon),
                end = std::floor(last * quarter + epsilon) + 1;
      const int wrapped = (begin + ray_count_) % ray_count_;
      rays_[index(dy, dx)] = std::lround(middle * quarter) % ray_count_;
      arcs_[index(dy, dx)] = {int16_t(wrapped), int16_t(wrapped + end - begin),
                              int16_t(std::min<int>(std::abs(dy) + std::abs(dx), kUnoccluded))};
    }
  }
}

void VisibilityMaps::cast_rays(int center, Seed position) {
  Source& source = sources_[center];
  if (source.position.row == position.row && source.position.column == position.column) return;
  const int top = std::max(position.row - radius_.rows, 0),
            bottom = std::min(position.row + radius_.rows + 1, height_);
  const int left = std::max(position.column - radius_.columns, 0),
            right = std::min(position.column + radius_.columns + 1, width_);
  const int32_t* first_row = &edges_before_[Offset{top} * width_];
  const RayCast ray_cast = {.edge_columns = edge_columns_.data(),
                            .begins = first_row + left,
                            .ends = first_row + right,
                            .pitch = width_,
                            .arcs = arcs_.data(),
                            .rows = bottom - top,
                            .first_arc = int(index(top - position.row, -position.column)),
                            .arc_pitch = int(pitch_),
                            .ray_count = ray_count_};
  const Buffer<int32_t> scratch(arcs_.size());
  source = {position,
            kernel::cast_rays(ray_cast, scratch.data(), &depths_[size_t(center) * ray_count_])};
}

VisibilityMap VisibilityMaps::get_map(int center) const {
  const Source& source = sources_[center];
  return {.depths = source.has_occlusion ? &depths_[size_t(center) * ray_count_] : nullptr,
          .rays = &rays_[index(0, 0)],
          .pitch = pitch_,
          .row = source.position.row,
          .column = source.position.column};
}

}  // namespace superpix
