#include "plan/predict.h"

#include "base/units.h"

/* As a share of the run's time. A smaller change is rounding. */
#define NOTABLE_CHANGE 0.005
#define NOTABLE_DIFFERENCE 0.1
#define NOTABLE_SHARE 0.1

/* Of a list, only the first row is checked. */
static bool has_figure(const struct target *target, enum figure figure)
{
	switch (figure) {
	case FIGURE_CORES:
		return !isnan(target->cores);
	case FIGURE_SCALAR:
		return !isnan(target->cpu.scalar_ops_per_s);
	case FIGURE_VECTOR:
		return !isnan(target->cpu.vector_flops_per_s);
	case FIGURE_MEMORY:
		return !isnan(target->memory.bandwidth_bytes_per_s);
	case FIGURE_STORAGE:
		return target->storage.items;
	case FIGURE_NETWORK:
		return !schema_is_blank(target_link_schema(), &target->network);
	case FIGURE_GPU:
		return !isnan(target_first_gpu(target)->flops_per_s);
	default:
		return target->storage.count &&
		       !isnan(*storage_supply(target->storage.items, figure - FIGURE_OF_STORAGE));
	}
}

static const char *const figure_labels[FIGURE_COUNT] = {
	[FIGURE_CORES] = "number of cores",
	[FIGURE_SCALAR] = "scalar speed",
	[FIGURE_VECTOR] = "vector speed",
	[FIGURE_MEMORY] = "memory bandwidth",
	[FIGURE_STORAGE] = "storage speed",
	[FIGURE_NETWORK] = "network speed",
	[FIGURE_GPU] = "GPU speed",
	[FIGURE_OF_STORAGE + STORAGE_READ] = "read bandwidth",
	[FIGURE_OF_STORAGE + STORAGE_WRITE] = "write bandwidth",
	[FIGURE_OF_STORAGE + STORAGE_CACHED_WRITE] = "bandwidth of cached writes",
	[FIGURE_OF_STORAGE + STORAGE_SMALL_REQUESTS] = "rate of small requests",
	[FIGURE_OF_STORAGE + STORAGE_METADATA] = "rate of metadata calls",
	[FIGURE_OF_STORAGE + STORAGE_SYNC] = "sync latency",
};

static void add_missing(struct result_note_list *notes, const struct target *source,
			const struct target *target, enum figure figure)
{
	bool is_at_source = has_figure(source, figure), is_at_target = has_figure(target, figure);
	const char *label = figure_labels[figure];

	if (is_at_source != is_at_target)
		notes_add(notes, "missing",
			  "%s gives no %s, so it is assumed to be the same on both machines.",
			  is_at_source ? target->name : source->name, label);
	else
		notes_add(
			notes, "missing",
			"%s and %s have no comparable %s, so it is assumed to be the same on both.",
			source->name, target->name, label);
}

static void add_run_warnings(struct result_note_list *notes, const struct planned_run *run)
{
	const struct critical_path *path = &run->path;

	if (!run->is_finished)
		notes_add(notes, "unfinished",
			  "The run did not finish, so the job may take longer.");
	if (path->seconds[TIME_UNRECORDED] > 0)
		notes_add(notes, "unseen",
			  "The recording missed the last %s of the run. That time is counted as "
			  "unknown and is assumed not to change.",
			  SECONDS_TEXT(path->seconds[TIME_UNRECORDED]));
	if (path->seconds[TIME_INTERFERENCE] > NOTABLE_SHARE * path->wall_s)
		notes_add(notes, "neighbours",
			  "The run waited %s for CPUs that other processes were using, and every "
			  "target is assumed to be equally busy. To predict for a quiet node, "
			  "record the job on one.",
			  SECONDS_TEXT(path->seconds[TIME_INTERFERENCE]));
	if (!path->is_divided)
		notes_add(notes, "undivided", "%s",
			  path->has_cpu_time ? "The run has no time budget, so all of its CPU time "
					       "is assumed to be compute time."
					     : "The run has no CPU time, so it is assumed to keep "
					       "all of its requested CPUs busy.");
	if (run->has_other_ranks)
		notes_add(notes, "some-ranks",
			  "The run covers only some of the job's ranks. Cores, memory, cost and "
			  "energy are estimated for those ranks alone.");
}

