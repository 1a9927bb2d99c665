#include "plan/size.h"

#include <string.h>

#include "plan/advice.h"

void sizing_init(struct sizing *sizing)
{
	*sizing = (struct sizing){.requested = {NAN, NAN, NAN},
				  .job_numbers = json_object(),
				  .known_runs = json_object(),
				  .parallel_numbers = json_object()};
}

static bool is_known(struct sizing *sizing, const json_t *fingerprint, size_t job)
{
	const char *id = fingerprint_text(fingerprint, "job.id");
	AUTO_FREE char *key =
		id ? alloc_printf("%zu %.3f %s", job, fingerprint_number(fingerprint, "wall_s"), id)
		   : NULL;
	size_t before = json_object_size(sizing->known_runs);

	return key && !json_object_set_new(sizing->known_runs, key, json_null()) &&
	       json_object_size(sizing->known_runs) == before;
}

static char *family_of(const char *name, const char *user, const struct demand *demand)
{
	return alloc_printf("%g %zu %s%s", fmax(demand->nodes, 1), strlen(user ?: ""), user ?: "",
			    name ?: "");
}

void sizing_add(struct sizing *sizing, const json_t *fingerprint)
{
	struct demand demand = demand_of(fingerprint, sizing->requested);
	const char *name = fingerprint_text(fingerprint, "job.name");
	const char *user = fingerprint_text(fingerprint, "job.user");
	AUTO_FREE char *family = family_of(name, user, &demand);
	AUTO_FREE char *key =
		alloc_printf("%g %s", demand.hides_tasks ? 0 : fmax(demand.tasks, 1), family);

	if (!json_object_get(sizing->job_numbers, key)) {
		json_object_set_new(sizing->job_numbers, key, json_integer(sizing->jobs.count));
		array_push(&sizing->jobs, {.name = alloc_string(name), .user = alloc_string(user)});
	}

	json_t *number = json_object_get(sizing->job_numbers, key);
	struct sized_job *job = &sizing->jobs.items[json_integer_value(number)];

	if (demand.tasks > 1 || (demand.hides_tasks && demand.is_finished))
		json_object_set(sizing->parallel_numbers, family, number);
	if (!is_known(sizing, fingerprint, json_integer_value(number)))
		array_push(&job->runs, demand);
	job->has_finished |= demand.is_finished;
}

/* A script that died before it started its tasks seems to have had one. */
static void adopt_early_ends(struct sizing *sizing)
{
	array_each (job, &sizing->jobs) {
		if (job->has_finished || !job->name || !job->runs.count ||
		    job->runs.items->tasks > 1)
			continue;

		AUTO_FREE char *family = family_of(job->name, job->user, job->runs.items);
		const json_t *number = json_object_get(sizing->parallel_numbers, family);

		if (!number || json_integer_value(number) == job - sizing->jobs.items)
			continue;
		array_each (run, &job->runs)
			array_push(&sizing->jobs.items[json_integer_value(number)].runs, *run);
		array_free(&job->runs);
	}
}

json_t *sizing_advice(struct sizing *sizing)
{
	json_t *list = json_array();

	adopt_early_ends(sizing);
	array_each (job, &sizing->jobs)
		if (job->runs.count)
			json_array_append_new(list, advice_for(job->name, job->user,
							       job->runs.items, job->runs.count));
	return json_ranked(list, "saved.core_hours", "saved.gib_hours");
}

void sizing_free(struct sizing *sizing)
{
	array_each (job, &sizing->jobs) {
		free(job->name);
		free(job->user);
		array_free(&job->runs);
	}
	array_free(&sizing->jobs);
	json_decref(sizing->job_numbers);
	json_decref(sizing->known_runs);
	json_decref(sizing->parallel_numbers);
}
