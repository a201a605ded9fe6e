#pragma once

/// Compiles a function a second time, for the wider vectors that most x86 processors have.
#ifdef __x86_64__
#define GRIDGEMM_VECTORISED [[gnu::target_clones("avx2", "default")]]
#else
#define GRIDGEMM_VECTORISED
#endif

/// The same, with all that it calls. Clang refuses the two attributes together.
#ifdef __clang__
#define GRIDGEMM_ALL_VECTORISED GRIDGEMM_VECTORISED
#else
#define GRIDGEMM_ALL_VECTORISED GRIDGEMM_VECTORISED [[gnu::flatten]]
#endif
