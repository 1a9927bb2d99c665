#include "report/sizes.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "model/schema/writer.h"
#include "report/table.h"

#define LONGEST_USER 16
#define LONGEST_NAME 40
#define FIGURE_COLUMNS 14
/* Less than this would print as nothing. */
#define LEAST_HOURS 0.05

static const char *units_cpus(char text[UNITS_TEXT_BYTES], double cpus)
{
	snprintf(text, UNITS_TEXT_BYTES, "%.*f", cpus != floor(cpus) && cpus < 100, cpus);
	return text;
}

static const struct {
	const char *label;
	const char *(*show)(char text[UNITS_TEXT_BYTES], double value);
} resources[RESOURCE_COUNT] = {
	{"CPUs", units_cpus},
	{"Memory per node", units_bytes},
	{"Time", units_seconds},
};

static void add_title(struct page *page, const struct size_advice *job, const char *prefix)
{
	const char *user = job->user;
	AUTO_FREE char *name = text_abridged(job->label ?: job->name ?: "This job", LONGEST_NAME);
	AUTO_FREE char *owner = text_printable(user ?: "", LONGEST_USER);
	AUTO_FREE char *unfinished = alloc_printf(", %.0f unfinished", job->unfinished_runs);

	page_line(page, STYLE_STRONG, "%s%s%s%s: %.0f run%s%s", prefix, name, user ? " of " : "",
		  owner, job->runs, PLURAL(job->runs), job->unfinished_runs ? unfinished : "");
	if (job->tasks > 1 && job->nodes >= 1)
		page_line(page, STYLE_PLAIN, "%s%.0f tasks on %.0f node%s", prefix, job->tasks,
			  job->nodes, PLURAL(job->nodes));
}

static bool is_lower_bound(const struct size_advice *job, enum resource resource)
{
	array_each (bound, &job->lower_bounds)
		if (*bound == resource)
			return true;
	return false;
}

static void fill_resource(struct table_row *row, size_t index, const void *context)
{
	const struct size_advice *job = context;
	const double figures[RESOURCE_COUNT][3] = {
		{job->request.cpus, job->seen.cpus, job->advice.cpus},
		{job->request.memory_bytes, job->seen.memory_bytes, job->advice.memory_bytes},
		{job->request.time_limit_s, job->seen.wall_s, job->advice.time_limit_s},
	};
	char cells[COUNT_OF(*figures)][UNITS_TEXT_BYTES] = {"unknown", "unknown", "none"};

	for (size_t i = 0; i < COUNT_OF(cells); i++)
		if (!isnan(figures[index][i]))
			resources[index].show(cells[i], figures[index][i]);
	table_text(row, resources[index].label);
	table_text(row, cells[0]);
	if (index == RESOURCE_CPUS && job->lacks_cpu_request && !isnan(job->request.cpus))
		table_show(row, "%s allowed", cells[0]);
	table_text(row, cells[1]);
	if (index == RESOURCE_MEMORY && notes_have(&job->notes, "peak-bounded"))
		table_show(row, "up to %s", cells[1]);
	table_text(row, cells[2]);
	table_text(row, is_lower_bound(job, index) ? "or more" : "");
}

static void add_figures(struct page *page, const struct size_advice *job, const char *prefix)
{
	static const struct table_column columns[] = {
		{.heading = ""},
		{.heading = "requested", .is_right = true, .min_width = FIGURE_COLUMNS},
		{.heading = "most used", .is_right = true, .min_width = FIGURE_COLUMNS},
		{.heading = "advice", .is_right = true, .min_width = FIGURE_COLUMNS},
		{.heading = ""},
	};

	table_add(&(struct table_spec){columns, COUNT_OF(columns), RESOURCE_COUNT, fill_resource,
				       .context = job, .indent = prefix, .gap = 1},
		  page);
}

static void add_saving(struct page *page, const char *prefix, double hours, const char *unit)
{
	if (fabs(hours) >= LEAST_HOURS)
		page_line(page, STYLE_PLAIN, "%sOver these runs, the advice would have %s %.*f %s.",
			  prefix, hours > 0 ? "saved" : "added", fabs(hours) < 10, fabs(hours),
			  unit);
}

static void add_note(struct page *page, const char *prefix, const char *text)
{
	size_t first = page->lines.count;

	page_paragraph(page, STYLE_WARNING, prefix, text);
	for (size_t i = first; i < page->lines.count; i++)
		memcpy(page->lines.items[i].text, prefix, strlen(prefix));
}

void sizes_explain(struct page *page, const struct size_advice *job, const char *prefix,
		   bool *has_noted_tmpfs)
{
	add_title(page, job, prefix);
	add_figures(page, job, prefix);
	add_saving(page, prefix, job->saved.core_hours, "core-hours");
	add_saving(page, prefix, job->saved.gib_hours, "GiB-hours of memory");
	array_each (note, &job->notes) {
		bool is_of_tmpfs = !strcmp(note->id, "tmpfs-unseen");

		if (!(is_of_tmpfs && *has_noted_tmpfs))
			add_note(page, prefix, note->text);
		*has_noted_tmpfs |= is_of_tmpfs;
	}
}

json_t *size_advice_to_json(const struct size_advice *job)
{
	json_t *json = schema_to_json(size_advice_schema(), job);

	if (isnan(job->advice.tasks_per_node))
		json_object_del(json_object_get(json, "advice"), "tasks_per_node");
	if (job->target) {
		json_object_del(json, "saved");
		json_object_del(json, "label");
	} else {
		json_object_del(json, "target");
	}
	return json;
}
