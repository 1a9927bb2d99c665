#include "plan/predictor.h"

#include <string.h>

#include "base/units.h"
#include "plan/demand.h"

/* If the model is out by more than this factor, the two runs probably had different inputs. */
#define MOST_ERROR 5
/* Speeds that differ by more than this factor were probably written in different units. */
#define MOST_SPEED_RATIO 500

static char *job_of(const struct fingerprint *fingerprint)
{
	const char *name = fingerprint->job.name;
	char *command = NULL;
	size_t size;

	if (name || !fingerprint->command.count)
		return alloc_string(name);

	FILE *stream = alloc_checked(open_memstream(&command, &size));

	array_each (word, &fingerprint->command)
		fprintf(stream, "%s%s", word > fingerprint->command.items ? " " : "", *word);
	fclose(stream);
	return command;
}

static char *job_key_of(const struct predictor *predictor, const char *job,
			const struct fingerprint *fingerprint, const struct demand *demand)
{
	bool fills = predictor->options.fills;

	if (!job || text_is_in(job, NAME_LIST("wrap", "sbatch", "bash", "sh", "interactive")))
		return NULL;
	return alloc_printf(
		"%g %g %g %s %s", fmax(demand->nodes, 1), fills ? 0 : fmax(demand->tasks, 1),
		fills ? 0 : fingerprint->request.cpus, fingerprint->job.user ?: "", job);
}

static void find_source(const struct predictor *predictor, struct planned_run *run,
			const struct fingerprint *fingerprint)
{
	enum target_match closest = TARGET_MATCH_NONE;

	array_each (machine, &predictor->targets) {
		enum target_match match = target_match(machine, fingerprint);

		if (match > closest) {
			closest = match;
			run->source = machine;
			run->other_source = NULL;
		} else if (match && match == closest) {
			run->other_source = machine;
		}
	}
}

static void add(struct predictor *predictor, run_list *runs, const struct fingerprint *fingerprint,
		const struct target *source)
{
	struct demand demand = demand_of(fingerprint, NULL);
	struct planned_run *run =
		array_push(runs, {.job = job_of(fingerprint),
				  .id = alloc_string(fingerprint->job.id),
				  .source = source,
				  .is_finished = demand.is_finished,
				  .is_partial = fingerprint_has_gap(fingerprint, OUTSIDE_GAPS)});

	if (!source)
		find_source(predictor, run, fingerprint);
	run->job_key = job_key_of(predictor, run->job, fingerprint, &demand);
	run->has_other_ranks = fingerprint->mpi.world_size > fingerprint->mpi.ranks;
	critical_path_init(&run->path, fingerprint);
	requirements_init(&run->requirements, fingerprint, predictor->is_rebuilt, &predictor->sets);
	if (run->requirements.ran_out && run->source && isnan(demand.of[RESOURCE_MEMORY].requested))
		run->requirements.memory_bytes =
			fmax(run->requirements.memory_bytes, run->source->memory.bytes);
}

void predictor_add_run(const struct fingerprint *fingerprint, void *context)
{
	struct predictor *predictor = context;

	add(predictor, &predictor->runs, fingerprint, predictor->from);
}

void predictor_add_observed(const struct fingerprint *fingerprint, void *context)
{
	struct predictor *predictor = context;

	add(predictor, &predictor->observed, fingerprint, NULL);
}

typedef ARRAY(struct planned_run *) run_pointers;

static int compare_runs(const void *a, const void *b)
{
	const struct planned_run *first = *(void *const *)a, *second = *(void *const *)b;

	return strcmp(first->job_key, second->job_key)
		       ?: ORDER(first->source, second->source)
		       ?: ORDER(first->path.wall_s, second->path.wall_s);
}

/* The median run of each job on each target, sorted by job and then by target. */
static run_pointers median_runs(const struct predictor *predictor)
{
	run_pointers all = {0}, medians = {0};

	array_each (run, &predictor->observed)
		if (run->job_key && run->source && !run->other_source && run->is_finished &&
		    run->path.wall_s > 0)
			array_push(&all, {run});
	array_sort(&all, compare_runs);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end]->source == all.items[first]->source &&
		       !strcmp(all.items[end]->job_key, all.items[first]->job_key))
			end++;
		array_push(&medians, {all.items[(first + end) / 2]});
	}
	array_free(&all);
	return medians;
}

