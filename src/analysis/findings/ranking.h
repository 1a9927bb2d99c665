/* Puts causes first, and drops their symptoms. */
#pragma once

#include "analysis/findings/finding.h"

/* `rules` ends with NULL. A finding that has none there, as one about files, explains nothing. */
void findings_rank(struct fingerprint_finding_list *findings,
		   const struct finding_rule *const rules[], double application_s);
