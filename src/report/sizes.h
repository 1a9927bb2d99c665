/* The advice of `whorl size`: as comments that explain it, and as JSON. */
#pragma once

#include "plan/results.h"
#include "report/page.h"

/* Every line begins with `prefix`. `has_noted_tmpfs` limits that note to once in a report. */
void sizes_explain(struct page *page, const struct size_advice *job, const char *prefix,
		   bool *has_noted_tmpfs);
json_t *size_advice_to_json(const struct size_advice *job);
