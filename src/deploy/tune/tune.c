#include "deploy/tune/tune.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/permissions.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/tool.h"
#include "deploy/tune/trials.h"
#include "model/schema/yaml.h"
#include "survey/sheet.h"

#define FEWEST_RUNS 12
#define USUAL_MOST_RUNS 60
#define MOST_RUNS 1000
#define OPTIONS_PER_RUN 4

static const char *const objectives[MEASURE_COUNT] = {"time", "energy", "cost"};

static bool choose_measure(struct tuning *tuning, const struct tune_request *request,
			   struct error *error)
{
	const json_t *job = request->wanted.job->root;
	const char *name = request->objective ?: json_text_at(job, "objective") ?: json_at(job, "tune.loads") ? "cost" : "time";

	for (tuning->measure = 0; tuning->measure < MEASURE_COUNT; tuning->measure++)
		if (!strcasecmp(name, objectives[tuning->measure]))
			return true;
	error_set(error, "cannot tune for '%s'", name);
	error_remedy(error, "Choose time, energy or cost, with --by or as the objective.");
	return false;
}

/* A short trial's cost is less than the millionths that other figures are rounded to. */
static json_t *json_value(double value)
{
	AUTO_FREE char *text = alloc_printf("%.6g", value);

	return isfinite(value) ? json_real(strtod(text, NULL)) : json_null();
}

static json_t *describe(const struct tuning *tuning, struct standing standing)
{
	if (standing.option == NO_OPTION)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:i}", "settings",
			 space_settings(tuning->space, standing.option), "value",
			 json_value(standing.value), "wall_s", json_figure(standing.wall_s), "runs",
			 standing.runs);
}

static void list_trials(const struct tuning *tuning, const json_t *size, json_t *list)
{
	static const char *const outcomes[] = {"done", "stopped", "failed"};

	array_each (trial, &tuning->search.trials)
		json_array_append_new(
			list,
			json_pack("{s:o, s:O?, s:s, s:o, s:o}", "settings",
				  space_settings(tuning->space, trial->option), "size", size,
				  "outcome", outcomes[trial->outcome], "value",
				  json_value(trial->outcome == TRIAL_DONE ? trial->value : NAN),
				  "wall_s",
				  json_figure(trial->outcome == TRIAL_DONE ? trial->wall_s : NAN)));
}

/* As in melt.tuned.yaml, or for a range of load melt.tuned-1000.yaml. */
static char *winner_path(const struct tune_request *request, const char *size)
{
	const char *path = request->output ?: request->wanted.job->path,
		   *dot = strrchr(basename(path), '.') ?: "";

	return alloc_printf("%.*s%s%s%s%s", (int)(strlen(path) - strlen(dot)), path,
			    request->output ? "" : ".tuned", size ? "-" : "", size ?: "",
			    request->output ? dot : ".yaml");
}

/* What whorl chose in the trials is stated too, or a later run's history could change it. */
static json_t *winning_job(const struct tuning *tuning, size_t option)
{
	static const char *const chosen[] = {"threads", "binding", "ranks"};
	AUTO_JSON json_t *settings = space_settings(tuning->space, option);
	CLEANUP(plan_free) struct plan plan = tuning->wanted;
	struct document job = *plan.job;

	job.root = settings_apply(job.root, settings);
	plan.job = &job;
	if (!plan_make(&plan, &(struct error){0}))
		return job.root;

	AUTO_JSON json_t *record = plan_record(&plan);

	for (size_t i = 0; i < COUNT_OF(chosen); i++) {
		AUTO_FREE char *key = alloc_printf("resources.%s", chosen[i]);

		sheet_set(job.root, key, json_incref(json_at(record, chosen[i])));
	}
	return job.root;
}

/* A value that came with --set was in no file before. */
static void blank_secrets(json_t *job, const struct words *settings)
{
	words_each (setting, settings) {
		const char *name =
			setting +
			(text_starts_with(setting, "environment.") ? strlen("environment.") : 0);

		json_string_set(
			json_object_getn(json_at(job, "environment"), name, strcspn(name, "=")),
			"");
	}
}

/* The user may have edited an earlier winner, or named another file with -o. */
static bool keep_earlier(const char *path, struct error *error)
{
	struct stat status;
	char *words[] = {"cp", "-p",	     "--force",	   "--backup=numbered",
			 "--", (char *)path, (char *)path, NULL};

	return stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	       tool_run(&(struct tool){.words = words}, error) ||
	       error_remedy(error, "Name another file with -o. The trials are kept.");
}

