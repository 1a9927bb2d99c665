/* When several jobs wait for one file system. */
#include <string.h>

#include "store/views/view.h"

/* Runs' starts are known to the second, so a shorter meeting may not have taken place. */
#define SHORTEST_MEETING_S 1

struct spell {
	char *place; /* a node's own disk is named with the node */
	double from_s, to_s;
	const struct summary *run;
	const json_t *amounts;
};

typedef ARRAY(struct spell) spell_list;

static int compare_spells(const void *first, const void *second)
{
	const struct spell *a = first, *b = second;

	return strcmp(a->place, b->place) ?: ORDER(a->from_s, b->from_s);
}

static void find_spells(const struct summary *run, spell_list *spells)
{
	const char *node = json_text_at(run->row, "node") ?: "";
	json_t *system, *busy;
	size_t index, inner;

	json_array_foreach (site_file_systems(run), index, system) {
		bool is_shared = json_is_true(json_object_get(system, "is_shared"));

		json_array_foreach (json_object_get(system, "busy"), inner, busy) {
			double from_s = site_start_s(run) + json_number_at(busy, "start_s"),
			       to_s = site_start_s(run) + json_number_at(busy, "end_s");

			if (from_s < to_s && to_s < 0x1p40 && from_s > 0)
				array_push(spells,
					   {alloc_printf("%s%s%s", is_shared ? "" : node,
							 is_shared ? "" : ":",
							 json_text_at(system, "path") ?: ""),
					    from_s, to_s, run, busy});
		}
	}
}

static const char *job_of(const struct spell *spell)
{
	return json_text_at(spell->run->row, "job_key");
}

/* `active` has every spell that reaches into the meeting. */
static void add_meeting(json_t *rows, const spell_list *active, double from_s, double to_s)
{
	AUTO_JSON json_t *jobs = json_object();
	double all_s = 0;
	const char *key;
	json_t *row;

	array_each (spell, active) {
		double share = (fmin(spell->to_s, to_s) - fmax(spell->from_s, from_s)) /
			       (spell->to_s - spell->from_s);
		const json_t *run = spell->run->row;

		if (share <= 0 || to_s - from_s < SHORTEST_MEETING_S)
			continue;
		all_s += share * fmax(json_number_at(spell->amounts, "time_s"), 0);
		site_add_load(
			site_row(jobs, job_of(spell),
				 json_pack("{s:s, s:o, s:o, s:O?, s:O?, s:O?, s:O?}", "file_system",
					   spell->place, "from", json_moment(from_s), "length_s",
					   json_figure(to_s - from_s), "job_id",
					   json_object_get(run, "job_id"), "user",
					   json_object_get(run, "user"), "program",
					   json_object_get(run, "program"), "path",
					   json_object_get(run, "path"))),
			spell->amounts, share);
	}
	json_object_foreach (jobs, key, row) {
		AUTO_FREE char *number = alloc_printf("%zu", json_object_size(rows));

		site_add(row, "jobs", json_object_size(jobs));
		site_add(row, "all_time_s", all_s);
		json_object_set(rows, number, row);
	}
}

static void keep_those_until(spell_list *active, double time_s)
{
	size_t kept = 0;

	array_each (spell, active)
		if (spell->to_s > time_s)
			active->items[kept++] = *spell;
	active->count = kept;
}

/* A meeting lasts while a second job is busy: until the latest end but one, by job. */
static void find_meetings(json_t *rows, const struct spell *spells, size_t count)
{
	spell_list active = {0};
	const struct spell *longest = spells;
	double from_s = 0, to_s = 0;

	for (const struct spell *spell = spells; spell < spells + count; spell++) {
		if (spell->from_s > to_s) {
			if (to_s)
				add_meeting(rows, &active, from_s, to_s);
			if (to_s || active.count == active.capacity)
				keep_those_until(&active, spell->from_s);
			to_s = 0;
		}
		array_push(&active, *spell);
		if (longest->to_s > spell->from_s && strcmp(job_of(longest), job_of(spell)) != 0) {
			from_s = to_s ? from_s : spell->from_s;
			to_s = fmax(to_s, fmin(longest->to_s, spell->to_s));
		}
		longest = spell->to_s > longest->to_s ? spell : longest;
	}
	if (to_s)
		add_meeting(rows, &active, from_s, to_s);
	array_free(&active);
}

static json_t *congestion_rows(const summary_list *runs, const char *grouping)
{
	json_t *rows = json_object();
	spell_list spells = {0};

	(void)grouping;
	array_each (run, runs)
		find_spells(run, &spells);
	array_sort(&spells, compare_spells);
	for (size_t first = 0, end = 0; first < spells.count; first = end) {
		while (end < spells.count &&
		       !strcmp(spells.items[end].place, spells.items[first].place))
			end++;
		find_meetings(rows, spells.items + first, end - first);
	}
	array_each (spell, &spells)
		free(spell->place);
	array_free(&spells);
	return site_ranking(rows, "all_time_s", "time_s");
}

const struct site_view congestion_view = {
	.name = "congestion",
	.explanation = "Spells in which several jobs each spent a tenth of a thread's time or more "
		       "on one file system, the costliest first, with a row for each job.",
	.when_empty = "No two jobs waited for one file system at the same time.",
	.columns = (const struct site_column[]){{"file_system", "file system"},
						{"from", "from (UTC)"},
						{"length_s", "for"},
						{"jobs", NULL},
						{"all_time_s", NULL},
						{"job_id", "job"},
						{"user", "user"},
						{"program", "program"},
						{"read_bytes", "read"},
						{"write_bytes", "written"},
						{"calls", "calls"},
						{"time_s", "time"},
						{"path", NULL},
						{0}},
	.rows = congestion_rows,
};
