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
	/* The ids of its symptoms, which go unless they cost far more than it does. */
	const char *const *explains;
	/* Optional: whether such a finding has a cause of its own in this job, and so stays. */
	bool (*is_unrelated)(const struct diagnosis *job, const struct fingerprint_finding *other);
	/* The job failed or will fail, so this comes first, however short the job was. */
	bool is_failure;
	/* The job is stuck, so no advice on its speed applies. */
	bool is_standstill;
	/* Without a cost, it is no cause of lost time, and ranks below all that are. */
	bool is_hint;
	/* Unless it is 0, it replaces SHORTEST_CHECKED_RUN_S. */
	double shortest_run_s;
};

#define RULE(name) extern const struct finding_rule name##_rule;
#include "analysis/findings/rules.def"
#undef RULE

/* Whether it was killed, or has not ended. */
bool job_was_cut_off(const struct diagnosis *job);

#define AUTO_FINDING CLEANUP(finding_clear)

/* Every key but `id` is null. */
struct fingerprint_finding finding_new(const char *id);
void finding_clear(struct fingerprint_finding *finding);
/* Adds a function that it is about, unless it has that one or five already. */
void finding_add_function(struct fingerprint_finding *finding, const char *name);

enum named_thing {
	NAMED_FUNCTION,
	NAMED_SOURCE, /* a source file's path, of which the file name is shown */
	NAMED_PROGRAM,
	NAMED_COMMAND, /* words joined by spaces; --redact keeps at most the program */
	NAMED_PEER,
	NAMED_FILE,
};

/*
 * The only way for a name from the job to get into `summary` or `advice`: print the result there
 * with %s, without quotes, as often as needed. It is a mark, which finding_insert replaces with the
 * name, shortened and printable, and which --redact finds again. The caller frees it.
 */
char *finding_name(struct fingerprint_finding *finding, enum named_thing kind, const char *name);
/* The same for a frame, as "solve (fit.py:12)". It also adds the function to `functions`. */
char *finding_frame(struct fingerprint_finding *finding, const struct code_paths *tree,
		    int32_t frame);
/* The same for the innermost frame of a path that is the user's own, if any is, and not a
 * library's. */
char *finding_place(struct fingerprint_finding *finding, const struct code_paths *tree,
		    int32_t path);

/* Adds a variable to its `change`. */
void finding_set_variable(struct fingerprint_finding *finding, const char *name, const char *value);
void finding_drop_change(struct fingerprint_finding *finding);
/* Adds a copy to a list that has the most expensive finding first. */
void finding_insert(struct fingerprint_finding_list *findings,
		    const struct fingerprint_finding *finding);