static bool write_winner(const struct tuning *tuning, size_t option, const char *path,
			 struct error *error)
{
	AUTO_JSON json_t *job = winning_job(tuning, option);
	AUTO_FREE char *folder = file_folder_of(path), *real = realpath(folder, NULL);
	struct permissions permissions = {0};

	permissions_add_source(&permissions, tuning->wanted.job->path);
	if (!keep_earlier(path, error))
		return false;

	AUTO_FCLOSE FILE *file = permissions_create_file(&permissions, path, false);
	const char *dot = strrchr(basename(path), '.') ?: "";

	json_object_del(job, "base");
	blank_secrets(job, tuning->settings);
	if (strcmp(real ?: "", tuning->wanted.job->folder) != 0)
		json_object_set_new(job, "base", json_text(tuning->wanted.job->folder));
	if (file && (strcasecmp(dot, ".json") ? yaml_print(job, file) : json_print(job, file)) &&
	    !fflush(file))
		return true;
	error_system(error, "cannot write to '%s'", path);
	return error_remedy(error, "Name another file with -o. The trials are kept.");
}

static bool tune_once(struct tuning *tuning, const struct tune_request *request, json_t *result,
		      struct error *error)
{
	CLEANUP(plan_free) struct plan plan = tuning->wanted;
	struct search *search = &tuning->search;
	AUTO_FREE char *path = winner_path(request, NULL);
	bool is_same, is_barred = space_bars_job(&tuning->wanted);

	if (!plan_make(&plan, error))
		return false;
	plan_print_warnings(&plan);
	search->usual = space_nearest(tuning->space, &plan, &is_same);
	search->usual = is_same || is_barred ? search->usual : search->grid.count;
	if (is_barred)
		log_warning("the job as it stands breaks a constraint, so the nearest option that "
			    "keeps them is taken as the default");
	if (!trials_run(tuning, error))
		return false;

	struct standing best = search_best(search), usual = search_standing(search, search->usual);
	bool has_won = is_barred ? best.is_fit : search_beats_usual(search, best);

	json_object_set_new(result, "default", describe(tuning, usual));
	json_object_set_new(result, "best",
			    describe(tuning, has_won || !usual.is_fit ? best : usual));
	json_object_set_new(result, "job_file", json_text(has_won ? path : NULL));
	list_trials(tuning, NULL, json_object_get(result, "trials"));
	return !has_won || write_winner(tuning, best.option, path, error);
}

static bool check_loads(const struct document *job, struct error *error)
{
	const json_t *loads = json_at(job->root, "tune.loads");
	const char *name = json_text_at(loads, "parameter");
	bool is_sound = json_object_get(json_at(job->root, "parameters"), name ?: "") &&
			json_at(loads, "response_time") && json_array_size(json_at(loads, "sizes"));
	double last = 0;

	each_item (size, json_at(loads, "sizes")) {
		is_sound &= quantity_count(json_string_value(size)) > last;
		last = quantity_count(json_string_value(size));
	}
	if (is_sound)
		return true;
	document_refuse(
		job, loads, error,
		"loads needs one of the job's parameters, rising whole sizes, and a response time");
	return error_remedy(
		error,
		"Write it like `{parameter: rows, sizes: [1000, 10000], response_time: 30s}`.");
}

/* A size whose winner is the last one's only widens that range. */
static bool tune_load(struct tuning *tuning, const struct tune_request *request, json_t *size,
		      json_t *result, struct error *error)
{
	json_t *ranges = json_object_get(result, "ranges"),
	       *last = json_array_get(ranges, json_array_size(ranges) - 1);
	AUTO_FREE char *path = winner_path(request, json_string_value(size));
	struct search *search = &tuning->search;

	if (!tuning->is_quiet)
		log_progress("Size %s", json_string_value(size));
	if (!trials_run(tuning, error))
		return false;

	struct standing best = search_best(search);
	json_t *range = json_pack("{s:O, s:o, s:o}", "up_to", size, "best", describe(tuning, best),
				  "job_file", json_text(best.is_fit ? path : NULL));

	if (last && json_equal(json_at(last, "best.settings") ?: json_null(),
			       json_at(range, "best.settings") ?: json_null())) {
		if (best.is_fit)
			remove(json_text_at(last, "job_file"));
		json_array_remove(ranges, json_array_size(ranges) - 1);
	}
	json_array_append_new(ranges, range);
	list_trials(tuning, size, json_object_get(result, "trials"));
	search->proposed = best.option;
	return !best.is_fit || write_winner(tuning, best.option, path, error);
}

