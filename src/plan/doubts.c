#include "plan/doubts.h"

#include <stdarg.h>
#include <string.h>

#include "base/units.h"

#define NOTABLE_DIFFERENCE 0.1
#define NOTABLE_SHARE 0.1

void doubts_add(json_t *notes, const char *id, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_array_append_new(notes, json_pack("{s:s, s:o}", "id", id, "text", json_text(text)));
}

/* A key in a list is looked for in the first row. */
static bool has_figure(const struct target *target, const char *key)
{
	const char *inner = strstr(key, "[].");
	const json_t *list = inner ? json_object_getn(target->document, key, inner - key) : NULL;

	return json_at(inner ? json_array_get(list, 0) : target->document, inner ? inner + 3 : key);
}

static void add_missing(json_t *notes, const struct target *source, const struct target *target,
			const char *key)
{
	bool is_at_source = has_figure(source, key), is_at_target = has_figure(target, key);

	if (is_at_source != is_at_target)
		doubts_add(notes, "missing", "%s has no %s, so it counts as equal.",
			   is_at_source ? target->name : source->name, key);
	else
		doubts_add(notes, "missing",
			   "%s and %s give no %s to compare, so it counts as equal.", source->name,
			   target->name, key);
}

static void add_of_run(json_t *notes, const struct planned_run *run)
{
	const struct path *path = &run->path;

	if (!run->is_finished)
		doubts_add(notes, "unfinished",
			   "The run did not finish, so the job may take longer.");
	if (path->seconds[LEG_UNSEEN] > 0)
		doubts_add(notes, "unseen",
			   "The recording missed the last %s of the run. That time is `unknown`, "
			   "and is taken to stay as it was.",
			   SECONDS_TEXT(path->seconds[LEG_UNSEEN]));
	if (path->seconds[LEG_NEIGHBOURS] > NOTABLE_SHARE * path->wall_s)
		doubts_add(
			notes, "neighbours",
			"For %s the run waited behind other processes, and every target is taken "
			"to be as busy. Record it on a quiet node to predict for one.",
			SECONDS_TEXT(path->seconds[LEG_NEIGHBOURS]));
	if (!path->is_divided)
		doubts_add(notes, "undivided", "%s",
			   path->has_cpu_time ? "The run has no budget, so all of its CPU time is "
						"taken for computing."
					      : "The run has no CPU time, so it is taken to "
						"compute on all that it asked for.");
	if (run->has_other_ranks)
		doubts_add(notes, "some-ranks",
			   "The run has only some of the job's ranks. Cores, memory, cost and "
			   "energy are judged for those alone.");
}

json_t *doubts_about(const struct planned_run *run, const struct target *target,
		     const struct change *change, const struct prediction *prediction)
{
	json_t *notes = json_array();
	double written = run->path.traffic[STORAGE_CACHED_WRITE];

	add_of_run(notes, run);
	if (prediction->is_crowded)
		doubts_add(notes, "crowded",
			   "%s has fewer CPUs than the job has threads. If they spin as they wait, "
			   "it can be far slower still.",
			   target->name);
	if (prediction->growth != 1)
		doubts_add(notes, "filled",
			   "This is a best case: with %.3g times the ranks, the parallel computing "
			   "divides perfectly and memory stays as it was.",
			   prediction->growth);
	else if (change->fills && !path_is_parallel(&run->path))
		doubts_add(notes, "serial", "The run was serial, so --fill changes nothing.");
	if (prediction->moves_into_memory &&
	    written + fmax(run->needs.memory_bytes, 0) > target->memory_bytes)
		doubts_add(
			notes, "tmpfs-full",
			"The job wrote %s. If it keeps that much on tmpfs, %s runs out of memory.",
			BYTES_TEXT(written), target->name);
	if (prediction->ignored_difference > NOTABLE_DIFFERENCE)
		doubts_add(notes, "noise",
			   "The surveys' cores differ by about %s, which is within their noise, "
			   "and is ignored.",
			   SHARE_TEXT(prediction->ignored_difference));
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		if (prediction->missing >> figure & 1)
			add_missing(notes, run->source, target, figure_keys[figure]);
	return notes;
}
