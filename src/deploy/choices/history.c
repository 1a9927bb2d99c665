#include "deploy/choices/history.h"

#include <string.h>

#include "base/text.h"
#include "deploy/ending.h"
#include "deploy/files/job_file.h"
#include "plan/demand.h"

#define MOST_RUNS 12
#define MOST_OPENED 1000
#define MOST_COMPARED 50

static bool is_for(const struct run_folder *run, const char *purpose)
{
	return !strcmp(json_text_at(run->record, "purpose") ?: "", purpose);
}

/* Spinning at a barrier keeps a CPU busy too, so the busiest phase is judged by its work. */
static double usable_threads(const struct earlier_run *past)
{
	double working = json_number_at(past->fingerprint, "cpu.cores_wanted");

	each_item (phase, json_at(past->fingerprint, "phases"))
		working = fmax(working, json_number_at(phase, "cores_working"));
	return fmax(ceil(either(working / past->ranks, past->threads) - CPU_SLACK), 1);
}

/* By whorl, or by a variable of the user's: then each thread had fewer CPUs than the job. */
static bool was_hampered(const struct earlier_run *past)
{
	const json_t *seen = past->fingerprint;
	bool was_bound = strcmp(json_text_at(past->run.record, "binding") ?: "none", "none") != 0 ||
			 (1 + CPU_SLACK) * json_number_at(seen, "allocation.cpus_per_thread") <
				 json_number_at(seen, "allocation.cpus");

	each_item (finding, was_bound ? json_at(seen, "findings") : NULL)
		if (!strcmp(json_text_at(finding, "id"), "oversubscription"))
			return json_number_at(finding, "cost_s") >= COSTLY_SHARE * past->wall_s;
	return false;
}

static void note_shortfall(struct history *history, const struct run_folder *run,
			   const json_t *fingerprint)
{
	array_each (newer, &history->runs)
		if (newer->is_whole)
			return;

	bool is_of_memory = ending_is_for_memory(run, fingerprint);
	double asked = json_number_at(run->record, is_of_memory ? "memory_bytes" : "time_limit_s");
	double usual = is_of_memory	? json_number_at(fingerprint, "request.memory_bytes")
		       : run->has_ended ? run->elapsed_s
					: NAN;

	if (is_for(run, "job") && (is_of_memory || ending_is_for_time(run)))
		array_push(&history->shortfalls,
			   {alloc_string(basename(run->path)), is_of_memory,
			    asked > 0 && !json_at(run->record,
						  is_of_memory ? "reasons.Memory" : "reasons.Time"),
			    either(asked, usual)});
}

static void adopt(struct history *history, struct run_folder *run, json_t *so_far)
{
	AUTO_JSON json_t *fingerprint = so_far ? json_incref(so_far)
					: run->is_cancelled && !run->has_moved
						? NULL
						: run_fingerprint(run);
	bool is_whole = !so_far && !run->exit_code && !document_flag(run->record, "is_reduced");

	if (!so_far)
		note_shortfall(history, run, fingerprint);
	if (!fingerprint || legacy_has_gap(fingerprint, OUTSIDE_GAPS))
		return;
	if (document_flag(run->record, "has_open_threads")) {
		json_t *had = json_at(fingerprint, "allocation.cpus");

		json_object_set(run->record, "threads", had);
		json_object_set(run->record, "cpus", had);
	}
	/* By these, a prediction knows the runs for one job's. */
	legacy_set(fingerprint, "job.name", json_string("deployed"));
	/* Their script only stages data, and its time is in the run's status. */
	legacy_set(fingerprint, "job.lacks_script", json_false());
	if (json_number_at(fingerprint, "memory.oom_kills") > 0)
		is_whole = false;
	else
		legacy_set(fingerprint, "job.state",
			   json_string(job_state_names[is_whole ? JOB_COMPLETED
						       : run_met_limit(run, "time_limit_s")
							       ? JOB_TIMED_OUT
							       : JOB_FAILED]));

	struct earlier_run *added = array_push(
		&history->runs,
		{*run, json_incref(fingerprint), json_text_at(run->record, "partition") ?: "",
		 basename(run->path), fmax(json_number_at(run->record, "ranks"), 1),
		 fmax(json_number_at(run->record, "threads"), 1),
		 json_number_at(fingerprint, "wall_s"), is_whole, NAN, false});

	added->usable_threads = usable_threads(added);
	added->was_hampered = was_hampered(added);
	*run = (struct run_folder){0};
}

