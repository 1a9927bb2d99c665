/* List scheduling: the longest job first, each where it does the goal most good. */
#include "plan/batch.h"

#include <string.h>
#include <sys/param.h>

#define UNPLACED SIZE_MAX
/* Each try at meeting a budget or deadline gives it four times the weight. */
#define MOST_TRIES 8
#define MOST_NODES 1e6

struct assignment {
	size_t target;
	double start_s, wall_s;
};

struct schedule_totals {
	double of[MEASURE_COUNT]; /* the time is that of the last end */
	double mean_end_s;
};

struct job_length {
	double least_s;
	size_t job;
};

struct node_pool {
	double *free_s; /* when each node is, ascending */
	size_t nodes;
};

struct list_scheduler {
	const struct predictor *predictor;
	size_t jobs, targets;
	float *times_s;	      /* to plan by, for each job and target; NAN where the job cannot go */
	bool uses_high_times; /* those are the tops of the intervals */
	struct job_length *lengths;
	struct node_pool *pools; /* by target */
};

static void values_of(const struct list_scheduler *batch, size_t job, size_t target, double start_s,
		      double values[MEASURE_COUNT])
{
	const struct planned_run *run = &batch->predictor->runs.items[job];
	const struct target *machine = &batch->predictor->targets.items[target];
	double wall_s = batch->times_s[job * batch->targets + target];

	values[MEASURE_TIME] = start_s + wall_s;
	values[MEASURE_ENERGY] = run_energy_j(run, machine, wall_s);
	values[MEASURE_COST] = run_cost(run, machine, wall_s);
}

static size_t nodes_of(const struct list_scheduler *batch, size_t job)
{
	return fmin(batch->predictor->runs.items[job].requirements.nodes, UINT32_MAX);
}

static void predict_all(struct list_scheduler *batch, const struct goal *goal)
{
	const struct predictor *predictor = batch->predictor;
	AUTO_FREE uint64_t *offered = alloc_zeroed(batch->targets, sizeof(*offered));
	struct error problem;

	for (size_t i = 0; i < batch->targets; i++)
		offered[i] = isa_names_offered(&predictor->sets, &predictor->targets.items[i]);
	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &predictor->runs.items[job];

		for (size_t i = 0; i < batch->targets; i++) {
			const struct target *target = &predictor->targets.items[i];
			const double rates[MEASURE_COUNT] = {1, target->watts,
							     target->price_per_hour};
			bool fits = !requirements_unmet(&run->requirements, target, offered[i]) &&
				    !goal_lacks(goal, rates) &&
				    nodes_of(batch, job) <= batch->pools[i].nodes &&
				    predictor_check_target(predictor, run, target, &problem);
			struct time_estimate estimate =
				fits ? predictor_estimate(predictor, run, target, NULL)
				     : (struct time_estimate){.wall_s = NAN};
			double wall_s = batch->uses_high_times ? time_estimate_high_s(&estimate)
							       : estimate.wall_s;

			batch->times_s[job * batch->targets + i] = wall_s;
		}
	}
}

static int compare_lengths(const void *a, const void *b)
{
	const struct job_length *first = a, *second = b;

	return ORDER(second->least_s, first->least_s) ?: ORDER(first->job, second->job);
}

static void order_longest_first(struct list_scheduler *batch)
{
	for (size_t job = 0; job < batch->jobs; job++) {
		batch->lengths[job] = (struct job_length){INFINITY, job};
		for (size_t i = 0; i < batch->targets; i++)
			batch->lengths[job].least_s =
				fmin(batch->lengths[job].least_s,
				     batch->times_s[job * batch->targets + i]);
	}
	qsort(batch->lengths, batch->jobs, sizeof(*batch->lengths), compare_lengths);
}

static double start_of(const struct list_scheduler *batch, size_t job, size_t target)
{
	return batch->pools[target].free_s[nodes_of(batch, job) - 1];
}

static struct assignment assign(struct list_scheduler *batch, size_t job, size_t target)
{
	if (target == UNPLACED)
		return (struct assignment){UNPLACED, NAN, NAN};

	struct node_pool *pool = &batch->pools[target];
	struct assignment assignment = {target, start_of(batch, job, target),
					batch->times_s[job * batch->targets + target]};
	size_t taken = nodes_of(batch, job), next = taken;
	double end_s = assignment.start_s + assignment.wall_s;

	for (; next < pool->nodes && pool->free_s[next] < end_s; next++)
		pool->free_s[next - taken] = pool->free_s[next];
	for (size_t i = next - taken; i < next; i++)
		pool->free_s[i] = end_s;
	return assignment;
}

