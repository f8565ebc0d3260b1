/* What this process may use of the machine. */
#ifndef SELION_BASE_MACHINE_H
#define SELION_BASE_MACHINE_H

#include "base/common.h"

/* Cores and bytes of memory, within the CPU affinity and the limits of the process's cgroups. */
int machine_cores(void);
uint64_t machine_memory(void);

/* For a large allocation, whose page faults would cost more than filling it. A Buffer does this itself. */
void prefer_huge_pages(void *memory, size_t size);

typedef enum { SIMD_PORTABLE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

/* The CPU's best level. SELION_SIMD=portable or avx2 lowers it, so that one machine can test every path. */
SimdLevel machine_simd(void);

#ifdef __x86_64__
#define TARGET_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define TARGET_AVX512 \
    __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))
/* For a plain loop that the compiler vectorizes: it is built for each level, and the loader picks one. */
#define VECTORIZED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORIZED
#endif

#endif
