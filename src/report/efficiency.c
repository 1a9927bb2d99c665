#include "report/efficiency.h"

#include "base/text.h"
#include "base/units.h"
#include "plan/size.h"
#include "report/headline.h"
#include "report/page.h"
#include "report/requests.h"

#define NUMBER(key) json_number_at(fingerprint, key)

static void add_shares(struct page *page, const json_t *fingerprint, const json_t *advice)
{
	double cpu_s = legacy_billed_cpu_s(fingerprint),
	       held_s = NUMBER("request.cpus") * NUMBER("wall_s");
	double bytes = json_number_at(advice, "seen.memory_bytes"),
	       limit_s = NUMBER("request.time_limit_s");

	/* Where a part of the job is missing, these are not known. */
	if (json_number_at(advice, "seen.cpus") >= 0 && cpu_s / held_s >= 0 &&
	    !legacy_has_gap(fingerprint, NAME_LIST("cut-short", "end-unseen")))
		page_line(page, STYLE_PLAIN, "CPUs    %4s  %s of CPU time, on %.0f CPU%s for %s",
			  SHARE_TEXT(cpu_s / held_s), SECONDS_TEXT(cpu_s), NUMBER("request.cpus"),
			  PLURAL(NUMBER("request.cpus")), SECONDS_TEXT(NUMBER("wall_s")));
	if (bytes / NUMBER("request.memory_bytes") >= 0)
		page_line(page, STYLE_PLAIN,
			  "Memory  %4s  %s on the fullest node, with mapped files, of %s",
			  SHARE_TEXT(bytes / NUMBER("request.memory_bytes")), BYTES_TEXT(bytes),
			  BYTES_TEXT(NUMBER("request.memory_bytes")));
	if (limit_s > 0)
		page_line(page, STYLE_PLAIN, "Time    %4s  %s, of %s",
			  SHARE_TEXT(NUMBER("wall_s") / limit_s), SECONDS_TEXT(NUMBER("wall_s")),
			  SECONDS_TEXT(limit_s));
}

void report_efficiency(const json_t *fingerprint, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	CLEANUP(sizing_free) struct sizing sizing;
	AUTO_FREE char *outcome = headline_outcome(fingerprint),
		       *verdict = headline_verdict(fingerprint);
	const char *id = json_text_at(fingerprint, "job.id");
	const char *gap = json_text_at(json_array_get(json_at(fingerprint, "gaps"), 0), "summary");

	sizing_init(&sizing);
	sizing_add(&sizing, fingerprint);

	AUTO_JSON json_t *jobs = sizing_advice(&sizing);

	page_line(&page, STYLE_STRONG, "%s%s%s%s",
		  !id ? ""
		  : json_is_true(json_at(fingerprint, "job.lacks_script"))
			  ? "The recorded steps of job "
			  : "Job ",
		  id ?: "", id ? ": " : "", outcome);
	page_paragraph(&page, STYLE_PLAIN, "", verdict);
	if (gap)
		page_paragraph(&page, STYLE_WARNING, "Incomplete: ", gap);
	add_shares(&page, fingerprint, json_array_get(jobs, 0));
	page_print(&page, stream);
	report_requests(jobs, request_style_find("slurm"), stream);
}
