#include "color/colors.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

#include "color/convert.kernel.hpp"
#include "color/read.kernel.hpp"
#include "support/parallel.hpp"

namespace superpix {

Colors::Colors(Extent extent, int group_count, PixelSpacing spacing, float unit, bool lab)
    : ColorView{extent}, PixelSpacing(spacing), unit(unit), lab(lab), valid_pixels(pixels()) {
  this->group_count = group_count;
  pitch = width + 2;
  plane_pitch = (height + 2) * pitch;
  group_stride = (depth + 2 * is_volume()) * plane_pitch;
  if (pixels() > kMaxPixels || group_stride > INT32_MAX - kVectorPadding)
    throw std::invalid_argument("the image has too many pixels for 32-bit indices");
  storage_ = Buffer<int32_t>(group_count * group_stride + 2 * kVectorPadding);
  words = storage_.data() + kVectorPadding + border_offset();
  // Everything between the end of one plane and the start of the next is border.
  int32_t* gap = storage_.data();
  InterruptCounter interrupts;
  for (int group = 0; group < group_count; ++group) {
    for (int z = 0; z < depth; ++z) {
      interrupts.add_work(plane_pitch);
      int32_t* plane = row(z * height, group) - 1;
      std::fill(gap, plane, kNoData);
      gap = plane + height * pitch;
    }
  }
  std::fill(gap, padded_data() + group_count * group_stride + kVectorPadding, kNoData);
}

// The left and right borders are filled with their rows, so that the thread that fills a page is
// also the one that faults it in.
template <class Fill>
void Colors::fill_rows(int threads, Fill fill) {
  run_parallel_rows(
      rows(), width, threads,
      [&](int begin, int end) {
        fill(begin, end);
        for (int group = 0; group < group_count; ++group) {
          for (int y = begin; y < end; ++y) row(y, group)[-1] = row(y, group)[width] = kNoData;
        }
      },
      group_count);
}

Colors::Colors(const ImageView& image, int planes, const ColorScale& scale, PixelSpacing spacing,
               int threads)
    : Colors({image.height / planes, image.width, planes},
             (image.channel_count + kFields - 1) / kFields, spacing, scale.unit, scale.srgb) {
  const size_t channel_count = image.channel_count;
  if (scale.srgb && channel_count != 3)
    throw std::invalid_argument("srgb=True requires exactly 3 channels");
  const Ramps ramps(scale, image.channel_count);
  const bool is_srgb8 = scale.srgb && image.sample == SampleType::uint8 && ramps.is_byte_identity();
  const Conversion conversion = {
      .curves = ramps.curves(), .srgb = scale.srgb, .is_srgb8 = is_srgb8};
  fill_rows(threads, [&](int begin, int end) {
    std::vector<double> scratch(4 * (kChunkPixels * channel_count + kVectorPadding));
    kernel::convert_rows(image, conversion, *this, begin, end, scratch.data());
  });
  if (image.valid) count_valid_pixels();
}

DownsampleCounts Colors::choose_downsample_step() const {
  constexpr float kMaxAnisotropy = 1.42f;  // above sqrt(2), halving one axis reduces anisotropy
  const float limit = kMaxAnisotropy * min_spacing();
  return {.rows = aspect < limit, .columns = 1 < limit, .planes = is_volume() && thickness < limit};
}

// Models the region as a cube in physical space, clamped to one voxel and to the volume's size.
double Colors::compute_cross_section(double pixels) const {
  if (!is_volume()) return pixels;
  const auto count_voxels = [&](double side) {
    return std::clamp<double>(side, 1, width) * std::clamp<double>(side / aspect, 1, height) *
           std::clamp<double>(side / thickness, 1, depth);
  };
  // Uses bisection, because std::cbrt may round differently on other platforms.
  double low = min_spacing(),
         high = std::max({1.0 * width, 1.0 * height * aspect, 1.0 * depth * thickness});
  while (high > low * 1.0001) {
    const double middle = std::sqrt(low * high);
    (count_voxels(middle) < pixels ? low : high) = middle;
  }
  return high * high / aspect;
}

Colors Colors::downsample(int threads) const {
  const DownsampleCounts step = choose_downsample_step();
  Colors coarse(step.downsample_extent(*this), group_count,
                {.aspect = aspect * (1 + step.rows) / (1 + step.columns),
                 .thickness = thickness * (1 + step.planes) / (1 + step.columns)},
                unit, lab);
  coarse.downsample_counts = downsample_counts + step;
  coarse.fill_rows(threads, [&](int begin, int end) {
    kernel::downsample_rows(*this, step, coarse, begin, end);
  });
  if (is_masked()) coarse.count_valid_pixels();
  return coarse;
}

Colors Colors::generate_like(int threads,
                             const std::function<void(const Colors&, int, int)>& fill) const {
  Colors out(*this, group_count, *this, unit, lab);
  out.fill_rows(threads, [&](int begin, int end) { fill(out, begin, end); });
  out.valid_pixels = valid_pixels;
  out.downsample_counts = downsample_counts;
  return out;
}

Colors Colors::sharpen(float amount, int threads) const {
  return generate_like(threads, [&](const Colors& sharp, int begin, int end) {
    kernel::sharpen_rows(*this, amount, sharp, begin, end);
  });
}

Colors Colors::generate_single_channel(int threads,
                                       const std::function<void(int, int32_t*)>& fill) const {
  Colors map(*this, 1, *this, 1, false);
  map.fill_rows(threads, [&](int begin, int end) {
    for (int y = begin; y < end; ++y) {
      fill(y, map.row(y));
      if (!is_masked()) continue;
      std::transform(row(y), row(y) + width, map.row(y), map.row(y),
                     [](int32_t word, int32_t value) { return word < 0 ? kNoData : value; });
    }
  });
  map.valid_pixels = valid_pixels;
  map.downsample_counts = downsample_counts;
  return map;
}

Colors Colors::copy_block(const Block& block) const {
  Colors part(block.extent(), group_count, *this, unit, lab);
  for (int group = 0; group < group_count; ++group) {
    block.for_each_row(*this, [&](int block_row, int image_row) {
      int32_t* out = part.row(block_row, group);
      out[-1] = out[part.width] = kNoData;
      std::copy_n(row(image_row, group) + block.columns.begin, part.width, out);
    });
  }
  if (is_masked()) part.count_valid_pixels();
  return part;
}

void Colors::copy_fields(int group, int16_t* out) const {
  InterruptCounter interrupts;
  for (int y = 0; y < rows(); ++y) {
    interrupts.add_work(width);
    for (const int32_t *word = row(y, group), *end = word + width; word < end; ++word) {
      for (int k = 0; k < kFields; ++k) *out++ = extract_field(*word, k);
    }
  }
}

std::array<float, kFields> Colors::get_field_weights(float chroma_weight) const {
  const float chroma = lab ? unit * chroma_weight : unit;
  return {unit * unit, chroma * chroma, chroma * chroma};
}

void Colors::count_valid_pixels() {
  uint32_t invalid_count = 0;
  for_each_element(std::span(padded_data(), group_stride), [&](int32_t word) {
    invalid_count += uint32_t(word) >> 31;  // the sign bit, which only kNoData has
  });
  valid_pixels = group_stride - invalid_count;
}

}  // namespace superpix
