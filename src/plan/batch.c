/* List scheduling: the longest job goes first, to the target that scores best for the goal. */
#include "plan/batch.h"

#include <string.h>
#include <sys/param.h>

#define UNPLACED SIZE_MAX
/* Each attempt to meet a cost limit or a deadline gives it four times the weight. */
#define MOST_TRIES 8
#define MOST_NODES 1e6

struct assignment {
	size_t target;
	double start_s, wall_s;
};

struct job_length {
	double least_s;
	size_t job;
};

struct node_pool {
	double *free_s; /* when each node becomes free, in ascending order */
	size_t nodes;
};

struct list_scheduler {
	const struct predictor *predictor;
	size_t jobs, targets;
	float *times_s;	      /* for each job and target; NAN if the job cannot run there */
	bool uses_high_times; /* times_s holds the tops of the intervals */
	struct job_length *lengths;
	struct node_pool *pools; /* by target */
};

static void values_of(const struct list_scheduler *scheduler, size_t job, size_t target,
		      double start_s, double values[MEASURE_COUNT])
{
	const struct planned_run *run = &scheduler->predictor->runs.items[job];
	const struct target *row = &scheduler->predictor->targets.items[target];
	double wall_s = scheduler->times_s[job * scheduler->targets + target];

	values[MEASURE_TIME] = start_s + wall_s;
	values[MEASURE_ENERGY] = run_energy_j(run, row, wall_s);
	values[MEASURE_COST] = run_cost(run, row, wall_s);
}

static size_t nodes_of(const struct list_scheduler *scheduler, size_t job)
{
	return fmin(scheduler->predictor->runs.items[job].requirements.nodes, UINT32_MAX);
}

static void predict_all(struct list_scheduler *scheduler, const struct goal *goal)
{
	const struct predictor *predictor = scheduler->predictor;
	AUTO_FREE uint64_t *offered = alloc_zeroed(scheduler->targets, sizeof(*offered));
	struct error problem;

	for (size_t i = 0; i < scheduler->targets; i++)
		offered[i] =
			instruction_sets_offered(&predictor->sets, &predictor->targets.items[i]);
	for (size_t job = 0; job < scheduler->jobs; job++) {
		const struct planned_run *run = &predictor->runs.items[job];

		for (size_t i = 0; i < scheduler->targets; i++) {
			const struct target *target = &predictor->targets.items[i];
			bool fits = !requirements_unmet(&run->requirements, target, offered[i]) &&
				    !goal_lacks(goal, target) &&
				    nodes_of(scheduler, job) <= scheduler->pools[i].nodes &&
				    predictor_check_target(predictor, run, target, &problem);
			struct time_estimate estimate =
				fits ? predictor_estimate(predictor, run, target)
				     : (struct time_estimate){.wall_s = NAN};
			double wall_s = scheduler->uses_high_times ? time_estimate_high_s(&estimate)
								   : estimate.wall_s;

			scheduler->times_s[job * scheduler->targets + i] = wall_s;
		}
	}
}

static int compare_lengths(const void *a, const void *b)
{
	const struct job_length *first = a, *second = b;

	return ORDER(second->least_s, first->least_s) ?: ORDER(first->job, second->job);
}

static void order_longest_first(struct list_scheduler *scheduler)
{
	for (size_t job = 0; job < scheduler->jobs; job++) {
		scheduler->lengths[job] = (struct job_length){INFINITY, job};
		for (size_t i = 0; i < scheduler->targets; i++)
			scheduler->lengths[job].least_s =
				fmin(scheduler->lengths[job].least_s,
				     scheduler->times_s[job * scheduler->targets + i]);
	}
	qsort(scheduler->lengths, scheduler->jobs, sizeof(*scheduler->lengths), compare_lengths);
}

static double start_of(const struct list_scheduler *scheduler, size_t job, size_t target)
{
	return scheduler->pools[target].free_s[nodes_of(scheduler, job) - 1];
}

static struct assignment assign(struct list_scheduler *scheduler, size_t job, size_t target)
{
	if (target == UNPLACED)
		return (struct assignment){UNPLACED, NAN, NAN};

	struct node_pool *pool = &scheduler->pools[target];
	struct assignment assignment = {target, start_of(scheduler, job, target),
					scheduler->times_s[job * scheduler->targets + target]};
	size_t taken = nodes_of(scheduler, job), next = taken;
	double end_s = assignment.start_s + assignment.wall_s;

	for (; next < pool->nodes && pool->free_s[next] < end_s; next++)
		pool->free_s[next - taken] = pool->free_s[next];
	for (size_t i = next - taken; i < next; i++)
		pool->free_s[i] = end_s;
	return assignment;
}

