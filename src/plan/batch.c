/* List scheduling: the longest job first, each where it does the goal most good. */
#include <string.h>
#include <sys/param.h>

#include "plan/doubts.h"
#include "plan/place.h"

#define UNPLACED SIZE_MAX
/* Each try at meeting a budget or deadline gives it four times the weight. */
#define MOST_TRIES 8
#define MOST_NODES 1e6

struct booking {
	size_t target;
	double start_s, wall_s;
};

struct totals {
	double of[MEASURE_COUNT]; /* the time is that of the last end */
	double mean_end_s;
};

struct job_length {
	double least_s;
	size_t job;
};

struct queue {
	double *free_s; /* when each node is, ascending */
	size_t nodes;
};

struct batch {
	const struct outlook *outlook;
	size_t jobs, targets;
	float *times_s;	  /* to plan by, for each job and target; NAN where the job cannot go */
	bool is_cautious; /* those are the tops of the intervals */
	struct job_length *lengths;
	struct queue *queues; /* by target */
};

static void values_of(const struct batch *batch, size_t job, size_t target, double start_s,
		      double values[MEASURE_COUNT])
{
	const struct planned_run *run = &batch->outlook->runs.items[job];
	const struct target *machine = &batch->outlook->machines.items[target];
	double wall_s = batch->times_s[job * batch->targets + target];

	values[MEASURE_TIME] = start_s + wall_s;
	values[MEASURE_ENERGY] = run_energy_j(run, machine, wall_s);
	values[MEASURE_COST] = run_cost(run, machine, wall_s);
}

static size_t nodes_of(const struct batch *batch, size_t job)
{
	return fmin(batch->outlook->runs.items[job].needs.nodes, UINT32_MAX);
}

static void predict_all(struct batch *batch, const struct goal *goal)
{
	const struct outlook *outlook = batch->outlook;
	AUTO_FREE uint64_t *offered = alloc_zeroed(batch->targets, sizeof(*offered));
	struct error flaw;

	for (size_t i = 0; i < batch->targets; i++)
		offered[i] = set_names_offered(&outlook->sets, &outlook->machines.items[i]);
	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &outlook->runs.items[job];

		for (size_t i = 0; i < batch->targets; i++) {
			const struct target *target = &outlook->machines.items[i];
			const double rates[MEASURE_COUNT] = {1, target->watts,
							     target->price_per_hour};
			bool fits = !needs_obstacle(&run->needs, target, offered[i]) &&
				    !goal_lacks(goal, rates) &&
				    nodes_of(batch, job) <= batch->queues[i].nodes &&
				    outlook_can_judge(outlook, run, target, &flaw);
			struct prediction prediction =
				fits ? outlook_predict(outlook, run, target, NULL)
				     : (struct prediction){.wall_s = NAN};
			double wall_s = batch->is_cautious ? prediction_high_s(&prediction)
							   : prediction.wall_s;

			batch->times_s[job * batch->targets + i] = wall_s;
		}
	}
}

static int compare_lengths(const void *a, const void *b)
{
	const struct job_length *first = a, *second = b;

	return ORDER(second->least_s, first->least_s) ?: ORDER(first->job, second->job);
}

static void order_longest_first(struct batch *batch)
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

static double start_of(const struct batch *batch, size_t job, size_t target)
{
	return batch->queues[target].free_s[nodes_of(batch, job) - 1];
}

static struct booking book(struct batch *batch, size_t job, size_t target)
{
	if (target == UNPLACED)
		return (struct booking){UNPLACED, NAN, NAN};

	struct queue *queue = &batch->queues[target];
	struct booking booking = {target, start_of(batch, job, target),
				  batch->times_s[job * batch->targets + target]};
	size_t taken = nodes_of(batch, job), next = taken;
	double end_s = booking.start_s + booking.wall_s;

	for (; next < queue->nodes && queue->free_s[next] < end_s; next++)
		queue->free_s[next - taken] = queue->free_s[next];
	for (size_t i = next - taken; i < next; i++)
		queue->free_s[i] = end_s;
	return booking;
}

/* A target that keeps the deadline comes before any that does not. */
static size_t best_target(const struct batch *batch, size_t job, const struct goal *goal)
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

static size_t first_free_target(const struct batch *batch, size_t job)
{
	size_t chosen = UNPLACED;

	for (size_t i = 0; i < batch->targets; i++)
		if (!isnan(batch->times_s[job * batch->targets + i]) &&
		    (chosen == UNPLACED || start_of(batch, job, i) < start_of(batch, job, chosen)))
			chosen = i;
	return chosen;
}

