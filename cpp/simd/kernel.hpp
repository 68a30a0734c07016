// Kernel declarations. A kernel is a hot loop that is written once, compiled for each instruction
// set, and selected at run time. All versions do the same arithmetic in the same order, so their
// results are identical.
//
// x.kernel.hpp holds plain structs and `SUPERPIX_KERNEL(name, type);`. x.kernel.cpp defines the
// function in the namespace SUPERPIX_TARGET, and other code calls it as `kernel::name(...)`.
#pragma once

#include "support/views.hpp"

namespace superpix {
template <class T>
using FunctionType = T;
}

#ifdef SUPERPIX_TARGET

// A kernel file sees only the versions for its own instruction set. It must not see inline
// functions, which the linker could share between instruction sets.
#define SUPERPIX_KERNEL(name, ...) \
  namespace SUPERPIX_TARGET {      \
  FunctionType<__VA_ARGS__> name;  \
  }                                \
  static_assert(true)

#else

#include <array>
#include <utility>

#include "simd/dispatch.hpp"

namespace superpix {

template <class Function>
struct KernelDispatcher {
  std::array<Function*, 3> versions;  // in the order of InstructionSet

  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const {
    return versions[int(get_instruction_set())](std::forward<Arguments>(arguments)...);
  }
};

}  // namespace superpix

#ifdef __x86_64__
#define SUPERPIX_VERSIONS(name) baseline::name, avx2::name, avx512::name
#else
#define SUPERPIX_VERSIONS(name) baseline::name
#endif

// clang-format off
#define SUPERPIX_KERNEL(name, ...)                                                         \
  namespace baseline { FunctionType<__VA_ARGS__> name; }                                   \
  namespace avx2 { FunctionType<__VA_ARGS__> name; }                                       \
  namespace avx512 { FunctionType<__VA_ARGS__> name; }                                     \
  namespace kernel { constexpr KernelDispatcher<__VA_ARGS__> name = {{SUPERPIX_VERSIONS(name)}}; } \
  static_assert(true)
// clang-format on

#endif