/* A target that meets the deadline comes before any that does not. */
static size_t best_target(const struct list_scheduler *scheduler, size_t job,
			  const struct goal *goal)
{
	double best[MEASURE_COUNT] = {NAN, NAN, NAN}, values[MEASURE_COUNT];
	double least = INFINITY, least_end_s = INFINITY;
	size_t chosen = UNPLACED, soonest = UNPLACED;

	for (size_t i = 0; i < scheduler->targets; i++) {
		if (isnan(scheduler->times_s[job * scheduler->targets + i]))
			continue;
		values_of(scheduler, job, i, start_of(scheduler, job, i), values);
		soonest = values[MEASURE_TIME] < best[MEASURE_TIME] || soonest == UNPLACED
				  ? i
				  : soonest;
		goal_keep_best(best, values);
	}
	for (size_t i = 0; i < scheduler->targets; i++) {
		if (isnan(scheduler->times_s[job * scheduler->targets + i]))
			continue;
		values_of(scheduler, job, i, start_of(scheduler, job, i), values);

		double score = goal_score(goal, values, best);

		if (!(values[MEASURE_TIME] > goal->deadline_s) &&
		    (score < least || (score == least && values[MEASURE_TIME] < least_end_s))) {
			least = score;
			least_end_s = values[MEASURE_TIME];
			chosen = i;
		}
	}
	return chosen == UNPLACED ? soonest : chosen;
}

static size_t first_free_target(const struct list_scheduler *scheduler, size_t job)
{
	size_t chosen = UNPLACED;

	for (size_t i = 0; i < scheduler->targets; i++)
		if (!isnan(scheduler->times_s[job * scheduler->targets + i]) &&
		    (chosen == UNPLACED ||
		     start_of(scheduler, job, i) < start_of(scheduler, job, chosen)))
			chosen = i;
	return chosen;
}

enum schedule_policy {
	POLICY_FIRST_COME,
	POLICY_BEST,   /* for the goal */
	POLICY_REPLAY, /* each job keeps its earlier target and order */
};

static struct batch_totals schedule(struct list_scheduler *scheduler, enum schedule_policy policy,
				    const struct goal *goal, struct assignment *assignments)
{
	struct batch_totals totals = {0};
	size_t placed = 0;

	for (size_t i = 0; i < scheduler->targets; i++)
		memset(scheduler->pools[i].free_s, 0, scheduler->pools[i].nodes * sizeof(double));
	for (size_t i = 0; i < scheduler->jobs; i++) {
		size_t job = policy == POLICY_FIRST_COME ? i : scheduler->lengths[i].job;
		double values[MEASURE_COUNT];

		assignments[job] =
			assign(scheduler, job,
			       policy == POLICY_REPLAY ? assignments[job].target
			       : policy == POLICY_BEST ? best_target(scheduler, job, goal)
						       : first_free_target(scheduler, job));
		if (assignments[job].target == UNPLACED)
			continue;
		values_of(scheduler, job, assignments[job].target, assignments[job].start_s,
			  values);
		totals.makespan_s = MAX(totals.makespan_s, values[MEASURE_TIME]);
		totals.energy_j += values[MEASURE_ENERGY];
		totals.cost += values[MEASURE_COST];
		totals.mean_end_s += (values[MEASURE_TIME] - totals.mean_end_s) / ++placed;
	}
	return totals;
}

static struct batch_totals schedule_within_limits(struct list_scheduler *scheduler,
						  struct goal goal, struct assignment *assignments)
{
	struct batch_totals totals = schedule(scheduler, POLICY_BEST, &goal, assignments);
	double weight = (goal.weights[MEASURE_TIME] + goal.weights[MEASURE_ENERGY] +
			 goal.weights[MEASURE_COST]) /
			16;

	for (int try = 0; try < MOST_TRIES; try++) {
		bool is_too_costly = totals.cost > goal.cost_limit;

		if (is_too_costly == (totals.makespan_s > goal.deadline_s))
			break;
		weight *= 4;
		goal.weights[is_too_costly ? MEASURE_COST : MEASURE_TIME] += weight;
		totals = schedule(scheduler, POLICY_BEST, &goal, assignments);
	}
	return totals;
}

static char *why_unplaced(const struct predictor *predictor, const struct planned_run *run,
			  const struct goal *goal)
{
	const struct target *first = predictor->targets.items;
	AUTO_FREE char *unmet = requirements_explain(&run->requirements, first, &predictor->sets);
	const char *reason = unmet ?: goal_lacks(goal, first) ?: "it has too few nodes";
	struct error problem;

	if (!predictor_check_target(predictor, run, first, &problem))
		reason = problem.cause;
	return alloc_printf("no target fits; for example, %s is ruled out because %s", first->name,
			    reason);
}

