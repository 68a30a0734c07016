#include "regions/labels.hpp"

#include <algorithm>
#include <cstring>

#include "regions/runs.hpp"

namespace superpix {

std::optional<std::vector<int32_t>> find_unique_labels(LabelView labels) {
  const Offset limit = labels.pixels() + (1 << 16);
  std::vector<uint8_t> seen;
  bool too_large = false;
  for_each_run(labels, [&](Run run) {
    if ((too_large |= run.label >= limit)) return;
    if (size_t(run.label) >= seen.size()) seen.resize(2 * size_t(run.label) + 1);
    seen[run.label] = true;
  });
  if (too_large) return std::nullopt;
  std::vector<int32_t> present;
  for_each_index(seen.size(), [&](size_t label) {
    if (seen[label]) present.push_back(label);
  });
  return present;
}

void remap_labels(LabelView labels, const int32_t* label_map, int32_t* out) {
  for_each_batch(labels.pixels(), [&](size_t begin, size_t end) {
    std::transform(labels.data + begin, labels.data + end, out + begin,
                   [&](int32_t label) { return label < 0 ? -1 : label_map[label]; });
  });
}

void paint_rows(LabelView labels, const uint8_t* rows, int count, size_t size, uint8_t* out) {
  // A compile-time size turns each memcpy into one move.
  const auto paint = [=](auto bytes) {
    const uint32_t last = count - 1;
    for_each_index(labels.pixels(), [=](size_t i) {
      std::memcpy(out + i * bytes, rows + size_t{std::min<uint32_t>(labels.data[i], last)} * bytes,
                  bytes);
    });
  };
  if (size == 1) return paint(std::integral_constant<size_t, 1>());
  if (size == 2) return paint(std::integral_constant<size_t, 2>());
  if (size == 3) return paint(std::integral_constant<size_t, 3>());
  if (size == 4) return paint(std::integral_constant<size_t, 4>());
  if (size == 8) return paint(std::integral_constant<size_t, 8>());
  paint(size);
}

}  // namespace superpix