static bool tune_loads(struct tuning *tuning, const struct tune_request *request, json_t *result,
		       struct error *error)
{
	const json_t *loads = json_at(request->wanted.job->root, "tune.loads");
	struct document job = *request->wanted.job;
	AUTO_JSON json_t *root = json_deep_copy(job.root);
	json_t *sizes = json_at(loads, "sizes");
	bool is_sound = check_loads(&job, error);

	job.root = root;
	tuning->wanted.job = &job;
	tuning->search.longest_s = document_seconds(loads, "response_time");
	tuning->most_s /= json_array_size(sizes);
	json_object_set_new(result, "response_time_s", json_figure(tuning->search.longest_s));
	json_object_set_new(result, "ranges", json_array());
	each_item (size, sizes) {
		json_object_set(json_at(root, "parameters"), json_text_at(loads, "parameter"),
				size);
		tuning->search.trials.count = tuning->spent_s = 0;
		is_sound = is_sound && tune_load(tuning, request, size, result, error);
	}
	tuning->wanted.job = request->wanted.job;
	return is_sound;
}

/* Two searches would spoil each other's times. */
static int lock_folder(const char *folder, struct error *error)
{
	int lock = file_make_folders(folder) && !chmod(folder, S_IRWXU)
			   ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
			   : -1;

	if (lock < 0) {
		error_system(error, "cannot make '%s'", folder);
		error_remedy(
			error,
			"Put the job file where you may write, or name such a folder as its base.");
	} else if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_set(error, "another search of this job is going on");
		error_remedy(error, "Wait for it, or give this job another name.");
		close_descriptor(&lock);
		return -1;
	}
	return lock;
}

json_t *tune_job(const struct tune_request *request, struct error *error)
{
	const json_t *tune = json_at(request->wanted.job->root, "tune");
	AUTO_FREE char *stem = run_stem(request->wanted.job),
		       *folder = alloc_printf("%s.tune", stem);
	CLEANUP(space_free) struct space space = {0};
	struct history none = {0};
	struct tuning tuning = {request->wanted,
				&space,
				.folder = folder,
				.settings = request->settings,
				.is_quiet = request->is_quiet,
				.most_s = either(request->time_s, document_seconds(tune, "time"))};

	tuning.wanted.history = &none;
	tuning.wanted.purpose = PURPOSE_TRIAL;
	tuning.wanted.cutoff_s = NAN;
	/* Counting calls slows some options more than others, but proposes a storage. */
	tuning.wanted.is_light = !json_at(tune, "storage");
	if (!choose_measure(&tuning, request, error) || !space_build(&space, &tuning.wanted, error))
		return NULL;

	double usual_runs =
		tuning.most_s > 0
			? MOST_RUNS
			: fmin(fmax(space.grid.count / (double)OPTIONS_PER_RUN, FEWEST_RUNS),
			       USUAL_MOST_RUNS);
	const char *unit = (const char *[]){"s", "J",
					    trials_have_prices(request->wanted.site)
						    ? "in money"
						    : "core-hours"}[tuning.measure];
	AUTO_JSON json_t *result = json_pack(
		"{s:s, s:s, s:I, s:o, s:[]}", "objective", objectives[tuning.measure], "unit", unit,
		"options", (json_int_t)space.grid.count, "folder", json_text(folder), "trials");
	AUTO_CLOSE int lock = lock_folder(folder, error);

	tuning.most_runs = fmin(
		either(request->runs, either(json_number_at(tune, "runs"), usual_runs)), MOST_RUNS);
	tuning.search = (struct search){space.grid, NO_OPTION, NO_OPTION, NAN, request->seed, {0}};

	bool is_done = lock >= 0 && (json_at(tune, "loads") ? tune_loads : tune_once)(
					    &tuning, request, result, error);

	json_object_set_new(result, "runs",
			    json_integer(json_array_size(json_object_get(result, "trials"))));
	array_free(&tuning.search.trials);
	return is_done ? TAKE(result) : NULL;
}
