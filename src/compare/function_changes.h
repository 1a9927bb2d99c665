/* Which functions' self time differs between two variants by more than noise. */
#pragma once

#include "base/text_index.h"
#include "model/fingerprint.h"

/* Sums over the runs whose fingerprint lists the function. */
struct function_runs {
	char *key, *name, *file;
	double runs, self_s, squares, sampling_variance;
	double hidden_s;
};

/* Of one variant. A zeroed one is empty. */
struct variant_functions {
	struct text_index keys; /* numbers the items of `functions` */
	ARRAY(struct function_runs) functions;
	/* These are sums over the runs that have functions. */
	double runs, total_s;
	double hidden_s;  /* the most that a function which a run does not list can have taken */
	double unnamed_s; /* in the listed rows that have no name to match */
	char *absence;	  /* why the first run without functions has none */
};

void variant_functions_add(struct variant_functions *variant,
			   const struct fingerprint *fingerprint);
/* The same for the hot spots, whose times include their calls into libraries. */
void variant_hot_spots_add(struct variant_functions *variant,
			   const struct fingerprint *fingerprint);
void variant_functions_free(struct variant_functions *variant);

/* Times are means, in thread-seconds. The texts are borrowed from the variants. */
struct function_change {
	const char *name;
	const char *file;	  /* without its folder, and only for Python */
	double before_s, after_s; /* NAN if no run lists the function */
	double change_s, margin_s;
	double size; /* the change, as a share of the larger variant's time */
	bool is_hot_spot;
};

typedef ARRAY(struct function_change) function_change_list;

/* The largest first. Both variants must have runs. */
function_change_list function_changes_find(const struct variant_functions *before,
					   const struct variant_functions *after);
/* Adds the hot spots that changed, unless most of the change is listed as their self time. */
void function_changes_add_hot_spots(function_change_list *changes,
				    const struct variant_functions *before,
				    const struct variant_functions *after);
