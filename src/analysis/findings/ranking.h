/* Puts causes first, and drops their symptoms. */
#pragma once

#include "analysis/findings/finding.h"

/*
 * `rules` are those that raised them, and end with NULL. A finding that has none there, as one
 * about files, explains nothing.
 */
void findings_rank(const struct diagnosis *job, struct fingerprint_finding_list *findings,
		   const struct finding_rule *const rules[], double application_s);
