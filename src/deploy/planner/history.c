#include "deploy/planner/history.h"

#include <string.h>

#include "deploy/changes/change.h"
#include "deploy/runs/limit_hit.h"
#include "plan/demand.h"

#define MOST_RUNS 12
#define MOST_OPENED 1000
#define MOST_COMPARED 50
/* The part of a core that a launcher and libraries use beside the job's own threads. */
#define CPU_SLACK 0.2

/* Spinning at a barrier keeps a CPU busy too, so a phase is judged by the cores that do work. */
static double usable_threads(const struct earlier_run *past)
{
	double working = past->fingerprint->cpu.cores_wanted;

	array_each (phase, &past->fingerprint->phases)
		working = fmax(working, phase->cores_working);
	return fmax(ceil(either(working / past->ranks, past->threads) - CPU_SLACK), 1);
}

/* If a variable of the user's bound the threads, each was allowed fewer CPUs than the job. */
static bool was_badly_bound(const struct earlier_run *past)
{
	const struct fingerprint_allocation *allowed = &past->fingerprint->allocation;
	enum cpu_binding binding = past->run.record.binding;

	if (binding != BINDING_CORES && binding != BINDING_SPREAD &&
	    !((1 + CPU_SLACK) * allowed->cpus_per_thread < allowed->cpus))
		return false;
	array_each (finding, &past->fingerprint->findings)
		if (!strcmp(finding->id ?: "", "oversubscription"))
			return finding->cost_s >= EXPENSIVE_SHARE * past->wall_s;
	return false;
}

static void note_exceeded_limit(struct history *history, const struct run_folder *run,
				const struct fingerprint *fingerprint)
{
	const struct run_record *record = &run->record;

	array_each (newer, &history->runs)
		if (newer->is_complete)
			return;

	bool is_memory = run_hit_memory_limit(run, fingerprint);
	double asked = is_memory ? record->memory_bytes : record->time_limit_s;
	double by_default = is_memory ? (fingerprint ? fingerprint->request.memory_bytes : NAN)
				      : (run->has_ended ? run->elapsed_s : NAN);
	bool was_chosen = is_memory ? record->reasons.Memory : record->reasons.Time;

	if (record->purpose == PURPOSE_JOB && (is_memory || run_hit_time_limit(run)))
		array_push(&history->exceeded,
			   {alloc_string(basename(run->path)), is_memory, asked > 0 && !was_chosen,
			    either(asked, by_default)});
}

/* Takes over the run if it has a usable fingerprint. */
static void adopt(struct history *history, struct run_folder *run, const struct fingerprint *so_far)
{
	struct run_record *record = &run->record;
	AUTO_FINGERPRINT struct fingerprint *fingerprint = so_far ? fingerprint_copy(so_far)
							   : run->is_cancelled && !run->has_moved
								   ? NULL
								   : run_fingerprint(run);

	if (!so_far)
		note_exceeded_limit(history, run, fingerprint);
	if (!fingerprint || fingerprint_has_gap(fingerprint, OUTSIDE_GAPS))
		return;

	bool was_killed = fingerprint->memory.oom_kills > 0;
	bool is_complete = !so_far && !run->exit_code && !record->is_reduced.is_true && !was_killed;

	if (record->has_open_threads.is_true && !isnan(fingerprint->allocation.cpus))
		record->threads = record->cpus = fingerprint->allocation.cpus;
	/* Give all runs one name, by which the predictor recognizes them as one job. */
	text_set(&fingerprint->job.name, "deployed");
	/* The batch script only stages data, and its time is in the run's status. */
	fingerprint->job.lacks_script = flag_of(false);
	if (!was_killed)
		fingerprint->job.state = is_complete				  ? JOB_COMPLETED
					 : run_reached(run, record->time_limit_s) ? JOB_TIMED_OUT
										  : JOB_FAILED;

	struct earlier_run *added =
		array_push(&history->runs, {*run, TAKE(fingerprint), record->partition ?: "",
					    basename(run->path), fmax(record->ranks, 1),
					    fmax(record->threads, 1), .is_complete = is_complete});

	added->wall_s = added->fingerprint->wall_s;
	added->usable_threads = usable_threads(added);
	added->was_badly_bound = was_badly_bound(added);
	*run = (struct run_folder){0};
}

void history_add(struct history *history, const char *path, const struct fingerprint *so_far)
{
	CLEANUP(run_close) struct run_folder run;

	if (run_open(&run, path, &(struct error){0}))
		adopt(history, &run, so_far);
}

