#include <errno.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/deploying.h"
#include "deploy/config/environment.h"
#include "deploy/config/job_loader.h"
#include "deploy/config/site_generator.h"
#include "deploy/pilot.h"
#include "deploy/planner/planner.h"
#include "deploy/runs/run_control.h"
#include "deploy/script/script.h"
#include "deploy/status.h"
#include "deploy/submit.h"
#include "deploy/two_stage.h"

enum deploy_action {
	ACTION_SUBMIT,
	ACTION_DRY_RUN = 256,
	ACTION_STATUS,
	ACTION_LOGS,
	ACTION_CANCEL,
	ACTION_MAKE_SITE,
	ACTION_PRINT_ENVIRONMENT,
};

struct deploy_options {
	struct deploying deploying;
	enum deploy_action action;
	bool waits, detaches, pilots, surveys, has_two_stages;
};

static const struct command *const command = &deploy_command;

static void print_status(const struct deploy_options *options, struct run_folder *run, FILE *stream)
{
	struct run_status status = status_of(run);
	AUTO_JSON json_t *json =
		options->deploying.format == FORMAT_JSON ? status_to_json(&status) : NULL;

	if (json)
		json_print(json, stdout);
	else if (stream == stdout || !options->deploying.is_quiet || run->exit_code)
		status_print(&status, stream);
}

/* An interrupt ends a job on this machine, as it would any command. A batch job keeps running. */
static int follow(const struct deploy_options *options, struct run_folder *run, bool shows_log,
		  bool is_own)
{
	FILE *echo = !shows_log ? NULL : options->deploying.format == FORMAT_JSON ? stderr : stdout;

	run_catch_interrupts();

	bool is_over = run_await(run, echo);

	if (!is_over && is_own && run_cancel(run, &(struct error){0}))
		run_await(run, NULL);
	print_status(options, run, shows_log ? stderr : stdout);
	return !is_over ? STATUS_INTERRUPTED : run->has_ended ? run->exit_code : STATUS_FAILED;
}

static int print_script(const struct plan *plan)
{
	AUTO_FREE char *stem = run_stem(plan->request.job);
	struct error error;
	AUTO_FREE char *path = run_next_path(stem, false, &error),
		       *fetched = alloc_printf("%s/fetched", path);
	AUTO_FREE char *script = script_make(plan, path, fetched, true, &error);

	if (script && !script_check_files(plan, &error))
		log_warning("%s", error.cause);
	if (script)
		fputs(script, stdout);
	return script && command_wrote(stdout, NULL, &error) ? 0 : command_failed(command, &error);
}

static int start(const struct deploy_options *options, const struct plan *plan)
{
	AUTO_FREE char *stem = run_stem(plan->request.job);
	CLEANUP(run_close)
	struct run_folder run = {.record = plan_record(plan, &plan->request.history->workload)};
	bool is_local = !has_queue(plan->scheduler);
	struct error error;

	if (!submit_run(&run, plan, stem, NULL, &error))
		return command_failed(command, &error);
	if (!options->deploying.is_quiet)
		run_reasons_print(&run.record.reasons, "", stderr);
	if (options->waits || (is_local && !options->detaches))
		return follow(options, &run, true, is_local);
	print_status(options, &run, stdout);
	return 0;
}

/* Runs a pilot first if one is wanted and the job has no run to plan from. */
static bool load_history(const struct deploy_options *options, const struct plan_request *request,
			 struct history *history, struct error *error)
{
	bool pilots = options->pilots || !schema_is_blank(job_pilot_schema(), &request->job->pilot);

	history_load(history, request->job, request->site);
	if (!pilots || options->action == ACTION_DRY_RUN || history_baseline(history, request->job))
		return true;
	if (!pilot_run(request, error))
		return false;
	history_close(history);
	history_load(history, request->job, request->site);
	return true;
}

static int refuse_plan(const struct error *error)
{
	log_error(error);
	return error->number == ERANGE ? STATUS_NOTHING_FITS : STATUS_FAILED;
}

