/* Tags OpenMP tasks with their recursion depth, for `cubetools tasks` and `cubetools cutoff`.
 *
 *     #pragma omp task
 *     {
 *         CUBETOOLS_DEPTH(depth);
 *         ...
 *     }
 *
 * The tag is a Score-P region named "depth=N". It closes by itself on every way out of the
 * block. Build with `scorep --user`; without that, the tag compiles to nothing.
 * C needs a compiler with the cleanup attribute: GCC, Clang, Intel, NVIDIA, Cray or IBM.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */
#ifndef CUBETOOLS_DEPTH_H
#define CUBETOOLS_DEPTH_H

#ifndef SCOREP_USER_ENABLE

#define CUBETOOLS_DEPTH(depth) ((void)sizeof(depth))

#else

#include <scorep/SCOREP_User.h>
#include <stdio.h>

/* Tasks at a depth outside 0 .. CUBETOOLS_DEPTHS - 1 stay untagged. */
#ifndef CUBETOOLS_DEPTHS
#define CUBETOOLS_DEPTHS 65536
#endif

#define CUBETOOLS_INLINE_ static inline __attribute__((always_inline, no_instrument_function))

CUBETOOLS_INLINE_ SCOREP_User_RegionHandle cubetools_enter_depth(long depth)
{
    static SCOREP_User_RegionHandle regions[CUBETOOLS_DEPTHS];
    SCOREP_User_RegionHandle region;
    if (depth < 0 || depth >= CUBETOOLS_DEPTHS)
        return SCOREP_USER_INVALID_REGION;
    region = __atomic_load_n(&regions[depth], __ATOMIC_ACQUIRE);
    if (region == SCOREP_USER_INVALID_REGION) {
        /* Threads that race here each get a handle, and Score-P merges their equal definitions. */
        char name[32];
        snprintf(name, sizeof name, "depth=%ld", depth);
        SCOREP_USER_REGION_INIT(region, name, SCOREP_USER_REGION_TYPE_COMMON)
        __atomic_store_n(&regions[depth], region, __ATOMIC_RELEASE);
    }
    if (region != SCOREP_USER_INVALID_REGION) {
        SCOREP_USER_REGION_ENTER(region)
    }
    return region;
}

CUBETOOLS_INLINE_ void cubetools_leave_depth(const SCOREP_User_RegionHandle *region)
{
    if (*region != SCOREP_USER_INVALID_REGION) {
        SCOREP_USER_REGION_END(*region)
    }
}

#define CUBETOOLS_DEPTH(depth)                                                              \
    SCOREP_User_RegionHandle cubetools_depth_ __attribute__((cleanup(cubetools_leave_depth), \
                                                             unused)) = cubetools_enter_depth((long)(depth))

#endif
#endif
