#include "store/jobs/attempt.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/text.h"
#include "base/units.h"
#include "model/hosts.h"

#define DAY_S (24 * HOUR_S)
/* Both sides give whole seconds. */
#define ROUNDING_S 2
/* A node's clock may be this far off, if the node and the job's name match too. */
#define MAX_CLOCK_OFFSET_S 60
/* After this long, the same id is taken for another job. */
#define LONGEST_JOB_S (30 * DAY_S)
/* The nodes of an MPI launch outside a batch job start within this time. */
#define LONGEST_LAUNCH_S 300

static bool is_same(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

bool job_run_has_scheduler_id(const struct run_row *row, const struct run_usage *usage)
{
	return row->job_id && usage->recorded;
}

bool job_run_is(const struct job_run *run, const char *recorded)
{
	return is_same(run->usage->recorded, recorded);
}

bool job_run_is_running(const struct job_run *run)
{
	return is_same(run->row->state, job_state_names[JOB_RUNNING]);
}

const struct job_run *job_attempt_script(const struct job_attempt *attempt)
{
	array_each (run, &attempt->runs)
		if (job_run_is(run, "script") || job_run_is(run, "merged"))
			return run;
	return NULL;
}

static int compare_records(const void *a, const void *b)
{
	return ORDER((*(const struct job_record *const *)a)->start_s,
		     (*(const struct job_record *const *)b)->start_s);
}

static bool is_same_job(const struct job_record *earlier, const struct job_record *later)
{
	return is_same(earlier->cluster, later->cluster) && is_same(earlier->user, later->user) &&
	       is_same(earlier->id, later->id) &&
	       later->start_s - either(earlier->end_s, earlier->start_s) < LONGEST_JOB_S &&
	       (is_same(earlier->name, later->name) ||
		text_is_in(earlier->state, NAME_LIST("REQUEUED", "RESIZING")));
}

static void add_record(job_attempt_list *attempts, const struct job_record *record)
{
	struct job_allocation *last =
		attempts->count ? &attempts->items[attempts->count - 1].allocation : NULL;
	bool follows = last && is_same_job(last->record, record);
	double number = follows ? last->number + 1 : 0;

	if (!follows || !is_same(last->record->state, "RESIZING"))
		last = &array_push(attempts,
				   {.allocation = {.number = number, .start_s = record->start_s}})
				->allocation;
	last->record = record;
	last->wall_s += record->wall_s;
	last->core_s += record->wall_s * record->cpus;
	last->byte_s += record->wall_s * record->nodes * record->node_bytes;
	last->cpu_s += record->cpu_s;
	last->steps += record->steps;
}

static bool has_node(const char *node_list, const char *host)
{
	CLEANUP(words_free) struct words nodes = {0};

	if (host && node_list && hosts_expand(node_list, &nodes))
		words_each (node, &nodes)
			if (text_starts_with(host, node) && strchr(".", host[strlen(node)]))
				return true;
	return false;
}

/*
 * How far the run started outside the allocation. INFINITY if it is of another job: ids are reused,
 * and each cluster has its own. Slurm's name for a node need not be its host name, and a recording
 * may have a name of its own, so either one is enough while the times fit.
 */
static double distance_s(const struct job_run *run, const struct job_allocation *allocation)
{
	const struct job_record *record = allocation->record;

	if (!record || isnan(run->start_s) || !job_run_has_scheduler_id(run->row, run->usage) ||
	    !is_same(run->usage->source, "slurm") || !is_same(run->row->user, record->user))
		return INFINITY;

	double outside_s =
		fmax(fmax(allocation->start_s - run->start_s, run->start_s - record->end_s), 0);

	if (outside_s > MAX_CLOCK_OFFSET_S)
		return INFINITY;

	int needed = outside_s > ROUNDING_S ? 2 : 1;
	int matches = is_same(run->row->job_name, record->name);

	if (matches < needed)
		matches += has_node(record->node_list, run->row->node);
	return matches >= needed ? outside_s : INFINITY;
}

static bool is_copy(const struct job_run *a, const struct job_run *b)
{
	return a->start_s == b->start_s && a->row->wall_s == b->row->wall_s &&
	       is_same(a->row->node, b->row->node) && is_same(a->row->step, b->row->step) &&
	       is_same(a->usage->recorded, b->usage->recorded) &&
	       is_same(a->row->command, b->row->command);
}

/* For a run that the accounting does not know. */
static bool continues(const struct job_attempt *attempt, const struct job_run *run)
{
	const struct job_run *first = attempt->runs.items;

	if (attempt->allocation.record || !first || !run->usage->recorded ||
	    !is_same(first->row->user, run->row->user) ||
	    !is_same(first->usage->source, run->usage->source) ||
	    !is_same(first->row->job_id, run->row->job_id) ||
	    fmax(first->usage->attempt, 0) != fmax(run->usage->attempt, 0))
		return false;
	if (!run->row->job_id)
		return run->row->step && run->start_s - first->start_s < LONGEST_LAUNCH_S;
	/* An attempt runs its script once. */
	if (job_run_is(run, "script"))
		array_each (other, &attempt->runs)
			if (job_run_is(other, "script") && other->start_s != run->start_s &&
			    other->usage->is_nested.is_true == run->usage->is_nested.is_true)
				return false;
	return !(run->start_s - first->start_s > fmax(LONGEST_JOB_S, first->usage->time_limit_s));
}

static void add_run(job_attempt_list *attempts, const struct job_run *run)
{
	struct job_attempt *best = NULL;
	double best_s = INFINITY;

	array_each (attempt, attempts) {
		double away_s = distance_s(run, &attempt->allocation);

		/* One attempt may start in the second in which the last one ended. */
		if (away_s < best_s || (isfinite(away_s) && away_s == best_s &&
					attempt->allocation.number == run->usage->attempt)) {
			best = attempt;
			best_s = away_s;
		}
	}
	for (size_t i = attempts->count; !best && run->usage->recorded && i--;)
		if (continues(&attempts->items[i], run))
			best = &attempts->items[i];
	if (!best)
		best = array_push(attempts, {0});
	*array_push(&best->runs, {0}) = *run;
}

/* Merged and nested profiles repeat the work of others. Only a job's lowest level counts. */
static int redundancy(const struct job_run *run)
{
	return run->usage->is_nested.is_true ? 2 : job_run_is(run, "merged");
}

/* The order of the runs puts a repeat next after its original. */
static void drop_repeats(struct job_attempt *attempt)
{
	int least = 2;
	size_t kept = 0;

	array_each (run, &attempt->runs)
		least = MIN(least, redundancy(run));
	array_each (run, &attempt->runs) {
		const struct job_run *last = kept ? &attempt->runs.items[kept - 1] : NULL;

		if (redundancy(run) == least && !(last && is_copy(run, last)))
			attempt->runs.items[kept++] = *run;
	}
	attempt->runs.count = kept;
}

/*
 * A step that spans a heterogeneous job gives all its tasks the id of the first component. The work
 * on the other components' nodes counts in their own records.
 */
static void drop_other_components(struct job_attempt *attempt)
{
	const struct job_record *record = attempt->allocation.record;
	size_t kept = 0;

	if (!record || !strchr(record->id ?: "", '+'))
		return;
	array_each (run, &attempt->runs)
		if (has_node(record->node_list, run->row->node))
			attempt->runs.items[kept++] = *run;
	/* If none is on its nodes, Slurm has other names for them than their host names. */
	attempt->runs.count = kept ?: attempt->runs.count;
}

static int compare_runs(const void *first, const void *second)
{
	const struct job_run *a = first, *b = second;

	return ORDER(either(a->start_s, 0), either(b->start_s, 0))
		       ?: strverscmp(a->row->step ?: "", b->row->step ?: "")
		       ?: strverscmp(a->row->node ?: "", b->row->node ?: "")
		       ?: strcmp(a->row->command ?: "", b->row->command ?: "")
		       ?: ORDER(either(a->row->wall_s, 0), either(b->row->wall_s, 0))
		       ?: strcmp(a->row->path ?: "", b->row->path ?: "");
}

static double start_of(const struct run_row *row)
{
	struct tm moment = {0};

	return strptime(row->started_at ?: "", "%Y-%m-%dT%H:%M:%S", &moment)
		       ? (double)timegm(&moment)
		       : NAN;
}

job_attempt_list job_attempts_find(struct run_summary *const *runs, size_t run_count,
				   const struct job_record *records, size_t record_count)
{
	ARRAY(const struct job_record *) in_order = {0};
	job_attempt_list attempts = {0};
	job_run_list timed = {0};

	for (size_t i = 0; i < record_count; i++)
		array_push(&in_order, {&records[i]});
	array_sort(&in_order, compare_records);
	array_each (record, &in_order)
		add_record(&attempts, *record);
	array_free(&in_order);

	for (size_t i = 0; i < run_count; i++)
		array_push(&timed, {&runs[i]->row, runs[i]->usage, start_of(&runs[i]->row)});
	array_sort(&timed, compare_runs);
	array_each (run, &timed)
		add_run(&attempts, run);
	array_free(&timed);
	array_each (attempt, &attempts) {
		drop_repeats(attempt);
		drop_other_components(attempt);
	}
	return attempts;
}

void job_attempts_free(job_attempt_list *attempts)
{
	array_each (attempt, attempts)
		array_free(&attempt->runs);
	array_free(attempts);
}
