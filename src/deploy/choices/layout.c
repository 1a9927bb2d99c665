/* Ranks and threads, and the nodes that they take. */
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/units.h"
#include "deploy/choices/parts.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"
#include "plan/scaling.h"

#define WANTED_EFFICIENCY 0.7
#define POOR_EFFICIENCY 0.5
/* Of the time, in messages or at barriers. */
#define MUCH_WAITING 0.25
/* A fit says little far beyond its runs. */
#define MOST_GROWTH 2
#define OPENMP_LIBRARIES "lib@(gomp|omp|iomp5)[.-]*"

#define STATED(key) json_number_at(plan->job->root, "resources." key)
#define SEEN(key) json_number_at(plan->base->fingerprint, key)

struct shape {
	double ranks, threads;
	double cpus; /* that a rank keeps busy, where its threads do not tell */
	bool is_open;
};

static bool used_openmp(const struct earlier_run *past)
{
	each_item (object, json_at(past->fingerprint, "cpu.objects"))
		if (!fnmatch(OPENMP_LIBRARIES, basename(json_text_at(object, "path") ?: ""),
			     FNM_EXTMATCH))
			return true;
	return false;
}

static bool is_comparable(const struct earlier_run *past, const struct earlier_run *base)
{
	return past->is_whole && base->is_whole && !past->was_hampered &&
	       !strcmp(past->partition, base->partition) &&
	       json_equal(json_object_get(past->run.record, "image"),
			  json_object_get(base->run.record, "image"));
}

/* Of the base's own threads and partition. Empty unless they have several numbers of ranks. */
static scaling_points scaling_runs(const struct plan *plan)
{
	scaling_points points = {0};
	bool is_varied = false;

	array_each (past, &plan->history->runs) {
		if (!is_comparable(past, plan->base) || past->threads != plan->base->threads ||
		    !(past->wall_s > 0))
			continue;
		array_push(&points, {past->ranks, 1, past->wall_s});
		is_varied |= past->ranks != plan->base->ranks;
	}
	if (!is_varied)
		array_free(&points);
	return points;
}

static bool follow_scaling(struct plan *plan, struct shape *shape)
{
	scaling_points points = scaling_runs(plan);
	struct scaling_prediction fit;

	schema_init(scaling_prediction_schema(), &fit);
	if (points.count)
		scaling_predict(&points, (struct scaling_point){NAN, NAN, NAN}, WANTED_EFFICIENCY,
				&fit, &(struct error){0});

	double each = fmax(floor(plan->target->cores / shape->threads), 1);
	double ranks = fmin(fmin(fit.most_ranks, MOST_GROWTH * fit.most_ranks_seen),
			    each * plan->target->nodes);

	array_free(&points);
	if (isnan(fit.runs))
		return false;
	shape->ranks = ranks > each ? each * floor(ranks / each) : ranks;
	plan_explain(plan, "Ranks", "%.0f, which by %.0f runs keeps an efficiency of %s",
		     shape->ranks, fit.runs, SHARE_TEXT(WANTED_EFFICIENCY));
	return true;
}

/* Once the same CPUs have been divided in several ways, the times decide. */
static bool follow_best_division(struct plan *plan, struct shape *shape)
{
	const struct earlier_run *base = plan->base, *best = base;
	bool is_varied = false;

	array_each (past, &plan->history->runs) {
		if (!is_comparable(past, base) ||
		    past->ranks * past->threads != base->ranks * base->threads)
			continue;
		is_varied |= past->ranks != base->ranks;
		best = past->wall_s < best->wall_s ? past : best;
	}
	if (!is_varied)
		return false;
	*shape = (struct shape){best->ranks, .threads = best->threads};
	plan_explain(plan, "Ranks",
		     "%.0f with %.0f thread%s each, the quickest way that was tried (%s)",
		     best->ranks, best->threads, PLURAL(best->threads), best->name);
	return true;
}

static bool trade_ranks_and_threads(struct plan *plan, struct shape *shape)
{
	if (follow_best_division(plan, shape))
		return true;
	if (SEEN("budget.synchronization") > MUCH_WAITING && !fmod(shape->threads, 2)) {
		*shape = (struct shape){shape->ranks * 2, .threads = shape->threads / 2};
		plan_explain(plan, "Ranks",
			     "%.0f with half the threads, since threads spent %s of %s waiting for "
			     "each other",
			     shape->ranks, SHARE_TEXT(SEEN("budget.synchronization")),
			     plan->base->name);
		return true;
	}
	if (!(SEEN("mpi.time_share") > MUCH_WAITING) || !used_openmp(plan->base) ||
	    fmod(shape->ranks, 2) || shape->threads * 2 > plan->target->cores)
		return false;
	*shape = (struct shape){shape->ranks / 2, .threads = shape->threads * 2};
	plan_explain(plan, "Ranks",
		     "%.0f with twice the threads, since %s uses OpenMP and spent %s in MPI",
		     shape->ranks, plan->base->name, SHARE_TEXT(SEEN("mpi.time_share")));
	return true;
}

