#include "regions/components.hpp"

#include <utility>

#include "support/disjoint_sets.hpp"

namespace superpix {

Components find_components(LabelView labels) {
  PooledVector<Run> runs = find_runs(labels);
  DisjointSets sets(runs.size());
  int32_t latest = -1;
  for_each_element(find_overlapping_runs(labels, runs, true), [&](const RunPair pair) {
    const auto [upper, lower] = pair;
    if (lower <= latest) {
      sets.join(upper, lower);
    } else {
      sets.attach(latest = lower, upper);
    }
  });
  const auto set_labels = std::move(sets).label_sets();
  std::vector<Component> components(set_labels.count);
  for_each_index(runs.size(), [&](size_t i) {
    Component& component = components[set_labels.labels[i]];
    component.label = runs[i].label;
    component.area += runs[i].end - runs[i].begin;
    runs[i].label = set_labels.labels[i];
  });
  return {std::move(runs), std::move(components)};
}

std::vector<int32_t> find_largest_components(const std::vector<Component>& components,
                                             size_t label_count) {
  std::vector<int32_t> largest(label_count, -1);
  for_each_index(components.size(), [&](size_t i) {
    if (size_t(components[i].label) >= label_count) return;
    int32_t& best = largest[components[i].label];
    if (best < 0 || components[i].area > components[best].area) best = i;
  });
  return largest;
}

}  // namespace superpix
