#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/deploying.h"
#include "deploy/files/environment.h"
#include "deploy/files/job_file.h"
#include "deploy/pilot.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/script.h"
#include "deploy/submit.h"
#include "deploy/two_stage.h"
#include "report/deployment.h"

enum action {
	ACTION_SUBMIT,
	ACTION_DRY_RUN = 256,
	ACTION_STATUS,
	ACTION_LOGS,
	ACTION_CANCEL,
	ACTION_MAKE_SITE,
	ACTION_PRINT_ENVIRONMENT,
};

struct request {
	struct deploying deploying;
	enum action action;
	bool waits, detaches, pilots, surveys, has_two_stages;
};

static const struct command *const command = &deploy_command;

static void tell_status(const struct request *request, struct run_folder *run, FILE *stream)
{
	AUTO_JSON json_t *status = submit_describe(run);

	if (request->deploying.format == FORMAT_JSON)
		json_print(status, stdout);
	else if (stream == stdout || !request->deploying.is_quiet || run->exit_code)
		report_run_status(status, stream);
}

/* An interrupt ends a job on this machine, as it would any command. One in a queue stays there. */
static int follow(const struct request *request, struct run_folder *run, bool shows_log,
		  bool is_own)
{
	FILE *echo = !shows_log ? NULL : request->deploying.format == FORMAT_JSON ? stderr : stdout;

	submit_catch_interrupts();

	bool is_over = submit_await(run, echo);

	if (!is_over && is_own && submit_cancel(run, &(struct error){0}))
		submit_await(run, NULL);
	tell_status(request, run, shows_log ? stderr : stdout);
	return !is_over ? STATUS_INTERRUPTED : run->has_ended ? run->exit_code : STATUS_FAILED;
}

static int print_script(const struct request *request, const struct plan *plan, const char *stem)
{
	struct error error;
	AUTO_FREE char *path = run_next_path(stem, false, &error),
		       *fetched = alloc_printf("%s/fetched", path);
	AUTO_FREE char *script =
		script_make(plan, path, fetched, &request->deploying.settings, &error);

	if (script && !script_check_files(plan, &error))
		log_warning("%s", error.cause);
	if (script)
		fputs(script, stdout);
	return script && command_wrote(stdout, NULL, &error) ? 0 : command_failed(command, &error);
}

static int start(const struct request *request, const struct plan *plan, const char *stem)
{
	CLEANUP(run_close) struct run_folder run = {0};
	bool is_local = !plan->scheduler->write_directives;
	struct error error;

	if (!submit_run(&run, plan, stem, NULL, NULL, &error))
		return command_failed(command, &error);
	if (!request->deploying.is_quiet)
		report_choices(run.record, stderr);
	if (request->waits || (is_local && !request->detaches))
		return follow(request, &run, true, is_local);
	tell_status(request, &run, stdout);
	return 0;
}

static bool find_history(const struct request *request, struct plan *plan, struct history *history,
			 struct error *error)
{
	bool pilots = request->pilots || json_at(plan->job->root, "pilot");

	plan->history = history;
	history_load(history, plan->job, plan->site);
	if (!pilots || request->action == ACTION_DRY_RUN || history_base(history, plan->job->root))
		return true;
	if (!pilot_run(plan, error))
		return false;
	history_close(history);
	history_load(history, plan->job, plan->site);
	return true;
}

static int refuse_plan(const struct error *error)
{
	log_error(error);
	return error->number == ERANGE ? STATUS_NOTHING_FITS : STATUS_FAILED;
}

static int deploy_in_stages(const struct request *request, const struct plan *wanted)
{
	CLEANUP(two_stage_free)
	struct two_stage stages = {wanted,
				   request->deploying.format == FORMAT_JSON ? stderr : stdout,
				   .is_quiet = request->deploying.is_quiet};
	CLEANUP(plan_free) struct plan plan = {0};
	AUTO_FREE char *stem = run_stem(wanted->job);
	struct error error;

	if (request->detaches)
		command_misused(
			command,
			"whorl must stay to move the job, so --detach cannot go with two stages");
	if (!two_stage_plan(&stages, &plan, &error))
		return refuse_plan(&error);
	plan_print_warnings(&plan);
	if (request->action == ACTION_DRY_RUN)
		return print_script(request, &plan, stem);
	if (!two_stage_run(&stages, &plan, &error))
		return command_failed(command, &error);
	tell_status(request, &stages.run, stderr);
	return stages.run.has_ended	 ? stages.run.exit_code
	       : submit_is_interrupted() ? STATUS_INTERRUPTED
					 : STATUS_FAILED;
}

static int deploy_job(struct request *request, const char *path)
{
	CLEANUP(history_close) struct history history = {0};
	CLEANUP(plan_free) struct plan plan = deploying_wanted(&request->deploying);
	struct error error;

	if (!deploying_load(&request->deploying, path, &error) ||
	    !find_history(request, &plan, &history, &error))
		return command_failed(command, &error);
	if (request->has_two_stages ||
	    (json_at(plan.job->root, "two_stage") &&
	     !json_is_false(json_at(plan.job->root, "two_stage.enabled"))))
		return deploy_in_stages(request, &plan);
	if (!plan_make(&plan, &error))
		return refuse_plan(&error);
	plan_print_warnings(&plan);

	AUTO_FREE char *stem = run_stem(plan.job);

	return request->action == ACTION_DRY_RUN ? print_script(request, &plan, stem)
						 : start(request, &plan, stem);
}