static void learn_ranks(struct plan *plan, struct shape *shape)
{
	double efficiency = SEEN("mpi.parallel_efficiency");

	*shape = (struct shape){plan->base->ranks,
				.threads = either(STATED("threads"), plan->base->threads)};
	/* Its ranks waited for those that had no CPU, which says nothing of their number. */
	if (plan->base->was_hampered) {
		plan_explain(plan, "Ranks", "%.0f, as in %s", shape->ranks, plan->base->name);
		return;
	}
	if ((isnan(STATED("threads")) && trade_ranks_and_threads(plan, shape)) ||
	    follow_scaling(plan, shape))
		return;
	if (efficiency < POOR_EFFICIENCY && shape->ranks > 1 &&
	    !document_flag(plan->base->run.record, "is_reduced")) {
		shape->ranks = ceil(shape->ranks / 2);
		plan_explain(plan, "Ranks",
			     "%.0f, since twice as many reached an efficiency of only %s in %s",
			     shape->ranks, SHARE_TEXT(efficiency), plan->base->name);
	} else {
		plan_explain(plan, "Ranks", "%.0f, as in %s", shape->ranks, plan->base->name);
	}
}

/* Processes that each start as many threads as they are told would multiply from run to run. */
static void divide_among_workers(struct plan *plan, struct shape *shape, double most)
{
	const struct earlier_run *base = plan->base;

	shape->cpus = fmin(base->usable_threads, most);
	shape->threads = fmax(floor(shape->cpus * base->threads / base->usable_threads), 1);
	plan_explain(plan, "Threads",
		     "%.0f, since %s had %.0f ready to run when it was told to start %.0f",
		     shape->threads, base->name, base->usable_threads, base->threads);
}

static void learn_threads(struct plan *plan, struct shape *shape)
{
	const struct earlier_run *base = plan->base;
	double most = fmin(plan->target->cores, STATED("cpus_per_rank"));
	bool has_mpi = job_file_has_mpi(plan->job->root);

	if (history_outnumbers_threads(base)) {
		divide_among_workers(plan, shape, most);
		return;
	}
	/* Ranks that were given more threads would crowd the nodes that they had. */
	shape->threads = fmin(fmin(base->usable_threads, most), has_mpi ? base->threads : NAN);
	/* A pilot may have ended before the job's first parallel phase. */
	shape->is_open = !has_mpi && shape->threads == 1 && !base->is_whole && !plan->stage.role &&
			 plan->purpose == PURPOSE_JOB && isnan(STATED("cpus_per_rank"));
	plan_explain(
		plan, "Threads", "%.0f, as many as %s could use%s", shape->threads, base->name,
		shape->is_open
			? "; that was not the whole job, so OpenMP gets every CPU it may run on"
			: "");
}

static void first_threads(struct plan *plan, struct shape *shape)
{
	bool has_node = !plan->scheduler->write_directives || plan->purpose == PURPOSE_PILOT ||
			plan->stage.role == STAGE_FIRST,
	     has_mpi = job_file_has_mpi(plan->job->root);
	double asked =
		has_mpi ? STATED("cpus_per_rank")
			: either(STATED("ranks_per_node") * either(STATED("cpus_per_rank"), 1),
				 STATED("cpus_per_rank"));

	shape->threads = either(asked, has_node && !has_mpi ? either(plan->target->cores, 1) : 1);
	shape->is_open = isnan(asked) && !has_mpi && !has_node && plan->purpose == PURPOSE_JOB &&
			 plan->scheduler == &slurm_scheduler;
	if (asked > 0)
		plan_explain(plan, "Threads", "%.0f, one for each CPU that the job asks for",
			     asked);
	else if (!has_mpi)
		plan_explain(
			plan, "Threads", "%s",
			has_node ? "one for each core, until a run shows what the job can use"
			: shape->is_open
				? "as under plain srun, on 1 core, since nothing tells what the "
				  "job can use; --pilot finds out"
				: "1, since nothing tells what the job can use; --pilot finds out");
}

/* NAN unless every step with MPI states its own. */
static double ranks_of_steps(const struct plan *plan)
{
	double most = NAN;

	each_item (step, json_at(plan->job->root, "steps")) {
		if (document_flag(step, "mpi") && !json_at(step, "ranks"))
			return NAN;
		most = fmax(most, json_number_at(step, "ranks"));
	}
	return most;
}

static struct shape choose_shape(struct plan *plan)
{
	bool has_mpi = job_file_has_mpi(plan->job->root), has_slots = STATED("ranks_per_node") > 0;
	struct shape shape = {has_mpi ? either(STATED("ranks"), STATED("ranks_per_node") *
									either(STATED("nodes"), 1))
				      : 1,
			      .threads = STATED("threads")};

