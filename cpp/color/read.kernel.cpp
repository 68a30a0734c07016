#include "color/read.kernel.hpp"

#include "simd/vectors.hpp"
#include "support/interrupts.hpp"

namespace superpix::SUPERPIX_TARGET {
namespace {

template <class T>
bool is_packed(const ImageView& image) {
  constexpr Offset size = sizeof(T);
  return image.column_stride == image.channel_count * size &&
         (image.channel_count == 1 || image.channel_stride == size);
}

template <class T, class Out>
void read_typed_pixels(const ImageView& image, int row, int column, int count,
                       Out* __restrict out) {
  const char* first = image.data + row * image.row_stride + column * image.column_stride;
  const int channel_count = image.channel_count;
  if (is_packed<T>(image)) {
    const T* __restrict values = reinterpret_cast<const T*>(first);
    for (Offset i = 0; i < Offset{count} * channel_count; ++i) out[i] = values[i];
    return;
  }
  for (int channel = 0; channel < channel_count; ++channel) {
    const char* values = first + channel * image.channel_stride;
#pragma GCC unroll 4
    for (Offset i = 0; i < count; ++i) {
      out[i * channel_count + channel] = load<T>(values + i * image.column_stride);
    }
  }
}

// Calls work(T{}) with the type of the image's samples.
template <class Work>
void dispatch_sample_type(const ImageView& image, Work work) {
  switch (image.sample) {
    case SampleType::uint8:
      return work(uint8_t{});
    case SampleType::uint16:
      return work(uint16_t{});
    case SampleType::int16:
      return work(int16_t{});
    case SampleType::float32:
      return work(float{});
    case SampleType::float64:
      return work(double{});
  }
}

// Keeps separate extremes for `span` adjacent pixels in the sample type, which vectorizes well.
template <class T>
bool find_typed_extremes(const ImageView& image, int begin, int end, int span, T* scratch,
                         double* out) {
  const Offset channel_count = image.channel_count, size = span * channel_count;
  T* __restrict minima = scratch, * __restrict maxima = minima + size, *copy = maxima + size;
  bool has_valid_pixel = false;
  const auto update_extremes = [&](int row, int column, int count) {
    const char* first = image.data + row * image.row_stride + column * image.column_stride;
    const T* values = is_packed<T>(image) ? reinterpret_cast<const T*>(first) : copy;
    if (values == copy) read_typed_pixels<T>(image, row, column, count, copy);
    for (Offset i = 0; !has_valid_pixel && i < size; ++i) {
      minima[i] = maxima[i] = i < channel_count ? values[i] : minima[i - channel_count];
    }
    has_valid_pixel = true;
    for (Offset i = 0; i < count * channel_count; ++i) {
      minima[i] = min(values[i], minima[i]);
      maxima[i] = max(values[i], maxima[i]);
    }
  };
  InterruptCounter interrupts;
  for (int row = begin; row < end; ++row) {
    interrupts.add_work(image.width * channel_count);
    const uint8_t* valid = image.valid ? image.valid + Offset{row} * image.width : nullptr;
    for (int column = 0; column < image.width;) {
      int count = min(span, image.width - column);
      if (const void* gap = valid ? __builtin_memchr(valid + column, 0, count) : nullptr) {
        count = static_cast<const uint8_t*>(gap) - (valid + column);
      }
      if (count > 0) update_extremes(row, column, count);
      column += count;
      while (valid && column < image.width && !valid[column]) ++column;
    }
  }
  for (Offset channel = 0; has_valid_pixel && channel < channel_count; ++channel) {
    T low = minima[channel], high = maxima[channel];
    for (Offset i = channel; i < size; i += channel_count)
      low = min(minima[i], low), high = max(maxima[i], high);
    out[channel] = low;
    out[channel_count + channel] = high;
  }
  return has_valid_pixel;
}

}  // namespace

void read_pixels(const ImageView& image, int row, int column, int count, double* out) {
  dispatch_sample_type(image, [&](auto sample) {
    read_typed_pixels<decltype(sample)>(image, row, column, count, out);
  });
}

void read_scaled(const ImageView& image, int row, int column, int count, const ChunkScale& scale,
                 float* __restrict out) {
  dispatch_sample_type(image, [&](auto sample) {
    using T = decltype(sample);
    if (!scale.lows) return read_typed_pixels<T>(image, row, column, count, out);
    const T* values = reinterpret_cast<const T*>(image.data + row * image.row_stride +
                                                 column * image.column_stride);
    if (!is_packed<T>(image)) {
      T* copy = static_cast<T*>(scale.scratch);
      read_typed_pixels<T>(image, row, column, count, copy);
      values = copy;
    }
    const double* __restrict lows = scale.lows, * __restrict gains = scale.gains;
    for (Offset i = 0, size = Offset{count} * image.channel_count; i < size; ++i)
      out[i] = (values[i] - lows[i]) * gains[i];
  });
}

bool find_extremes(const ImageView& image, int begin, int end, int span, void* scratch,
                   double* out) {
  bool has_valid_pixel = false;
  dispatch_sample_type(image, [&](auto sample) {
    has_valid_pixel =
        find_typed_extremes(image, begin, end, span, static_cast<decltype(sample)*>(scratch), out);
  });
  return has_valid_pixel;
}

}  // namespace superpix::SUPERPIX_TARGET
