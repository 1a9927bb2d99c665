/* A best-effort job that has started, in a cgroup of its own. */
#pragma once

#include "control/colocate/fence.h"
#include "control/colocate/queue_terms.h"

struct tenant {
	char *name;
	struct appetite appetite;
	struct controls controls; /* closed in a dry run */
	pid_t child;		  /* 0 once it has ended, or if an earlier governor started it */
	double status;		  /* NAN where it is not known */
	double trial_end_s;	  /* 0 after the trial */
	pid_t observer;		  /* that records the trial */
	bool is_observed, has_failed, has_yielded, is_kept_away;
	double used_s;
	/* In force. */
	double quota_cores;
	char *cpus;
	bool is_frozen;
};

/* Makes its cgroup, so that limits can be set before it starts. */
struct tenant *tenant_prepare(const struct job_terms *job, const struct queue_terms *terms,
			      struct originals *originals, struct error *error);
bool tenant_start(struct tenant *tenant, const struct job_terms *job,
		  const struct queue_terms *terms, const struct fence *fence, struct error *error);
/* One that an earlier governor left running in that cgroup, or NULL. */
struct tenant *tenant_adopt(const char *name, const char *path, struct originals *originals,
			    const struct fence *fence);
/* Lifts its limits, but for the idle class, and leaves it running. */
void tenant_free(struct tenant *tenant, struct originals *originals);

/* False once all of its processes have ended. At a time of 0 it leaves the trial alone. */
bool tenant_attend(struct tenant *tenant, const struct state *state, double now_s);
/* `cpus` may be NULL. False if the quota or the CPUs could not be set. */
bool tenant_limit(struct tenant *tenant, struct originals *originals, double cores,
		  const char *cpus, bool is_frozen);
