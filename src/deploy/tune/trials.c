#include "deploy/tune/trials.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "deploy/files/job_file.h"
#include "deploy/submit.h"
#include "plan/demand.h"
#include "report/deployment.h"

/* For a launcher's start, which varies by itself. */
#define CUTOFF_SLACK_S 0.2
/* A run a little over the goal may be noise, and its repeats tell. */
#define GOAL_SLACK 1.2
#define SHOWN_LINES 15
#define SHOWN_BYTES 4096

bool trials_have_prices(const struct site *site)
{
	array_each (target, &site->targets)
		if (!(target->price_per_hour > 0))
			return false;
	return true;
}

/* What a second of it adds to the measure. Of a shared node, a job pays for its share. */
static double rate_of(const struct tuning *tuning, const json_t *record)
{
	double cpus = json_number_at(record, "cpus");

	if (tuning->measure == MEASURE_TIME)
		return 1;
	if (tuning->measure == MEASURE_COST && !trials_have_prices(tuning->wanted.site))
		return cpus / HOUR_S;
	array_each (target, &tuning->wanted.site->targets)
		if (!strcmp(target->name, json_text_at(record, "partition") ?: ""))
			return either(cpus / target->cores, json_number_at(record, "nodes")) *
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

/* Trials mostly fail alike, so only the first one's log is shown. */
static void tell_failure(const struct tuning *tuning, const struct run_folder *run)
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
	AUTO_JSON json_t *fingerprint = run_fingerprint(run);
	double wall_s = json_number_at(fingerprint, "wall_s"),
	       cutoff_s = json_number_at(run->record, "cutoff_s");
	bool is_stopped = run_met_limit(run, "cutoff_s") && !(wall_s < NEAR_TIME_LIMIT * cutoff_s),
	     is_done = run->has_ended && !run->exit_code;
	struct trial trial = {option,
			      is_done	   ? TRIAL_DONE
			      : is_stopped ? TRIAL_STOPPED
					   : TRIAL_FAILED,
			      .wall_s = is_done ? wall_s : cutoff_s};

	trial.value = trial.wall_s * rate_of(tuning, run->record);
	if (is_done && tuning->measure == MEASURE_ENERGY)
		trial.value =
			either(json_number_at(fingerprint, "energy.job_estimate_j"), trial.value);
	if (is_done && !fingerprint) {
		error_set(error, "%s left no profile, so its time is not known", run->path);
		return error_remedy(error, "Its nodes must find whorl: see `whorl` in the site "
					   "file. Then remove that folder.");
	}
	if (is_done && !(trial.value > 0)) {
		error_set(error, "nothing tells the energy of %s", run->path);
		return error_remedy(error, "Give each partition its watts in the site file, or "
					   "tune for time or cost.");
	}
	if (trial.outcome == TRIAL_FAILED)
		tell_failure(tuning, run);
	array_push(&tuning->search.trials, trial);
	tuning->spent_s += either(wall_s, run->elapsed_s);
	return true;
}

static void tell_trial(const struct tuning *tuning)
{
	const struct trial *trial = &tuning->search.trials.items[tuning->search.trials.count - 1];
	AUTO_JSON json_t *settings = space_settings(tuning->space, trial->option);
	AUTO_FREE char *text = report_settings(settings);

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
	return error_remedy(error, "The same command goes on from where it was.");
}

static bool await_trial(struct run_folder *run, struct error *error)
{
	if (submit_await(run, NULL))
		return true;
	if (submit_cancel(run, error))
		submit_await(run, NULL);
	return interrupted(error);
}

/* What deploy would do with the fingerprint of the job as it is, were nothing stated that is tuned.
 */
static void propose(struct tuning *tuning, const struct run_folder *run)
{
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(plan_free) struct plan plan = tuning->wanted;
	struct document open = *plan.job;
	AUTO_JSON json_t *root = settings_apply(open.root, NULL);
	const char *key;
	json_t *values;
	bool is_same;

	json_object_foreach (tuning->space->dimensions, key, values)
		if (text_starts_with(key, "resources."))
			json_object_del(json_at(root, "resources"), key + strlen("resources."));
	history_add(&history, run->path, NULL);
	open.root = root;
	plan.job = &open;
	plan.history = &history;
	if (plan_make(&plan, &(struct error){0}))
		tuning->search.proposed = space_nearest(tuning->space, &plan, &is_same);
}

static bool conclude(struct tuning *tuning, struct run_folder *run, size_t option,
		     struct error *error)
{
	if (!await_trial(run, error))
		return false;
	/* What was cancelled or never submitted says nothing of its option. */
	if ((run->is_cancelled && run->exit_code + !run->has_ended) || !json_at(run->record, "id"))
		return true;
	if (option == tuning->search.usual && tuning->search.proposed == NO_OPTION)
		propose(tuning, run);
	return take_trial(tuning, run, option, error);
}