/* Where a copy never ran, the job went on in the run before it. */
static bool pass_over_dead_copy(struct run_folder *run, struct error *error)
{
	AUTO_FREE char *first = alloc_string(json_text_at(run->record, "follows"));

	if (!first || !document_flag(run->record, "is_reduced") ||
	    !run_is_owned_by(first, OWNER_ORIGINAL))
		return true;
	run_close(run);
	return run_open(run, first, error);
}

/* A job file stands for its newest run. */
static bool find_run(struct request *request, const char *path, struct run_folder *run,
		     struct error *error)
{
	if (file_is_folder(path)) {
		AUTO_FREE char *whole = realpath(path, NULL);

		return run_open(run, whole ?: path, error);
	}
	return job_file_load(&request->deploying.job, path, &request->deploying.settings, error) &&
	       run_open_newest(run, &request->deploying.job, error) &&
	       pass_over_dead_copy(run, error);
}

static int print_environment(struct deploying *deploying, const char *path)
{
	struct error error;

	if (!job_file_load(&deploying->job, path, &deploying->settings, &error))
		return command_failed(command, &error);
	environment_print(deploying->job.root, stdout);
	return 0;
}

static int attend_run(struct request *request, const char *path)
{
	CLEANUP(run_close) struct run_folder run = {0};
	struct error error;

	if (!find_run(request, path, &run, &error))
		return command_failed(command, &error);
	if (request->action == ACTION_CANCEL) {
		run_follow_moves(&run);
		if (!submit_cancel(&run, &error))
			return command_failed(command, &error);
	}
	if (request->waits)
		return follow(request, &run, request->action == ACTION_LOGS, false);
	if (request->action != ACTION_LOGS)
		tell_status(request, &run, stdout);
	else if (!submit_copy_log(&run, &(long){0}, stdout) && !ferror(stdout))
		log_warning("%s has no log yet", run.path);
	return 0;
}

static void read_options(struct request *request, int count, char **arguments)
{
	static const struct option options[] = {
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

	for (int option;
	     (option = command_option(command, count, arguments, "q", options)) != -1;) {
		if (option >= ACTION_DRY_RUN && request->action)
			command_misused(command,
					"--dry-run, --status, --logs, --cancel, "
					"--make-site and --print-environment exclude each other");
		if (option >= ACTION_DRY_RUN)
			request->action = option;
		else if (!deploying_option(&request->deploying, option))
			*(option == 'w'	  ? &request->waits
			  : option == 'd' ? &request->detaches
			  : option == '2' ? &request->has_two_stages
			  : option == 'p' ? &request->pilots
					  : &request->surveys) = true;
	}
	if (request->waits && request->detaches)
		command_misused(command, "--wait and --detach exclude each other");
	if (request->deploying.settings.size && request->action > ACTION_DRY_RUN &&
	    request->action != ACTION_PRINT_ENVIRONMENT)
		command_misused(command,
				"--set is for a new run; name an earlier one by its folder");
	if (request->surveys && request->action != ACTION_MAKE_SITE)
		command_misused(command, "--survey goes with --make-site");
	if (request->action == ACTION_MAKE_SITE && optind != count - 1)
		command_misused(command, "name the site file to write");
}

static int deploy(int count, char **arguments)
{
	struct request request = {.deploying.command = command};
	struct error error;

	read_options(&request, count, arguments);

	const char *path = deploying_operand(&request.deploying, count, arguments);

	if (request.action == ACTION_MAKE_SITE)
		return site_generate(path, request.surveys, &error)
			       ? 0
			       : command_failed(command, &error);
	if (!deploying_leave_sudo(&error))
		return command_failed(command, &error);

	int status = request.action <= ACTION_DRY_RUN ? deploy_job(&request, path)
		     : request.action == ACTION_PRINT_ENVIRONMENT
			     ? print_environment(&request.deploying, path)
			     : attend_run(&request, path);

	deploying_free(&request.deploying);
	/* A job that was submitted is a success, whatever became of the word of it. */
	if (!status && request.action > ACTION_DRY_RUN && !command_wrote(stdout, NULL, &error))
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
		"A job file is YAML or JSON, or a request of MODAK's. Without a site file the job\n"
		"runs on this machine. Each run gets a folder in whorl-runs, beside the job file,\n"
		"and later runs are planned from its fingerprint.\n\n"
		"      --dry-run           print the script, and do nothing else\n"
		"      --wait              show the log until the end, and exit as the job did\n"
		"      --detach            on this machine, return as soon as the job has started\n"
		"      --pilot             if the job has never run, plan from a short run first\n"
		"      --two-stage         or start it on the profiling partition, size it and "
		"move it\n"
		"      --status, --logs, --cancel   of a run's folder, or a job's newest run\n"
		"      --print-environment the job's `environment`, to run a job.sh by hand\n"
		"      --make-site         write a first site file from Slurm's partitions\n"
		"      --survey            and measure a node of each\n" DEPLOYING_HELP
		"\nExample:\n"
		"  echo 'steps: [sha256sum /bin/sh]' >sum.yaml\n"
		"  whorl deploy sum.yaml\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = deploy,
};
