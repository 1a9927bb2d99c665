/* `whorl run` in front of each task: the first on a node starts the recorder, and all join it. */
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "service/step/protocol.h"
#include "service/step/step.h"

#define MAX_TRIES 50
#define TRY_PAUSE_US 2000

/* A workflow engine or a shell within a task starts commands that are not tasks themselves. */
static bool is_the_task(const struct batch_job *batch)
{
	pid_t task = strtol(getenv("SLURM_TASK_PID") ?: "0", NULL, 10);

	if (!strncmp(batch->step, "mpi", strlen("mpi")))
		return batch->step_tasks > 1;
	return !getenv("SLURM_PTY_PORT") &&
	       (task == getpid() || (batch->step_tasks > 1 && task == getppid()));
}

bool step_can_join(const struct recorder_options *options)
{
	CLEANUP(batch_free) struct batch_job batch;

	batch_read_own(&batch);
	if (!batch.step || !(batch.rank >= 0) || !(batch.local_tasks >= 1) ||
	    options->user->is_other || !is_the_task(&batch))
		return false;
	/* One task warns. A name with its rank in it was expanded for each task, which is fine. */
	if (!output_is_folder(options->output) && batch.rank == 1 &&
	    !strchr(basename(options->output), '1'))
		log_warning(
			"all tasks write to the same file '%s'; name a folder, as in -o profiles/",
			options->output);
	return output_is_folder(options->output);
}

/* An abstract socket name disappears with its last user, so nothing needs cleaning up. */
static socklen_t name_socket(struct sockaddr_un *address, const struct batch_job *batch,
			     const char *folder)
{
	AUTO_FREE char *name = output_name(batch, "");
	int length = snprintf(
		address->sun_path + 1, sizeof(address->sun_path) - 1, "whorl-step-%u-%llx",
		geteuid(), (unsigned long long)hash_path(hash_name(0, name, strlen(name)), folder));

	address->sun_family = AF_UNIX;
	address->sun_path[0] = '\0';
	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

/*
 * The recorder is detached, so this task can end without waiting for the others. It keeps none of
 * MPI's streams.
 */
static void start_recorder(const struct step_options *options, int listener)
{
	pid_t child = fork();

	if (child) {
		waitpid(child, NULL, 0);
		return;
	}
	if (fork())
		_exit(0);
	step_take_socket(listener);
	step_record(options, RECORDER_SOCKET, true);
	_exit(0);
}

/* Any user can bind an abstract name, so check the peer before sending it this task's stream. */
static int connect_to_recorder(const struct step_options *options, const struct batch_job *batch)
{
	struct sockaddr_un address;
	socklen_t length = name_socket(&address, batch, options->recorder.output);

	for (int i = 0; i < MAX_TRIES; i++, usleep(TRY_PAUSE_US)) {
		int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

		if (!bind(listener, (struct sockaddr *)&address, length) &&
		    !listen(listener, SOMAXCONN))
			start_recorder(options, listener);
		close_descriptor(&listener);

		int link = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		struct ucred peer;

		if (!connect(link, (struct sockaddr *)&address, length) &&
		    !getsockopt(link, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) &&
		    peer.uid == geteuid())
			return link;
		close_descriptor(&link);
	}
	return -1;
}

static bool check_folder(const char *folder, struct error *error)
{
	unsigned switched_off;

	if (file_make_folders(folder) && !access(folder, W_OK | X_OK))
		return hooks_switched_off(&switched_off, error);
	error_system(error, "cannot write a profile in '%s'", folder);
	return error_remedy(error, "Name a folder that you may write to with -o.");
}

bool step_run(const struct recorder_options *options, bool reports, char *const command[],
	      struct child *child, bool *joined, struct error *error)
{
	CLEANUP(batch_free) struct batch_job batch;
	struct step_options step = {*options, command, reports, false, !options->output};

	batch_read_own(&batch);
	*joined = true;
	if (!check_folder(options->output ?: ".", error))
		return false;

	AUTO_FREE char *folder = realpath(options->output ?: ".", NULL);

	step.recorder.output = folder;

	AUTO_CLOSE int link = folder ? connect_to_recorder(&step, &batch) : -1;

	*joined = link >= 0;
	if (link < 0 || !child_prepare(child, (struct orphan_hook){0}, error))
		return false;

	struct step_message message = {.event = STEP_JOIN_AS_PARENT,
				       .pid = getpid(),
				       .monitor = child->monitor.pid,
				       .rank = batch.rank};
	enum step_reply reply = step_send(link, &message, -1);

	if (reply == REPLY_NONE || reply == REPLY_REFUSED)
		log_warning("this task is not recorded: its node's recorder %s",
			    reply ? "has finished, or already has a task with that rank"
				  : "does not answer");
	/* Orphans must stay in sight, and their usage must come back to someone. */
	if (reply == REPLY_FROM_PROC)
		prctl(PR_SET_CHILD_SUBREAPER, 1);

	bool has_run = child_start(child, command, options->user, error);

	if (has_run)
		child_wait(child);
	message = (struct step_message){STEP_END,
					getpid(),
					0,
					batch.rank,
					has_run ? child->wait_status
						: W_EXITCODE(child->failure_status, 0),
					true,
					child->usage};
	if (reply != REPLY_REFUSED)
		step_send(link, &message, STDERR_FILENO);
	child_release(child);
	return has_run;
}
