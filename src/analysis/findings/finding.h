/*
 * A finding is a function of the fingerprint. A new one is a file here and a row in finding.c.
 * Those that look at single files are in files/.
 */
#pragma once

#include "model/legacy.h"

/* Less than this share of the run is not worth the reader's time. */
#define NOTABLE_SHARE 0.05

struct study;

struct finding {
	double cost_s; /* of wall time; NAN where no saving can be estimated */
	char *summary, *advice;
	char *place;		  /* the words of the summary that name files, or NULL */
	json_t *paths, *evidence; /* may be NULL */
};

struct finding_rule {
	const char *id;
	/* Figures that were not measured are NAN, so every test must be false for NAN. */
	bool (*detect)(const json_t *fingerprint, struct finding *out);
};

extern const struct finding_rule idle_cores_rule, imbalance_rule, mpi_overhead_rule,
	narrow_vectors_rule, out_of_memory_rule, oversubscription_rule, scalar_code_rule,
	serial_phase_rule, thread_waits_rule, throttling_rule;

/* Sets "findings", the costliest first. */
void findings_describe(const struct study *study);
/* Puts what ended the job before them, however short it was. */
void findings_lead_with_failure(json_t *fingerprint);
/* Adds to "findings" if `id` is not NULL. Either way it frees the finding's members. */
void finding_hand_in(json_t *fingerprint, const char *id, struct finding *finding);
/* Of a finding that was handed in, or 0. */
double finding_cost_s(const json_t *fingerprint, const char *id);
/* Whether a CPU quota accounts for the waiting for a CPU. */
bool finding_is_throttled(const json_t *fingerprint);
/* The wall time that serial phases lose, and how long they last. */
double finding_serial_cost_s(const json_t *fingerprint, double *serial_s);
/* The wall time that a part took. A moment with many threads weighs no more than one with few. */
double finding_part_s(const json_t *fingerprint, const char *key);
/* The wall time that a share of the budget amounts to. */
double finding_wall_s(const json_t *fingerprint, double share);
