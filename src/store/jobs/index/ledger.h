/*
 * The accounting records of finished jobs, in one file for each period that was fetched. They are
 * kept apart from the index, which is built from them as from profiles, because the scheduler
 * purges its own.
 */
#pragma once

#include "base/text_list.h"
#include "store/jobs/accounting.h"

/* The names of its files, the oldest first. */
text_list ledger_list(int ledger);
/* False if the file is damaged, in which case some records may have been visited. */
bool ledger_read(int file, job_record_visitor *visit, void *context);

struct ledger_progress {
	double until_s; /* it has every job that finished from the wanted time up to this one */
	bool has_grown;
};

/* Fetches the periods that it lacks, from `since_s` until a few hours ago. */
bool ledger_extend(int ledger, double since_s, uid_t user, struct ledger_progress *progress,
		   struct error *error);
