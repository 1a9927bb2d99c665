/* What changed from a baseline to each of the other variants. */
#pragma once

#include "compare/gate.h"

/* Its numbers are rounded as JSON has them, so that the text and the page agree. */
struct figure_change {
	const struct compared_measure *measure;
	double before, after, change;
	double relative_change; /* NAN if `before` is 0 */
	double size;		/* from 0 to 1, for ranking changes of different units */
	double margin;
	struct flag is_noise, is_worse;
	bool may_be_noise; /* there are no repeats, and it is too small to be judged without */
};

struct setting_change {
	const char *key, *label;
	char *before, *after;
};

struct variant_comparison {
	const struct variant *before, *after;
	double distance;
	struct figure_change wall_time;
	ARRAY(struct figure_change) changes; /* the largest first */
	ARRAY(const char *) not_comparable;  /* the keys that only one variant has */
	function_change_list functions;
	char *functions_caveat;	 /* a sentence on the code that could not be compared, or NULL */
	char *functions_absence; /* why they could not be compared, or NULL */
	finding_references new_findings, gone_findings;
	finding_references unchecked_findings; /* of `before`; nothing looked for them in `after` */
	ARRAY(struct setting_change) settings;
	ARRAY(struct gate_result) gates;
};

typedef ARRAY(struct variant_comparison) comparison_list;

/* Compares the first of two or more variants with each other one. They must outlive the result. */
comparison_list comparisons_make(const struct variant *variants, size_t count,
				 const gate_list *gates);
bool comparisons_have_failed(const comparison_list *comparisons);
/* What `whorl compare --format json` prints. */
json_t *comparisons_to_json(const comparison_list *comparisons);
void comparisons_free(comparison_list *comparisons);
