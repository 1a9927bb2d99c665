#include "report/checks.h"

#include <string.h>

#include "report/page.h"

#define NAME_COLUMNS 15

void report_checks(const json_t *checks, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	bool has_probes = !strcmp(json_text_at(checks, "mode"), "ebpf");
	AUTO_FREE char *indent = alloc_printf("%*s", NAME_COLUMNS + 6, "");
	json_t *list = json_at(checks, "checks"), *check;
	size_t index;

	page_line(&page, STYLE_STRONG, "%s",
		  json_is_true(json_at(checks, "uses_daemon"))
			  ? "whorl can fingerprint jobs here, through the daemon."
		  : has_probes
			  ? "whorl can fingerprint jobs here."
			  : "whorl can tell only what /proc shows: CPU time, memory and queueing.");
	page_line(&page, STYLE_PLAIN, "%s", "");
	json_array_foreach (list, index, check) {
		const char *problem = json_text_at(check, "problem");
		const char *next = json_text_at(json_array_get(list, index + 1), "problem");
		AUTO_FREE char *label = alloc_printf("%-4s %-*s ", problem ? "no" : "yes",
						     NAME_COLUMNS, json_text_at(check, "name"));

		page_paragraph(&page, problem ? STYLE_WARNING : STYLE_PLAIN, label,
			       json_text_at(check, "gives"));
		/* A cause that several checks share is told once, after the last of them. */
		if (!problem || (next && !strcmp(problem, next)))
			continue;

		AUTO_FREE char *text =
			alloc_printf("Why: %s. %s", problem, json_text_at(check, "remedy") ?: "");

		page_paragraph(&page, STYLE_FAINT, indent, text);
	}
	page_print(&page, stream);
}
