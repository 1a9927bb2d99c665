#include "deploy/planner/layout.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "plan/remedy.h"
#include "plan/scaling.h"

#define WANTED_EFFICIENCY 0.7
#define POOR_EFFICIENCY 0.5
/* A share of the time, spent in MPI or at barriers. */
#define MUCH_WAITING 0.25
/* Limits extrapolation, since a scaling model is unreliable far beyond the runs behind it. */
#define MOST_GROWTH 2
#define OPENMP_LIBRARIES "lib@(gomp|omp|iomp5)[.-]*"

struct parallelism {
	double ranks, threads;
	double cpus; /* that a rank keeps busy, if that is more than its threads */
	bool uses_all_cpus;
};

static bool used_openmp(const struct earlier_run *past)
{
	array_each (object, &past->fingerprint->cpu.objects)
		if (!fnmatch(OPENMP_LIBRARIES, basename(object->path ?: ""), FNM_EXTMATCH))
			return true;
	return false;
}

static bool is_comparable(const struct earlier_run *past, const struct earlier_run *baseline)
{
	return past->is_complete && baseline->is_complete && !past->was_badly_bound &&
	       !strcmp(past->partition, baseline->partition) &&
	       history_have_same_image(past, baseline);
}

/* The runs with the baseline's threads and partition. Empty unless their rank counts differ. */
static scaling_points scaling_runs(const struct plan_candidate *on)
{
	scaling_points points = {0};
	bool is_varied = false;

	array_each (past, &on->request->history->runs) {
		if (!is_comparable(past, on->baseline) || past->threads != on->baseline->threads ||
		    !(past->wall_s > 0))
			continue;
		array_push(&points, {past->ranks, 1, past->wall_s});
		is_varied |= past->ranks != on->baseline->ranks;
	}
	if (!is_varied)
		array_free(&points);
	return points;
}

static bool follow_scaling(const struct plan_candidate *on, struct parallelism *chosen,
			   struct plan_notes *notes)
{
	scaling_points points = scaling_runs(on);
	struct scaling_prediction fit;

	schema_init(scaling_prediction_schema(), &fit);
	if (points.count)
		scaling_predict(&points, (struct scaling_point){NAN, NAN, NAN}, WANTED_EFFICIENCY,
				&fit, &(struct error){0});

	double per_node = fmax(floor(on->target->cores / chosen->threads), 1);
	double ranks = fmin(fmin(fit.most_ranks, MOST_GROWTH * fit.most_ranks_seen),
			    per_node * on->target->nodes);

	array_free(&points);
	if (isnan(fit.runs))
		return false;
	chosen->ranks = ranks > per_node ? per_node * floor(ranks / per_node) : ranks;
	plan_set_reason(notes, Ranks, "%.0f, which %.0f runs suggest keeps an efficiency of %s",
			chosen->ranks, fit.runs, SHARE_TEXT(WANTED_EFFICIENCY));
	return true;
}

/* Once the same CPUs have been split into ranks in several ways, the run times decide. */
static bool follow_fastest_split(const struct plan_candidate *on, struct parallelism *chosen,
				 struct plan_notes *notes)
{
	const struct earlier_run *baseline = on->baseline, *best = baseline;
	bool is_varied = false;

	array_each (past, &on->request->history->runs) {
		if (!is_comparable(past, baseline) ||
		    past->ranks * past->threads != baseline->ranks * baseline->threads)
			continue;
		is_varied |= past->ranks != baseline->ranks;
		best = past->wall_s < best->wall_s ? past : best;
	}
	if (!is_varied)
		return false;
	*chosen = (struct parallelism){best->ranks, .threads = best->threads};
	plan_set_reason(notes, Ranks, "%.0f with %.0f thread%s each, the fastest split so far (%s)",
			best->ranks, best->threads, PLURAL(best->threads), best->name);
	return true;
}

static bool trade_ranks_and_threads(const struct plan_candidate *on, struct parallelism *chosen,
				    struct plan_notes *notes)
{
	const struct fingerprint *seen = on->baseline->fingerprint;

