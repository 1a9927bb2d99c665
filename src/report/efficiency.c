#include "report/efficiency.h"

#include "base/text.h"
#include "base/units.h"
#include "plan/size.h"
#include "report/headline.h"
#include "report/page.h"
#include "report/requests.h"

static void add_shares(struct page *page, const struct fingerprint *fingerprint,
		       const struct size_advice *advice)
{
	double cpu_s = fingerprint_billed_cpu_s(fingerprint),
	       held_s = fingerprint->request.cpus * fingerprint->wall_s;
	double bytes = advice->seen.memory_bytes, limit_s = fingerprint->request.time_limit_s;

	/* CPU efficiency is not known if part of the job is missing. */
	if (advice->seen.cpus >= 0 && cpu_s / held_s >= 0 &&
	    !fingerprint_has_gap(fingerprint, NAME_LIST("cut-short", "end-unseen")))
		page_line(page, STYLE_PLAIN, "CPUs    %4s  %s of CPU time, on %.0f CPU%s for %s",
			  SHARE_TEXT(cpu_s / held_s), SECONDS_TEXT(cpu_s),
			  fingerprint->request.cpus, PLURAL(fingerprint->request.cpus),
			  SECONDS_TEXT(fingerprint->wall_s));
	if (bytes / fingerprint->request.memory_bytes >= 0)
		page_line(page, STYLE_PLAIN,
			  "Memory  %4s  %s on the fullest node, mapped files included, of %s",
			  SHARE_TEXT(bytes / fingerprint->request.memory_bytes), BYTES_TEXT(bytes),
			  BYTES_TEXT(fingerprint->request.memory_bytes));
	if (limit_s > 0)
		page_line(page, STYLE_PLAIN, "Time    %4s  %s, of %s",
			  SHARE_TEXT(fingerprint->wall_s / limit_s),
			  SECONDS_TEXT(fingerprint->wall_s), SECONDS_TEXT(limit_s));
}

void report_efficiency(const struct fingerprint *fingerprint, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	CLEANUP(size_advice_free) struct size_advice advice = advice_for_run(fingerprint);
	AUTO_FREE char *outcome = headline_outcome(fingerprint),
		       *verdict = headline_verdict(fingerprint);
	const char *id = fingerprint->job.id;
	const char *gap = fingerprint->gaps.count ? fingerprint->gaps.items->summary : NULL;

	page_line(&page, STYLE_STRONG, "%s%s%s%s",
		  !id					  ? ""
		  : fingerprint->job.lacks_script.is_true ? "The recorded steps of job "
							  : "Job ",
		  id ?: "", id ? ": " : "", outcome);
	page_paragraph(&page, STYLE_PLAIN, "", verdict);
	if (gap)
		page_paragraph(&page, STYLE_WARNING, "Incomplete: ", gap);
	add_shares(&page, fingerprint, &advice);
	page_print(&page, stream);
	report_requests(&(struct size_advice_list){&advice, 1, 1}, request_style_find("slurm"),
			stream);
}
