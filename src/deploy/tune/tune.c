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
#include "deploy/planner/planner.h"
#include "deploy/tune/trials.h"
#include "model/schema/writer.h"
#include "model/schema/yaml.h"

#define FEWEST_RUNS 12
#define DEFAULT_MOST_RUNS 60
#define MOST_RUNS 1000
#define OPTIONS_PER_RUN 4

static const char *const objectives[MEASURE_COUNT] = {"time", "energy", "cost"};

static bool has_loads(const struct job_file *job)
{
	return job_line(job, tune.loads) || !schema_is_blank(job_loads_schema(), &job->tune.loads);
}

static bool choose_measure(struct tuning *tuning, const struct tune_request *request,
			   struct error *error)
{
	const struct job_file *job = request->wanted.job;
	const char *name = request->objective ?: job->objective ?: has_loads(job) ? "cost" : "time";

	for (tuning->measure = 0; tuning->measure < MEASURE_COUNT; tuning->measure++)
		if (!strcasecmp(name, objectives[tuning->measure]))
			return true;
	error_set(error, "cannot tune for '%s'", name);
	error_remedy(error, "Choose time, energy or cost, with --by or as the job's `objective`.");
	return false;
}

static void list_trials(const struct tuning *tuning, const char *size, struct tune_result *result)
{
	array_each (trial, &tuning->search.trials)
		array_push(&result->trials, {*trial, size});
}

/* As in melt.tuned.yaml, or for a range of load melt.tuned-1000.yaml. */
static char *winner_path(const struct tune_request *request, const char *size)
{
	const char *path = request->output ?: job_path(request->wanted.job),
		   *dot = strrchr(basename(path), '.') ?: "";

	return alloc_printf("%.*s%s%s%s%s", (int)(strlen(path) - strlen(dot)), path,
			    request->output ? "" : ".tuned", size ? "-" : "", size ?: "",
			    request->output ? dot : ".yaml");
}

/* The part of the plan that the job leaves to whorl, or NULL. */
static char *describe_chosen(const struct plan *plan)
{
	const struct job_resources *own = &plan->request.job->resources;
	AUTO_FREE char *ranks =
		isnan(own->ranks) ? alloc_printf(", ranks %d", plan->layout.ranks) : NULL;
	AUTO_FREE char *threads =
		isnan(own->threads) ? alloc_printf(", threads %d", plan->layout.threads) : NULL;
	AUTO_FREE char *binding =
		own->binding == BINDING_UNSET
			? alloc_printf(", binding %s",
				       cpu_binding_names[plan->binding.rank_binding])
			: NULL;
	AUTO_FREE char *all = alloc_printf("%s%s%s", ranks ?: "", threads ?: "", binding ?: "");

	return *all ? alloc_string(all + strlen(", ")) : NULL;
}

static struct job_file *winning_job(const struct tuning *tuning, size_t option, char **pinned)
{
	struct job_file *job = space_apply(tuning->space, option, tuning->wanted.job);
	struct plan_request request = tuning->wanted;
	CLEANUP(plan_free) struct plan plan = {0};

	/* What whorl chose for the trials is written too, or later runs could change it. */
	request.job = job;
	if (plan_make(&plan, &request, &(struct error){0})) {
		*pinned = describe_chosen(&plan);
		job->resources.ranks = plan.layout.ranks;
		job->resources.threads = plan.layout.threads;
		job->resources.binding = plan.binding.rank_binding;
	}
	/* A value from --set may be a secret that was in no file before. */
	array_each (name, &job->source->set_variables)
		variables_set(&job->environment, *name, "");
	return job;
}

/* Keeps the old file, which may be an edited winner, or another file named with -o. */
static bool back_up(const char *path, struct error *error)
{
	struct stat status;
	char *words[] = {"cp", "-p",	     "--force",	   "--backup=numbered",
			 "--", (char *)path, (char *)path, NULL};

	return stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	       tool_run(&(struct tool){.words = words}, error) ||
	       error_remedy(error, "Name another file with -o. The trials are kept.");
}

