#include "report/text.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "report/details.h"
#include "report/headline.h"

/* A screen of 24 lines, less the prompt. */
#define PAGE_LINES 23
#define FEWEST_DETAILS 4
#define MOST_BARS 5
#define SMALLEST_BAR 0.01
#define BAR_COLUMNS 20
#define MOST_GAPS 2

static double share_of(const json_t *fingerprint, enum part part)
{
	return json_number_at(json_at(fingerprint, "budget"), part_names[part]);
}

static void add_headline(struct page *page, const json_t *fingerprint)
{
	const char *advice = json_text_at(fingerprint, "mode_advice");
	AUTO_FREE char *verdict = headline_verdict(fingerprint);
	AUTO_FREE char *command = legacy_command(fingerprint);
	AUTO_FREE char *outcome = headline_outcome(fingerprint);

	page_paragraph(page, STYLE_STRONG, "", verdict);
	if (advice) {
		AUTO_FREE char *text =
			alloc_printf("These figures are what /proc can tell. %s", advice);

		page_paragraph(page, STYLE_WARNING, "", text);
	}
	if (*command)
		page_line(page, STYLE_FAINT, "%s", command);
	page_line(page, json_number_at(fingerprint, "exit_code") > 0 ? STYLE_WARNING : STYLE_FAINT,
		  "%s", outcome);
}

static void add_gaps(struct page *page, const json_t *fingerprint)
{
	const json_t *gaps = json_at(fingerprint, "gaps");

	if (json_is_false(json_at(fingerprint, "complete")) && !json_array_size(gaps))
		page_line(page, STYLE_WARNING,
			  "Incomplete: the figures do not cover the whole job.");
	for (size_t i = 0; i < MIN(json_array_size(gaps), MOST_GAPS); i++) {
		const json_t *gap = json_array_get(gaps, i);
		AUTO_FREE char *text =
			alloc_printf("Incomplete: %s %s", json_text_at(gap, "summary") ?: "",
				     json_text_at(gap, "advice") ?: "");

		page_paragraph(page, STYLE_WARNING, "", text);
	}
}

static void add_bar(struct page *page, const json_t *fingerprint, enum part part)
{
	AUTO_FREE char *meaning = headline_meaning(fingerprint, part);
	double share = share_of(fingerprint, part);
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	bool unicode = page_has_unicode();
	char bar[BAR_COLUMNS * sizeof("█")], *end = bar;

	for (int column = 0; column < BAR_COLUMNS; column++) {
		int filled = fmax(fmin(round((share * BAR_COLUMNS - column) * 8), 8), 0);

		end = stpcpy(end, unicode ? eighths[filled] : filled >= 4 ? "#" : " ");
	}
	page_line(page, STYLE_PLAIN, "  %-15s %4s %s %s", part_names[part], SHARE_TEXT(share), bar,
		  meaning);
}

static void add_budget(struct page *page, const json_t *fingerprint)
{
	unsigned shown = 0;

	if (!json_at(fingerprint, "bound") && !(share_of(fingerprint, PART_IO) >= 0))
		return;
	for (int bars = 0; bars < MOST_BARS; bars++) {
		int largest = -1;

		for (int part = 0; part < PART_COUNT; part++)
			if (!(shown >> part & 1) && share_of(fingerprint, part) >= SMALLEST_BAR &&
			    (largest < 0 ||
			     share_of(fingerprint, part) > share_of(fingerprint, largest)))
				largest = part;
		if (largest < 0)
			return;
		shown |= 1U << largest;
		add_bar(page, fingerprint, largest);
	}
}

static void add_findings(struct page *page, const json_t *fingerprint, size_t room)
{
	const json_t *findings = json_at(fingerprint, "findings");
	size_t count = json_array_size(findings);

	for (size_t i = 0; i < count; i++) {
		const json_t *finding = json_array_get(findings, i);
		double cost_s = json_number_at(finding, "cost_s");
		AUTO_FREE char *cost =
			cost_s > 0 ? alloc_printf(" That cost about %s.", SECONDS_TEXT(cost_s))
				   : NULL;
		const char *summary =
			json_text_at(finding, "summary") ?: json_text_at(finding, "id");
		AUTO_FREE char *text = alloc_printf("%s%s %s", summary ?: "", cost ?: "",
						    json_text_at(finding, "advice") ?: "");
		CLEANUP(page_free) struct page entry = {0};

		page_paragraph(&entry, STYLE_PLAIN, "* ", text);
		if (page->lines.count + entry.lines.count + (i + 1 < count) > room) {
			page_line(page, STYLE_FAINT, "* %zu more finding%s with --format json",
				  count - i, PLURAL(count - i));
			return;
		}
		page_append(page, &entry);
	}
}

static void add_section(struct page *page, struct page *section)
{
	if (section->lines.count)
		page_line(page, STYLE_PLAIN, "%s", "");
	page_append(page, section);
}

static size_t room_left(const struct page *page, size_t kept)
{
	size_t taken = page->lines.count + 1 + kept;

	return taken < PAGE_LINES ? PAGE_LINES - taken : 0;
}

void report_text(const json_t *fingerprint, const char *saved_as, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	struct page section = {0};
	size_t last_lines = saved_as != NULL;

	add_headline(&page, fingerprint);
	add_gaps(&section, fingerprint);
	add_section(&page, &section);
	add_budget(&section, fingerprint);
	add_section(&page, &section);
	add_findings(&section, fingerprint, room_left(&page, 1 + FEWEST_DETAILS + last_lines));
	add_section(&page, &section);
	details_add(&section, fingerprint, room_left(&page, last_lines));
	add_section(&page, &section);
	if (saved_as) {
		AUTO_FREE char *line = alloc_printf("Profile   %s", saved_as);

		page_whole_line(&page, STYLE_FAINT, line);
	}
	page_print(&page, stream);
}
