#include "measure/distributions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "color/read.kernel.hpp"
#include "regions/runs.hpp"

namespace superpix {
namespace {

// get_value(rank) returns the value of that rank. It is called for the quartiles in order.
template <class GetValue>
void interpolate_quartiles(size_t size, double* out, GetValue get_value) {
  for (int quartile = 1; quartile <= kQuartiles; ++quartile) {
    const size_t quarters = (size - 1) * quartile;
    const double below = get_value(quarters / 4), fraction = quarters % 4 / 4.0;
    *out++ = fraction ? below * (1 - fraction) + get_value(quarters / 4 + 1) * fraction : below;
  }
}

// Selects the values of increasing ranks by partial sorting.
class Selector {
 public:
  Selector(double* values, size_t size) : values_(values), end_(values + size) {}

  double operator()(size_t rank) {
    double* target = values_ + rank;
    if (rank == sorted_count_) {
      std::iter_swap(target, std::min_element(target, end_));
    } else if (rank > sorted_count_) {
      run_with_comparator(end_ - values_, std::less(), [&](auto less) {
        std::nth_element(values_ + sorted_count_, target, end_, less);
      });
    }
    sorted_count_ = std::max(sorted_count_, rank + 1);
    return *target;
  }

 private:
  double *values_, *end_;
  size_t sorted_count_ = 0;  // the prefix is partitioned, and its last value is in position
};

constexpr int kBuckets = 256;
using Counts = uint32_t[kBuckets];

// Returns the bucket that contains `rank`.
int find_bucket(const Counts& cumulative_counts, size_t rank) {
  int bucket = 0;
  for (int step = kBuckets / 2; step; step /= 2)
    bucket += step * (cumulative_counts[bucket + step - 1] <= rank);
  return bucket;
}

// One channel of interleaved values, with the bucket of each value.
struct BucketedChannel {
  const double* values;
  size_t stride;
  std::span<const uint8_t> buckets;
};

// std::nth_element mispredicts most branches, so it runs only on the bucket that contains a rank.
void select_quartiles(const BucketedChannel& channel, const Counts& cumulative_counts,
                      double* scratch, double* out) {
  int loaded = -1;
  Selector select(scratch, 0);
  interpolate_quartiles(channel.buckets.size(), out, [&](size_t rank) {
    const int bucket = find_bucket(cumulative_counts, rank);
    const size_t below = bucket ? cumulative_counts[bucket - 1] : 0,
                 size = cumulative_counts[bucket] - below;
    if (std::exchange(loaded, bucket) != bucket) {
      const uint8_t *first = channel.buckets.data(), *cursor = first,
                    *end = first + channel.buckets.size();
      for_each_index(size, [&](size_t i) {
        cursor = static_cast<const uint8_t*>(std::memchr(cursor, bucket, end - cursor));
        scratch[i] = channel.values[(cursor++ - first) * channel.stride];
      });
      select = Selector(scratch, size);
    }
    return select(rank - below);
  });
}

// Computes the quartiles of `size` pixels with kChannelCount values each. The values are first
// counted in uniform buckets. If `bytes` is set, each bucket is a single value.
template <int kChannelCount>
void find_quartiles(const double* values, size_t size, bool bytes, uint8_t* buckets,
                    double* scratch, double* out) {
  constexpr size_t kMaxDirectSize = 24;
  if (size <= kMaxDirectSize) {
    for (int channel = 0; channel < kChannelCount; ++channel) {
      for (size_t i = 0; i < size; ++i) scratch[i] = values[i * kChannelCount + channel];
      interpolate_quartiles(size, out + channel * kQuartiles, Selector(scratch, size));
    }
    return;
  }
  double lows[kChannelCount] = {}, gains[kChannelCount];
  std::fill_n(gains, kChannelCount, 1);
  if (!bytes) {
    double highs[kChannelCount];
    std::copy_n(values, kChannelCount, lows);
    std::copy_n(values, kChannelCount, highs);
    for_each_index(size, [&](size_t i) {
      const double* pixel = values + i * kChannelCount;
      for (int k = 0; k < kChannelCount; ++k)
        lows[k] = std::min(lows[k], pixel[k]), highs[k] = std::max(highs[k], pixel[k]);
    });
    for (int k = 0; k < kChannelCount; ++k) {
      gains[k] = (kBuckets - 1) / (highs[k] - lows[k]);
      // If the range is 0 or overflows, all values go to one bucket.
      if (!(gains[k] > 0 && std::isfinite(gains[k]))) lows[k] = gains[k] = 0;
    }
  }
  Counts cumulative_counts[kChannelCount] = {};
  for_each_index(size, [&](size_t i) {
    for (int k = 0; k < kChannelCount; ++k)
      ++cumulative_counts[k][buckets[k * size + i] =
                                 int((values[i * kChannelCount + k] - lows[k]) * gains[k])];
  });
  for (int k = 0; k < kChannelCount; ++k, out += kQuartiles) {
    std::partial_sum(cumulative_counts[k], cumulative_counts[k] + kBuckets, cumulative_counts[k]);
    if (bytes) {
      interpolate_quartiles(size, out,
                            [&](size_t rank) { return find_bucket(cumulative_counts[k], rank); });
    } else {
      select_quartiles({values + k, kChannelCount, {buckets + k * size, size}},
                       cumulative_counts[k], scratch, out);
    }
  }
}

}  // namespace

void measure_quartiles(const ImageView& image, LabelView labels, int count, double* out) {
  // Up to three channels share one read of each run.
  constexpr std::array kVersions = {find_quartiles<1>, find_quartiles<2>, find_quartiles<3>};
  constexpr size_t kLargeRegion = 1 << 20;  // uses one channel at a time, to save memory
  fill_array(out, size_t(count) * image.channel_count * kQuartiles, 0);
  const PooledVector<Run> runs = sort_runs_by_label(find_runs(labels), count);
  PooledVector<double> values, scratch;
  PooledVector<uint8_t> buckets;
  InterruptCounter interrupts;
  for (size_t first = 0, last = 0; first < runs.size(); first = last) {
    size_t area = 0;
    for (; last < runs.size() && runs[last].label == runs[first].label; ++last)
      area += runs[last].end - runs[last].begin;
    const int max_channels =
        area < kLargeRegion ? std::min<int>(kVersions.size(), image.channel_count) : 1;
    values.resize(area * max_channels);
    buckets.resize(area * max_channels);
    scratch.resize(area);
    ImageView subset = image;
    for (int channel = 0; channel < image.channel_count; channel += subset.channel_count,
             subset.data += subset.channel_count * image.channel_stride) {
      subset.channel_count = std::min(max_channels, image.channel_count - channel);
      double* next = values.data();
      for (const Run& run : std::span(&runs[first], last - first)) {
        interrupts.add_work(run.end - run.begin);
        kernel::read_pixels(subset, run.row, run.begin, run.end - run.begin, next);
        next += size_t(run.end - run.begin) * subset.channel_count;
      }
      kVersions[subset.channel_count - 1](
          values.data(), area, image.sample == SampleType::uint8, buckets.data(), scratch.data(),
          out + (size_t(runs[first].label) * image.channel_count + channel) * kQuartiles);
    }
  }
}

void count_histograms(const ImageView& image, LabelView labels, int count, int bins,
                      const ValueRange* ranges, double* out) {
  const size_t channel_count = image.channel_count, columns = channel_count * bins;
  PooledVector<uint32_t> counts = make_vector<uint32_t>(count * columns);
  std::vector<double> values(std::min(kChunkPixels, image.width) * channel_count);
  std::vector<int32_t> bin_indices(values.size());
  std::vector<double> lows(values.size()), gains(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const ValueRange range = ranges[i % channel_count];
    lows[i] = range.low;
    gains[i] = bins / (range.high - range.low);
  }
  const float last = bins - 1;
  InterruptCounter interrupts;
  for (int y = 0; y < image.height; ++y) {
    interrupts.add_work(image.width * channel_count);
    for (int left = 0; left < image.width; left += kChunkPixels) {
      const size_t size = std::min(kChunkPixels, image.width - left);
      kernel::read_pixels(image, y, left, size, values.data());
      for (size_t i = 0; i < size * channel_count; ++i) {
        const double bin = (values[i] - lows[i]) * gains[i], clamped_bin = bin > 0 ? bin : 0;
        bin_indices[i] = clamped_bin < last ? clamped_bin : last;
      }
      const int32_t* row = labels.data + Offset{y} * image.width + left;
      for (size_t x = 0; x < size; ++x) {
        if (row[x] < 0) continue;
        uint32_t* region = &counts[row[x] * columns];
        for (size_t channel = 0; channel < channel_count; ++channel)
          ++region[channel * bins + bin_indices[x * channel_count + channel]];
      }
    }
  }
  for_each_index(counts.size(), [&](size_t i) { out[i] = counts[i]; });
}

}  // namespace superpix
