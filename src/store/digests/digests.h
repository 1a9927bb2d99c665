/* For each user who wasted enough: the jobs that wasted most, and what they should request. */
#pragma once

#include "plan/results.h"
#include "store/digests/sent_log.h"
#include "store/jobs/job_query.h"

#define DIGEST_DAYS 7

struct digest_totals {
	double jobs, core_hours, idle_core_hours;
};

/* The jobs of one name or array. */
struct digest_item {
	struct digest_totals totals;
	struct job_row worst; /* with its findings */
	struct size_advice advice;
	struct job_row_list sample; /* jobs of the worst one's size, whenever they ended */
	bool has_worst;
};

struct digest {
	char *user;
	struct digest_totals totals;
	double first_start_s, last_end_s;
	ARRAY(struct digest_item) items; /* the most wasteful first; none if no digest is due */
	struct sent_jobs sent;
	ARRAY(char) log_lines; /* of all the jobs in `totals`, for sent_log_claim */
	bool is_skipped;       /* the name is no address, or the log cannot be read */
};

struct digest_set {
	const struct job_query *query; /* without a period: the jobs that ended in DIGEST_DAYS */
	double least_core_hours;
	int log; /* or -1 */
	bool (*can_mail)(const char *user);
	/* The results. */
	ARRAY(struct digest) digests;
	size_t sent_before, unreadable_logs;
};

/* Leaves out running jobs, and those that the log has. */
bool digest_set_find(struct digest_set *set, struct error *error);
/* Fills in the advice of its items, which takes some time. */
void digest_advise(struct digest *digest, const struct libraries *libraries);
void digest_set_free(struct digest_set *set);
/* From salloc or `srun --pty`, as far as its row shows. */
bool job_is_interactive(const struct job_row *job);
