#include "color/ramps.hpp"

#include <algorithm>
#include <cmath>

namespace superpix {
namespace {

constexpr double kSameSlope = 0.02;          // lines with a smaller relative difference are merged
constexpr double kSteepFraction = 1 / 16.0;  // of the maximum slope

struct Line {
  double begin, end, rise;
  double slope() const { return rise / (end - begin); }
};

// Returns the increasing segments of a curve. Adjacent segments of equal slope are merged, because
// each one costs time at every pixel.
std::vector<Line> extract_lines(const double* knots, const double* levels, int size) {
  std::vector<Line> lines;
  for (int i = 1; i < size; ++i) {
    const Line line = {knots[i - 1], knots[i], levels[i] - levels[i - 1]};
    if (line.rise <= 0) continue;
    if (!lines.empty() && std::abs(line.slope() / lines.back().slope() - 1) < kSameSlope) {
      lines.back().end = line.end;
      lines.back().rise += line.rise;
    } else {
      lines.push_back(line);
    }
  }
  return lines;
}

// Floats are most precise near 0, so the origin goes to a steep line. Among several it takes the
// one nearest to 0, because the others may lie at a fill value such as -1e38.
ChannelCurve choose_origin(const std::vector<Line>& lines) {
  double max_slope = 0;
  for (const Line& line : lines) {
    if (line.end > line.begin) max_slope = std::max(max_slope, line.slope());
  }
  ChannelCurve curve = {};
  for (const Line& line : lines) {
    const bool steep = line.end > line.begin && line.slope() >= max_slope * kSteepFraction;
    if (steep && (curve.gain == 0 || std::abs(line.begin) < std::abs(curve.origin))) {
      curve.origin = line.begin;
      curve.gain = line.slope();
    }
  }
  return curve;
}

// A line that is too narrow for float precision is widened toward 0, which preserves its rise.
Ramp make_ramp(const Line& line, const ChannelCurve& curve) {
  constexpr double kMinWidth = 1e-5;  // relative to its distance from 0
  const auto transform_value = [&](double value) {
    return std::clamp<double>((value - curve.origin) * curve.gain, -kMaxMagnitude, kMaxMagnitude);
  };
  double begin = transform_value(line.begin), end = transform_value(line.end);
  if (begin > 0) begin = std::min(begin, end * (1 - kMinWidth));
  if (end < 0) end = std::max(end, begin * (1 - kMinWidth));
  return {.start = float(begin),
          .slope = float(line.rise / std::max(end - begin, 1e-30)),
          .rise = float(line.rise)};
}

}  // namespace

Ramps::Ramps(const ColorScale& scale, int channel_count) {
  ramps_.reserve(size_t(channel_count) * scale.size);
  for (size_t row = 0; row < size_t(channel_count) * scale.size; row += scale.size) {
    const std::vector<Line> lines =
        extract_lines(scale.knots + row, scale.levels + row, scale.size);
    ChannelCurve curve = choose_origin(lines);
    curve.ramps = ramps_.data() + ramps_.size();
    curve.count = lines.size();
    for (const Line& line : lines) ramps_.push_back(make_ramp(line, curve));
    curves_.push_back(curve);
  }
}

bool Ramps::is_byte_identity() const {
  return std::all_of(curves_.begin(), curves_.end(), [](const ChannelCurve& curve) {
    return curve.count == 1 && curve.origin == 0 && curve.gain == 1 / 255.0 &&
           curve.ramps->rise == 1;
  });
}

}  // namespace superpix