enum policy {
	POLICY_FIRST_COME,
	POLICY_BEST,   /* for the goal */
	POLICY_BOOKED, /* each job keeps its target and its turn */
};

static struct totals schedule(struct batch *batch, enum policy policy, const struct goal *goal,
			      struct booking *bookings)
{
	struct totals totals = {0};
	size_t placed = 0;

	for (size_t i = 0; i < batch->targets; i++)
		memset(batch->queues[i].free_s, 0, batch->queues[i].nodes * sizeof(double));
	for (size_t i = 0; i < batch->jobs; i++) {
		size_t job = policy == POLICY_FIRST_COME ? i : batch->lengths[i].job;
		double values[MEASURE_COUNT];

		bookings[job] = book(batch, job,
				     policy == POLICY_BOOKED ? bookings[job].target
				     : policy == POLICY_BEST ? best_target(batch, job, goal)
							     : first_free_target(batch, job));
		if (bookings[job].target == UNPLACED)
			continue;
		values_of(batch, job, bookings[job].target, bookings[job].start_s, values);
		totals.of[MEASURE_TIME] = MAX(totals.of[MEASURE_TIME], values[MEASURE_TIME]);
		totals.of[MEASURE_ENERGY] += values[MEASURE_ENERGY];
		totals.of[MEASURE_COST] += values[MEASURE_COST];
		totals.mean_end_s += (values[MEASURE_TIME] - totals.mean_end_s) / ++placed;
	}
	return totals;
}

static struct totals schedule_within_limits(struct batch *batch, struct goal goal,
					    struct booking *bookings)
{
	struct totals totals = schedule(batch, POLICY_BEST, &goal, bookings);
	double weight = (goal.weights[MEASURE_TIME] + goal.weights[MEASURE_ENERGY] +
			 goal.weights[MEASURE_COST]) /
			16;

	for (int try = 0; try < MOST_TRIES; try++) {
		bool is_dear = totals.of[MEASURE_COST] > goal.budget;

		if (is_dear == (totals.of[MEASURE_TIME] > goal.deadline_s))
			break;
		weight *= 4;
		goal.weights[is_dear ? MEASURE_COST : MEASURE_TIME] += weight;
		totals = schedule(batch, POLICY_BEST, &goal, bookings);
	}
	return totals;
}

static json_t *describe_totals(const struct totals *totals)
{
	return json_pack("{s:o, s:o, s:o, s:o}", "makespan_s",
			 json_figure(totals->of[MEASURE_TIME]), "mean_end_s",
			 json_figure(totals->mean_end_s), "cost",
			 json_figure(totals->of[MEASURE_COST]), "energy_j",
			 json_figure(totals->of[MEASURE_ENERGY]));
}

static char *why_unplaced(const struct batch *batch, const struct planned_run *run,
			  const struct goal *goal)
{
	const struct target *first = batch->outlook->machines.items;
	AUTO_FREE char *reason = needs_explain(&run->needs, first, &batch->outlook->sets);
	const double rates[MEASURE_COUNT] = {1, first->watts, first->price_per_hour};
	struct error flaw;

	if (!outlook_can_judge(batch->outlook, run, first, &flaw))
		return alloc_printf("no target fits; as for %s, %s", first->name, flaw.cause);
	return alloc_printf("no target fits; as for %s, %s", first->name,
			    reason ?: goal_lacks(goal, rates) ?: "it has too few nodes");
}

static json_t *describe_bookings(const struct batch *batch, const struct goal *goal,
				 const struct booking *bookings)
{
	json_t *list = json_array();

	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &batch->outlook->runs.items[job];
		const struct booking *booking = &bookings[job];
		bool is_placed = booking->target != UNPLACED;
		AUTO_FREE char *reason = is_placed ? NULL : why_unplaced(batch, run, goal);

		json_array_append_new(
			list, json_pack("{s:o, s:o, s:o, s:o, s:o, s:b, s:o}", "name",
					json_text(run->job), "id", json_text(run->id), "target",
					json_text(is_placed ? batch->outlook->machines
								      .items[booking->target]
								      .name
							    : NULL),
					"start_s", json_figure(booking->start_s), "wall_s",
					json_figure(booking->wall_s), "is_lower_bound",
					!run->is_finished, "ruled_out", json_text(reason)));
	}
	return list;
}

