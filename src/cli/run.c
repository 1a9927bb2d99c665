#include "capture/run.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "capture/output_lock.h"
#include "cli/recording.h"
#include "report/text.h"
#include "service/step/step.h"
#include "store/finalize.h"

static struct child job;

/* A shell stops a loop for a child that an interrupt killed, not for one that exits with 130. */
static int status_like_job(void)
{
	if (!WIFSIGNALED(job.wait_status))
		return WEXITSTATUS(job.wait_status);

	int number = WTERMSIG(job.wait_status);
	sigset_t fatal;

	prctl(PR_SET_DUMPABLE, 0); /* a core dump of whorl could replace the job's */
	signal(number, SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, number);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	raise(number);
	return 128 + number;
}

void run_outlive_job(void)
{
	if (job.pid <= 0)
		return;
	child_wait(&job);
	_exit(status_like_job());
}

static char *finalize_and_report(struct profile_writer *writer, int64_t spare_bytes,
				 const void *context)
{
	const struct recording_request *request = context;
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		finalize_in_recorder(writer, request->delivery.spooled, &request->user,
				     &request->libraries, spare_bytes);

	if (!fingerprint)
		return NULL;
	return request->quiet ? alloc_string("") : report_text_draft(fingerprint, true, stderr);
}

static bool record_alone(struct recording_request *request, char **command, struct error *error)
{
	struct run_report report = {{finalize_and_report, request}, NULL, 0};
	bool is_recorded = recording_open(request, error) &&
			   capture_run(&request->options, command, &job, &report, error);
	AUTO_FREE char *draft = report.text;

	if (!is_recorded || !draft)
		return is_recorded && recording_deliver(request, stderr, error);
	/* Exceeding the job's file size limit here must not change whorl's exit status. */
	signal(SIGXFSZ, SIG_IGN);

	AUTO_FREE char *path = delivery_complete(&request->delivery, error);

	if (!request->quiet)
		report_text_print_draft(draft, path, stderr);
	waitpid(report.recorder, NULL, 0);
	return path;
}

static bool record(struct recording_request *request, char **command, struct error *error)
{
	bool is_shared = step_can_join(&request->options);
	bool is_done = is_shared && step_run(&request->options, !request->quiet, command, &job,
					     &is_shared, error);

	return is_shared ? is_done : record_alone(request, command, error);
}

static int run_unrecorded(const struct recording_request *request, char **command)
{
	struct error error;

	if (user_become(&request->user))
		execvp(*command, command);
	error_system(&error, "cannot run %s", *command);
	log_error(&error);
	return error.number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

static int run(int count, char **arguments)
{
	static const struct option options[] = {
		RECORDING_OPTIONS, {"once", no_argument, NULL, FIRST_OWN_OPTION}, {0}};
	CLEANUP(recording_free) struct recording_request request = RECORDING_REQUEST_DEFAULTS;
	struct output_lock lock = {0};
	bool is_once = false;
	struct error error;

	for (int option; (option = command_option(&run_command, count, arguments,
						  "+" RECORDING_LETTERS, options)) != -1;) {
		if (option == FIRST_OWN_OPTION)
			is_once = true;
		else
			recording_take_option(&run_command, &request, option);
	}
	if (is_once && output_is_folder(request.options.output))
		command_exit_usage(&run_command, "--once needs the name of a file with -o");
	if (optind == count)
		command_exit_usage(&run_command, "there is no command to run");
	if (!recording_prepare(&request, &error))
		return command_failed(&run_command, &error);
	if (is_once && !output_lock_acquire(&lock, request.options.output, &request.user))
		return run_unrecorded(&request, arguments + optind);
	if (!record(&request, arguments + optind, &error))
		log_error(&error);
	delivery_close(&request.delivery);
	output_lock_release(&lock);
	if (job.failure_status)
		return job.failure_status;
	return job.ended ? status_like_job() : STATUS_OWN_FAILURE;
}

const struct command run_command = {
	.name = "run",
	.group = "Observe",
	.summary = "run a command, and report where its time went",
	.help = "Usage: whorl run [-o PROFILE] [-q] [--light | --trace] [--user NAME] -- "
		"COMMAND...\n\n"
		"Runs the command unchanged, saves a profile, and prints a report on standard "
		"error.\n"
		"Put whorl in front of the container runtime. The full fingerprint needs root,\n"
		"or `whorl daemon` on the node. Under srun or mpirun, put it in front of each "
		"task.\n\n" RECORDING_HELP
		"      --once          record only if the profile of -o does not exist yet\n"
		"      --user NAME     run the job as this user; under sudo it is you by "
		"default\n\n"
		"whorl exits with the job's status. If the job cannot start, that is 125 for an\n"
		"error in whorl, 126 if the command cannot be run, and 127 if it is not found.\n\n"
		"Example:\n"
		"  sudo whorl run -- sha256sum /bin/sh\n",
	.failure_status = STATUS_OWN_FAILURE,
	.usage_status = STATUS_OWN_FAILURE,
	.run = run,
};
