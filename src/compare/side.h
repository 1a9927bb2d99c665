/* One variant of a job, with all its repeats, and how a figure differs between two. */
#pragma once

#include "compare/measures.h"
#include "compare/signature.h"

struct moments {
	double count, mean, squares; /* the last of the deviations */
	double least, most;
};

struct side {
	char *name;
	const measure_list *measures;
	struct moments *figures; /* by measure */
	size_t runs, unfinished_runs;
	struct signature_sum signatures;
	json_t *seen;	  /* so that a run that comes twice counts once */
	json_t *findings; /* by id: `runs` that raised it, and the `finding` of the first */
	json_t *settings; /* by key: an object of the texts that the runs had */
};

void side_init(struct side *side, const char *name, const measure_list *measures);
/* A legacy_visitor. */
void side_add(const json_t *fingerprint, void *context);
/* The findings that most of its runs raised, and none of the other's. */
json_t *side_own_findings(const struct side *side, const struct side *other);
/* NULL where no run tells. */
char *side_setting(const struct side *side, const char *key);
void side_free(struct side *side);

struct difference {
	double before, after; /* means; NAN where not measured */
	double margin;	      /* that noise explains at 95%; NAN without repeats */
};

struct difference side_difference(const struct side *before, const struct side *after, int measure);
bool difference_is_noise(const struct difference *difference);
