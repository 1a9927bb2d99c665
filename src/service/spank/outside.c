#include "service/spank/outside.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "service/step/protocol.h"

#define CGROUPS "/sys/fs/cgroup"

/* The texts can be too long for a packet, so they come in a file. */
struct launch_request {
	pid_t task;
	mode_t mask;
	bool reports_failure;
	unsigned words, variables;
};

enum {
	PASSED_TEXTS,
	PASSED_SOCKET,
	PASSED_STREAM,
	PASSED_COUNT
};

static int standby_socket = -1;
static struct stat own_root;

static void write_zero(const char *path)
{
	int file = open(path, O_WRONLY | O_CLOEXEC);

	if (file >= 0) {
		dprintf(file, "0");
		close(file);
	}
}

/* In the task's cgroups, the recorder sees the job's limits and ends with the job. */
static void join_cgroups_of(pid_t task)
{
	char path[2 * PATH_MAX], entry[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/cgroup", task);

	FILE *entries = fopen(path, "re");

	while (entries && fgets(entry, sizeof(entry), entries)) {
		char *rest = entry;

		strsep(&rest, ":");

		const char *hierarchy = strsep(&rest, ":"), *name = strsep(&rest, "\n");

		if (!name)
			continue;
		if (!*hierarchy && !access(CGROUPS "/unified", F_OK))
			hierarchy = "unified";
		snprintf(path, sizeof(path), CGROUPS "/%s%s/cgroup.procs", hierarchy, name);
		write_zero(path);
	}
	if (entries)
		fclose(entries);
}

static unsigned write_texts(int file, char *const *texts)
{
	unsigned count = 0;

	while (texts[count] && dprintf(file, "%s%c", texts[count], '\0') > 0)
		count++;
	return count;
}

static bool read_texts(FILE *file, char **texts, size_t count, size_t room)
{
	for (size_t i = 0; i < count; i++)
		if (i + 1 >= room || getdelim(&texts[i], &(size_t){0}, '\0', file) < 0)
			return false;
	return true;
}

/* It is root until the task asks, which is before any code of the user's has run. */
__attribute__((noreturn)) static void run_standby(const char *program,
						  const struct job_owner *account)
{
	struct recorder_launch launch = {.program = program};
	struct launch_request request;
	struct passed passed;

	if (!descriptor_await(RECORDER_SOCKET, INT_MAX) ||
	    message_receive(RECORDER_SOCKET, &request, sizeof(request), &passed) !=
		    sizeof(request) ||
	    passed.count != PASSED_COUNT)
		_exit(0);
	dup2(passed.descriptors[PASSED_STREAM], STDERR_FILENO);
	join_cgroups_of(request.task);
	/* slurmstepd is exempt from the OOM killer, which a user's process must not be. */
	write_zero("/proc/self/oom_score_adj");
	umask(request.mask);
	launch.reports_failure = request.reports_failure;

	FILE *texts = launch_become(account) ? fdopen(passed.descriptors[PASSED_TEXTS], "r") : NULL;

	if (!texts || fseek(texts, 0, SEEK_SET) ||
	    !read_texts(texts, launch.command, request.words, MAX_WORDS) ||
	    !read_texts(texts, launch.environment, request.variables, MAX_VARIABLES))
		_exit(1);
	launch_recorder(&launch, passed.descriptors[PASSED_SOCKET]);
}

void outside_prepare(const char *program, const struct job_owner *account)
{
	int ends[2];

	if (stat("/", &own_root) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;

	pid_t child = fork();

	if (!child) {
		if (fork())
			_exit(0);
		step_take_socket(ends[1]);
		run_standby(program, account);
	}
	if (child > 0)
		waitpid(child, NULL, 0);
	close(ends[1]);
	standby_socket = ends[0];
}

static bool is_in_container(void)
{
	struct stat root;

	return !stat("/", &root) &&
	       (root.st_dev != own_root.st_dev || root.st_ino != own_root.st_ino);
}

bool outside_launch(const struct recorder_launch *launch, int socket)
{
	int texts =
		standby_socket >= 0 && is_in_container() ? memfd_create("launch", MFD_CLOEXEC) : -1;
	struct launch_request request = {.task = getpid(),
					 .reports_failure = launch->reports_failure};
	bool is_sent = false;

	if (texts >= 0) {
		umask(request.mask = umask(0));
		request.words = write_texts(texts, launch->command);
		request.variables = write_texts(texts, launch->environment);
		is_sent = message_send(
			standby_socket, &request, sizeof(request),
			&(struct passed){{texts, socket, STDERR_FILENO}, PASSED_COUNT});
		close(texts);
	}
	outside_stop();
	return is_sent;
}

/* Shuts the socket down. Closing it would not be enough, since every task has a copy. */
void outside_stop(void)
{
	if (standby_socket >= 0)
		shutdown(standby_socket, SHUT_WR);
}