void history_add(struct history *history, const char *path, json_t *so_far)
{
	CLEANUP(run_close) struct run_folder run;

	if (run_open(&run, path, &(struct error){0}))
		adopt(history, &run, so_far);
}

void history_load(struct history *history, const struct document *job, const struct site *site)
{
	AUTO_FREE char *stem = run_stem(job), *key = job_file_work_key(job->root);
	run_numbers numbers = run_list_numbers(stem);
	run_spans spans = work_list_spans(stem);
	size_t compared = 0;

	work_open(&history->work, job, site, false);
	for (size_t i = 0; i < numbers.count && i < MOST_OPENED && compared < MOST_COMPARED &&
			   history->runs.count < MOST_RUNS;
	     i++) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);
		CLEANUP(run_close) struct run_folder run;

		if (!run_open(&run, path, &(struct error){0}) ||
		    strcmp(json_text_at(run.record, "work") ?: "", key) != 0 ||
		    !(run.has_ended || ending_is_for_memory(&run, NULL) ||
		      ending_is_for_time(&run)))
			continue;

		AUTO_FREE char *change = work_change_since(&history->work, &run, &spans);

		compared++;
		if (!change) {
			adopt(history, &run, NULL);
		} else if (!history->change) {
			history->other_run = alloc_string(basename(path));
			history->change = TAKE(change);
		}
	}
	array_free(&spans);
	array_free(&numbers);
}

bool history_holds_for(const struct earlier_run *past, const json_t *record)
{
	static const char *const keys[] = {"nodes", "ranks", "image", "storage"};
	double threads = json_number_at(record, "threads");

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (!json_equal(json_object_get(past->run.record, keys[i]),
				json_object_get(record, keys[i])))
			return false;
	if (past->was_hampered && !json_equal(json_object_get(past->run.record, "binding"),
					      json_object_get(record, "binding")))
		return false;
	if (history_outnumbers_threads(past) &&
	    !json_equal(json_object_get(past->run.record, "cpus"), json_object_get(record, "cpus")))
		return false;
	return threads <= past->threads && threads >= fmin(past->usable_threads, past->threads);
}

bool history_outnumbers_threads(const struct earlier_run *past)
{
	return past->usable_threads > (1 + CPU_SLACK) * past->threads;
}

bool history_are_alike(const struct earlier_run *a, const struct earlier_run *b)
{
	return (a->was_hampered == b->was_hampered ||
		json_equal(json_object_get(a->run.record, "binding"),
			   json_object_get(b->run.record, "binding"))) &&
	       (history_holds_for(a, b->run.record) || history_holds_for(b, a->run.record));
}

static int merit(const struct earlier_run *past, const json_t *job)
{
	bool is_good_pilot = is_for(&past->run, "pilot") &&
			     (!past->run.exit_code || run_met_limit(&past->run, "cutoff_s"));

	if (!past->is_whole)
		return is_good_pilot || past->run.has_moved || !past->run.has_ended;
	return 2 + !past->was_hampered +
	       !strcmp(json_text_at(job, "resources.partition") ?: past->partition,
		       past->partition) +
	       2 * (either(json_number_at(job, "resources.ranks"), past->ranks) == past->ranks) +
	       2 * (either(json_number_at(job, "resources.threads"), past->threads) ==
		    past->threads);
}

static int compare_lengths(const void *a, const void *b)
{
	return ORDER((*(const struct earlier_run *const *)a)->wall_s,
		     (*(const struct earlier_run *const *)b)->wall_s);
}

const struct earlier_run *history_base(const struct history *history, const json_t *job)
{
	ARRAY(const struct earlier_run *) repeats = {0};
	const struct earlier_run *base = NULL;

	array_each (past, &history->runs)
		if (merit(past, job) > (base ? merit(base, job) : 0))
			base = past;
	if (!base || !base->is_whole)
		return base;
	array_each (past, &history->runs)
		if (past->is_whole && !strcmp(past->partition, base->partition) &&
		    history_are_alike(past, base))
			array_push(&repeats, {past});
	array_sort(&repeats, compare_lengths);
	base = repeats.count ? repeats.items[repeats.count / 2] : base;
	array_free(&repeats);
	return base;
}

void history_close(struct history *history)
{
	array_each (past, &history->runs) {
		run_close(&past->run);
		json_decref(past->fingerprint);
	}
	array_free(&history->runs);
	array_each (shortfall, &history->shortfalls)
		free(shortfall->name);
	array_free(&history->shortfalls);
	work_close(&history->work);
	free(TAKE(history->other_run));
	free(TAKE(history->change));
}
