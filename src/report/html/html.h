/* Self-contained HTML pages. The scripts in page/ draw them from the data that is embedded here. */
#pragma once

#include "analysis/analysis.h"
#include "compare/comparison.h"
#include "model/profile.h"
#include "plan/results.h"
#include "report/redact.h"

struct html_run {
	const struct fingerprint *fingerprint;
	/* Each of the rest may be NULL. */
	const struct profile *profile;
	const struct analysis_details *details; /* with a redactor, its code is redacted already */
	const struct target_ranking *placement;
	const struct size_advice *advice; /* for the placement's first target */
	struct redactor *redactor;
};

void html_report(const struct html_run *run, FILE *stream);
void html_comparison(const comparison_list *comparisons, FILE *stream);
