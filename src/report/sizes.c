#include "report/sizes.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define NUMBER(key) json_number_at(job, key)
#define LONGEST_USER 16
#define LONGEST_NAME 40
/* Less than this would print as nothing. */
#define LEAST_HOURS 0.05

static const char *units_cpus(char text[UNITS_TEXT_BYTES], double cpus)
{
	snprintf(text, UNITS_TEXT_BYTES, "%.*f", cpus != floor(cpus) && cpus < 100, cpus);
	return text;
}

static const struct {
	const char *label, *key, *seen_key;
	const char *(*show)(char text[UNITS_TEXT_BYTES], double value);
} resources[] = {
	{"CPUs", "cpus", "cpus", units_cpus},
	{"Memory a node", "memory_bytes", "memory_bytes", units_bytes},
	{"Time", "time_limit_s", "wall_s", units_seconds},
};

static void add_title(struct page *page, const json_t *job, const char *prefix)
{
	const char *user = json_text_at(job, "user");
	AUTO_FREE char *name = text_abridged(
		json_text_at(job, "label") ?: json_text_at(job, "name") ?: "This job", LONGEST_NAME);
	AUTO_FREE char *owner = text_printable(user ?: "", LONGEST_USER);
	AUTO_FREE char *unfinished = alloc_printf(", %.0f unfinished", NUMBER("unfinished_runs"));

	page_line(page, STYLE_STRONG, "%s%s%s%s: %.0f run%s%s", prefix, name, user ? " of " : "",
		  owner, NUMBER("runs"), PLURAL(NUMBER("runs")),
		  NUMBER("unfinished_runs") ? unfinished : "");
	if (NUMBER("tasks") > 1 && NUMBER("nodes") >= 1)
		page_line(page, STYLE_PLAIN, "%sAs %.0f tasks on %.0f node%s", prefix,
			  NUMBER("tasks"), NUMBER("nodes"), PLURAL(NUMBER("nodes")));
}

static bool is_lower_bound(const json_t *job, const char *key)
{
	json_t *item;
	size_t index;

	json_array_foreach (json_object_get(job, "lower_bounds"), index, item)
		if (!strcmp(json_string_value(item), key))
			return true;
	return false;
}

static bool has_note(const json_t *job, const char *id)
{
	each_item (note, json_object_get(job, "notes"))
		if (!strcmp(json_text_at(note, "id"), id))
			return true;
	return false;
}

static void add_figures(struct page *page, const json_t *job, const char *prefix)
{
	page_line(page, STYLE_FAINT, "%s%-13s %14s %14s %14s", prefix, "", "asked for", "most used",
		  "advice");
	for (size_t i = 0; i < COUNT_OF(resources); i++) {
		const char *key = resources[i].key;
		const double figures[] = {
			json_number_at(json_object_get(job, "request"), key),
			json_number_at(json_object_get(job, "seen"), resources[i].seen_key),
			json_number_at(json_object_get(job, "advice"), key)};
		char cells[COUNT_OF(figures)][UNITS_TEXT_BYTES] = {"unknown", "unknown", "none"};

		for (size_t j = 0; j < COUNT_OF(figures); j++)
			if (!isnan(figures[j]))
				resources[i].show(cells[j], figures[j]);

		bool is_bounded = !strcmp(key, "memory_bytes") && has_note(job, "peak-bounded");
		AUTO_FREE char *used = alloc_printf("%s%s", is_bounded ? "up to " : "", cells[1]);

		page_line(page, STYLE_PLAIN, "%s%-13s %14s %14s %14s%s", prefix, resources[i].label,
			  cells[0], used, cells[2], is_lower_bound(job, key) ? " or more" : "");
	}
}

static void add_saving(struct page *page, const char *prefix, double hours, const char *unit)
{
	if (fabs(hours) >= LEAST_HOURS)
		page_line(page, STYLE_PLAIN, "%sOver these runs, that is %.*f %s %s.", prefix,
			  fabs(hours) < 10, fabs(hours), unit, hours > 0 ? "less" : "more");
}

static void add_note(struct page *page, const char *prefix, const char *text)
{
	size_t first = page->lines.count;

	page_paragraph(page, STYLE_WARNING, prefix, text);
	for (size_t i = first; i < page->lines.count; i++)
		memcpy(page->lines.items[i].text, prefix, strlen(prefix));
}

void sizes_explain(struct page *page, const json_t *job, const char *prefix,
		   bool *has_told_of_tmpfs)
{
	json_t *note;
	size_t index;

	add_title(page, job, prefix);
	add_figures(page, job, prefix);
	add_saving(page, prefix, NUMBER("saved.core_hours"), "core-hours");
	add_saving(page, prefix, NUMBER("saved.gib_hours"), "GiB-hours of memory");
	json_array_foreach (json_object_get(job, "notes"), index, note) {
		bool is_of_tmpfs = !strcmp(json_text_at(note, "id"), "tmpfs-unseen");

		if (!(is_of_tmpfs && *has_told_of_tmpfs))
			add_note(page, prefix, json_text_at(note, "text"));
		*has_told_of_tmpfs |= is_of_tmpfs;
	}
}
