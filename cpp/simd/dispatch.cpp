#include "simd/dispatch.hpp"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace superpix {
namespace {

std::vector<InstructionSet> detect_instruction_sets() {
  std::vector<InstructionSet> sets = {InstructionSet::baseline};
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2")) return sets;
  if (__builtin_cpu_supports("avx2")) sets.push_back(InstructionSet::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
    sets.push_back(InstructionSet::avx512);
  }
#endif
  return sets;
}

// AVX-512 is opt-in, because it has not been tested on hardware.
std::atomic<InstructionSet> current_set{
    std::min(detect_instruction_sets().back(), InstructionSet::avx2)};

}  // namespace

InstructionSet get_instruction_set() { return current_set; }

std::string get_instruction_set_name(InstructionSet set) {
  constexpr const char* kNames[] = {"baseline", "avx2", "avx512"};
  return kNames[int(set)];
}

std::vector<std::string> list_instruction_sets() {
  std::vector<std::string> names;
  for (const InstructionSet set : detect_instruction_sets())
    names.push_back(get_instruction_set_name(set));
  return names;
}

void use_instruction_set(const std::string& name) {
  std::string choices;
  for (const InstructionSet set : detect_instruction_sets()) {
    if (name == get_instruction_set_name(set)) return current_set.store(set);
    choices += (choices.empty() ? "" : ", ") + get_instruction_set_name(set);
  }
  throw std::invalid_argument("SUPERPIX_SIMD is '" + name + "'; this processor runs " + choices);
}

}  // namespace superpix
