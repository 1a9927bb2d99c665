/* The conditions of `whorl jobs --where`. */
#pragma once

#include "store/columns.h"
#include "store/jobs/job.h"

#define JOB_COLUMN_IS(column, member) ((column)->offset == offsetof(struct job_row, member))

typedef ARRAY(struct column_filter) job_filter_list;

extern const struct column_set job_columns;

/* The filters point into the texts. Free the list whatever the outcome. */
bool job_filters_parse(job_filter_list *filters, const text_list *conditions, struct error *error);
bool job_filters_pass(const job_filter_list *filters, const struct job_row *job);
/* False if no job that started between these two times, both included, can pass. */
bool job_filters_allow_period(const job_filter_list *filters, const char *first, const char *last);
void job_filters_free(job_filter_list *filters);