	shape.ranks = either(ranks_of_steps(plan), shape.ranks);
	if (has_mpi && shape.ranks > 0)
		plan_explain(plan, "Ranks", "%.0f, as stated", shape.ranks);
	if (shape.threads > 0)
		plan_explain(plan, "Threads", "%.0f, as stated", shape.threads);
	if (isnan(shape.ranks) && isnan(STATED("nodes")) && plan->base)
		learn_ranks(plan, &shape);
	if (isnan(shape.threads))
		(plan->base && (has_mpi || !has_slots) ? learn_threads : first_threads)(plan,
											&shape);
	if (isnan(shape.ranks)) {
		shape.ranks = either(STATED("nodes"), 1) *
			      fmax(floor(plan->target->cores / shape.threads), 1);
		plan_explain(plan, "Ranks", "%.0f, %s", shape.ranks,
			     plan->target->cores > 0
				     ? "to fill whole nodes"
				     : "one for each node, since no site file tells its cores");
	}
	if (!has_mpi && STATED("ranks") > 1)
		plan_note(plan->warnings,
			  "the job asks for %.0f ranks, but no step has `mpi: true`",
			  STATED("ranks"));
	return shape;
}

int plan_step_ranks(const struct plan *plan, const json_t *step)
{
	return document_flag(step, "mpi")
		       ? either(json_number_at(step, "ranks"), plan->layout.ranks)
		       : 1;
}

int plan_step_threads(const struct plan *plan, const json_t *step)
{
	return either(json_number_at(step, "threads"), plan->layout.threads);
}

bool plan_leaves_threads_open(const struct plan *plan, const json_t *step)
{
	return plan->layout.has_open_threads && !json_at(step, "threads");
}

static int share_out(int whole, int parts)
{
	return (whole + parts - 1) / parts;
}

static void allocate(struct plan *plan, double busy_cpus)
{
	struct layout *layout = &plan->layout;
	int ranks = 1, rank_threads = 1, threads = 1;

	each_item (step, json_at(plan->job->root, "steps")) {
		ranks = MAX(ranks, plan_step_ranks(plan, step));
		threads = MAX(threads, plan_step_threads(plan, step));
		rank_threads = document_flag(step, "mpi")
				       ? MAX(rank_threads, plan_step_threads(plan, step))
				       : rank_threads;
	}

	double each =
		either(STATED("ranks_per_node"),
		       floor(plan->target->cores / either(STATED("cpus_per_rank"), rank_threads)));

	layout->is_loose = isnan(each) && isnan(STATED("nodes")) && ranks > 1;
	layout->nodes = plan->scheduler->write_directives
				? either(STATED("nodes"), share_out(ranks, fmax(each, 1)))
				: 1;
	layout->slots = either(STATED("ranks_per_node"), share_out(ranks, layout->nodes));
	/* More CPUs for a rank's own threads come only from what its nodes have to spare. */
	busy_cpus = fmin(busy_cpus,
			 either(floor(plan->target->cores / layout->slots), ranks > 1 ? 1 : NAN));
	layout->slot_cpus =
		either(STATED("cpus_per_rank"),
		       fmax(MAX(rank_threads, share_out(threads, layout->slots)), busy_cpus));
}

/* Returns whether every thread has a CPU. */
static bool check_room(struct plan *plan)
{
	const struct layout *layout = &plan->layout;
	const struct target *target = plan->target;
	double node_cpus = (double)layout->slots * layout->slot_cpus,
	       cpus = node_cpus * layout->nodes;

	if (layout->nodes > target->nodes && !layout->is_loose)
		plan_note(plan->lacks, "the job needs %d nodes, and %s has %.0f", layout->nodes,
			  target->name, target->nodes);
	if (STATED("nodes") > layout->nodes)
		plan_note(plan->warnings,
			  "the job asks for %.0f nodes, and runs on this machine alone",
			  STATED("nodes"));
	if (node_cpus > target->cpus)
		plan_note(plan->lacks, "the job needs %.0f CPUs on a node, and %s has %.0f",
			  node_cpus, target->name, target->cpus);
	each_item (step, json_at(plan->job->root, "steps")) {
		int ranks = plan_step_ranks(plan, step), threads = plan_step_threads(plan, step);

		if ((double)ranks * threads <= cpus)
			continue;
		plan_note(plan->warnings,
			  "step %zu has %d rank%s of %d thread%s, but the job asks for only %.0f "
			  "CPU%s, which they will share",
			  step_index + 1, ranks, PLURAL(ranks), threads, PLURAL(threads), cpus,
			  PLURAL(cpus));
		return false;
	}
	return !(node_cpus > target->cores);
}

void choose_layout(struct plan *plan)
{
	struct shape shape = choose_shape(plan);

	plan->layout = (struct layout){
		.ranks = shape.ranks, .threads = shape.threads, .has_open_threads = shape.is_open};
	allocate(plan, shape.cpus);
	choose_binding(plan, check_room(plan));
}