/* What a user should know before trusting a prediction. */
static void add_warnings(struct result_note_list *notes, const struct planned_run *run,
			 const struct target *target, const struct predict_options *options,
			 const struct time_estimate *estimate)
{
	double written = run->path.traffic[STORAGE_CACHED_WRITE];

	add_run_warnings(notes, run);
	if (estimate->is_crowded)
		notes_add(notes, "crowded",
			  "%s has fewer CPUs than the job has threads. If the threads busy-wait, "
			  "the job can be far slower than predicted.",
			  target->name);
	if (estimate->growth != 1)
		notes_add(notes, "filled",
			  "This is a best case. It assumes that with %.3g times as many ranks the "
			  "parallel compute time scales perfectly and memory use does not change.",
			  estimate->growth);
	else if (options->fills && !critical_path_is_parallel(&run->path))
		notes_add(notes, "serial", "The run was serial, so --fill changes nothing.");
	if (estimate->moves_into_memory &&
	    written + fmax(run->requirements.memory_bytes, 0) > target->memory.bytes)
		notes_add(notes, "tmpfs-full",
			  "The job wrote %s. If it keeps all of that on tmpfs, %s will run out of "
			  "memory.",
			  BYTES_TEXT(written), target->name);
	if (estimate->ignored_difference > NOTABLE_DIFFERENCE)
		notes_add(notes, "noise",
			  "The two surveys differ in core speed by about %s. That is within their "
			  "noise, so it is ignored.",
			  SHARE_TEXT(estimate->ignored_difference));
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		if (estimate->missing >> figure & 1)
			add_missing(notes, run->source, target, figure);
}

static void store_parts(struct prediction *out, const struct baseline *baseline,
			const struct time_estimate *estimate)
{
	double greatest_s = NOTABLE_CHANGE * baseline->path->wall_s;

	for (int part = 0; part < PART_COUNT; part++) {
		double before_s = baseline->seconds[part], after_s = estimate->seconds[part];

		if (before_s || after_s)
			array_push(&out->parts,
				   {alloc_string(part_names[part]), {before_s, after_s}});
		if (fabs(after_s - before_s) > greatest_s) {
			greatest_s = fabs(after_s - before_s);
			out->changed_most = part;
		}
	}
}

struct prediction predict_run(const struct predictor *predictor, const struct planned_run *run,
			      const struct target *target)
{
	struct time_estimate estimate = predictor_estimate(predictor, run, target);
	struct prediction out = {
		.target = alloc_string(target->name),
		.wall_s = estimate.wall_s,
		.low_s = time_estimate_low_s(&estimate),
		.high_s = time_estimate_high_s(&estimate),
		.cost = run_cost(run, target, estimate.wall_s),
		.energy_j = run_energy_j(run, target, estimate.wall_s),
		.ruled_out = requirements_explain(&run->requirements, target, &predictor->sets),
		.source = alloc_string(run->source->name),
		.source_wall_s = run->path.wall_s,
		.observations = estimate.observations,
		.is_lower_bound = flag_of(!run->is_finished),
		.is_divided = flag_of(run->path.is_divided),
		.is_crowded = flag_of(estimate.is_crowded),
		.storage = alloc_string(estimate.storage_path),
		.changed_most = PART_COUNT,
		.score = NAN,
	};

	schema_start_list(&out.notes);
	add_warnings(&out.notes, run, target, &predictor->options, &estimate);
	store_parts(&out, &run->baseline, &estimate);
	schema_start_list(&out.missing);
	for (int figure = 0; figure < FIGURE_COUNT; figure++)
		if (estimate.missing >> figure & 1)
			text_list_add(&out.missing, figure_keys[figure]);
	schema_normalize(prediction_schema(), &out);
	return out;
}
