/*
 * Some findings, such as an imbalance between nodes, show only in the merged job. A list of jobs
 * cannot merge them all, so a batch script's recorder does it once, when the job ends.
 */
#pragma once

#include "base/user.h"
#include "model/fingerprint.h"
#include "model/libraries.h"

struct ended_script {
	const char *profile;	     /* finalized, and still in the spool */
	const char *folder, *job_id; /* where its steps have delivered their profiles */
	const struct fingerprint *own;
	const struct user *owner;
	const struct libraries *libraries;
};

/* Does nothing if the job is too large to merge quickly, or if anything fails. */
void job_summary_store(const struct ended_script *script);
