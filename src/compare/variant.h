/* One variant of a job, such as "before" or "after", with the statistics of its repeated runs. */
#pragma once

#include "base/text_index.h"
#include "compare/function_changes.h"
#include "compare/measures.h"
#include "compare/moments.h"
#include "compare/signature.h"

#define SETTING_COUNT 15

struct variant_finding {
	struct fingerprint_finding first; /* the first with its id */
	size_t runs, last_run;		  /* how many runs had that id, and the last that did */
};

/* The distinct values that a setting had in the runs. */
struct setting_values {
	struct text_index index;
	text_list texts;
};

struct variant {
	char *name;
	const measure_list *measures;
	struct moments *figures; /* one for each measure */
	size_t runs, unfinished_runs;
	struct signature_sum signatures;
	struct text_index seen_runs;
	struct text_index finding_ids; /* numbers the items of `findings` */
	ARRAY(struct variant_finding) findings;
	bool has_findings_list, has_checked_cpus, has_checked_files; /* in any of its runs */
	struct moments extra_threads; /* beyond one for each process */
	struct variant_functions functions, hot_spots;
	struct setting_values settings[SETTING_COUNT];
};

void variant_init(struct variant *variant, const char *name, const measure_list *measures);
/* A fingerprint_visitor whose context is the variant. A run that is added twice counts once. */
void variant_add(const struct fingerprint *fingerprint, void *context);
void variant_free(struct variant *variant);

/* NAN if no run has that measure. */
double variant_mean(const struct variant *variant, int measure);
/* Between the mean signatures. */
double variant_distance(const struct variant *a, const struct variant *b);

typedef ARRAY(const struct fingerprint_finding *) finding_references;

/* The findings that most runs of `variant` have, and no run of `other` has. */
finding_references variant_own_findings(const struct variant *variant, const struct variant *other);
/* Whether the rule behind that finding was applied to any run of the variant. */
bool variant_has_checked(const struct variant *variant, const struct fingerprint_finding *finding);

/* Settings describe how a run was set up: its command, node, image and so on. */
const char *setting_key(int setting);
const char *setting_label(int setting);
bool variant_setting_differs(const struct variant *a, const struct variant *b, int setting);
/* Its values, as in "a or b". NULL if no run has one. */
char *variant_setting(const struct variant *variant, int setting);

struct difference {
	double before, after; /* means; NAN if not measured */
	double margin;	      /* half the 95% confidence interval; NAN without repeats */
};

struct difference variant_difference(const struct variant *before, const struct variant *after,
				     int measure);
bool difference_is_noise(const struct difference *difference);
