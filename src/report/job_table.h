/* The table that `whorl jobs` prints. Jobs are added one at a time, and only those shown are kept.
 */
#pragma once

#include <stdio.h>

#include "model/schema/packed.h"
#include "report/format.h"
#include "store/jobs/job.h"

struct table_job {
	char *text; /* this or `number` is its cell in the column to sort by */
	double number;
	size_t position;
	packed_bytes row;
};

/* Set the first four members, and zero the rest. */
struct job_table {
	const struct schema_key *order;
	bool is_reversed;
	double limit;	      /* may be INFINITY */
	const char *if_empty; /* replaces "No job matches." unless it is NULL */

	ARRAY(struct table_job) jobs;
	size_t added;
	bool has_several_users;
	char *first_user;
};

/* A job_visitor, whose context is the table. */
void job_table_add(const struct job_row *job, void *context);
/* Amounts and dates descend, other columns ascend, and nulls come last. Ties keep their order. */
void job_table_print(struct job_table *table, enum format format, FILE *stream);
void job_table_free(struct job_table *table);
