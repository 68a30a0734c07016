cmake_minimum_required(VERSION 3.20)
project(superpix LANGUAGES CXX)

if(CMAKE_CXX_COMPILER_ID STREQUAL "MSVC"
   OR (CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12))
  message(FATAL_ERROR "superpix uses vector extensions: build it with GCC 12 or later, or Clang")
endif()

set(SUPERPIX_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimization could move code between instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Threads REQUIRED)
find_package(Python 3.15 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

include_directories(cpp)
# Without fused multiply-adds, every instruction set rounds identically.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-psabi)
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Conditions are joined with & on purpose, to avoid branches.
  add_compile_options(-Wno-unknown-warning-option -Wno-bitwise-instead-of-logical)
endif()
if(SUPERPIX_SANITIZE)
  add_compile_options(-fsanitize=${SUPERPIX_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SUPERPIX_SANITIZE})
endif()

pybind11_add_module(_core
  cpp/bindings/boundaries.cpp
  cpp/bindings/graph.cpp
  cpp/bindings/labels.cpp
  cpp/bindings/measures.cpp
  cpp/bindings/module.cpp
  cpp/bindings/scales.cpp
  cpp/bindings/segmentation.cpp
  cpp/bindings/stages.cpp
  cpp/boundaries/boundary_map.cpp
  cpp/boundaries/network.cpp
  cpp/color/colors.cpp
  cpp/color/curves.cpp
  cpp/color/denoise.cpp
  cpp/color/ramps.cpp
  cpp/color/value_sample.cpp
  cpp/measure/color_moments.cpp
  cpp/measure/distributions.cpp
  cpp/measure/moments.cpp
  cpp/measure/plane_moments.cpp
  cpp/measure/pooling.cpp
  cpp/measure/texture.cpp
  cpp/measure/texture_levels.cpp
  cpp/measure/volume_texture.cpp
  cpp/regions/components.cpp
  cpp/regions/connectivity.cpp
  cpp/regions/diffusion.cpp
  cpp/regions/graph.cpp
  cpp/regions/labels.cpp
  cpp/regions/region_sums.cpp
  cpp/regions/runs.cpp
  cpp/segment/agglomeration.cpp
  cpp/segment/cascade/cascade.cpp
  cpp/segment/cascade/merge.cpp
  cpp/segment/cascade/refine.cpp
  cpp/segment/cascade/scales.cpp
  cpp/segment/kmeans/edge_seeds.cpp
  cpp/segment/kmeans/kmeans.cpp
  cpp/segment/kmeans/visibility.cpp
  cpp/segment/region_growing/grower.cpp
  cpp/segment/seeds.cpp
  cpp/segment/tracking/drift.cpp
  cpp/segment/tracking/illumination.cpp
  cpp/segment/tracking/motion.cpp
  cpp/segment/tracking/static_regions.cpp
  cpp/segment/tracking/tracker.cpp
  cpp/segment/tracking/warp.cpp
  cpp/simd/dispatch.cpp
  cpp/support/buffer.cpp
  cpp/support/interrupts.cpp
  cpp/support/parallel.cpp)
target_link_libraries(_core PRIVATE Threads::Threads)

# Compiles every kernel for one instruction set, in a namespace of that name.
function(add_kernels target lanes)
  add_library(kernels_${target} OBJECT
    cpp/boundaries/layers.kernel.cpp
    cpp/color/convert.kernel.cpp
    cpp/color/pyramid.kernel.cpp
    cpp/color/read.kernel.cpp
    cpp/measure/moments.kernel.cpp
    cpp/measure/texture.kernel.cpp
    cpp/measure/texture_levels.kernel.cpp
    cpp/measure/volume_texture.kernel.cpp
    cpp/regions/diffusion.kernel.cpp
    cpp/regions/graph.kernel.cpp
    cpp/regions/region_sums.kernel.cpp
    cpp/regions/runs.kernel.cpp
    cpp/segment/cascade/merge_costs.kernel.cpp
    cpp/segment/cascade/refine.kernel.cpp
    cpp/segment/kmeans/assign.kernel.cpp
    cpp/segment/kmeans/gradient.kernel.cpp
    cpp/segment/kmeans/visibility.kernel.cpp
    cpp/segment/region_growing/frontier.kernel.cpp
    cpp/segment/tracking/motion.kernel.cpp)
  target_compile_definitions(kernels_${target} PRIVATE
    SUPERPIX_TARGET=${target} SUPERPIX_LANES=${lanes})
  target_compile_options(kernels_${target} PRIVATE ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${target})
endfunction()

add_kernels(baseline 4)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SUPERPIX_X86)
if(SUPERPIX_X86)
  add_kernels(avx2 8 -mavx2 -mbmi -mbmi2 -mpopcnt)
  add_kernels(avx512 16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi -mbmi2 -mpopcnt)
endif()

install(TARGETS _core LIBRARY DESTINATION superpix)