static json_t *describe_doubts(const struct batch *batch, const struct goal *goal,
			       const struct booking *bookings)
{
	const struct outlook *outlook = batch->outlook;
	size_t unfinished = 0, undivided = 0, guessed = 0;
	json_t *notes = json_array();
	struct error flaw;

	for (const struct target *target = outlook->machines.items;
	     target < outlook->machines.items + batch->targets; target++) {
		const char *reason =
			outlook_can_judge(outlook, outlook->runs.items, target, &flaw)
				? goal_lacks(goal, (double[MEASURE_COUNT]){1, target->watts,
									   target->price_per_hour})
				: flaw.cause;

		if (reason)
			doubts_add(notes, "left-out", "Not %s: %s.", target->name, reason);
	}
	for (size_t job = 0; job < batch->jobs; job++) {
		const struct planned_run *run = &outlook->runs.items[job];

		unfinished += !run->is_finished;
		undivided += !run->path.is_divided;
		guessed += bookings[job].target != UNPLACED &&
			   outlook_predict(outlook, run,
					   &outlook->machines.items[bookings[job].target], NULL)
				   .missing;
	}
	if (unfinished)
		doubts_add(notes, "unfinished",
			   "%zu of the runs did not finish, and may take longer.", unfinished);
	if (undivided)
		doubts_add(notes, "undivided",
			   "For %zu of the runs there is no budget, so all CPU time is taken for "
			   "computing.",
			   undivided);
	if (guessed)
		doubts_add(notes, "missing",
			   "For %zu of the runs a target lacks a figure that matters; `whorl "
			   "predict` names it.",
			   guessed);
	return notes;
}

/* No more nodes are kept than the jobs could take. */
static void open_queues(struct batch *batch)
{
	double wanted = 0;

	for (size_t job = 0; job < batch->jobs; job++)
		wanted += nodes_of(batch, job);
	for (size_t i = 0; i < batch->targets; i++) {
		struct queue *queue = &batch->queues[i];

		queue->nodes =
			fmin(fmin(either(batch->outlook->machines.items[i].nodes, 1), wanted),
			     MOST_NODES);
		queue->free_s = alloc_zeroed(queue->nodes, sizeof(double));
	}
}

json_t *place_batch(const struct outlook *outlook, const struct goal *goal)
{
	size_t jobs = outlook->runs.count, targets = outlook->offered;
	AUTO_FREE float *times_s = alloc_zeroed(jobs, targets * sizeof(*times_s));
	AUTO_FREE struct job_length *lengths = alloc_zeroed(jobs, sizeof(*lengths));
	AUTO_FREE struct queue *queues = alloc_zeroed(targets, sizeof(*queues));
	AUTO_FREE struct booking *bookings = alloc_zeroed(jobs, sizeof(*bookings));
	AUTO_FREE struct booking *as_they_come = alloc_zeroed(jobs, sizeof(*as_they_come));
	/* Half of the plans near a limit would miss it, were they made by the likeliest times. */
	bool has_limits = !isnan(goal->deadline_s) || !isnan(goal->budget);
	struct batch batch = {outlook, jobs, targets, times_s, has_limits, lengths, queues};

	open_queues(&batch);
	predict_all(&batch, goal);
	order_longest_first(&batch);

	struct totals high = schedule_within_limits(&batch, *goal, bookings);

	batch.is_cautious = false;
	if (has_limits)
		predict_all(&batch, goal);

	struct totals plain = schedule(&batch, POLICY_FIRST_COME, NULL, as_they_come);
	struct totals planned = schedule(&batch, POLICY_BOOKED, NULL, bookings);
	bool is_within = !(high.of[MEASURE_TIME] > goal->deadline_s) &&
			 !(high.of[MEASURE_COST] > goal->budget);

	array_each (run, &outlook->runs)
		is_within &= !has_limits || run->is_finished;

	json_t *out = json_pack("{s:o, s:o, s:o, s:b, s:o}", "planned", describe_totals(&planned),
				"planned_high", has_limits ? describe_totals(&high) : json_null(),
				"first_come", describe_totals(&plain), "within_limits", is_within,
				"jobs", describe_bookings(&batch, goal, bookings));

	json_object_set_new(out, "notes", describe_doubts(&batch, goal, bookings));
	for (size_t i = 0; i < targets; i++)
		free(queues[i].free_s);
	return out;
}
