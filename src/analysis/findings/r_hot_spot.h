/* The place in an R script that keeps the interpreter busiest. call_tree.h says how it is stored.
 */
#pragma once

#include "analysis/findings/finding.h"

struct r_time {
	double all_s, evaluating_s;
};

struct r_hot_spot {
	const struct profile_line *place;  /* NULL if none is known */
	const struct profile_line *callee; /* if one has most of the place's time */
	struct r_time time;
	bool is_in_package;
};

static inline void r_time_add(struct r_time *sum, struct r_time time)
{
	sum->all_s += time.all_s;
	sum->evaluating_s += time.evaluating_s;
}

/* It goes by the evaluator's time, so a long operation on whole vectors is not taken for a loop. */
struct r_hot_spot r_hot_spot_find(const struct call_tree *tree, const struct r_time *by_node);
/* Such as "the loop at job.R:12 in simulate". The caller frees it. */
char *r_hot_spot_text(const struct call_tree *tree, const struct r_hot_spot *spot,
		      struct fingerprint_finding *finding);
