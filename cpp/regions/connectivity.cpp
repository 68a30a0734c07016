#include "regions/connectivity.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

#include "regions/components.hpp"
#include "support/disjoint_sets.hpp"

namespace superpix {
namespace {

// The sums of the three fields of one channel group, and their total weight.
using ColorSum = FloatQuad;
constexpr int kWeight = kFields;

// Samples the middle pixel of each run, so that the cost is proportional to the number of runs.
PooledVector<ColorSum> sum_component_colors(const Colors& colors, const Components& labeling) {
  PooledVector<ColorSum> sums =
      make_vector<ColorSum>(labeling.components.size() * colors.group_count);
  for (int group = 0; group < colors.group_count; ++group) {
    check_interrupt();
    for_each_element(labeling.runs, [&](const Run& run) {
      const int32_t word = colors.row(run.row, group)[(run.begin + run.end) / 2];
      const ColorSum color = {float(extract_field(word, 0)), float(extract_field(word, 1)),
                              float(extract_field(word, 2)), 1};
      sums[size_t(run.label) * colors.group_count + group] += color * float(run.end - run.begin);
    });
  }
  return sums;
}

// Returns the pairs of adjacent runs with different labels.
PooledVector<RunPair> find_contacts(LabelView labels, const PooledVector<Run>& runs) {
  PooledVector<RunPair> contacts = find_overlapping_runs(labels, runs, false);
  size_t size = contacts.size();
  resize_vector(contacts, size + runs.size());
  InterruptCounter interrupts;
  for (int32_t i = 1; i < int32_t(runs.size()); ++i) {
    interrupts.add_work(1);
    contacts[size] = {i - 1, i};
    size += (runs[i - 1].row == runs[i].row) & (runs[i - 1].end == runs[i].begin);
  }
  contacts.resize(size);
  return contacts;
}

// Gives each mask component without a label the label of a small component, taken from a mask
// component that has several.
void redistribute_labels(const Components& labeling, const PooledVector<RunPair>& contacts,
                         int count, std::vector<int32_t>& new_labels) {
  DisjointSets sets(new_labels.size());
  for_each_element(contacts, [&](const RunPair& contact) {
    sets.join(labeling.runs[contact.first].label, labeling.runs[contact.second].label);
  });
  const auto mask_components = std::move(sets).label_sets();
  if (mask_components.count > count) return;
  std::vector<int32_t> labeled_counts(mask_components.count), donors;
  for_each_index(new_labels.size(), [&](size_t component) {
    if (new_labels[component] < 0) return;
    ++labeled_counts[mask_components.labels[component]];
    donors.push_back(component);
  });
  if (std::count(labeled_counts.begin(), labeled_counts.end(), 0) == 0) return;
  run_with_comparator(donors.size(), std::less(), [&](auto less) {
    std::ranges::stable_sort(
        donors, less, [&](int32_t component) { return labeling.components[component].area; });
  });
  auto donor = donors.begin();
  for_each_index(new_labels.size(), [&](size_t component) {
    if (labeled_counts[mask_components.labels[component]] > 0) return;
    while (labeled_counts[mask_components.labels[*donor]] < 2) ++donor;
    --labeled_counts[mask_components.labels[*donor]];
    ++labeled_counts[mask_components.labels[component]];
    std::swap(new_labels[component], new_labels[*donor++]);
  });
}

// Merges each component whose new label is -1 into its neighbor with the nearest color. This
// repeats until each is part of a labeled component or fills its mask component. The latter get new
// labels starting at `next_label`.
void merge_orphans(const Colors& colors, const Components& labeling,
                   const PooledVector<RunPair>& run_contacts, std::vector<int32_t> new_labels,
                   int next_label, int32_t* labels) {
  const size_t group_count = colors.group_count;
  PooledVector<ColorSum> sums = sum_component_colors(colors, labeling);

  PooledVector<int32_t> component_sets(new_labels.size());
  std::iota(component_sets.begin(), component_sets.end(), 0);
  // Maps contacts to sets, and keeps those that involve an unlabeled set.
  PooledVector<RunPair> contacts;
  const auto filter_contacts = [&](const PooledVector<RunPair>& old_contacts, auto get_set) {
    PooledVector<RunPair> remaining(old_contacts.size());
    size_t size = 0;
    for_each_element(old_contacts, [&](const RunPair& contact) {
      const int32_t a = get_set(contact.first), b = get_set(contact.second);
      remaining[size] = {a, b};
      // Keep the contact if its sets differ and either is unlabeled. This avoids a branch.
      size += (a != b) & ((new_labels[a] | new_labels[b]) < 0);
    });
    remaining.resize(size);
    contacts.swap(remaining);
  };
  filter_contacts(run_contacts, [&](int32_t run) { return labeling.runs[run].label; });
  while (!contacts.empty()) {
    const int count = new_labels.size();
    PooledVector<ColorSum> means(sums.size());
    for_each_index(sums.size(), [&](size_t i) { means[i] = sums[i] / sums[i][kWeight]; });
    // The minimum (distance, neighbor) of each set, packed into one integer. Non-negative floats
    // sort like their bits. All ones means no neighbor.
    PooledVector<uint64_t> nearest = make_vector<uint64_t>(count, ~uint64_t{0});
    for_each_element(contacts, [&](const RunPair& contact) {
      const auto [a, b] = contact;
      ColorSum squares = {};
      for (size_t group = 0; group < group_count; ++group) {
        const ColorSum offset = means[a * group_count + group] - means[b * group_count + group];
        squares += offset * offset;
      }
      const uint64_t bits =
          uint64_t{__builtin_bit_cast(uint32_t, squares[0] + squares[1] + squares[2])} << 32;
      nearest[a] = std::min(nearest[a], bits | b);
      nearest[b] = std::min(nearest[b], bits | a);
    });
    // Only unlabeled sets choose a neighbor, so two labeled sets are never joined.
    DisjointSets sets(count);
    for_each_index(count, [&](int set) {
      if (new_labels[set] < 0 && ~nearest[set]) sets.join(set, uint32_t(nearest[set]));
    });
    const auto joined = std::move(sets).label_sets();
    std::vector<int32_t> joined_labels(joined.count, -1);
    PooledVector<ColorSum> joined_sums = make_vector<ColorSum>(joined.count * group_count);
    for_each_index(count, [&](int set) {
      const int32_t new_set = joined.labels[set];
      joined_labels[new_set] = std::max(joined_labels[new_set], new_labels[set]);
      for (size_t group = 0; group < group_count; ++group)
        joined_sums[new_set * group_count + group] += sums[set * group_count + group];
    });
    new_labels.swap(joined_labels);
    sums.swap(joined_sums);
    for_each_element(component_sets, [&](int32_t& set) { set = joined.labels[set]; });
    filter_contacts(contacts, [&](int32_t set) { return joined.labels[set]; });
  }
  for_each_element(new_labels, [&](int32_t& label) { label = label < 0 ? next_label++ : label; });
  // Few runs change, at unpredictable positions, so they are listed without a branch.
  PooledVector<int32_t>& component_labels = component_sets;
  for_each_element(component_labels, [&](int32_t& set) { set = new_labels[set]; });
  const Buffer<const Run*> changed(labeling.runs.size() + 1);
  size_t count = 0;
  for_each_element(labeling.runs, [&](const Run& run) {
    changed[count] = &run;
    count += component_labels[run.label] != labeling.components[run.label].label;
  });
  for_each_element(std::span(changed.data(), count), [&](const Run* run) {
    std::fill_n(labels + Offset{run->row} * colors.width + run->begin, run->end - run->begin,
                component_labels[run->label]);
  });
}

}  // namespace

void keep_largest_components(const Colors& colors, int count, bool keep_count, int32_t* labels) {
  const Components labeling = find_components({colors, labels});
  const std::vector<Component>& components = labeling.components;
  if (components.size() == size_t(count)) return;
  const std::vector<int32_t> largest = find_largest_components(components, count);
  std::vector<int32_t> new_labels(components.size(), -1);
  for_each_index(count, [&](int label) { new_labels[largest[label]] = label; });
  const PooledVector<RunPair> contacts = find_contacts({colors, labels}, labeling.runs);
  if (keep_count && colors.is_masked()) redistribute_labels(labeling, contacts, count, new_labels);
  merge_orphans(colors, labeling, contacts, std::move(new_labels), count, labels);
}

void merge_small_components(const Colors& colors, int min_size, int32_t* labels) {
  const Components labeling = find_components({colors, labels});
  std::vector<int32_t> new_labels;
  int label_count = 0;
  for_each_element(labeling.components, [&](const Component& component) {
    new_labels.push_back(component.area < min_size ? -1 : label_count++);
  });
  merge_orphans(colors, labeling, find_contacts({colors, labels}, labeling.runs),
                std::move(new_labels), label_count, labels);
}

}  // namespace superpix
