#include "deploy/tune/trials.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/changes/change.h"
#include "deploy/config/overrides.h"
#include "deploy/planner/planner.h"
#include "deploy/runs/limit_hit.h"
#include "deploy/runs/run_control.h"
#include "deploy/submit.h"
#include "model/schema/writer.h"
#include "plan/demand.h"

/* Allows for the launcher's start-up time, which varies. */
#define CUTOFF_SLACK_S 0.2
/* A run that is slightly over the response time may be noise, which its repeats will show. */
#define GOAL_SLACK 1.2
#define SHOWN_LINES 15
#define SHOWN_BYTES 4096

bool trials_have_prices(const struct site *site)
{
	array_each (target, &site->machines)
		if (!(target->price_per_hour > 0))
			return false;
	return true;
}

/* What one second of the run adds to the objective. On a shared node, a job pays for its share. */
static double rate_of(const struct tuning *tuning, const struct run_record *record)
{
	double cpus = record->cpus;

	if (tuning->measure == MEASURE_TIME)
		return 1;
	if (tuning->measure == MEASURE_COST && !trials_have_prices(tuning->wanted.site))
		return cpus / HOUR_S;
	array_each (target, &tuning->wanted.site->machines)
		if (!strcmp(target->name, record->partition ?: ""))
			return either(cpus / target->cores, record->nodes) *
			       (tuning->measure == MEASURE_COST ? target->price_per_hour / HOUR_S
								: target->watts);
	return NAN;
}

static bool has_outcome(const struct tuning *tuning, bool is_failure)
{
	array_each (trial, &tuning->search.trials)
		if ((trial->outcome == TRIAL_FAILED) == is_failure)
			return true;
	return false;
}

static void show_last_lines(const char *path)
{
	AUTO_FCLOSE FILE *log = fopen(path, "re");
	char tail[SHOWN_BYTES + 1] = "";

	if (!log || (fseek(log, -SHOWN_BYTES, SEEK_END) && fseek(log, 0, SEEK_SET)))
		return;

	char *start = tail + fread(tail, 1, SHOWN_BYTES, log);

	for (int ends = 0; start > tail && (ends += start[-1] == '\n') <= SHOWN_LINES;)
		start--;
	for (const char *line; (line = strsep(&start, "\n"));) {
		AUTO_FREE char *printable = text_printable(line, 0);

		if (*line)
			fprintf(stderr, "    %s\n", printable);
	}
}

/* Trials mostly fail in the same way, so only the first one's log is shown. */
static void report_failure(const struct tuning *tuning, const struct run_folder *run)
{
	AUTO_FREE char *path = alloc_printf("%s/" RUN_LOG, run->path);
	bool is_first = !has_outcome(tuning, true);

	if (tuning->is_quiet && (!is_first || has_outcome(tuning, false)))
		return;
	log_warning("trial %zu failed; see %s%s", tuning->search.trials.count + 1, path,
		    is_first ? ", which ends:" : "");
	if (is_first)
		show_last_lines(path);
}

static bool take_trial(struct tuning *tuning, const struct run_folder *run, size_t option,
		       struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = run_fingerprint(run);
	double wall_s = fingerprint ? fingerprint->wall_s : NAN, cutoff_s = run->record.cutoff_s;
	bool is_stopped = run_reached(run, run->record.cutoff_s) &&
			  !(wall_s < NEAR_TIME_LIMIT * cutoff_s),
	     is_done = run->has_ended && !run->exit_code;
	struct search_trial trial = {option,
				     is_done	  ? TRIAL_DONE
				     : is_stopped ? TRIAL_STOPPED
						  : TRIAL_FAILED,
				     .wall_s = is_done ? wall_s : cutoff_s};

	trial.value = trial.wall_s * rate_of(tuning, &run->record);
	if (is_done && fingerprint && tuning->measure == MEASURE_ENERGY)
		trial.value = either(fingerprint->energy.job_estimate_j, trial.value);
	if (is_done && !fingerprint) {
		error_set(error, "%s left no profile, so its time is not known", run->path);
		return error_remedy(error,
				    "Install whorl on the nodes, or set its path as `whorl` in "
				    "the site file. Then remove that folder.");
	}
	if (is_done && !(trial.value > 0)) {
		error_set(error, "the energy use of %s is not known", run->path);
		return error_remedy(error, "Give each partition its `watts` in the site file, or "
					   "tune for time or cost.");
	}
	if (trial.outcome == TRIAL_FAILED)
		report_failure(tuning, run);
	array_push(&tuning->search.trials, trial);
	tuning->spent_s += either(wall_s, run->elapsed_s);
	return true;
}

