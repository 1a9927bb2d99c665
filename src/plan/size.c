#include "plan/size.h"

#include <assert.h>
#include <string.h>

#include "model/job_names.h"
#include "plan/advice.h"

void sizing_init(struct sizing *sizing)
{
	*sizing = (struct sizing){.requested = {NAN, NAN, NAN}};
}

static bool is_known(struct sizing *sizing, const struct fingerprint *fingerprint, size_t job)
{
	const char *id = fingerprint->job.id;
	AUTO_FREE char *key = id ? alloc_printf("%zu %.3f %s", job, fingerprint->wall_s, id) : NULL;
	size_t before = sizing->known_runs.count;

	return key && text_index_add(&sizing->known_runs, key) < before;
}

/* Includes a subcommand, as in `samtools sort`, or the module of `python -m`. */
static char *program_of(const struct fingerprint *fingerprint)
{
	const text_list *command = &fingerprint->command;
	const char *program = fingerprint->program;

	if (!program && command->count)
		program = basename(*command->items);
	for (size_t i = 0; program && i + 1 < command->count; i++) {
		const char *next = command->items[i + 1];

		if (strcmp(basename(command->items[i]), program) != 0)
			continue;
		if (!strcmp(next, "-m") && text_starts_with(program, "python"))
			return alloc_printf("%s -m %s", program,
					    i + 2 < command->count ? command->items[i + 2] : "");
		if (*next && *next != '-' && !next[strspn(next, "abcdefghijklmnopqrstuvwxyz-")])
			return alloc_printf("%s %s", program, next);
		break;
	}
	return alloc_string(program);
}

static char *label_of(const struct fingerprint *fingerprint, const char *name)
{
	const char *prefix = fingerprint->job.name_prefix;

	if (name && !job_name_is_generic(name))
		return NULL;
	return prefix ? alloc_printf("%s+", prefix) : program_of(fingerprint);
}

/* Imports without a useful name count as one job if they made the same request. */
static char *family_of(const char *name, const char *user, const char *label,
		       const struct demand *demand)
{
	AUTO_FREE char *request =
		demand->is_imported && (!name || job_name_is_generic(name))
			? alloc_printf("%g %g %g", demand->of[RESOURCE_CPUS].requested,
				       demand->of[RESOURCE_MEMORY].requested,
				       demand->of[RESOURCE_TIME].requested)
			: NULL;

	return alloc_printf("%g (%s) %zu %zu %s%s%s", fmax(demand->nodes, 1), request ?: "",
			    strlen(user ?: ""), strlen(label ?: ""), user ?: "", label ?: "",
			    name ?: "");
}

void sizing_add(struct sizing *sizing, const struct fingerprint *fingerprint)
{
	struct demand demand = demand_of(fingerprint, sizing->requested);
	const char *given = fingerprint->job.name;
	const char *name = job_name_is_run_id(given) ? NULL : given;
	const char *user = fingerprint->job.user;
	AUTO_FREE char *label = label_of(fingerprint, name);
	AUTO_FREE char *family = family_of(name, user, label, &demand);
	AUTO_FREE char *key =
		alloc_printf("%g %s", demand.lacks_task_count ? 0 : fmax(demand.tasks, 1), family);
	size_t number = text_index_add(&sizing->job_keys, key);

	if (number == sizing->jobs.count)
		array_push(&sizing->jobs, {.name = alloc_string(name),
					   .user = alloc_string(user),
					   .label = alloc_string(label),
					   .family = text_index_add(&sizing->families, family)});

	struct sized_job *job = &sizing->jobs.items[number];

	if (job->family == sizing->parallel_jobs.count)
		array_push(&sizing->parallel_jobs, {-1});
	if (demand.tasks > 1 || (demand.lacks_task_count && demand.is_finished))
		sizing->parallel_jobs.items[job->family] = number;
	if (!is_known(sizing, fingerprint, number))
		array_push(&job->runs, demand);
	job->has_finished |= demand.is_finished;
}

/* A script that died before it started its tasks seems to have one. It joins the parallel job. */
static void merge_early_failures(struct sizing *sizing)
{
	array_each (job, &sizing->jobs) {
		long parallel = sizing->parallel_jobs.items[job->family];

		if (job->has_finished || !job->name || !job->runs.count ||
		    job->runs.items->tasks > 1 || parallel < 0 ||
		    parallel == job - sizing->jobs.items)
			continue;
		array_each (run, &job->runs)
			array_push(&sizing->jobs.items[parallel].runs, *run);
		array_free(&job->runs);
	}
}

struct ranked_advice {
	struct size_advice advice;
	size_t position;
};

static int compare_savings(const void *a, const void *b)
{
	const struct ranked_advice *first = a, *second = b;
	const struct size_saving *one = &first->advice.saved, *other = &second->advice.saved;

	return ORDER(either(other->core_hours, 0), either(one->core_hours, 0))
		       ?: ORDER(either(other->gib_hours, 0), either(one->gib_hours, 0))
		       ?: ORDER(first->position, second->position);
}

struct size_advice_list sizing_advice(struct sizing *sizing)
{
	ARRAY(struct ranked_advice) ranking = {0};
	struct size_advice_list list = {0};

	merge_early_failures(sizing);
	array_each (job, &sizing->jobs) {
		if (!job->runs.count)
			continue;

		struct size_advice advice =
			advice_to_request(job->name, job->user, job->runs.items, job->runs.count);

		advice.label = alloc_string(job->label);
		array_push(&ranking, {advice, ranking.count});
	}
	array_sort(&ranking, compare_savings);
	array_each (ranked, &ranking)
		array_push(&list, ranked->advice);
	array_free(&ranking);
	return list;
}

void sizing_free(struct sizing *sizing)
{
	array_each (job, &sizing->jobs) {
		free(job->name);
		free(job->user);
		free(job->label);
		array_free(&job->runs);
	}
	array_free(&sizing->jobs);
	array_free(&sizing->parallel_jobs);
	text_index_free(&sizing->job_keys);
	text_index_free(&sizing->families);
	text_index_free(&sizing->known_runs);
}

struct size_advice advice_for_run(const struct fingerprint *fingerprint)
{
	CLEANUP(sizing_free) struct sizing sizing;

	sizing_init(&sizing);
	sizing_add(&sizing, fingerprint);

	AUTO_FREE struct size_advice *only = sizing_advice(&sizing).items;

	assert(only);
	return *only;
}