/* Trials are of one job if it differs in nothing but the declared options. The environment may hold
 * a secret, and is compared with the rest of the work. */
static char *stem_of(const struct tuning *tuning)
{
	AUTO_JSON json_t *root = settings_apply(tuning->wanted.job->root, NULL);

	json_object_del(root, "objective");
	json_object_del(root, "environment");

	AUTO_FREE char *text = alloc_checked(json_dumps(root, JSON_SORT_KEYS));

	return alloc_printf("%s/%08x", tuning->folder, (unsigned)hash_name(0, text, strlen(text)));
}

/* Why a stored trial no longer counts, or NULL. An option may name other files. */
static char *change_since(const struct tuning *tuning, const struct run_folder *run, size_t option,
			  const run_spans *spans)
{
	AUTO_JSON json_t *settings = space_settings(tuning->space, option);
	AUTO_JSON json_t *root = settings_apply(tuning->wanted.job->root, settings);
	CLEANUP(work_close) struct work work;
	struct document job = *tuning->wanted.job;

	job.root = root;
	work_open(&work, &job, tuning->wanted.site, true);
	return work_change_since(&work, run, spans);
}

static bool resume(struct tuning *tuning, const char *stem, struct error *error)
{
	run_numbers numbers = run_list_numbers(stem);
	run_spans spans = work_list_spans(stem);
	AUTO_FREE char *last_change = NULL;
	size_t outdated = 0;
	bool is_sound = true;

	for (size_t i = numbers.count; is_sound && i--;) {
		AUTO_FREE char *path = alloc_printf("%s.%u", stem, numbers.items[i]);
		CLEANUP(run_close) struct run_folder run;

		if (!run_open(&run, path, &(struct error){0}))
			continue;

		const json_t *settings = json_at(run.record, "settings");
		size_t option = json_object_size(settings) ? space_find(tuning->space, settings)
							   : tuning->search.usual;

		if (option == NO_OPTION)
			continue;

		char *change = change_since(tuning, &run, option, &spans);

		if (change) {
			free(last_change);
			last_change = change;
			outdated++;
			/* One that is still going would spoil the times of the next. */
			if (submit_cancel(&run, &(struct error){0}))
				submit_await(&run, NULL);
		} else {
			is_sound = conclude(tuning, &run, option, error);
		}
	}
	array_free(&numbers);
	array_free(&spans);
	if (outdated && !tuning->is_quiet)
		log_note("Leaving out %zu earlier trial%s, since %s.", outdated, PLURAL(outdated),
			 last_change);
	if (is_sound && tuning->search.trials.count && !tuning->is_quiet)
		log_note("Going on from %zu trial%s in %s.", tuning->search.trials.count,
			 PLURAL(tuning->search.trials.count), tuning->folder);
	return is_sound;
}

static bool try_option(struct tuning *tuning, const char *stem, size_t option, struct error *error)
{
	AUTO_JSON json_t *settings = space_settings(tuning->space, option),
			 *extra = json_pack("{s:O}", "settings", settings);
	AUTO_JSON json_t *root = settings_apply(tuning->wanted.job->root, settings);
	AUTO_FREE char *fetched = alloc_printf("%s/fetched", tuning->folder);
	CLEANUP(plan_free) struct plan draft = tuning->wanted;
	CLEANUP(plan_free) struct plan plan = tuning->wanted;
	CLEANUP(run_close) struct run_folder run = {0};
	struct document job = *plan.job;
	size_t before = tuning->search.trials.count;

	job.root = root;
	draft.job = plan.job = &job;
	if (!plan_make(&draft, error))
		return false;

	AUTO_JSON json_t *record = plan_record(&draft);

	plan.cutoff_s = fmin(search_losing_value(&tuning->search, option) / rate_of(tuning, record),
			     GOAL_SLACK * tuning->search.longest_s) +
			CUTOFF_SLACK_S;
	if (!plan_make(&plan, error))
		return false;

	CLEANUP(work_close) struct work work;

	work_open(&work, &job, plan.site, true);
	json_object_set_new(extra, "content", plan_content(&plan, &work));
	/* Where the first could be submitted, a refusal is of this option. */
	if (!submit_run(&run, &plan, stem, extra, fetched, error)) {
		if (!before || !run.path || submit_is_interrupted())
			return submit_is_interrupted() ? interrupted(error) : false;
		log_warning("%s", error->cause);
		array_push(&tuning->search.trials, {option, TRIAL_FAILED, NAN, NAN});
	} else if (!conclude(tuning, &run, option, error)) {
		return false;
	}
	if (tuning->search.trials.count == before)
		return interrupted(error);
	tell_trial(tuning);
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
		if (submit_is_interrupted() ? !interrupted(error)
					    : !try_option(tuning, stem, option, error))
			return false;
	return true;
}