/* A target that keeps the deadline comes before any that does not. */
static size_t best_target(const struct list_scheduler *batch, size_t job, const struct goal *goal)
{
	double best[MEASURE_COUNT] = {NAN, NAN, NAN}, values[MEASURE_COUNT];
	double least = INFINITY, least_end_s = INFINITY;
	size_t chosen = UNPLACED, soonest = UNPLACED;

	for (size_t i = 0; i < batch->targets; i++) {
		if (isnan(batch->times_s[job * batch->targets + i]))
			continue;
		values_of(batch, job, i, start_of(batch, job, i), values);
		soonest = values[MEASURE_TIME] < best[MEASURE_TIME] || soonest == UNPLACED
				  ? i
				  : soonest;
		goal_keep_best(best, values);
	}
	for (size_t i = 0; i < batch->targets; i++) {
		if (isnan(batch->times_s[job * batch->targets + i]))
			continue;
		values_of(batch, job, i, start_of(batch, job, i), values);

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

static size_t first_free_target(const struct list_scheduler *batch, size_t job)
{
	size_t chosen = UNPLACED;

	for (size_t i = 0; i < batch->targets; i++)
		if (!isnan(batch->times_s[job * batch->targets + i]) &&
		    (chosen == UNPLACED || start_of(batch, job, i) < start_of(batch, job, chosen)))
			chosen = i;
	return chosen;
}

enum schedule_policy {
	POLICY_FIRST_COME,
	POLICY_BEST,   /* for the goal */
	POLICY_REPLAY, /* each job keeps its target and its turn */
};

static struct schedule_totals schedule(struct list_scheduler *batch, enum schedule_policy policy,
				       const struct goal *goal, struct assignment *assignments)
{
	struct schedule_totals totals = {0};
	size_t placed = 0;

	for (size_t i = 0; i < batch->targets; i++)
		memset(batch->pools[i].free_s, 0, batch->pools[i].nodes * sizeof(double));
	for (size_t i = 0; i < batch->jobs; i++) {
		size_t job = policy == POLICY_FIRST_COME ? i : batch->lengths[i].job;
		double values[MEASURE_COUNT];

		assignments[job] = assign(batch, job,
					  policy == POLICY_REPLAY ? assignments[job].target
					  : policy == POLICY_BEST ? best_target(batch, job, goal)
								  : first_free_target(batch, job));
		if (assignments[job].target == UNPLACED)
			continue;
		values_of(batch, job, assignments[job].target, assignments[job].start_s, values);
		totals.of[MEASURE_TIME] = MAX(totals.of[MEASURE_TIME], values[MEASURE_TIME]);
		totals.of[MEASURE_ENERGY] += values[MEASURE_ENERGY];
		totals.of[MEASURE_COST] += values[MEASURE_COST];
		totals.mean_end_s += (values[MEASURE_TIME] - totals.mean_end_s) / ++placed;
	}
	return totals;
}

static struct schedule_totals schedule_within_limits(struct list_scheduler *batch, struct goal goal,
						     struct assignment *assignments)
{
	struct schedule_totals totals = schedule(batch, POLICY_BEST, &goal, assignments);
	double weight = (goal.weights[MEASURE_TIME] + goal.weights[MEASURE_ENERGY] +
			 goal.weights[MEASURE_COST]) /
			16;

	for (int try = 0; try < MOST_TRIES; try++) {
		bool is_too_costly = totals.of[MEASURE_COST] > goal.cost_limit;

		if (is_too_costly == (totals.of[MEASURE_TIME] > goal.deadline_s))
			break;
		weight *= 4;
		goal.weights[is_too_costly ? MEASURE_COST : MEASURE_TIME] += weight;
		totals = schedule(batch, POLICY_BEST, &goal, assignments);
	}
	return totals;
}

static struct batch_totals batch_totals_of(struct schedule_totals totals)
{
	return (struct batch_totals){totals.of[MEASURE_TIME], totals.mean_end_s,
				     totals.of[MEASURE_COST], totals.of[MEASURE_ENERGY]};
}

static char *why_unplaced(const struct list_scheduler *batch, const struct planned_run *run,
			  const struct goal *goal)
{
	const struct target *first = batch->predictor->targets.items;
	AUTO_FREE char *reason =
		requirements_explain(&run->requirements, first, &batch->predictor->sets);
	const double rates[MEASURE_COUNT] = {1, first->watts, first->price_per_hour};
	struct error problem;

	if (!predictor_check_target(batch->predictor, run, first, &problem))
		return alloc_printf("no target fits; as for %s, %s", first->name, problem.cause);
	return alloc_printf("no target fits; as for %s, %s", first->name,
			    reason ?: goal_lacks(goal, rates) ?: "it has too few nodes");
}

static void list_jobs(struct scheduled_job_list *list, const struct list_scheduler *batch,
		      const struct goal *goal, const struct assignment *assignments)
{
	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &batch->predictor->runs.items[job];
		const struct assignment *assignment = &assignments[job];
		struct scheduled_job *row = schema_append(scheduled_job, list);

		row->name = alloc_string(run->job);
		row->id = alloc_string(run->id);
		row->start_s = assignment->start_s;
		row->wall_s = assignment->wall_s;
		row->is_lower_bound = flag_of(!run->is_finished);
		if (assignment->target == UNPLACED)
			row->ruled_out = why_unplaced(batch, run, goal);
		else
			row->target = alloc_string(
				batch->predictor->targets.items[assignment->target].name);
	}
}

static void add_warnings(struct result_note_list *notes, const struct list_scheduler *batch,
			 const struct goal *goal, const struct assignment *assignments)
{
	const struct predictor *predictor = batch->predictor;
	size_t unfinished = 0, undivided = 0, guessed = 0;
	struct error problem;

	for (const struct target *target = predictor->targets.items;
	     target < predictor->targets.items + batch->targets; target++) {
		const char *reason =
			predictor_check_target(predictor, predictor->runs.items, target, &problem)
				? goal_lacks(goal, (double[MEASURE_COUNT]){1, target->watts,
									   target->price_per_hour})
				: problem.cause;

		if (reason)
			notes_add(notes, "left-out", "Not %s: %s.", target->name, reason);
	}
	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &predictor->runs.items[job];

		unfinished += !run->is_finished;
		undivided += !run->path.is_divided;
		guessed +=
			assignments[job].target != UNPLACED &&
			predictor_estimate(predictor, run,
					   &predictor->targets.items[assignments[job].target], NULL)
				.missing;
	}
	if (unfinished)
		notes_add(notes, "unfinished",
			  "%zu of the runs did not finish, and may take longer.", unfinished);
	if (undivided)
		notes_add(notes, "undivided",
			  "For %zu of the runs there is no budget, so all CPU time is taken for "
			  "computing.",
			  undivided);
	if (guessed)
		notes_add(notes, "missing",
			  "For %zu of the runs a target lacks a figure that matters; `whorl "
			  "predict` names it.",
			  guessed);
}