	if (follow_fastest_split(on, chosen, notes))
		return true;
	if (seen->budget[PART_SYNCHRONIZATION] > MUCH_WAITING && !fmod(chosen->threads, 2)) {
		*chosen = (struct parallelism){chosen->ranks * 2, .threads = chosen->threads / 2};
		plan_set_reason(
			notes, Ranks,
			"%.0f with half the threads, since threads spent %s of %s waiting for "
			"each other",
			chosen->ranks, SHARE_TEXT(seen->budget[PART_SYNCHRONIZATION]),
			on->baseline->name);
		return true;
	}
	if (!(seen->mpi.time_share > MUCH_WAITING) || !used_openmp(on->baseline) ||
	    fmod(chosen->ranks, 2) || chosen->threads * 2 > on->target->cores)
		return false;
	*chosen = (struct parallelism){chosen->ranks / 2, .threads = chosen->threads * 2};
	plan_set_reason(notes, Ranks,
			"%.0f with twice the threads, since %s uses OpenMP and spent %s in MPI",
			chosen->ranks, on->baseline->name, SHARE_TEXT(seen->mpi.time_share));
	return true;
}

static void learn_ranks(const struct plan_candidate *on, struct parallelism *chosen,
			struct plan_notes *notes)
{
	double efficiency = on->baseline->fingerprint->mpi.parallel_efficiency;

	*chosen = (struct parallelism){
		on->baseline->ranks,
		.threads = either(on->job->resources.threads, on->baseline->threads)};
	plan_set_reason(notes, Ranks, "%.0f, as in %s", chosen->ranks, on->baseline->name);
	/* Its ranks waited because of bad binding, which says nothing about how many to use. */
	if (on->baseline->was_badly_bound)
		return;
	if ((isnan(on->job->resources.threads) && trade_ranks_and_threads(on, chosen, notes)) ||
	    follow_scaling(on, chosen, notes))
		return;
	if (efficiency < POOR_EFFICIENCY && chosen->ranks > 1 &&
	    !on->baseline->run.record.is_reduced.is_true) {
		chosen->ranks = ceil(chosen->ranks / 2);
		plan_set_reason(notes, Ranks,
				"%.0f, since twice as many reached an efficiency of only %s in %s",
				chosen->ranks, SHARE_TEXT(efficiency), on->baseline->name);
	}
}

/* If each worker process starts OMP_NUM_THREADS threads, raising it would multiply the total. */
static void divide_among_workers(const struct plan_candidate *on, struct parallelism *chosen,
				 struct plan_notes *notes, double most)
{
	const struct earlier_run *baseline = on->baseline;
	const struct fingerprint_finding *crowding =
		fingerprint_find(baseline->fingerprint, "oversubscription");
	const char *program = baseline->fingerprint->program;

	/* GROMACS without MPI would fill the cores with thread-MPI ranks instead, which is slower.
	 */
	if (text_is_in(program, NAME_LIST("gmx", "gmx_d", "mdrun"))) {
		chosen->threads = chosen->cpus = fmin(baseline->threads, most);
		plan_set_reason(notes, Threads,
				"%.0f, as in %s, since only -nt limits mdrun's threads",
				chosen->threads, baseline->name);
		return;
	}
	/* Its threads only spun, so it needs fewer of them and no more CPUs. */
	if (crowding && remedy_is_offered(crowding))
		most = fmin(most, fmax(floor(baseline->run.record.cpus / baseline->ranks), 1));
	chosen->cpus = fmin(baseline->usable_threads, most);
	chosen->threads =
		fmax(floor(chosen->cpus * baseline->threads / baseline->usable_threads), 1);
	plan_set_reason(notes, Threads,
			"%.0f, since %s had %.0f runnable threads with OMP_NUM_THREADS=%.0f",
			chosen->threads, baseline->name, baseline->usable_threads,
			baseline->threads);
}

static void learn_threads(const struct plan_candidate *on, struct parallelism *chosen,
			  struct plan_notes *notes)
{
	const struct earlier_run *baseline = on->baseline;
	double most = fmin(on->target->cores, on->job->resources.cpus_per_rank);
	bool has_mpi = job_has_mpi(on->job);

