/* One user's part of the site. The caller has that user's rights. */
#pragma once

#include "report/site/listing.h"
#include "report/site/site_files.h"

struct user_part {
	struct site_folder folder;
	const struct libraries *libraries;
	size_t most_reports;
	double analysis_s; /* the time for new reports; with 0, the page links to those that exist
			    */
};

/* At every moment the part's page has no link to a missing report. */
bool user_part_update(const struct user_part *part, struct job_listing *listing,
		      struct error *error);
/* Removes a part's reports, and unless `keeps_index` its page. Others' files stay. */
void user_part_remove(const struct site_folder *folder, bool keeps_index);
