#include "plan/outlook.h"

#include <string.h>

#include "base/units.h"
#include "plan/demand.h"
#include "plan/doubts.h"

/* Runs that differ from the model by more had different inputs. */
#define MOST_ERROR 5
/* Speeds that differ by more are in different units. */
#define MOST_SPEED_RATIO 500
/* A smaller change is rounding. */
#define NOTABLE_CHANGE 0.005

static char *job_of(const json_t *fingerprint)
{
	const char *name = json_text_at(fingerprint, "job.name");
	char *command = NULL;
	json_t *word;
	size_t index, size;

	if (name || !json_array_size(json_at(fingerprint, "command")))
		return alloc_string(name);

	FILE *stream = alloc_checked(open_memstream(&command, &size));

	json_array_foreach (json_at(fingerprint, "command"), index, word)
		fprintf(stream, "%s%s", index ? " " : "", json_string_value(word) ?: "");
	fclose(stream);
	return command;
}

static char *kin_of(const struct outlook *outlook, const char *job, const json_t *fingerprint,
		    const struct demand *demand)
{
	bool fills = outlook->change.fills;

	if (!job || text_is_in(job, NAME_LIST("wrap", "sbatch", "bash", "sh", "interactive")))
		return NULL;
	return alloc_printf("%g %g %g %s %s", fmax(demand->nodes, 1),
			    fills ? 0 : fmax(demand->tasks, 1),
			    fills ? 0 : json_number_at(fingerprint, "request.cpus"),
			    json_text_at(fingerprint, "job.user") ?: "", job);
}

static void find_source(const struct outlook *outlook, struct planned_run *run,
			const json_t *fingerprint)
{
	enum kinship closest = KINSHIP_NONE;

	array_each (machine, &outlook->machines) {
		enum kinship kinship = target_kinship(machine, fingerprint);

		if (kinship > closest) {
			closest = kinship;
			run->source = machine;
			run->rival = NULL;
		} else if (kinship && kinship == closest) {
			run->rival = machine;
		}
	}
}

static void add(struct outlook *outlook, run_list *runs, const json_t *fingerprint,
		const struct target *source)
{
	struct demand demand = demand_of(fingerprint, (double[RESOURCE_COUNT]){NAN, NAN, NAN});
	struct planned_run *run =
		array_push(runs, {.job = job_of(fingerprint),
				  .id = alloc_string(json_text_at(fingerprint, "job.id")),
				  .source = source,
				  .is_finished = demand.is_finished,
				  .is_partial = legacy_has_gap(fingerprint, OUTSIDE_GAPS)});

	if (!source)
		find_source(outlook, run, fingerprint);
	run->kin = kin_of(outlook, run->job, fingerprint, &demand);
	run->has_other_ranks = json_number_at(fingerprint, "mpi.world_size") >
			       json_number_at(fingerprint, "mpi.ranks");
	path_init(&run->path, fingerprint);
	needs_init(&run->needs, fingerprint, outlook->is_rebuilt, &outlook->sets);
	if (run->needs.ran_out && run->source && isnan(demand.of[RESOURCE_MEMORY].requested))
		run->needs.memory_bytes = fmax(run->needs.memory_bytes, run->source->memory_bytes);
}

void outlook_add_run(const json_t *fingerprint, void *context)
{
	struct outlook *outlook = context;

	add(outlook, &outlook->runs, fingerprint, outlook->from);
}

void outlook_add_observed(const json_t *fingerprint, void *context)
{
	struct outlook *outlook = context;

	add(outlook, &outlook->observed, fingerprint, NULL);
}

typedef ARRAY(struct planned_run *) run_pointers;

static int compare_runs(const void *a, const void *b)
{
	const struct planned_run *first = *(void *const *)a, *second = *(void *const *)b;

	return strcmp(first->kin, second->kin)
		       ?: ORDER(first->source, second->source)
		       ?: ORDER(first->path.wall_s, second->path.wall_s);
}

/* One for each job and machine, in that order. */
static run_pointers median_runs(const struct outlook *outlook)
{
	run_pointers all = {0}, medians = {0};

	array_each (run, &outlook->observed)
		if (run->kin && run->source && !run->rival && run->is_finished &&
		    run->path.wall_s > 0)
			array_push(&all, {run});
	array_sort(&all, compare_runs);
	for (size_t first = 0, end = 0; first < all.count; first = end) {
		while (end < all.count && all.items[end]->source == all.items[first]->source &&
		       !strcmp(all.items[end]->kin, all.items[first]->kin))
			end++;
		array_push(&medians, {all.items[(first + end) / 2]});
	}
	array_free(&all);
	return medians;
}

static void observe(struct outlook *outlook, const struct planned_run *before,
		    const struct planned_run *after)
{
	struct baseline baseline;

	baseline_init(&baseline, &before->path, before->source);

	double predicted_s = predict(&baseline, after->source, &outlook->change).wall_s;

	if (fabs(log(after->path.wall_s / predicted_s)) < log(MOST_ERROR))
		array_push(&outlook->observations,
			   {before->source, after->source, before->kin, likeness_of(&before->path),
			    log(after->path.wall_s / predicted_s)});
}

static void pair_observed(struct outlook *outlook)
{
	run_pointers medians = median_runs(outlook);
	AUTO_FREE bool *sources = alloc_zeroed(outlook->machines.count + 1, sizeof(*sources));

	array_each (run, &outlook->runs)
		sources[run->source - outlook->machines.items] = true;
	for (size_t first = 0, end = 0; first < medians.count; first = end) {
		while (end < medians.count &&
		       !strcmp(medians.items[end]->kin, medians.items[first]->kin))
			end++;
		for (size_t i = first; i < end; i++) {
			bool is_source =
				sources[medians.items[i]->source - outlook->machines.items];

			for (size_t j = first; is_source && j < end; j++)
				if (i != j)
					observe(outlook, medians.items[i], medians.items[j]);
		}
	}
	array_free(&medians);
	calibration_sort(&outlook->observations);
}

