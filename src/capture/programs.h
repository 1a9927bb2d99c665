/* Describes what a new process runs, and its relation to containers. */
#pragma once

#include "capture/containers.h"
#include "capture/memory/footprint.h"
#include "model/profile.h"

/* Fills in its program, arguments and environment. `of_parent` may be NULL. */
struct container_position programs_describe(struct profile_process *row,
					    struct containers *containers,
					    const struct container_position *of_parent,
					    const struct record *record);
/* Replaces programs_describe for a fork. */
void programs_inherit(struct profile_process *row, const struct profile_process *parent);
enum descent programs_descent(const struct profile_process *row, const struct record *record);