	if (history_has_extra_threads(baseline)) {
		divide_among_workers(on, chosen, notes, most);
		return;
	}
	/* An MPI job never gets more threads per rank, which would oversubscribe the nodes. */
	chosen->threads =
		fmin(fmin(baseline->usable_threads, most), has_mpi ? baseline->threads : NAN);
	/* Leave the count free after a pilot, which may have ended before any parallel phase. */
	chosen->uses_all_cpus = !has_mpi && chosen->threads == 1 && !baseline->is_complete &&
				!on->request->stage.role && on->request->purpose == PURPOSE_JOB &&
				isnan(on->job->resources.cpus_per_rank);
	plan_set_reason(notes, Threads, "%.0f, as many as %s could use%s", chosen->threads,
			baseline->name,
			chosen->uses_all_cpus
				? "; that run was partial, so OpenMP gets every CPU that it may use"
				: "");
}

static void guess_threads(const struct plan_candidate *on, struct parallelism *chosen,
			  struct plan_notes *notes)
{
	bool has_node = !has_queue(on->scheduler) || on->request->purpose == PURPOSE_PILOT ||
			on->request->stage.role == STAGE_FIRST,
	     has_mpi = job_has_mpi(on->job);
	double asked = has_mpi ? on->job->resources.cpus_per_rank
			       : either(on->job->resources.ranks_per_node *
						either(on->job->resources.cpus_per_rank, 1),
					on->job->resources.cpus_per_rank);

	chosen->threads = either(asked, has_node && !has_mpi ? either(on->target->cores, 1) : 1);
	chosen->uses_all_cpus = isnan(asked) && !has_mpi && !has_node &&
				on->request->purpose == PURPOSE_JOB &&
				on->scheduler == &slurm_scheduler;
	if (asked > 0)
		plan_set_reason(notes, Threads, "%.0f, one for each CPU that the job asks for",
				asked);
	else if (!has_mpi)
		plan_set_reason(
			notes, Threads, "%s",
			has_node ? "one for each core, until a run shows what the job can use"
			: chosen->uses_all_cpus
				? "as under plain srun, on 1 core, since the job has not been "
				  "measured; --pilot does that"
				: "1, since the job has not been measured; --pilot does that");
}

/* NAN unless every step with MPI sets its own. */
static double ranks_of_steps(const struct plan_candidate *on)
{
	double most = NAN;

	array_each (step, &on->job->steps) {
		if (step->mpi.is_true && isnan(step->ranks))
			return NAN;
		most = fmax(most, step->ranks);
	}
	return most;
}

static struct parallelism choose_parallelism(const struct plan_candidate *on,
					     struct plan_notes *notes)
{
	bool has_mpi = job_has_mpi(on->job), has_tasks = on->job->resources.ranks_per_node > 0;
	struct parallelism chosen = {has_mpi ? either(on->job->resources.ranks,
						      on->job->resources.ranks_per_node *
							      either(on->job->resources.nodes, 1))
					     : 1,
				     .threads = on->job->resources.threads};

	chosen.ranks = either(ranks_of_steps(on), chosen.ranks);
	if (has_mpi && chosen.ranks > 0)
		plan_set_reason(notes, Ranks, "%.0f, as requested", chosen.ranks);
	if (chosen.threads > 0)
		plan_set_reason(notes, Threads, "%.0f, as requested", chosen.threads);
	if (isnan(chosen.ranks) && isnan(on->job->resources.nodes) && on->baseline)
		learn_ranks(on, &chosen, notes);
	if (isnan(chosen.threads))
		(on->baseline && (has_mpi || !has_tasks) ? learn_threads
							 : guess_threads)(on, &chosen, notes);
	if (isnan(chosen.ranks)) {
		chosen.ranks = either(on->job->resources.nodes, 1) *
			       fmax(floor(on->target->cores / chosen.threads), 1);
		plan_set_reason(notes, Ranks, "%.0f, %s", chosen.ranks,
				on->target->cores > 0
					? "to fill whole nodes"
					: "one for each node, since no site file gives its cores");
	}
	if (!has_mpi && on->job->resources.ranks > 1)
		text_list_printf(&notes->warnings,
				 "the job asks for %.0f ranks, but no step has `mpi: true`",
				 on->job->resources.ranks);
	return chosen;
}