static void observe(struct predictor *predictor, const struct planned_run *before,
		    const struct planned_run *after)
{
	struct baseline baseline;

	baseline_init(&baseline, &before->path, before->source);

	double predicted_s = estimate_time(&baseline, after->source, &predictor->options).wall_s;

	if (fabs(log(after->path.wall_s / predicted_s)) < log(MOST_ERROR))
		array_push(&predictor->observations,
			   {before->source, after->source, before->job_key,
			    job_features_of(&before->path), log(after->path.wall_s / predicted_s)});
}

static void pair_observed(struct predictor *predictor)
{
	run_pointers medians = median_runs(predictor);
	AUTO_FREE bool *sources = alloc_zeroed(predictor->targets.count + 1, sizeof(*sources));

	array_each (run, &predictor->runs)
		sources[run->source - predictor->targets.items] = true;
	for (size_t first = 0, end = 0; first < medians.count; first = end) {
		while (end < medians.count &&
		       !strcmp(medians.items[end]->job_key, medians.items[first]->job_key))
			end++;
		for (size_t i = first; i < end; i++) {
			bool is_source =
				sources[medians.items[i]->source - predictor->targets.items];

			for (size_t j = first; is_source && j < end; j++)
				if (i != j)
					observe(predictor, medians.items[i], medians.items[j]);
		}
	}
	array_free(&medians);
	calibration_sort(&predictor->observations);
}

bool predictor_prepare(struct predictor *predictor, struct error *error)
{
	array_each (run, &predictor->runs) {
		AUTO_FREE char *name =
			run->job ? alloc_printf("'%.80s'", run->job)
				 : alloc_printf("run %td", run - predictor->runs.items + 1);

		if (!run->source) {
			error_set(error, "no target describes the machine that %s ran on", name);
			return error_remedy(error,
					    "Run `whorl survey -o NAME.json` on that machine, and "
					    "pass the file with --from. Without --from, whorl "
					    "looks in --to and WHORL_TARGETS for a target that "
					    "matches the run's node or partition.");
		}
		if (run->other_source) {
			error_set(error, "%s may have run on '%s' or on '%s'", name,
				  run->source->name, run->other_source->name);
			return error_remedy(error, "Use --from to say which of them it ran on.");
		}
		if (run->is_partial) {
			error_set(error, "the work of %s ran outside its recording", name);
			return error_remedy(
				error,
				"Run `whorl report` on it to see how to record the whole job.");
		}
		baseline_init(&run->baseline, &run->path, run->source);
	}
	pair_observed(predictor);
	return true;
}

bool predictor_check_target(const struct predictor *predictor, const struct planned_run *run,
			    const struct target *target, struct error *problem)
{
	const char *path = predictor->options.storage_path;

	if (path && !storage_named(target, path)) {
		error_set(problem, "it has no storage at '%s'", path);
		return error_remedy(problem, "Give --storage a \"path\" from the target's "
					     "\"storage\" list, or a folder below one.");
	}
	for (int i = 0; i <= SUPPLY_MEMORY_LATENCY; i++) {
		const double *own = node_supply(target, i), *other = node_supply(run->source, i);
		double ratio = *own / *other;
		char key[TARGET_KEY_BYTES];

		if (ratio > MOST_SPEED_RATIO || ratio < 1.0 / MOST_SPEED_RATIO) {
			error_set(problem, "its %s is %g, and that of %s is %g",
				  target_key(target, own, key), *own, run->source->name, *other);
			return error_remedy(problem, "The units seem to differ. Write both in base "
						     "units: 2.4 GHz is 2.4e9.");
		}
	}
	return true;
}

struct time_estimate predictor_estimate(const struct predictor *predictor,
					const struct planned_run *run, const struct target *target)
{
	struct time_estimate estimate = estimate_time(&run->baseline, target, &predictor->options);

	calibration_apply(&predictor->observations, &run->baseline, run->job_key, target,
			  &estimate);
	return estimate;
}

double run_cost(const struct planned_run *run, const struct target *target, double wall_s)
{
	return target->price_per_hour * run->requirements.nodes * wall_s / HOUR_S;
}

double run_energy_j(const struct planned_run *run, const struct target *target, double wall_s)
{
	return target->watts * run->requirements.nodes * wall_s;
}

static void free_runs(run_list *runs)
{
	array_each (run, runs) {
		free(run->job);
		free(run->id);
		free(run->job_key);
		critical_path_free(&run->path);
		requirements_free(&run->requirements);
	}
	array_free(runs);
}

void predictor_free(struct predictor *predictor)
{
	free_runs(&predictor->runs);
	free_runs(&predictor->observed);
	array_free(&predictor->observations);
	text_list_free(&predictor->sets);
	targets_free(&predictor->targets);
}