static bool write_winner(const struct tuning *tuning, size_t option, const char *path,
			 char **pinned, struct error *error)
{
	AUTO_JOB struct job_file *job = winning_job(tuning, option, pinned);
	AUTO_FREE char *folder = file_folder_of(path), *real = realpath(folder, NULL);
	struct permissions permissions = {0};

	permissions_add_source(&permissions, job_path(job));
	if (!back_up(path, error))
		return false;

	AUTO_FCLOSE FILE *file = permissions_create_file(&permissions, path, false);
	const char *dot = strrchr(basename(path), '.') ?: "";

	if (!strcmp(real ?: "", job->base))
		text_set(&job->base, NULL);

	AUTO_JSON json_t *json = schema_to_sparse_json(job_file_schema(), job);

	if (file && (strcasecmp(dot, ".json") ? yaml_print(json, file) : json_print(json, file)) &&
	    !fflush(file))
		return true;
	error_system(error, "cannot write to '%s'", path);
	return error_remedy(error, "Name another file with -o. The trials are kept.");
}

static bool tune_once(struct tuning *tuning, const struct tune_request *request,
		      struct tune_result *result, struct error *error)
{
	CLEANUP(plan_free) struct plan plan = {0};
	struct option_search *search = &tuning->search;
	bool is_same, is_excluded = space_excludes_job(tuning->wanted.job, tuning->wanted.site);

	if (!plan_make(&plan, &tuning->wanted, error))
		return false;
	plan_print_warnings(&plan);
	search->baseline = space_nearest(tuning->space, &plan, &is_same);
	search->baseline = is_same || is_excluded ? search->baseline : search->grid.count;
	if (is_excluded)
		log_warning("the job as written violates a constraint, so the nearest valid "
			    "configuration serves as the default");
	if (!trials_run(tuning, error))
		return false;

	struct option_summary best = search_best(search);
	bool has_won = is_excluded ? best.is_feasible : search_beats_baseline(search, best);

	result->baseline = search_summary(search, search->baseline);
	result->best = has_won || !result->baseline.is_feasible ? best : result->baseline;
	result->job_file = has_won ? winner_path(request, NULL) : NULL;
	list_trials(tuning, NULL, result);
	return !has_won ||
	       write_winner(tuning, best.option, result->job_file, &result->pinned, error);
}

static bool check_loads(const struct job_file *job, struct error *error)
{
	const struct job_loads *loads = &job->tune.loads;
	bool is_valid = variables_get(&job->parameters, loads->parameter ?: "") &&
			loads->response_time > 0 && loads->sizes.count;
	double last = 0;

	array_each (size, &loads->sizes) {
		is_valid &= quantity_count(*size) > last;
		last = quantity_count(*size);
	}
	if (is_valid)
		return true;
	job_fail(job, job_line(job, tune.loads), error,
		 "loads needs one of the job's parameters, whole sizes in ascending order, and a "
		 "response time");
	return error_remedy(
		error,
		"Write it like `{parameter: rows, sizes: [1000, 10000], response_time: 30s}`.");
}

/* A size with the same winner as the one before only widens that range. */
static bool tune_load(struct tuning *tuning, const struct tune_request *request, const char *size,
		      struct tune_result *result, struct error *error)
{
	if (!tuning->is_quiet)
		log_progress("Size %s", size);
	if (!trials_run(tuning, error))
		return false;

	struct option_summary best = search_best(&tuning->search);
	struct tuned_range *last =
		result->ranges.count ? &result->ranges.items[result->ranges.count - 1] : NULL;
	char *path = best.is_feasible ? winner_path(request, size) : NULL;

	if (last && last->best.option == best.option) {
		if (last->job_file)
			remove(last->job_file);
		free(last->job_file);
		free(last->pinned);
		result->ranges.count--;
	}

