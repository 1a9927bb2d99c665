/* The advice of `whorl size` in a scheduler's syntax. A new syntax is a row in requests.c. */
#pragma once

#include "plan/results.h"

struct request_style {
	const char *name;
	const char *comment; /* the prefix of a comment line */
	const char *before, *after;
	void (*write)(const struct size_advice *job, FILE *stream);
};

/* NULL if there is none of that name. */
const struct request_style *request_style_find(const char *name);
/* Each job's request, under comments with its figures and notes. */
void report_requests(const struct size_advice_list *jobs, const struct request_style *style,
		     FILE *stream);