static int divide_up(int whole, int parts)
{
	return (whole + parts - 1) / parts;
}

static void allocate(const struct plan_candidate *on, struct plan_layout *layout, double busy_cpus)
{
	int ranks = 1, rank_threads = 1, threads = 1;

	array_each (step, &on->job->steps) {
		ranks = MAX(ranks, layout_step_ranks(layout, step));
		threads = MAX(threads, layout_step_threads(layout, step));
		rank_threads = step->mpi.is_true
				       ? MAX(rank_threads, layout_step_threads(layout, step))
				       : rank_threads;
	}

	double per_node = either(
		on->job->resources.ranks_per_node,
		floor(on->target->cores / either(on->job->resources.cpus_per_rank, rank_threads)));

	layout->scheduler_places_ranks =
		isnan(per_node) && isnan(on->job->resources.nodes) && ranks > 1;
	layout->nodes = has_queue(on->scheduler) ? either(on->job->resources.nodes,
							  divide_up(ranks, fmax(per_node, 1)))
						 : 1;
	layout->tasks_per_node =
		either(on->job->resources.ranks_per_node, divide_up(ranks, layout->nodes));
	/* A rank gets CPUs for its extra threads only if its node has them to spare. */
	busy_cpus = fmin(busy_cpus, either(floor(on->target->cores / layout->tasks_per_node),
					   ranks > 1 ? 1 : NAN));
	layout->cpus_per_task = either(
		on->job->resources.cpus_per_rank,
		fmax(MAX(rank_threads, divide_up(threads, layout->tasks_per_node)), busy_cpus));
}

/* Returns whether every thread has a core. */
static bool check_capacity(const struct plan_candidate *on, const struct plan_layout *layout,
			   struct plan_notes *notes)
{
	const struct target *target = on->target;
	double node_cpus = layout_node_cpus(layout), cpus = node_cpus * layout->nodes;

	if (!layout->scheduler_places_ranks &&
	    plan_note_excess(notes, layout->nodes, target->nodes))
		text_list_printf(&notes->unmet, "the job needs %d nodes, and %s has %.0f",
				 layout->nodes, target->name, target->nodes);
	if (on->job->resources.nodes > layout->nodes)
		text_list_printf(&notes->warnings,
				 "the job asks for %.0f nodes, but runs only on this machine",
				 on->job->resources.nodes);
	if (plan_note_excess(notes, node_cpus, target->cpus))
		text_list_printf(&notes->unmet,
				 "the job needs %.0f CPUs on a node, and %s has %.0f", node_cpus,
				 target->name, target->cpus);
	array_each (step, &on->job->steps) {
		int ranks = layout_step_ranks(layout, step),
		    threads = layout_step_threads(layout, step);

		if ((double)ranks * threads <= cpus)
			continue;
		text_list_printf(
			&notes->warnings,
			"step %zu has %d rank%s of %d thread%s, but the job asks for only %.0f "
			"CPU%s, which they will share",
			(size_t)(step - on->job->steps.items) + 1, ranks, PLURAL(ranks), threads,
			PLURAL(threads), cpus, PLURAL(cpus));
		return false;
	}
	return !(node_cpus > target->cores);
}

struct plan_layout choose_layout(const struct plan_candidate *on, struct plan_notes *notes)
{
	struct parallelism chosen = choose_parallelism(on, notes);
	struct plan_layout layout = {.ranks = chosen.ranks,
				     .threads = chosen.threads,
				     .uses_all_cpus = chosen.uses_all_cpus};

	allocate(on, &layout, chosen.cpus);
	layout.is_oversubscribed = !check_capacity(on, &layout, notes);
	return layout;
}