bool outlook_prepare(struct outlook *outlook, struct error *error)
{
	array_each (run, &outlook->runs) {
		AUTO_FREE char *name =
			run->job ? alloc_printf("'%.80s'", run->job)
				 : alloc_printf("run %td", run - outlook->runs.items + 1);

		if (!run->source) {
			error_set(error, "no target describes the machine that %s ran on", name);
			return error_remedy(
				error,
				"Run `whorl survey -o NAME.json` on that machine, and name the "
				"file with "
				"--from. A target is also found by the run's node or partition, "
				"among those of --to and in WHORL_TARGETS.");
		}
		if (run->rival) {
			error_set(error, "%s may have run on '%s' or on '%s'", name,
				  run->source->name, run->rival->name);
			return error_remedy(error, "Name its machine with --from.");
		}
		if (run->is_partial) {
			error_set(error, "the work of %s ran outside its recording", name);
			return error_remedy(error,
					    "`whorl report` on it says how to record the job.");
		}
		baseline_init(&run->baseline, &run->path, run->source);
	}
	pair_observed(outlook);
	return true;
}

bool outlook_can_judge(const struct outlook *outlook, const struct planned_run *run,
		       const struct target *target, struct error *flaw)
{
	const char *path = outlook->change.storage_path;

	if (path && !move_named_storage(target, path)) {
		error_set(flaw, "it has no storage at %s", path);
		return error_remedy(
			flaw,
			"Name a \"path\" of the target's \"storage\", or a folder below one.");
	}
	for (int i = 0; i <= SUPPLY_MEMORY_LATENCY; i++) {
		double ratio = target->of[i].value / run->source->of[i].value;

		if (ratio > MOST_SPEED_RATIO || ratio < 1.0 / MOST_SPEED_RATIO) {
			error_set(flaw, "its %s is %g, and that of %s is %g", target_supply_keys[i],
				  target->of[i].value, run->source->name, run->source->of[i].value);
			return error_remedy(flaw, "Write both in plain units: 2.4 GHz is 2.4e9.");
		}
	}
	return true;
}

struct prediction outlook_predict(const struct outlook *outlook, const struct planned_run *run,
				  const struct target *target, size_t *observations)
{
	struct prediction prediction = predict(&run->baseline, target, &outlook->change);
	size_t count = calibration_apply(&outlook->observations, &run->baseline, run->kin, target,
					 &prediction);

	if (observations)
		*observations = count;
	return prediction;
}

double run_cost(const struct planned_run *run, const struct target *target, double wall_s)
{
	return target->price_per_hour * run->needs.nodes * wall_s / HOUR_S;
}

double run_energy_j(const struct planned_run *run, const struct target *target, double wall_s)
{
	return target->watts * run->needs.nodes * wall_s;
}

static void describe_parts(json_t *out, const struct baseline *baseline,
			   const struct prediction *prediction)
{
	json_t *parts = json_object(), *missing = json_array();
	double greatest_s = NOTABLE_CHANGE * baseline->path->wall_s;
	const char *changed = NULL;

	for (int part = 0; part < PART_COUNT; part++) {
		double before_s = baseline->seconds[part], after_s = prediction->seconds[part];

		if (before_s || after_s)
			json_object_set_new(parts, part_names[part],
					    json_pack("{s:o, s:o}", "from_s", json_figure(before_s),
						      "to_s", json_figure(after_s)));
		if (fabs(after_s - before_s) > greatest_s) {
			greatest_s = fabs(after_s - before_s);
			changed = part_names[part];
		}
	}
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		if (prediction->missing >> figure & 1)
			json_array_append_new(missing, json_string(figure_keys[figure]));
	json_object_set_new(out, "changed_most", json_text(changed));
	json_object_set_new(out, "parts", parts);
	json_object_set_new(out, "missing", missing);
}

json_t *outlook_describe(const struct outlook *outlook, const struct planned_run *run,
			 const struct target *target)
{
	size_t observations;
	struct prediction prediction = outlook_predict(outlook, run, target, &observations);
	AUTO_FREE char *obstacle = needs_explain(&run->needs, target, &outlook->sets);
	json_t *out = json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:b}", "target",
		json_text(target->name), "wall_s", json_figure(prediction.wall_s), "low_s",
		json_figure(prediction_low_s(&prediction)), "high_s",
		json_figure(prediction_high_s(&prediction)), "cost",
		json_figure(run_cost(run, target, prediction.wall_s)), "energy_j",
		json_figure(run_energy_j(run, target, prediction.wall_s)), "ruled_out",
		json_text(obstacle), "source", json_text(run->source->name), "source_wall_s",
		json_figure(run->path.wall_s), "observations", json_count(observations),
		"is_lower_bound", !run->is_finished, "is_divided", run->path.is_divided,
		"is_crowded", prediction.is_crowded);

	json_object_set_new(out, "storage", json_text(prediction.storage_path));
	json_object_set_new(out, "notes", doubts_about(run, target, &outlook->change, &prediction));
	describe_parts(out, &run->baseline, &prediction);
	return out;
}

static void free_runs(run_list *runs)
{
	array_each (run, runs) {
		free(run->job);
		free(run->id);
		free(run->kin);
		path_free(&run->path);
		needs_free(&run->needs);
	}
	array_free(runs);
}

void outlook_free(struct outlook *outlook)
{
	free_runs(&outlook->runs);
	free_runs(&outlook->observed);
	array_free(&outlook->observations);
	set_names_free(&outlook->sets);
	targets_free(&outlook->machines);
}