void history_load(struct history *history, const struct job_file *job, const struct site *site)
{
	AUTO_FREE char *stem = run_stem(job), *key = job_workload_key(job);
	AUTO_TEXT_LIST text_list folders = run_list_folders(stem);
	run_span_list spans = run_list_spans(stem);
	size_t compared = 0;

	workload_open(&history->workload, job, site, false);
	for (size_t i = 0; i < folders.count && i < MOST_OPENED && compared < MOST_COMPARED &&
			   history->runs.count < MOST_RUNS;
	     i++) {
		CLEANUP(run_close) struct run_folder run;

		if (!run_open(&run, folders.items[i], &(struct error){0}) ||
		    strcmp(run.record.work ?: "", key) != 0 ||
		    !(run.has_ended || run_hit_memory_limit(&run, NULL) ||
		      run_hit_time_limit(&run)))
			continue;

		AUTO_FREE char *change = workload_change_since(&history->workload, &run, &spans);

		compared++;
		if (!change) {
			adopt(history, &run, NULL);
		} else if (!history->change) {
			history->changed_run = alloc_string(basename(run.path));
			history->change = TAKE(change);
		}
	}
	array_free(&spans);
}

static bool are_same_texts(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

static bool have_same_advice(const struct run_record *a, const struct run_record *b)
{
	array_each (variable, &a->advice)
		if (!are_same_texts(variable->value, variables_get(&b->advice, variable->name)))
			return false;
	return a->advice.count == b->advice.count;
}

bool history_holds_for(const struct earlier_run *past, const struct run_record *record)
{
	const struct run_record *then = &past->run.record;

	return either(then->nodes, 0) == either(record->nodes, 0) && then->ranks == record->ranks &&
	       are_same_texts(then->image, record->image) &&
	       are_same_texts(then->storage, record->storage) && have_same_advice(then, record) &&
	       (!past->was_badly_bound || then->binding == record->binding) &&
	       (!history_has_extra_threads(past) || then->cpus == record->cpus) &&
	       record->threads <= past->threads &&
	       record->threads >= fmin(past->usable_threads, past->threads);
}

bool history_has_extra_threads(const struct earlier_run *past)
{
	return past->usable_threads > (1 + CPU_SLACK) * past->threads;
}

bool history_are_alike(const struct earlier_run *a, const struct earlier_run *b)
{
	return (a->was_badly_bound == b->was_badly_bound ||
		a->run.record.binding == b->run.record.binding) &&
	       (history_holds_for(a, &b->run.record) || history_holds_for(b, &a->run.record));
}

bool history_have_same_image(const struct earlier_run *a, const struct earlier_run *b)
{
	return are_same_texts(a->run.record.image, b->run.record.image);
}

/* How well the run suits as a baseline. 0 means not at all. */
static int suitability(const struct earlier_run *past, const struct job_resources *requested)
{
	const struct run_folder *run = &past->run;
	bool is_good_pilot = run->record.purpose == PURPOSE_PILOT &&
			     (!run->exit_code || run_reached(run, run->record.cutoff_s));

	if (!past->is_complete)
		return is_good_pilot || run->has_moved || !run->has_ended;
	return 2 + !past->was_badly_bound +
	       !strcmp(requested->partition ?: past->partition, past->partition) +
	       2 * (either(requested->ranks, past->ranks) == past->ranks) +
	       2 * (either(requested->threads, past->threads) == past->threads);
}

static int compare_wall_times(const void *a, const void *b)
{
	return ORDER((*(const struct earlier_run *const *)a)->wall_s,
		     (*(const struct earlier_run *const *)b)->wall_s);
}

const struct earlier_run *history_baseline(const struct history *history,
					   const struct job_file *job)
{
	ARRAY(const struct earlier_run *) repeats = {0};
	const struct earlier_run *best = NULL;

	array_each (past, &history->runs)
		if (suitability(past, &job->resources) >
		    (best ? suitability(best, &job->resources) : 0))
			best = past;
	if (!best || !best->is_complete)
		return best;
	array_each (past, &history->runs)
		if (past->is_complete && !strcmp(past->partition, best->partition) &&
		    history_are_alike(past, best))
			array_push(&repeats, {past});
	array_sort(&repeats, compare_wall_times);
	best = repeats.count ? repeats.items[repeats.count / 2] : best;
	array_free(&repeats);
	return best;
}

void history_close(struct history *history)
{
	array_each (past, &history->runs) {
		run_close(&past->run);
		fingerprint_free(&past->fingerprint);
	}
	array_free(&history->runs);
	array_each (limit, &history->exceeded)
		free(limit->run_name);
	array_free(&history->exceeded);
	workload_close(&history->workload);
	free(TAKE(history->changed_run));
	free(TAKE(history->change));
}
