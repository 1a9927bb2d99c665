/* Self and total time by function or by line. */
#pragma once

#include "analysis/code/code_profile.h"

struct function_query {
	bool is_by_line;
	enum part part;		/* PART_COUNT for all */
	int rank;		/* NO_RANK for all threads */
	int first_bin, end_bin; /* the period */
	/*
	 * With a name, the rows are that function's callers, and their `self_s` is its total time
	 * when they called it. A C++ name matches without its parameters too.
	 */
	const char *callers_of;
	bool sorts_by_total;
	size_t limit;
};

#define ALL_FUNCTIONS                                                                              \
	((struct function_query){.part = PART_COUNT,                                               \
				 .rank = NO_RANK,                                                  \
				 .end_bin = PROFILE_MAX_BINS,                                      \
				 .limit = SIZE_MAX})

struct function_table {
	struct fingerprint_function_list rows; /* the largest first */
	size_t count;			       /* before the limit */
	double total_s;			       /* all self time, which the shares divide */
};

struct function_table function_table_build(const struct code_profile *code,
					   const struct function_query *query);
void function_table_free(struct function_table *table);
