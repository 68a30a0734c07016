#include "color/curves.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace superpix {
namespace {

constexpr size_t kQuantiles = 16;
// The next four constants are in color units.
constexpr double kSpread = 100;          // the range of a typical channel; a segment's limit
constexpr double kMaxContribution = 12;  // of one segment to kSpread, if there are many
constexpr double kNoise = 3;             // the neighbor difference allowed at the maximum slope
constexpr double kFieldRange = 250;      // the capacity of a field of the working colors
// The fraction of a compressed segment's units that goes to its ends, which keep their slope.
constexpr double kEndFraction = 0.75;
// These limits keep widths and slopes from overflowing.
constexpr double kMaxValue = std::numeric_limits<double>::max() / 1024, kMinWidth = 1e-300;

struct Observation {
  double value, step;  // `step` is the absolute difference from the neighbor
};
using Observations = std::vector<Observation>;  // sorted by value

struct Segment {
  double begin, end;
  double max_slope = std::numeric_limits<double>::infinity();  // limited by the noise
  double contribution = 0;  // the maximum contribution to kSpread
  double slope = 0;         // before compression
  double units = 0;         // the output range after compression

  double width() const { return end - begin; }
  bool is_compressed() const { return units < 0.999 * slope * width(); }
};

double clamp_value(double value) { return std::clamp(value, -kMaxValue, kMaxValue); }

Observations sort_observations(const ChannelSample& sample) {
  Observations observations(sample.values.size());
  for (size_t i = 0; i < observations.size(); ++i) {
    const double value = clamp_value(sample.values[i]);
    observations[i] = {value, std::abs(clamp_value(sample.neighbors[i]) - value)};
  }
  // A stable sort orders ties identically with every standard library.
  std::stable_sort(observations.begin(), observations.end(),
                   [](auto a, auto b) { return a.value < b.value; });
  return observations;
}

// Calls visit(first, last) for each run of equal values.
template <class Visit>
void for_each_tie(const Observations& observations, Visit visit) {
  for (auto first = observations.begin(), last = first; first < observations.end(); first = last) {
    while (last < observations.end() && last->value == first->value) ++last;
    visit(first, last);
  }
}

// Ties are capped at one quantile's worth of samples, so that a fill value or a saturated area of
// any size does not take over the quantiles.
std::vector<double> compute_quantiles(const Observations& observations) {
  const size_t max_ties = std::max<size_t>(1, observations.size() / kQuantiles);
  std::vector<double> capped_values, result;
  capped_values.reserve(observations.size());
  for_each_tie(observations, [&](auto first, auto last) {
    capped_values.insert(capped_values.end(), std::min<size_t>(last - first, max_ties),
                         first->value);
  });
  for (size_t i = 0; i <= kQuantiles; ++i) {
    result.push_back(capped_values[((capped_values.size() - 1) * i + kQuantiles / 2) / kQuantiles]);
  }
  return result;
}

// Adds two cuts beyond the quantiles on each side: the median extreme, which may be a sparse
// object, and the farthest one, which may be a hot pixel.
void add_extremes(std::vector<double> extremes, std::vector<double>& cuts) {
  std::transform(extremes.begin(), extremes.end(), extremes.begin(), clamp_value);
  std::sort(extremes.begin(), extremes.end());
  extremes.erase(std::unique(extremes.begin(), extremes.end()), extremes.end());
  const size_t below =
      std::lower_bound(extremes.begin(), extremes.end(), cuts.front()) - extremes.begin();
  const size_t above =
      extremes.end() - std::upper_bound(extremes.begin(), extremes.end(), cuts.back());
  if (below) cuts.insert(cuts.begin(), {extremes.front(), extremes[below / 2]});
  if (above) cuts.insert(cuts.end(), {extremes[extremes.size() - 1 - above / 2], extremes.back()});
}

std::vector<Segment> make_segments(const std::vector<double>& cuts) {
  std::vector<Segment> segments;
  segments.reserve(cuts.size());
  double begin = cuts.front();
  for (const double cut : cuts) {
    if (cut - begin < kMinWidth) continue;
    segments.push_back({begin, cut});
    begin = cut;
  }
  return segments;
}

// Fill values and saturated areas have no noise, so they would bias its estimate.
Observations remove_constant_areas(const Observations& observations) {
  Observations kept;
  kept.reserve(observations.size());
  for_each_tie(observations, [&](auto first, auto last) {
    const size_t size = last - first;
    const size_t nonzero_step_count =
        std::count_if(first, last, [](auto observation) { return observation.step > 0; });
    const bool flat = size > observations.size() / kQuantiles && 10 * nonzero_step_count < size;
    if (!flat) kept.insert(kept.end(), first, last);
  });
  return kept;
}

// Returns the mean neighbor difference up to the upper quartile, which excludes edges. Unlike a
// median, it detects noise below one gray level. The factor 1.37 makes it equal to the median for
// Gaussian noise.
double estimate_noise(const Observation* first, const Observation* last) {
  std::vector<double> steps(last - first);
  std::transform(first, last, steps.begin(), [](auto observation) { return observation.step; });
  const size_t quartile_rank = steps.size() * 3 / 4;
  std::nth_element(steps.begin(), steps.begin() + quartile_rank, steps.end());
  const double quartile = steps[quartile_rank];
  double mean = quartile;  // summed in sample order, for reproducibility
  for (; first < last; ++first) mean -= std::max(quartile - first->step, 0.0) / quartile_rank;
  return 1.37 * std::max(mean, 0.0);
}

// Estimates the noise of the pixels in and near each segment.
std::vector<double> estimate_segment_noise(const Observations& observations,
                                           const std::vector<Segment>& segments) {
  std::vector<double> noise(segments.size());
  const Observations kept = remove_constant_areas(observations);
  if (kept.size() < std::max<size_t>(8, observations.size() / kQuantiles)) return noise;
  const Observation *begin = kept.data(), *end = begin + kept.size();
  const std::ptrdiff_t min_sample_count = std::max<size_t>(16, observations.size() / 8);
  for (size_t i = 0; i < noise.size(); ++i) {
    const auto first = std::partition_point(
        begin, end, [&](auto observation) { return observation.value < segments[i].begin; });
    const auto last = std::partition_point(
        first, end, [&](auto observation) { return observation.value <= segments[i].end; });
    const auto margin = std::max<std::ptrdiff_t>(0, min_sample_count - (last - first)) / 2;
    noise[i] = estimate_noise(first - std::min(margin, first - begin),
                              last + std::min(margin, end - last));
  }
  // A segment with less noise both below and above it lies on blurred edges, so its differences are
  // signal. Lower its estimate to that of the other segments.
  std::vector<double> filtered_noise(noise.size());
  for (auto current = noise.begin(); current < noise.end(); ++current) {
    filtered_noise[current - noise.begin()] = std::max(
        *std::min_element(noise.begin(), current + 1), *std::min_element(current, noise.end()));
  }
  return filtered_noise;
}

// The noise limit never makes a segment flatter than the linear map between the extremes.
void limit_by_noise(const Observations& observations, std::vector<Segment>& segments) {
  const double linear_slope = kSpread / (segments.back().end - segments.front().begin);
  const std::vector<double> noise = estimate_segment_noise(observations, segments);
  for (size_t i = 0; i < noise.size(); ++i) {
    if (noise[i] > 0) segments[i].max_slope = std::max(kNoise / noise[i], linear_slope);
  }
}

// Returns the minimum slope at which the contributions sum to kSpread, or at which all saturate.
double solve_common_slope(std::vector<Segment> segments) {
  const auto get_saturation_slope = [](const Segment& segment) {
    return segment.contribution / segment.width();
  };
  std::stable_sort(segments.begin(), segments.end(), [&](const auto& a, const auto& b) {
    return get_saturation_slope(a) < get_saturation_slope(b);
  });
  double remaining = kSpread;
  for (auto unsaturated = segments.begin(); unsaturated < segments.end(); ++unsaturated) {
    double width = 0;
    for (auto segment = unsaturated; segment < segments.end(); ++segment) width += segment->width();
    if (remaining <= get_saturation_slope(*unsaturated) * width) return remaining / width;
    remaining -= unsaturated->contribution;
  }
  return get_saturation_slope(segments.back());
}

void allocate_units(std::vector<Segment>& segments) {
  const double max_contribution = std::max(kMaxContribution, kSpread / segments.size());
  for (Segment& segment : segments)
    segment.contribution = std::min(max_contribution, segment.max_slope * segment.width());
  const double slope = solve_common_slope(segments);
  double total_contribution = 0, surplus = 0;
  for (Segment& segment : segments) {
    segment.slope = std::min(slope, segment.max_slope);
    segment.units = std::min(segment.slope * segment.width(), kSpread);
    segment.contribution = std::min(segment.contribution, segment.units);
    total_contribution += segment.contribution;
    surplus += segment.units - segment.contribution;
  }
  if (total_contribution + surplus <= kFieldRange) return;
  for (Segment& segment : segments) {
    segment.units = segment.contribution + (segment.units - segment.contribution) *
                                               (kFieldRange - total_contribution) / surplus;
  }
}

// A compressed segment keeps its slope at each end that has sampled pixels beyond it.
void append_knots(const std::vector<Segment>& segments, const Observations& observations,
                  Curve& curve) {
  const auto append_knot = [&](double knot, double level) {
    curve.knots.push_back(std::max(knot, curve.knots.back()));
    curve.levels.push_back(level);
  };
  for (const Segment& segment : segments) {
    const double level = curve.levels.back();
    if (segment.is_compressed()) {
      const bool lower_end = segment.end > observations.front().value,
                 upper_end = segment.begin < observations.back().value;
      const double units = segment.units * kEndFraction / std::max(lower_end + upper_end, 1);
      if (lower_end) append_knot(segment.begin + units / segment.slope, level + units);
      if (upper_end)
        append_knot(segment.end - units / segment.slope, level + segment.units - units);
    }
    append_knot(segment.end, level + segment.units);
  }
}

// Sets `curve.low` and `curve.high` to the extreme sample values that lie within the compressed
// segment widths from `middle`.
void find_range(const std::vector<Segment>& segments, const ChannelSample& sample, double middle,
                Curve& curve) {
  double low = segments.front().begin, high = segments.back().end;
  double width_below = 0, width_above = 0;
  bool compressed_below = false, compressed_above = false;
  for (const Segment& segment : segments) {
    const bool below = segment.end <= middle;
    (below ? width_below : width_above) += segment.units / segment.slope;
    (below ? compressed_below : compressed_above) |= segment.is_compressed();
  }
  if (compressed_below) low = middle - width_below;
  if (compressed_above) high = middle + width_above;
  curve.low = curve.high = middle;
  for (const auto* values : {&sample.values, &sample.extremes}) {
    for (const double value : *values) {
      if (value >= low) curve.low = std::min(curve.low, value);
      if (value <= high) curve.high = std::max(curve.high, value);
    }
  }
}

}  // namespace

Curve fit_curve(const ChannelSample& sample, bool is_photo) {
  if (sample.values.empty()) return {{0}, {0}, 0, 0};
  const Observations observations = sort_observations(sample);
  std::vector<double> cuts = compute_quantiles(observations);
  const double middle = cuts[kQuantiles / 2];
  add_extremes(sample.extremes, cuts);
  if (is_photo && cuts.front() > 0) cuts.insert(cuts.begin(), 0);

  Curve curve = {{cuts.front()}, {0}, middle, middle};
  std::vector<Segment> segments = make_segments(cuts);
  if (segments.empty()) return curve;
  limit_by_noise(observations, segments);
  allocate_units(segments);
  append_knots(segments, observations, curve);
  find_range(segments, sample, middle, curve);
  return curve;
}

}  // namespace superpix