	struct tuned_range *range = array_push(&result->ranges, {size, best, path, NULL});

	list_trials(tuning, size, result);
	tuning->search.proposed = best.option;
	return !path || write_winner(tuning, best.option, path, &range->pinned, error);
}

static bool tune_loads(struct tuning *tuning, const struct tune_request *request,
		       struct tune_result *result, struct error *error)
{
	const struct job_loads *loads = &request->wanted.job->tune.loads;
	AUTO_JOB struct job_file *job = job_file_copy(request->wanted.job);
	bool is_ok = check_loads(job, error);

	tuning->wanted.job = job;
	tuning->search.longest_s = result->response_time_s = loads->response_time;
	tuning->most_s /= loads->sizes.count;
	for (size_t i = 0; is_ok && i < loads->sizes.count; i++) {
		variables_set(&job->parameters, loads->parameter, loads->sizes.items[i]);
		tuning->search.trials.count = tuning->spent_s = 0;
		is_ok = tune_load(tuning, request, loads->sizes.items[i], result, error);
	}
	tuning->wanted.job = request->wanted.job;
	return is_ok;
}

/* Allows one search at a time, since two would disturb each other's timing. */
static int lock_folder(const char *folder, struct error *error)
{
	int lock = file_make_folders(folder) && !chmod(folder, S_IRWXU)
			   ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
			   : -1;

	if (lock < 0) {
		error_system(error, "cannot create '%s'", folder);
		error_remedy(error,
			     "Move the job file to a writable folder, or set its `base` to one.");
	} else if (flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		error_set(error, "another search of this job is running");
		error_remedy(error, "Wait for it, or give this job another name.");
		close_descriptor(&lock);
		return -1;
	}
	return lock;
}

static size_t most_runs(const struct tuning *tuning, const struct tune_request *request)
{
	double by_size =
		fmin(fmax(tuning->space->grid.count / (double)OPTIONS_PER_RUN, FEWEST_RUNS),
		     DEFAULT_MOST_RUNS);
	double by_default = tuning->most_s > 0 ? MOST_RUNS : by_size;

	return fmin(either(request->runs, either(request->wanted.job->tune.runs, by_default)),
		    MOST_RUNS);
}

bool tune_job(const struct tune_request *request, struct tune_result *result, struct error *error)
{
	const struct job_file *job = request->wanted.job;
	const struct site *site = request->wanted.site;
	const char *units[MEASURE_COUNT] = {"s", "J",
					    trials_have_prices(site) ? "in money" : "core-hours"};
	AUTO_FREE char *stem = run_stem(job);

	*result = (struct tune_result){.folder = alloc_printf("%s.tune", stem)};

	struct history none = {0};
	struct tuning tuning = {request->wanted, &result->space, .folder = result->folder,
				.is_quiet = request->is_quiet,
				.most_s = either(request->time_s, job->tune.time)};

	tuning.wanted.history = &none;
	tuning.wanted.purpose = PURPOSE_TRIAL;
	/* Record lightly unless storage is tuned: tracing system calls slows options unequally. */
	tuning.wanted.is_light = !job->tune.storage.items;
	if (!choose_measure(&tuning, request, error) ||
	    !space_build(&result->space, job, site, error))
		return false;
	result->objective = objectives[tuning.measure];
	result->unit = units[tuning.measure];
	tuning.most_runs = most_runs(&tuning, request);
	tuning.search = (struct option_search){result->space.grid, NO_OPTION, NO_OPTION, NAN,
					       request->seed,	   {0}};

	AUTO_CLOSE int lock = lock_folder(result->folder, error);
	bool is_done = lock >= 0 &&
		       (has_loads(job) ? tune_loads : tune_once)(&tuning, request, result, error);

	array_free(&tuning.search.trials);
	return is_done;
}
