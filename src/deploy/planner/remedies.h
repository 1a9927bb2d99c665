/* Follows the `change` of the last run's findings, for as long as that does no harm. */
#pragma once

#include "deploy/planner/plan.h"

struct plan_remedies choose_remedies(const struct plan_candidate *on,
				     const struct plan_container *container,
				     const struct plan_layout *layout, struct plan_notes *notes);
/* The job keeps its CPUs, which its processes may need, but gets the advised threads. */
struct plan_layout layout_with_remedies(struct plan_layout layout,
					const struct plan_remedies *remedies,
					struct plan_notes *notes);
/* Whether the finding has a change, and all of it is applied. */
bool remedies_follow(const struct plan_remedies *remedies,
		     const struct fingerprint_finding *finding);
/* Whether setting it would replace options that the job file or the user's shell has. */
bool remedy_replaces_options(const struct job_file *job, const char *name);
