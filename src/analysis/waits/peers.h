/* Which connections lead out of the recording. */
#pragma once

#include "model/profile.h"

/* By link: whether no process of the job has moved bytes at its other end. */
bool *links_find_outside(const struct profile *profile);
