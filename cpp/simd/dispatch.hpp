// Run-time selection of the kernels' instruction set.
#pragma once

#include <string>
#include <vector>

namespace superpix {

enum class InstructionSet { baseline, avx2, avx512 };

// Defaults to AVX2 if the processor supports it.
InstructionSet get_instruction_set();
std::string get_instruction_set_name(InstructionSet set);

// Returns the instruction sets that both the build and the processor support, narrowest first.
std::vector<std::string> list_instruction_sets();

// Throws std::invalid_argument unless `name` is one of list_instruction_sets().
void use_instruction_set(const std::string& name);

}  // namespace superpix
