/* Applies the rules, and sets the fingerprint's `findings`. */
#pragma once

#include "analysis/findings/diagnosis.h"

/* A shorter job is mostly start-up, and has little to lose. */
#define SHORTEST_CHECKED_RUN_S 1.0

/* Barriers are only a symptom if the job's threads queue behind each other, so `bound` says that.
 */
void findings_revise_bound(struct fingerprint *fingerprint);

/*
 * Takes over the findings about files, because one rule here subtracts the cost of one of them.
 * Without `has_work`, the job's work ran outside the recording, and only a failure is reported.
 */
void describe_findings(const struct diagnosis *job, struct fingerprint_finding_list of_files,
		       bool has_work, struct fingerprint_finding_list *out);
