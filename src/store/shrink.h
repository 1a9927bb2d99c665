/* Shrinks the old profiles below a folder to their fingerprints. */
#pragma once

#include "base/error.h"
#include "model/libraries.h"

struct shrink_rule {
	double age_s; /* a job is shrunk once all its profiles are at least this old */
	bool is_dry_run;
};

struct shrink_totals {
	size_t jobs, profiles, failures;
	double bytes; /* saved; in a dry run, the size of the profiles */
};

/*
 * Root shrinks every user's profiles, each as its owner, and anyone else their own. It warns of
 * what it has to leave. Call it while there is one thread.
 */
bool shrink_folder(const char *folder, const struct shrink_rule *rule,
		   const struct libraries *libraries, struct shrink_totals *totals,
		   struct error *error);