static void report_trial(const struct tuning *tuning)
{
	const struct search_trial *trial =
		&tuning->search.trials.items[tuning->search.trials.count - 1];
	AUTO_FREE char *text = space_describe(tuning->space, trial->option);

	if (!tuning->is_quiet)
		log_progress("%3zu  %-14s %s", tuning->search.trials.count,
			     trial->outcome == TRIAL_DONE      ? SECONDS_TEXT(trial->wall_s)
			     : trial->outcome == TRIAL_STOPPED ? "stopped early"
							       : "failed",
			     text);
}

static bool interrupted(struct error *error)
{
	error_set(error, "the search was interrupted");
	error->number = EINTR;
	return error_remedy(error, "Run the same command again to resume it.");
}

static bool await_trial(struct run_folder *run, struct error *error)
{
	if (run_await(run, NULL))
		return true;
	if (run_cancel(run, error))
		run_await(run, NULL);
	return interrupted(error);
}

/* Adds a finding's change to the space, and proposes it. The job as written keeps the last number.
 */
static void propose_advice(struct tuning *tuning, const struct fingerprint *run)
{
	struct option_search *search = &tuning->search;
	size_t before = search->grid.count;

	if (!space_add_advice(tuning->space, tuning->wanted.job, run))
		return;
	search->grid = tuning->space->grid;
	search->baseline = search->baseline == before ? search->grid.count : search->baseline;
	array_each (trial, &search->trials)
		trial->option = trial->option == before ? search->grid.count : trial->option;
	if (search->proposed != NO_OPTION)
		search->proposed += before;
}

/* Proposes what `whorl deploy` would choose from that run, if the job set no tuned key. */
static void propose(struct tuning *tuning, const struct run_folder *run)
{
	AUTO_JOB struct job_file *open = space_apply(tuning->space, NO_OPTION, tuning->wanted.job);
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	struct plan_request request = tuning->wanted;
	bool is_same;

	array_each (dimension, &tuning->space->dimensions)
		if (text_starts_with(dimension->key, RESOURCES_PREFIX))
			overrides_unset(open, dimension->key);
	history_add(&history, run->path, NULL);
	request.job = open;
	request.history = &history;
	if (plan_make(&plan, &request, &(struct error){0}))
		tuning->search.proposed = space_nearest(tuning->space, &plan, &is_same);
	if (history.runs.count)
		propose_advice(tuning, history.runs.items->fingerprint);
}

static bool conclude(struct tuning *tuning, struct run_folder *run, size_t option,
		     struct error *error)
{
	if (!await_trial(run, error))
		return false;
	/* A trial that was cancelled or never submitted says nothing about its option. */
	if ((run->is_cancelled && run->exit_code + !run->has_ended) || !run->record.id)
		return true;
	if (option == tuning->search.baseline && tuning->search.proposed == NO_OPTION) {
		propose(tuning, run);
		option = tuning->search.baseline;
	}
	return take_trial(tuning, run, option, error);
}

/* Undoes what reading did to a section: it had added defaults and converted sizes and times. */
static void restore_as_written(json_t *json, const struct schema *schema, const char *section,
			       const struct document *document)
{
	schema_each_key (key, schema) {
		struct member_line written =
			document_find(document, section + key->offset, key->size);

		if (key->type == SCHEMA_SECTION && key->shape == SCHEMA_SINGLE) {
			if (written.member && !json_object_get(json, key->name))
				json_object_set_new(json, key->name, json_object());
			restore_as_written(json_object_get(json, key->name), key->section(),
					   section + key->offset, document);
		} else if (!written.member && key->fallback) {
			json_object_del(json, key->name);
		} else if (written.member &&
			   (key->type == SCHEMA_SIZE || key->type == SCHEMA_DURATION)) {
			json_object_set_new(json, key->name, json_text(written.text));
		}
	}
}

/*
 * Trials belong together if their job files differ only in the tuned keys. The environment may hold
 * a secret, so it is left out here and compared as part of the workload.
 */
static char *stem_of(const struct tuning *tuning)
{
	AUTO_JOB struct job_file *job = job_file_copy(tuning->wanted.job);
	const struct job_file *original = job->source->original;
	const struct document *document = &job->source->document;

	text_set(&job->base, document_find(document, &original->base, sizeof(job->base)).text);

	AUTO_JSON json_t *json = schema_to_sparse_json(job_file_schema(), job);

	restore_as_written(json, job_file_schema(), (const char *)original, document);
	json_object_del(json, "tune");
	json_object_del(json, "objective");
	json_object_del(json, "environment");

	AUTO_FREE char *text = alloc_checked(json_dumps(json, JSON_SORT_KEYS));

	return alloc_printf("%s/%08x", tuning->folder, (unsigned)hash_name(0, text, strlen(text)));
}

