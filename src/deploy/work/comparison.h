/* What change.c and lookups.c share. */
#pragma once

#include "deploy/work/observed.h"
#include "deploy/work/parts.h"

struct comparison {
	const struct work *work;
	const struct run_folder *run;
	const run_spans *spans;
	struct observed observed;
	double since_s; /* the run's submission */
	bool is_blind;	/* nothing tells which of the user's files it used */
	/* Of the walk in hand */
	bool may_be_result, has_result;
	char *changed;
};

/* change.c */
bool changed_in_a_run(const struct comparison *with, const struct stat *status);
/* Whether it is a file with content that someone put there since. */
bool comparison_is_given(const struct comparison *with, const char *path,
			 const struct stat *status);
/* Whether one of the job's sources holds it, and so its content was judged. */
bool comparison_is_named(const struct comparison *with, const char *path);

/* lookups.c. As for work_change_since. */
char *compare_lookups(const struct comparison *with);
