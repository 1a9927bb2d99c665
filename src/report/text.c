#include "report/text.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/units.h"
#include "report/code.h"
#include "report/details.h"
#include "report/headline.h"

/* A screen of 24 lines, less the prompt. */
#define PAGE_LINES 23
#define FEWEST_DETAILS 4
#define MOST_BARS 5
#define SMALLEST_BAR 0.01
#define BAR_COLUMNS 20
#define MOST_GAPS 2
#define EXPENSIVE_SHARE 0.1

static void add_headline(struct page *page, const struct fingerprint *fingerprint)
{
	const char *advice = fingerprint->mode_advice;
	AUTO_FREE char *verdict = headline_verdict(fingerprint);
	AUTO_FREE char *command = fingerprint_command(fingerprint);
	AUTO_FREE char *outcome = headline_outcome(fingerprint);

	page_paragraph(page, STYLE_STRONG, "", verdict);
	if (advice) {
		AUTO_FREE char *text = alloc_printf(
			"Without eBPF, these figures come only from /proc. %s", advice);

		page_paragraph(page, STYLE_WARNING, "", text);
	}
	if (*command)
		page_line(page, STYLE_FAINT, "%s", command);
	page_line(page, fingerprint->exit_code > 0 ? STYLE_WARNING : STYLE_FAINT, "%s", outcome);
}

static void add_gaps(struct page *page, const struct fingerprint *fingerprint)
{
	const struct fingerprint_gap_list *gaps = &fingerprint->gaps;

	if (flag_is_false(fingerprint->complete) && !gaps->count)
		page_line(page, STYLE_WARNING,
			  "Incomplete: the figures do not cover the whole job.");
	for (size_t i = 0; i < MIN(gaps->count, MOST_GAPS); i++) {
		const struct fingerprint_gap *gap = &gaps->items[i];
		bool is_only_running = fingerprint->job.state == JOB_RUNNING &&
				       text_is_in(gap->id, NAME_LIST("unfinished"));
		AUTO_FREE char *text =
			is_only_running ? alloc_string(gap->summary ?: "")
					: alloc_printf("Incomplete: %s %s", gap->summary ?: "",
						       gap->advice ?: "");

		page_paragraph(page, STYLE_WARNING, "", text);
	}
}

static void add_bar(struct page *page, const struct fingerprint *fingerprint, enum part part)
{
	AUTO_FREE char *description = headline_describe_part(fingerprint, part);
	double share = fingerprint->budget[part];
	static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	bool unicode = page_has_unicode();
	char bar[BAR_COLUMNS * sizeof("█")], *end = bar;

	for (int column = 0; column < BAR_COLUMNS; column++) {
		int filled = fmax(fmin(round((share * BAR_COLUMNS - column) * 8), 8), 0);

		end = stpcpy(end, unicode ? eighths[filled] : filled >= 4 ? "#" : " ");
	}
	page_line(page, STYLE_PLAIN, "  %-15s %4s %s %s", part_names[part], SHARE_TEXT(share), bar,
		  description);
}

static void add_budget(struct page *page, const struct fingerprint *fingerprint)
{
	unsigned shown = 0;

	if (fingerprint->bound == PART_COUNT && !(fingerprint->budget[PART_IO] >= 0))
		return;
	for (int bars = 0; bars < MOST_BARS; bars++) {
		int largest = -1;

		for (int part = 0; part < PART_COUNT; part++)
			if (!(shown >> part & 1) && fingerprint->budget[part] >= SMALLEST_BAR &&
			    (largest < 0 ||
			     fingerprint->budget[part] > fingerprint->budget[largest]))
				largest = part;
		if (largest < 0)
			return;
		shown |= 1U << largest;
		add_bar(page, fingerprint, largest);
	}
}

/* The first finding and the expensive ones take the room of the details if they must. */
static void add_findings(struct page *page, const struct fingerprint *fingerprint, size_t most_room,
			 size_t room)
{
	size_t count = fingerprint->findings.count;

	if (!count && fingerprint->healthy.is_true)
		page_line(page, STYLE_PLAIN, "Healthy: whorl found nothing worth changing.");
	for (size_t i = 0; i < count; i++) {
		const struct fingerprint_finding *finding = &fingerprint->findings.items[i];
		double cost_s = finding->cost_s;
		AUTO_FREE char *cost =
			cost_s > 0 ? alloc_printf(" That cost about %s.", SECONDS_TEXT(cost_s))
				   : NULL;
		const char *summary = finding->summary ?: finding->id;
		AUTO_FREE char *text =
			alloc_printf("%s%s %s", summary ?: "", cost ?: "", finding->advice ?: "");
		CLEANUP(page_free) struct page entry = {0};

		page_paragraph(&entry, STYLE_PLAIN, "* ", text);
		if (page->lines.count + entry.lines.count + (i + 1 < count) >
		    (!i || cost_s >= EXPENSIVE_SHARE * fingerprint->wall_s ? most_room : room)) {
			page_line(page, STYLE_FAINT,
				  "* %zu more finding%s: see `whorl report --format json`",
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

char *report_text_draft(const struct fingerprint *fingerprint, bool is_saved, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};
	struct page section = {0};
	size_t last_lines = is_saved;
	size_t kept = FEWEST_DETAILS + last_lines;

	add_headline(&page, fingerprint);
	add_gaps(&section, fingerprint);
	add_section(&page, &section);
	add_budget(&section, fingerprint);
	add_section(&page, &section);
	add_findings(&section, fingerprint, room_left(&page, last_lines),
		     room_left(&page, 1 + code_wanted_lines(fingerprint) + kept));
	add_section(&page, &section);
	code_add(&section, fingerprint, room_left(&page, kept));
	details_add(&section, fingerprint, room_left(&page, section.lines.count + last_lines));
	add_section(&page, &section);
	return page_render(&page, stream);
}

void report_text_print_draft(const char *draft, const char *saved_as, FILE *stream)
{
	CLEANUP(page_free) struct page page = {0};

	if (saved_as) {
		AUTO_FREE char *line = alloc_printf("Profile   %s", saved_as);

		page_whole_line(&page, STYLE_FAINT, line);
	}

	AUTO_FREE char *end = page_render(&page, stream), *whole = alloc_printf("%s%s", draft, end);

	fputs(whole, stream);
}

void report_text(const struct fingerprint *fingerprint, const char *saved_as, FILE *stream)
{
	AUTO_FREE char *draft = report_text_draft(fingerprint, saved_as, stream);

	report_text_print_draft(draft, saved_as, stream);
}
