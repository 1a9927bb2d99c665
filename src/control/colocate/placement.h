/* Chooses the CPUs on which best-effort jobs run. */
#pragma once

#include <hwloc/bitmap.h>

/* Returns `count` allowed CPUs as a list. It prefers those not `taken`, then high numbers. */
char *placement_choose(hwloc_const_bitmap_t allowed, hwloc_const_bitmap_t taken, double count);