static void list_jobs(struct scheduled_job_list *list, const struct list_scheduler *scheduler,
		      const struct goal *goal, const struct assignment *assignments)
{
	for (size_t job = 0; job < scheduler->jobs; job++) {
		const struct planned_run *run = &scheduler->predictor->runs.items[job];
		const struct assignment *assignment = &assignments[job];
		struct scheduled_job *row = schema_append(scheduled_job, list);

		row->name = alloc_string(run->job);
		row->id = alloc_string(run->id);
		row->start_s = assignment->start_s;
		row->wall_s = assignment->wall_s;
		row->is_lower_bound = flag_of(!run->is_finished);
		if (assignment->target == UNPLACED)
			row->ruled_out = why_unplaced(scheduler->predictor, run, goal);
		else
			row->target = alloc_string(
				scheduler->predictor->targets.items[assignment->target].name);
	}
}

static void add_warnings(struct result_note_list *notes, const struct list_scheduler *scheduler,
			 const struct goal *goal, const struct assignment *assignments)
{
	const struct predictor *predictor = scheduler->predictor;
	size_t unfinished = 0, undivided = 0, with_missing = 0;
	struct error problem;

	for (const struct target *target = predictor->targets.items;
	     target < predictor->targets.items + scheduler->targets; target++) {
		const char *reason =
			predictor_check_target(predictor, predictor->runs.items, target, &problem)
				? goal_lacks(goal, target)
				: problem.cause;

		if (reason)
			notes_add(notes, "left-out", "%s is ruled out: %s.", target->name, reason);
	}
	for (size_t job = 0; job < scheduler->jobs; job++) {
		const struct planned_run *run = &predictor->runs.items[job];

		unfinished += !run->is_finished;
		undivided += !run->path.is_divided;
		with_missing +=
			assignments[job].target != UNPLACED &&
			predictor_estimate(predictor, run,
					   &predictor->targets.items[assignments[job].target])
				.missing;
	}
	if (unfinished)
		notes_add(notes, "unfinished",
			  "%zu of the runs did not finish, and may take longer.", unfinished);
	if (undivided)
		notes_add(notes, "undivided",
			  "%zu of the runs had no time budget, so all of their CPU time is assumed "
			  "to be compute time.",
			  undivided);
	if (with_missing)
		notes_add(notes, "missing",
			  "For %zu of the runs, a target lacks a figure that affects the time. "
			  "`whorl predict` shows which.",
			  with_missing);
}

/* A pool keeps no more nodes than all the jobs together could use. */
static void open_pools(struct list_scheduler *scheduler)
{
	double wanted = 0;

	for (size_t job = 0; job < scheduler->jobs; job++)
		wanted += nodes_of(scheduler, job);
	for (size_t i = 0; i < scheduler->targets; i++) {
		struct node_pool *pool = &scheduler->pools[i];

		pool->nodes =
			fmin(fmin(either(scheduler->predictor->targets.items[i].nodes, 1), wanted),
			     MOST_NODES);
		pool->free_s = alloc_zeroed(pool->nodes, sizeof(double));
	}
}

struct batch_schedule place_batch(const struct predictor *predictor, const struct goal *goal)
{
	size_t jobs = predictor->runs.count, targets = predictor->offered;
	AUTO_FREE float *times_s = alloc_zeroed(jobs, targets * sizeof(*times_s));
	AUTO_FREE struct job_length *lengths = alloc_zeroed(jobs, sizeof(*lengths));
	AUTO_FREE struct node_pool *pools = alloc_zeroed(targets, sizeof(*pools));
	AUTO_FREE struct assignment *assignments = alloc_zeroed(jobs, sizeof(*assignments));
	AUTO_FREE struct assignment *first_come = alloc_zeroed(jobs, sizeof(*first_come));
	/* Planning by the most likely times would miss a tight limit half of the time. */
	bool has_limits = !isnan(goal->deadline_s) || !isnan(goal->cost_limit);
	struct list_scheduler scheduler = {predictor,  jobs,	targets, times_s,
					   has_limits, lengths, pools};
	struct batch_schedule out;

	schema_init(batch_schedule_schema(), &out);
	open_pools(&scheduler);
	predict_all(&scheduler, goal);
	order_longest_first(&scheduler);

	struct batch_totals high = schedule_within_limits(&scheduler, *goal, assignments);

	scheduler.uses_high_times = false;
	if (has_limits) {
		out.planned_high = high;
		predict_all(&scheduler, goal);
	}
	out.first_come = schedule(&scheduler, POLICY_FIRST_COME, NULL, first_come);
	out.planned = schedule(&scheduler, POLICY_REPLAY, NULL, assignments);
	out.within_limits =
		flag_of(!(high.makespan_s > goal->deadline_s) && !(high.cost > goal->cost_limit));
	array_each (run, &predictor->runs)
		out.within_limits.is_true &= !has_limits || run->is_finished;
	list_jobs(&out.jobs, &scheduler, goal, assignments);
	schema_start_list(&out.notes);
	add_warnings(&out.notes, &scheduler, goal, assignments);
	schema_normalize(batch_schedule_schema(), &out);
	for (size_t i = 0; i < targets; i++)
		free(pools[i].free_s);
	return out;
}
