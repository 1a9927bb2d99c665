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
	double hidden_s; /* the most that a function which a run does not list can have taken */
	char *absence;	 /* why the first run without functions has none */
};

void variant_functions_add(struct variant_functions *variant,
			   const struct fingerprint *fingerprint);
void variant_functions_free(struct variant_functions *variant);

/* Times are means, in thread-seconds. The texts are borrowed from the variants. */
struct function_change {
	const char *name;
	const char *file;	  /* without its folder, and only for Python */
	double before_s, after_s; /* NAN if no run lists the function */
	double change_s, margin_s;
	double size; /* the change, as a share of the larger variant's time */
};

typedef ARRAY(struct function_change) function_change_list;

/* The largest first. Both variants must have runs. */
function_change_list function_changes_find(const struct variant_functions *before,
					   const struct variant_functions *after);
