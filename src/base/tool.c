#include "base/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/message.h"

#define MAX_ANSWER_BYTES (1 << 30)
#define APPENDING (O_WRONLY | O_CREAT | O_APPEND)

static void direct_streams(posix_spawn_file_actions_t *actions, const struct tool *tool)
{
	if (tool->output)
		posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, tool->output, APPENDING,
						 0666);
	else
		posix_spawn_file_actions_adddup2(actions, STDERR_FILENO, STDOUT_FILENO);
	if (tool->errors)
		posix_spawn_file_actions_addopen(actions, STDERR_FILENO, tool->errors, APPENDING,
						 0666);
	else
		posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO);
	posix_spawn_file_actions_addopen(actions, STDIN_FILENO, tool->input ?: "/dev/null",
					 O_RDONLY, 0);
	if (tool->folder)
		posix_spawn_file_actions_addchdir_np(actions, tool->folder);
}

pid_t tool_start(const struct tool *tool, struct error *error)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, stops;
	pid_t pid;

	/* A shell cannot trap a signal that was ignored when it started. */
	sigemptyset(&none);
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &stops);
	posix_spawnattr_setflags(&attributes,
				 POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
					 (tool->in_new_session ? POSIX_SPAWN_SETSID : 0));
	posix_spawn_file_actions_init(&actions);
	direct_streams(&actions, tool);

	int failure = posix_spawnp(&pid, *tool->words, &actions, &attributes, tool->words, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	if (!failure)
		return pid;
	errno = failure;
	error_system(error, "cannot run %s", *tool->words);
	return -1;
}

static char *path_of(int descriptor)
{
	return alloc_printf("/proc/self/fd/%d", descriptor);
}

static bool ends_within(pid_t pid, double timeout_s)
{
	AUTO_CLOSE int process = process_descriptor(pid);

	return process < 0 || descriptor_await(process, fmin(timeout_s * 1000, INT_MAX));
}

bool tool_run(const struct tool *tool, struct error *error)
{
	AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC),
		       errors = memfd_create("errors", MFD_CLOEXEC);
	AUTO_FREE char *output_path = path_of(output), *errors_path = path_of(errors);
	struct tool directed = *tool;
	int status = -1;

	if (tool->answer) {
		directed.output = output_path;
		directed.errors = errors_path;
	}

	pid_t pid = tool_start(&directed, error);

	if (pid < 0)
		return false;
	bool is_late = tool->timeout_s && !ends_within(pid, tool->timeout_s);

	if (is_late)
		kill(tool->in_new_session ? -pid : pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (is_late) {
		errno = ETIMEDOUT;
		return error_system(error, "%s did not finish in time", *tool->words);
	}
	if (tool->answer && !(*tool->answer = file_read(output_path, MAX_ANSWER_BYTES, NULL)))
		return error_system(error, "cannot read the output of %s", *tool->words);

	AUTO_FREE char *said = file_text("%s", errors_path);

	for (char *end = said; end && (end = strchr(end, '\n'));)
		*end = ' ';
	return !status || error_set(error, "%s failed%s%s", *tool->words, said && *said ? ": " : "",
				    said ?: "");
}

char *tool_find(const char *name)
{
	AUTO_FREE char *folders = alloc_string(getenv("PATH") ?: "");

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		AUTO_FREE char *path = alloc_printf("%s/%s", *folder ? folder : ".", name);

		if (!access(path, X_OK))
			return realpath(path, NULL);
	}
	return NULL;
}

char *tool_self(void)
{
	return realpath("/proc/self/exe", NULL) ?: alloc_string("whorl");
}
