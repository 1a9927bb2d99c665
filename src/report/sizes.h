/* The reasons for the advice of `whorl size`: what a job asked for, used and would save. */
#pragma once

#include "model/legacy.h"
#include "report/page.h"

/* Every line begins with `prefix`. `has_told_of_tmpfs` keeps that note to once in a report. */
void sizes_explain(struct page *page, const json_t *job, const char *prefix,
		   bool *has_told_of_tmpfs);