static int deploy_in_stages(const struct deploy_options *options, const struct plan_request *wanted)
{
	CLEANUP(two_stage_free)
	struct two_stage stages = {wanted,
				   options->deploying.format == FORMAT_JSON ? stderr : stdout,
				   .is_quiet = options->deploying.is_quiet};
	CLEANUP(plan_free) struct plan plan = {0};

	struct error error;

	if (options->detaches)
		command_exit_usage(
			command,
			"--detach does not work with two stages, since whorl has to keep running "
			"to move the job");
	if (!two_stage_plan(&stages, &plan, &error))
		return refuse_plan(&error);
	plan_print_warnings(&plan);
	if (options->action == ACTION_DRY_RUN)
		return print_script(&plan);
	if (!two_stage_run(&stages, &plan, &error))
		return command_failed(command, &error);
	print_status(options, &stages.run, stderr);
	return stages.run.has_ended   ? stages.run.exit_code
	       : run_is_interrupted() ? STATUS_INTERRUPTED
				      : STATUS_FAILED;
}

static int deploy_job(struct deploy_options *options, const char *path)
{
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(plan_free) struct plan plan = {0};
	struct error error;

	if (!deploying_load(&options->deploying, path, &error))
		return command_failed(command, &error);

	struct plan_request request = deploying_request(&options->deploying);

	request.history = &history;
	if (!load_history(options, &request, &history, &error))
		return command_failed(command, &error);
	if (options->has_two_stages || two_stage_is_requested(request.job))
		return deploy_in_stages(options, &request);
	if (!plan_make(&plan, &request, &error))
		return refuse_plan(&error);
	plan_print_warnings(&plan);
	return options->action == ACTION_DRY_RUN ? print_script(&plan) : start(options, &plan);
}

/* If a restored copy never ran, the job continued in the run before it. */
static bool skip_unused_copy(struct run_folder *run, struct error *error)
{
	AUTO_FREE char *first = alloc_string(run->record.follows);

	if (!first || !run->record.is_reduced.is_true || !run_is_owned_by(first, OWNER_ORIGINAL))
		return true;
	run_close(run);
	return run_open(run, first, error);
}

/* A job file stands for its newest run. */
static bool find_run(const char *path, struct run_folder *run, struct error *error)
{
	if (file_is_folder(path)) {
		AUTO_FREE char *whole = realpath(path, NULL);

		return run_open(run, whole ?: path, error);
	}

	AUTO_JOB struct job_file *job = job_file_load(path, &(struct words){0}, error);

	return job && run_open_newest(run, job, error) && skip_unused_copy(run, error);
}

static int print_environment(const struct deploying *deploying, const char *path)
{
	struct error error;
	AUTO_JOB struct job_file *job = job_file_load(path, &deploying->overrides, &error);

	if (!job)
		return command_failed(command, &error);
	environment_print(job, stdout);
	return 0;
}

static int inspect_run(struct deploy_options *options, const char *path)
{
	CLEANUP(run_close) struct run_folder run = {0};
	struct error error;

	if (!find_run(path, &run, &error))
		return command_failed(command, &error);
	if (options->action == ACTION_CANCEL) {
		run_follow_moves(&run);
		if (!run_cancel(&run, &error))
			return command_failed(command, &error);
	}
	if (options->waits)
		return follow(options, &run, options->action == ACTION_LOGS, false);
	if (options->action != ACTION_LOGS)
		print_status(options, &run, stdout);
	else if (!run_copy_log(&run, &(long){0}, stdout) && !ferror(stdout))
		log_warning("%s has no log yet", run.path);
	return 0;
}

