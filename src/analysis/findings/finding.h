/*
 * A rule is a function of the fingerprint. A new one is a file here and a row in findings.c.
 * The rules that look at single files are in files/.
 */
#pragma once

#include "model/fingerprint.h"

/* Less than this share of the run is not worth the reader's time. */
#define NOTABLE_SHARE 0.05

struct finding_rule {
	const char *id;
	/*
	 * Writes the summary and advice, and the cost if a saving can be estimated. A figure that
	 * was not measured is NAN, so every test must be false for NAN.
	 */
	bool (*detect)(const struct fingerprint *fingerprint, struct fingerprint_finding *out);
};

extern const struct finding_rule idle_cores_rule, imbalance_rule, mpi_overhead_rule,
	narrow_vectors_rule, out_of_memory_rule, oversubscription_rule, scalar_code_rule,
	serial_phase_rule, thread_waits_rule, throttling_rule;

#define AUTO_FINDING CLEANUP(finding_clear)

/* Every key but `id` is null. */
struct fingerprint_finding finding_new(const char *id);
void finding_clear(struct fingerprint_finding *finding);
/* Adds a copy to a list that has the most expensive finding first. */
void finding_insert(struct fingerprint_finding_list *findings,
		    const struct fingerprint_finding *finding);
