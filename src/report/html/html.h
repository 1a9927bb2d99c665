/* Self-contained HTML pages. The scripts in page/ draw them from the data that is embedded here. */
#pragma once

#include "analysis/analysis.h"
#include "compare/comparison.h"
#include "model/profile.h"
#include "plan/results.h"
#include "report/html/template.h"
#include "report/redact.h"

/* For a report that is part of a site. Both texts are safe in a URL. */
struct html_site {
	const char *assets; /* as for template_write */
	const char *job_key;
};

struct html_run {
	const struct fingerprint *fingerprint;
	/* Each of the rest may be NULL. */
	const struct profile *profile;
	const struct analysis_details *details; /* with a redactor, its code is redacted already */
	const struct target_ranking *placement;
	const struct size_advice *advice; /* for the placement's first target */
	struct redactor *redactor;
	const struct html_site *site;
};

/* What a report shows. A fingerprint or a shrunk profile gives no `profile` and no `details`. */
struct fingerprint *html_load(const char *path, const struct libraries *libraries,
			      struct profile **profile, struct analysis_details *details,
			      struct error *error);
void html_report(const struct html_run *run, FILE *stream);
void html_comparison(const comparison_list *comparisons, FILE *stream);
/* Adds what every page needs to `data`. */
void html_site_page(enum template_kind kind, const char *title, const char *plain, json_t *data,
		    FILE *stream);
