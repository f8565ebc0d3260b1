#include "base/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reads "N" or "N M" as N or N/M. "max", a negative number and a missing file mean no limit. */
static double read_limit(const char *root, const char *group, const char *name) {
    char path[PATH_MAX + 128];
    snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    double amount = 0, period = 1;
    const bool found = fscanf(file, "%lf %lf", &amount, &period) >= 1 && amount > 0;
    fclose(file);
    return found ? amount / period : INFINITY;
}

/* The tightest limit of this process's version 2 cgroup and its ancestors. */
static double cgroup_limit(const char *name) {
    char line[PATH_MAX] = "", group[PATH_MAX] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (file) {
        while (fgets(line, sizeof line, file) && sscanf(line, "0::%4000[^\n]", group) != 1) {
        }
        fclose(file);
    }
    double limit = INFINITY;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        limit = fmin(limit, read_limit("/sys/fs/cgroup", group, name));
    }
    return limit;
}

int machine_cores(void) {
    cpu_set_t allowed;
    double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? CPU_COUNT(&allowed)
                       : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin(cores, ceil(cgroup_limit("cpu.max"))));
}

uint64_t machine_memory(void) {
    const double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    const double version1 = read_limit("/sys/fs/cgroup", "/memory", "memory.limit_in_bytes");
    return (uint64_t)fmin(physical, fmin(version1, cgroup_limit("memory.max")));
}

void prefer_huge_pages(void *memory, size_t size) {
    if (size < 4 << 20)
        return;
    /* All of its pages, or realloc could no longer move the mapping as one. */
    const size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - before, before + size, MADV_HUGEPAGE);
}

SimdLevel machine_simd(void) {
    SimdLevel level = SIMD_PORTABLE;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
        level = __builtin_cpu_supports("avx512vbmi2") ? SIMD_AVX512 : SIMD_AVX2;
#endif
    const char *wanted = getenv("SELION_SIMD");
    if (wanted && strcmp(wanted, "portable") == 0)
        return SIMD_PORTABLE;
    return wanted && strcmp(wanted, "avx2") == 0 ? MIN(level, SIMD_AVX2) : level;
}
