/*
 * A rule diagnoses one cause of lost time. A new one is a file here and a row in rules.def. The
 * rules that look at single files are in files/.
 */
#pragma once

#include "analysis/findings/diagnosis.h"

/* Less than this share of the run is not worth the reader's time. */
#define NOTABLE_SHARE 0.05

struct finding_rule {
	const char *id;
	/*
	 * Writes the summary and advice, and the cost if a saving can be estimated. A figure that
	 * was not measured is NAN, so every test must be false for NAN.
	 */
	bool (*detect)(const struct diagnosis *job, struct fingerprint_finding *out);
	/* The ids of findings that are symptoms of this one, and so go when it is raised. */
	const char *const *explains;
	/* The job failed or will fail, so this comes first, however short the job was. */
	bool is_failure;
};

#define RULE(name) extern const struct finding_rule name##_rule;
#include "analysis/findings/rules.def"
#undef RULE

#define AUTO_FINDING CLEANUP(finding_clear)

/* Every key but `id` is null. */
struct fingerprint_finding finding_new(const char *id);
void finding_clear(struct fingerprint_finding *finding);
/* Adds a function that it is about, unless it has that one or five already. */
void finding_add_function(struct fingerprint_finding *finding, const char *name);
/* Adds a variable to its `change`. */
void finding_set_variable(struct fingerprint_finding *finding, const char *name, const char *value);
/* Adds a copy to a list that has the most expensive finding first. */
void finding_insert(struct fingerprint_finding_list *findings,
		    const struct fingerprint_finding *finding);
