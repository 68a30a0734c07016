// The input of the texture measures: the channels of LevelRows, with values in [0, 255].
#pragma once

#include "measure/texture_levels.kernel.hpp"
#include "support/buffer.hpp"

namespace superpix {

// Each channel has a border. The border and no-data pixels are negative.
class TextureLevels {
 public:
  // `ranges` maps each channel to [0, 255]. If the size differs from the image's, valid pixels are
  // averaged by area, or interpolated linearly along an axis that is enlarged.
  TextureLevels(const ImageView& image, const ValueRange* ranges, int height, int width);

  // Returns the means of the valid pixels in each 2 x 2 block.
  TextureLevels downsample() const;

  LevelRows rows(int y) const {
    const Offset channel = (height + 2) * pitch;
    float* first = &levels_[(y + 1) * pitch + 1];
    return {{first, first + channel, first + 2 * channel}};
  }

  int height, width;
  Offset pitch;

 private:
  TextureLevels(int height, int width);
  void fill_border();

  Buffer<float> levels_;
};

}  // namespace superpix
