#include "cli/jobs_site.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

bool jobs_site_write(const struct site_request *request, struct error *error)
{
	const char *folder = request->folder;
	struct site_tally tally;

	if (!site_write(request, &tally, error))
		return false;
	if (tally.failed_reports)
		log_warning("%s job%s no full report, since the owner cannot read the profiles or "
			    "whorl cannot analyse them",
			    COUNT_TEXT(tally.failed_reports),
			    tally.failed_reports == 1 ? " has" : "s have");
	if (tally.pending_reports)
		log_warning("left %s report%s for the next run", COUNT_TEXT(tally.pending_reports),
			    PLURAL(tally.pending_reports));
	text_print_line(stdout,
			"%s%sindex.html: %s job%s of %s user%s, %s with a full report. Wrote %s "
			"file%s and removed %s.",
			folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
			COUNT_TEXT(tally.jobs), PLURAL(tally.jobs), COUNT_TEXT(tally.users),
			PLURAL(tally.users), COUNT_TEXT(tally.reports), COUNT_TEXT(tally.written),
			PLURAL(tally.written), COUNT_TEXT(tally.removed));
	return true;
}