/* Why a stored trial no longer counts, or NULL. Each option may name different files. */
static char *change_since(const struct tuning *tuning, const struct run_folder *run, size_t option,
			  const run_span_list *spans)
{
	AUTO_JOB struct job_file *job = space_apply(tuning->space, option, tuning->wanted.job);
	CLEANUP(workload_close) struct workload workload;

	workload_open(&workload, job, tuning->wanted.site, true);
	return workload_change_since(&workload, run, spans);
}

static bool resume(struct tuning *tuning, const char *stem, struct error *error)
{
	AUTO_TEXT_LIST text_list folders = run_list_folders(stem);
	run_span_list spans = run_list_spans(stem);
	AUTO_FREE char *last_change = NULL;
	size_t outdated = 0;
	bool is_ok = true;

	for (size_t i = folders.count; is_ok && i--;) {
		CLEANUP(run_close) struct run_folder run;

		if (!run_open(&run, folders.items[i], &(struct error){0}))
			continue;

		const variable_list *stored = &run.record.configuration;
		size_t option =
			stored->count ? space_find(tuning->space, stored) : tuning->search.baseline;

		if (option == NO_OPTION)
			continue;

		char *change = change_since(tuning, &run, option, &spans);

		if (change) {
			free(last_change);
			last_change = change;
			outdated++;
			/* Cancel it if it still runs, or it would disturb the next trial. */
			if (run_cancel(&run, &(struct error){0}))
				run_await(&run, NULL);
		} else {
			is_ok = conclude(tuning, &run, option, error);
		}
	}

	array_free(&spans);
	if (outdated && !tuning->is_quiet)
		log_note("Ignoring %zu earlier trial%s, since %s.", outdated, PLURAL(outdated),
			 last_change);
	if (is_ok && tuning->search.trials.count && !tuning->is_quiet)
		log_note("Resuming from %zu trial%s in %s.", tuning->search.trials.count,
			 PLURAL(tuning->search.trials.count), tuning->folder);
	return is_ok;
}

static bool try_option(struct tuning *tuning, const char *stem, size_t option, struct error *error)
{
	AUTO_JOB struct job_file *job = space_apply(tuning->space, option, tuning->wanted.job);
	AUTO_FREE char *fetched = alloc_printf("%s/fetched", tuning->folder);
	struct plan_request request = tuning->wanted;
	CLEANUP(plan_free) struct plan plan = {0};
	size_t before = tuning->search.trials.count;

	/* The cutoff depends on what the trial costs per second, which a first plan shows. */
	request.job = job;
	if (!plan_make(&plan, &request, error))
		return false;

	CLEANUP(run_record_clear) struct run_record draft = plan_record(&plan, NULL);

	request.cutoff_s = fmin(search_cutoff(&tuning->search, option) / rate_of(tuning, &draft),
				GOAL_SLACK * tuning->search.longest_s) +
			   CUTOFF_SLACK_S;
	plan_free(&plan);
	if (!plan_make(&plan, &request, error))
		return false;

	CLEANUP(workload_close) struct workload workload;

	workload_open(&workload, job, request.site, true);

	CLEANUP(run_close) struct run_folder run = {.record = plan_record(&plan, &workload)};

	run.record.configuration = space_configuration(tuning->space, option);
	/* If an earlier trial could be submitted, a refusal is the fault of this option. */
	if (!submit_run(&run, &plan, stem, fetched, error)) {
		if (!before || !run.path || run_is_interrupted())
			return run_is_interrupted() ? interrupted(error) : false;
		log_warning("%s", error->cause);
		array_push(&tuning->search.trials, {option, TRIAL_FAILED, NAN, NAN});
	} else if (!conclude(tuning, &run, option, error)) {
		return false;
	}
	if (tuning->search.trials.count == before)
		return interrupted(error);
	report_trial(tuning);
	return true;
}

static size_t runs_left(const struct tuning *tuning)
{
	size_t done = tuning->search.trials.count;
	double by_time =
		done ? floor((tuning->most_s - tuning->spent_s) / (tuning->spent_s / done)) : NAN;

	return fmax(fmin((double)tuning->most_runs - done, by_time), 0);
}

bool trials_run(struct tuning *tuning, struct error *error)
{
	AUTO_FREE char *stem = stem_of(tuning);

	if (!resume(tuning, stem, error))
		return false;
	for (size_t option;
	     (option = search_next(&tuning->search, runs_left(tuning))) != NO_OPTION;)
		if (run_is_interrupted() ? !interrupted(error)
					 : !try_option(tuning, stem, option, error))
			return false;
	return true;
}
