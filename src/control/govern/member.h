/* One container under the governor: finding it, watching it, and setting its quota. */
#pragma once

#include "capture/serving.h"
#include "control/govern/gauge.h"
#include "control/originals.h"

/* What the members of a node have in common. */
struct node {
	struct originals *originals;
	struct serving serving;
	struct error blindness; /* why that is not loaded */
	ARRAY(struct member *) members;
	double due_s;
};

struct member {
	const struct terms *terms;
	struct controls controls; /* closed while the container is not running */
	int claim, slot;
	double next_look_s, look_pause_s;
	double answers_at_look;
	const char *untimed; /* why its ports are not watched, or NULL */
	char *complaint;     /* the last that was logged */
	struct gauge gauge;
	struct observation seen;
	struct controller controller;
	double quota_cores; /* in force; INFINITY for none */
	double next_check_s;
	bool is_overwritten; /* someone else set that quota */
	bool is_yielding;    /* and it is one that must stay */
	double changes, verdicts, misses;
	unsigned unhelped_misses; /* in a row, and not for want of a quota that it could get */
	double started_s, used_before_s; /* of a job with a deadline; NAN until it runs */
};

struct member *member_new(const struct terms *terms);
/* Restores its quota. */
void member_free(struct member *member, struct node *node);
/* Whether a burst cannot wait for the next tick. It makes no system call. */
bool member_is_overrun(const struct member *member, const struct node *node, double now_s);
/* Whether it runs, and its controller now has a wish. */
bool member_observe(struct member *member, struct node *node, double now_s);
void member_set_quota(struct member *member, struct node *node, double cores);
/* Why it has no response time, or NULL. */
const char *member_why_untimed(const struct member *member);
