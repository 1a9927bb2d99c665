/* What each finding costs a site, and who has it. */
#pragma once

#include "base/text_index.h"
#include "store/jobs/job.h"

/* A zeroed one is empty. */
struct finding_totals {
	ARRAY(struct finding_total) rows;
	struct text_index ids;
};

void finding_totals_add(struct finding_totals *totals, const struct job_row *job);
/* The costliest first. More jobs can be added afterwards. */
json_t *finding_totals_to_json(const struct finding_totals *totals);
void finding_totals_free(struct finding_totals *totals);
