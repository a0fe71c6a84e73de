/* Tags OpenMP tasks with their depth or size, for `cubetools tasks` and `cubetools cutoff`.
 *
 *     #pragma omp task
 *     {
 *         CUBETOOLS_DEPTH(depth);
 *         CUBETOOLS_SIZE(n);       either or both; n is the size of this task's own part
 *         ...
 *     }
 *
 * A tag is a Score-P region named "depth=N" or "size=N". It closes by itself on every way out of
 * the block. Build with `scorep --user`; without that, the tags compile to nothing.
 * C needs a compiler with the cleanup attribute: GCC, Clang, Intel, NVIDIA, Cray or IBM.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */
#ifndef CUBETOOLS_DEPTH_H
#define CUBETOOLS_DEPTH_H

#ifndef SCOREP_USER_ENABLE

#define CUBETOOLS_DEPTH(depth) ((void)sizeof(depth))
#define CUBETOOLS_SIZE(n) ((void)sizeof(n))

#else

#include <scorep/SCOREP_User.h>
#include <stdio.h>

/* Tasks at a depth outside 0 .. CUBETOOLS_DEPTHS - 1 stay untagged. */
#ifndef CUBETOOLS_DEPTHS
#define CUBETOOLS_DEPTHS 65536
#endif

#define CUBETOOLS_INLINE_ static inline __attribute__((always_inline, no_instrument_function))

CUBETOOLS_INLINE_ SCOREP_User_RegionHandle cubetools_enter(SCOREP_User_RegionHandle *known,
                                                           const char *key, long long value)
{
    SCOREP_User_RegionHandle region = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (region == SCOREP_USER_INVALID_REGION) {
        /* Threads that race here each get a handle, and Score-P merges their equal definitions. */
        char name[32];
        snprintf(name, sizeof name, "%s=%lld", key, value);
        SCOREP_USER_REGION_INIT(region, name, SCOREP_USER_REGION_TYPE_COMMON)
        __atomic_store_n(known, region, __ATOMIC_RELEASE);
    }
    if (region != SCOREP_USER_INVALID_REGION) {
        SCOREP_USER_REGION_ENTER(region)
    }
    return region;
}

CUBETOOLS_INLINE_ SCOREP_User_RegionHandle cubetools_enter_depth(long depth)
{
    static SCOREP_User_RegionHandle regions[CUBETOOLS_DEPTHS];
    if (depth < 0 || depth >= CUBETOOLS_DEPTHS)
        return SCOREP_USER_INVALID_REGION;
    return cubetools_enter(&regions[depth], "depth", depth);
}

/* A profile has a node for each value, so sizes keep only their three highest bits: 0 to 7, 8, 10,
 * 12, 14, 16, 20 and so on. A negative size counts as 0. */
CUBETOOLS_INLINE_ SCOREP_User_RegionHandle cubetools_enter_size(long long size)
{
    static SCOREP_User_RegionHandle regions[4 * 64];
    int shift = size < 8 ? 0 : 61 - __builtin_clzll((unsigned long long)size);
    long long high = size < 0 ? 0 : size >> shift;
    return cubetools_enter(&regions[4 * shift + high], "size", high << shift);
}

CUBETOOLS_INLINE_ void cubetools_leave(const SCOREP_User_RegionHandle *region)
{
    if (*region != SCOREP_USER_INVALID_REGION) {
        SCOREP_USER_REGION_END(*region)
    }
}

#define CUBETOOLS_TAG_(name) \
    SCOREP_User_RegionHandle name __attribute__((cleanup(cubetools_leave), unused))
#define CUBETOOLS_DEPTH(depth) CUBETOOLS_TAG_(cubetools_depth_) = cubetools_enter_depth((long)(depth))
#define CUBETOOLS_SIZE(n) CUBETOOLS_TAG_(cubetools_size_) = cubetools_enter_size((long long)(n))

#endif
#endif
