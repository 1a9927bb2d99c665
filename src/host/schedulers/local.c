/* Runs jobs on this machine. An id is PID.START@HOST, so a reused PID is not taken for the job. */
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/tool.h"
#include "host/process.h"
#include "host/schedulers/scheduler.h"

#define KILL_WAIT_S 30
#define POLL_US 20000

/* The start time is 0 once the process has ended. */
static char *id_of(pid_t pid)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof(host) - 1);
	return alloc_printf("%d.%llu@%s", pid, (unsigned long long)process_start_ns(pid) / 1000000,
			    host);
}

static char *submit(const struct submission *submission, struct error *error)
{
	AUTO_FREE char *log = alloc_printf("%s/%s", submission->folder, submission->log);
	pid_t pid = tool_start(&(struct tool){(char *[]){"bash", (char *)submission->script, NULL},
					      submission->folder, .output = log,
					      .in_new_session = true},
			       error);

	return pid > 0 ? id_of(pid) : NULL;
}

static enum queue_state state(const char *id)
{
	pid_t pid = strtol(id, NULL, 10);

	if (pid <= 1)
		return QUEUE_GONE;
	waitpid(pid, NULL, WNOHANG);

	AUTO_FREE char *now = id_of(pid);

	if (strcmp(strchr(now, '@'), strchr(id, '@') ?: "") != 0)
		return QUEUE_UNKNOWN;
	return strcmp(now, id) != 0 || strstr(now, ".0@") ? QUEUE_GONE : QUEUE_RUNNING;
}

static bool cancel(const char *id, struct error *error)
{
	enum queue_state current = state(id);

	if (current == QUEUE_UNKNOWN)
		return error_set(error, "it was started on %s",
				 strchr(id, '@') ? strchr(id, '@') + 1 : "another machine");
	return current == QUEUE_GONE || !kill(-(pid_t)strtol(id, NULL, 10), SIGTERM) ||
	       error_system(error, "cannot signal it");
}

/* The script's children may outlive it. As under Slurm, they get SIGTERM, and later SIGKILL. */
static void clear(const char *id)
{
	pid_t group = strtol(id, NULL, 10);
	double end_s = clock_now_s() + KILL_WAIT_S;

	if (group <= 1 || kill(-group, SIGTERM))
		return;
	while (!kill(-group, clock_now_s() < end_s ? 0 : SIGKILL) && clock_now_s() < end_s + 1)
		usleep(POLL_US);
}

const struct scheduler local_scheduler = {
	.name = "local",
	.submit = submit,
	.state = state,
	.cancel = cancel,
	.clear = clear,
};
