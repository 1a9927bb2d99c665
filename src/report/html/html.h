/* Pages that need nothing but themselves. The scripts in page/ draw them from the data given here.
 */
#pragma once

#include "compare/comparison.h"
#include "model/profile.h"
#include "plan/results.h"
#include "report/redact.h"

struct html_run {
	const json_t *fingerprint;
	/* Each of the rest may be NULL. */
	const struct profile *profile;
	json_t *lanes, *placement;
	const struct size_advice *advice; /* for the placement's first target */
	struct redactor *redactor;
};

void html_report(const struct html_run *run, FILE *stream);
/* `result` is what `whorl compare --format json` prints. */
void html_comparison(const comparison_list *comparisons, FILE *stream);
