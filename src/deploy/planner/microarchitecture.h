/* Which builds a partition's processor can run. */
#pragma once

#include "deploy/config/site.h"

/* What the site file says, or else the x86-64 level of the target. NULL if neither is known. */
const char *microarchitecture_of(const struct site_partition *partition);
/* 0 if it cannot run a build for `built`, which may be NULL. Higher is a closer fit. */
int microarchitecture_fit(const struct site_partition *partition, const char *built);
