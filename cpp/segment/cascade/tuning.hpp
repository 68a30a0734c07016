// Cascade's parameters, fitted by tools/tune_cascade.py on the BSDS500 training images. Each has
// one value without a boundary map and one with it. Color distances are in CIELAB units, and
// spatial distances are in superpixel sides.
#pragma once

// clang-format off
#define SUPERPIX_TUNING(X)                                                                         \
  X(blur, 0, 0)                    /* Gaussian sigma in voxels, at a roughness of about 1 */       \
  X(min_contrast, 0, 0)            /* blurred colors are scaled up to this contrast */             \
  /* The pyramid and the seeds */                                                                  \
  X(min_superpixel_pixels, 7, 60)  /* at quarter size; see should_downsample */                    \
  X(seed_ratio, 4.5, 13)           /* maximum grown regions per superpixel */                      \
  X(seeds_per_side, 0.35, 0.55)    /* the same, per pixel of a superpixel's side */                \
  X(grown_pixels, 20, 200)         /* pixels that take as long to grow as one region to merge */   \
  X(seed_pixels, 2, 2)             /* minimum pixels per seed, on the top level */                 \
  /* Growing */                                                                                    \
  X(sharpening, 1.5, 1.5)          /* of the top level; see sharpen_rows */                        \
  X(grow_compactness, 2.5, 2.5)    /* GrowOptions::compactness at kFittedCompactness */            \
  X(grow_chroma, 2.3, 1.8)         /* weight of a and b relative to L */                           \
  X(grow_edge_distance, 0, 150)    /* color distance added at boundary probability 1 */            \
  X(grow_buckets, 4, 2)            /* see GrowOptions::bucket_width */                             \
  /* Merging */                                                                                    \
  X(min_probability, 0.001, 0.002) /* of a boundary, so that flat areas keep some regions */       \
  X(merge_spatial, 0.12, 0.11)     /* weight of the distance between centroids */                  \
  X(smaller_power, 1.2, 1.15)      /* exponent of the smaller size in the cost */                  \
  X(total_power, 0.35, 0.39)       /* exponent of the total size in the cost */                    \
  X(length_power, 0.125, 0.13)     /* negated exponent of the squared boundary length */           \
  X(merge_fraction, 0.6, 0.7)      /* fraction of the candidates that one iteration considers */   \
  /* Refinement */                                                                                 \
  X(refine_chroma, 1.9, 1.8)       /* weight of a and b relative to L */                           \
  X(refine_variance, 36, 22)       /* added to every region's variance */                          \
  X(refine_log, 20, 11)            /* weight of log2 of the variance */                            \
  X(refine_spatial, 8, 7)          /* weight of the squared distance from the centroid */          \
  X(smoothness, 17, 48)            /* cost reduction per neighbor with the same label */           \
  X(smoothness_growth, 0.6, 0.56)  /* its factor per coarser level */                              \
  X(diagonal_smoothness, 0.9, 0.87) /* its factor for a diagonal neighbor */                       \
  X(edge_floor, 1, 0.048)          /* lower boundary probabilities have little effect */           \
  X(ridge_weight, 0, 70)           /* see compute_ridge_gain */                                    \
  X(ridge_growth, 1, 0.71)         /* its factor per coarser level */                              \
  X(min_move_gain, 0, 0)           /* on the top level; used by the tracker */                     \
  X(contrast_pixels, 128, 128)     /* minimum superpixel area for CandidateRule::min_contrast */   \
  X(coarse_sweeps, 2, 2)           /* sweeps on each coarse level */                               \
  X(sweeps, 1.5, 1.5)              /* sweeps at full resolution */                                 \
  X(one_sweep_pixels, 512, 512)    /* limit of one sweep from this superpixel area up */           \
  X(remeasure_pixels, 128, 128)    /* smaller superpixels are remeasured after each level */
// clang-format on

namespace superpix {

struct Tuning {
#define SUPERPIX_MEMBER(name, without_map, with_map) float name = without_map;
  SUPERPIX_TUNING(SUPERPIX_MEMBER)
#undef SUPERPIX_MEMBER
};

#define SUPERPIX_WITH_MAP(name, without_map, with_map) .name = with_map,
constexpr Tuning kBoundaryMapTuning = {SUPERPIX_TUNING(SUPERPIX_WITH_MAP)};
#undef SUPERPIX_WITH_MAP

// Few volumes have ground truth, so only a few parameters differ for volumes.
inline Tuning get_default_tuning(bool has_boundary_map, bool volume) {
  Tuning tuning = has_boundary_map ? kBoundaryMapTuning : Tuning{};
  if (!volume) return tuning;
  tuning.blur = 1.5;
  tuning.min_contrast = 12;
  tuning.min_superpixel_pixels = 28;
  tuning.sharpening = 4;
  tuning.refine_variance = 200;
  tuning.coarse_sweeps = 1.5;
  // A voxel has more neighbors than a pixel, and volumes contain more thin structures.
  if (!has_boundary_map) tuning.smoothness /= 4;
  return tuning;
}

}  // namespace superpix
