#pragma once

/// Compiles a function a second time, for the wider vectors that most x86 processors have.
#ifdef __x86_64__
#define GRIDGEMM_VECTORISED [[gnu::target_clones("avx2", "default")]]
#else
#define GRIDGEMM_VECTORISED
#endif
