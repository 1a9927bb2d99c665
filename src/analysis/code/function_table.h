/* Self and total time by function or by line. */
#pragma once

#include "analysis/code/code_profile.h"

enum function_order {
	BY_SELF_TIME,
	BY_TOTAL_TIME,
	BY_SELF_OR_OWN_TIME, /* whichever is larger, so native code under Python keeps its place */
};

struct function_query {
	bool is_by_line;
	enum part part; /* PART_COUNT for all */
	int rank;	/* NO_RANK for all threads */
	bool skips_bin[PROFILE_MAX_BINS];
	/*
	 * With a name, the rows are that function's callers, and their `self_s` is its total time
	 * when they called it.
	 */
	const char *callers_of;
	enum function_order order;
	size_t limit;
};

#define ALL_FUNCTIONS                                                                              \
	((struct function_query){.part = PART_COUNT, .rank = NO_RANK, .limit = SIZE_MAX})

/* The waiting that the query selects and the budget leaves out. */
struct left_out_waits {
	double total_s;
	double application_s; /* under a frame of the application, so not in a library's own threads
			       */
	/* The application's line with the most, or NULL. They point into the tree. */
	const struct code_function *function;
	const struct code_frame *frame;
	double frame_s;
};

struct function_table {
	struct fingerprint_function_list rows; /* the largest first */
	size_t count;			       /* before the limit */
	double total_s;			       /* all self time, which the shares divide */
	double lineless_s; /* of that, in the application's code that has no source lines */
	struct left_out_waits left_out;
};

struct function_table function_table_build(const struct code_profile *code,
					   const struct function_query *query);
void function_table_free(struct function_table *table);

/* A name also matches without its parameters and namespaces, and as the MPI standard has it. */
bool function_has_name(const struct code_function *function, const char *name);