/* No more nodes are kept than the jobs could take. */
static void open_pools(struct list_scheduler *batch)
{
	double wanted = 0;

	for (size_t job = 0; job < batch->jobs; job++)
		wanted += nodes_of(batch, job);
	for (size_t i = 0; i < batch->targets; i++) {
		struct node_pool *pool = &batch->pools[i];

		pool->nodes =
			fmin(fmin(either(batch->predictor->targets.items[i].nodes, 1), wanted),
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
	/* Half of the plans near a limit would miss it, were they made by the likeliest times. */
	bool has_limits = !isnan(goal->deadline_s) || !isnan(goal->cost_limit);
	struct list_scheduler batch = {predictor,  jobs,    targets, times_s,
				       has_limits, lengths, pools};

	open_pools(&batch);
	predict_all(&batch, goal);
	order_longest_first(&batch);

	struct schedule_totals high = schedule_within_limits(&batch, *goal, assignments);

	batch.uses_high_times = false;
	if (has_limits)
		predict_all(&batch, goal);

	struct schedule_totals plain = schedule(&batch, POLICY_FIRST_COME, NULL, first_come);
	struct schedule_totals planned = schedule(&batch, POLICY_REPLAY, NULL, assignments);
	bool is_within = !(high.of[MEASURE_TIME] > goal->deadline_s) &&
			 !(high.of[MEASURE_COST] > goal->cost_limit);

	array_each (run, &predictor->runs)
		is_within &= !has_limits || run->is_finished;

	struct batch_schedule out;

	schema_init(batch_schedule_schema(), &out);
	out.planned = batch_totals_of(planned);
	if (has_limits)
		out.planned_high = batch_totals_of(high);
	out.first_come = batch_totals_of(plain);
	out.within_limits = flag_of(is_within);
	list_jobs(&out.jobs, &batch, goal, assignments);
	schema_start_list(&out.notes);
	add_warnings(&out.notes, &batch, goal, assignments);
	schema_normalize(batch_schedule_schema(), &out);
	for (size_t i = 0; i < targets; i++)
		free(pools[i].free_s);
	return out;
}
