/* The reasons for the advice of `whorl size`: what a job asked for, used and would save. */
#pragma once

#include "plan/results.h"
#include "report/page.h"

/* Every line begins with `prefix`. `has_told_of_tmpfs` keeps that note to once in a report. */
void sizes_explain(struct page *page, const struct size_advice *job, const char *prefix,
		   bool *has_told_of_tmpfs);
json_t *size_advice_to_json(const struct size_advice *job);