static void read_options(struct deploy_options *options, int count, char **arguments)
{
	static const struct option known[] = {
		DEPLOYING_OPTIONS,
		{"dry-run", no_argument, NULL, ACTION_DRY_RUN},
		{"status", no_argument, NULL, ACTION_STATUS},
		{"logs", no_argument, NULL, ACTION_LOGS},
		{"cancel", no_argument, NULL, ACTION_CANCEL},
		{"make-site", no_argument, NULL, ACTION_MAKE_SITE},
		{"print-environment", no_argument, NULL, ACTION_PRINT_ENVIRONMENT},
		{"wait", no_argument, NULL, 'w'},
		{"detach", no_argument, NULL, 'd'},
		{"pilot", no_argument, NULL, 'p'},
		{"two-stage", no_argument, NULL, '2'},
		{"survey", no_argument, NULL, 'u'},
		{0},
	};

	for (int option; (option = command_option(command, count, arguments, "q", known)) != -1;) {
		if (option >= ACTION_DRY_RUN && options->action)
			command_exit_usage(
				command, "--dry-run, --status, --logs, --cancel, "
					 "--make-site and --print-environment exclude each other");
		if (option >= ACTION_DRY_RUN)
			options->action = option;
		else if (!deploying_option(&options->deploying, option))
			*(option == 'w'	  ? &options->waits
			  : option == 'd' ? &options->detaches
			  : option == '2' ? &options->has_two_stages
			  : option == 'p' ? &options->pilots
					  : &options->surveys) = true;
	}
	if (options->waits && options->detaches)
		command_exit_usage(command, "--wait and --detach exclude each other");
	if (options->deploying.overrides.size && options->action > ACTION_DRY_RUN &&
	    options->action != ACTION_PRINT_ENVIRONMENT)
		command_exit_usage(
			command,
			"--set only applies to a new run; name an earlier run by its folder");
	if ((options->pilots || options->has_two_stages || options->detaches) &&
	    options->action > ACTION_DRY_RUN)
		command_exit_usage(command,
				   "--pilot, --two-stage and --detach only apply to a new run");
	if (options->surveys && options->action != ACTION_MAKE_SITE)
		command_exit_usage(command, "--survey only works with --make-site");
	if (options->action == ACTION_MAKE_SITE && optind != count - 1)
		command_exit_usage(command, "name the site file to write");
}

static int deploy(int count, char **arguments)
{
	struct deploy_options options = {.deploying = deploying_start(command)};
	struct error error;

	read_options(&options, count, arguments);

	const char *path = deploying_operand(&options.deploying, count, arguments);

	if (options.action == ACTION_MAKE_SITE)
		return site_generate(path, options.surveys, &error)
			       ? 0
			       : command_failed(command, &error);
	if (!deploying_leave_sudo(&error))
		return command_failed(command, &error);

	int status = options.action <= ACTION_DRY_RUN ? deploy_job(&options, path)
		     : options.action == ACTION_PRINT_ENVIRONMENT
			     ? print_environment(&options.deploying, path)
			     : inspect_run(&options, path);

	deploying_free(&options.deploying);
	/* A submission counts as a success even if its status could not be printed. */
	if (!status && options.action > ACTION_DRY_RUN && !command_wrote(stdout, NULL, &error))
		return command_failed(command, &error);
	return status;
}

const struct command deploy_command = {
	.name = "deploy",
	.group = "Act",
	.summary = "choose a job's machine, image and settings, and submit it",
	.help = "Usage: whorl deploy JOBFILE [--site SITEFILE] [--scheduler NAME] [--dry-run] "
		"[OPTION...]\n"
		"       whorl deploy --status|--logs|--cancel JOBFILE|RUN [--wait]\n"
		"       whorl deploy --make-site SITEFILE [--survey]\n\n"
		"A job file is YAML or JSON, and may be a MODAK request. Without a site file, the\n"
		"job runs on this machine. Each run gets a folder in whorl-runs, beside the job\n"
		"file, and whorl plans later runs from its profile.\n\n"
		"      --dry-run           only print the batch script\n"
		"      --wait              follow the log, and exit with the job's status\n"
		"      --detach            on this machine, return as soon as the job has started\n"
		"      --pilot             if the job has never run, plan from a short run first\n"
		"      --two-stage         measure the job on the profiling partition, then move "
		"it\n"
		"      --status, --logs, --cancel   act on a run's folder, or on a job's newest "
		"run\n"
		"      --print-environment print the job's `environment`, to run job.sh by hand\n"
		"      --make-site         write a first site file from Slurm's partitions\n"
		"      --survey            with --make-site, also measure a node of each "
		"partition\n" DEPLOYING_HELP "\nExample:\n"
		"  echo 'steps: [sha256sum /bin/sh]' >sum.yaml\n"
		"  whorl deploy sum.yaml\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = deploy,
};
