#include "report/checks.h"

#include <string.h>

#include "model/json.h"
#include "report/page.h"

#define NAME_COLUMNS 15

static void print_json(const struct selftest *selftest, FILE *stream)
{
	json_t *checks = json_array();
	AUTO_JSON json_t *whole =
		json_pack("{s:s, s:b, s:o}", "mode", selftest->has_probes ? "ebpf" : "proc",
			  "uses_daemon", selftest->uses_daemon, "checks", checks);

	for (size_t i = 0; i < COUNT_OF(selftest->results); i++) {
		const struct selftest_result *check = &selftest->results[i];
		const struct error *problem = check->works ? NULL : &check->problem;

		json_array_append_new(
			checks,
			json_pack("{s:s, s:s, s:b, s:o, s:o}", "name", check->name, "gives",
				  check->gives, "works", check->works, "problem",
				  json_text(problem ? problem->cause : NULL), "remedy",
				  json_text(problem && *problem->remedy ? problem->remedy : NULL)));
	}
	json_print(whole, stream);
}

static void print_text(const struct selftest *selftest, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	AUTO_FREE char *indent = alloc_printf("%*s", NAME_COLUMNS + 6, "");
	const struct selftest_result *end = selftest->results + COUNT_OF(selftest->results);

	page_line(&page, STYLE_STRONG, "%s",
		  selftest->uses_daemon ? "whorl can profile jobs here, through the daemon."
		  : selftest->has_probes
			  ? "whorl can profile jobs here."
			  : "whorl can measure only what /proc shows: CPU time, memory "
			    "and run-queue wait.");
	page_line(&page, STYLE_PLAIN, "%s", "");
	for (const struct selftest_result *check = selftest->results; check < end; check++) {
		const struct selftest_result *next = check + 1;
		AUTO_FREE char *label = alloc_printf("%-4s %-*s ", check->works ? "yes" : "no",
						     NAME_COLUMNS, check->name);

		page_paragraph(&page, check->works ? STYLE_PLAIN : STYLE_WARNING, label,
			       check->gives);
		/* A cause that several checks share is printed once, after the last of them. */
		if (check->works || (next < end && !next->works &&
				     !strcmp(check->problem.cause, next->problem.cause)))
			continue;

		AUTO_FREE char *text =
			alloc_printf("Why: %s. %s", check->problem.cause, check->problem.remedy);

		page_paragraph(&page, STYLE_FAINT, indent, text);
	}
	page_print(&page, stream);
}

void report_checks(const struct selftest *selftest, enum format format, FILE *stream)
{
	(format == FORMAT_JSON ? print_json : print_text)(selftest, stream);
}
