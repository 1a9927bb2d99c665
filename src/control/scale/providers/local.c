/* Processes on this machine. Each has a file in the state folder that identifies it. */
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tool.h"
#include "control/scale/providers/provider.h"
#include "host/process.h"

#define SUFFIX ".worker"

/* Includes the start time, because process ids are reused. */
static char *identity_of(pid_t pid)
{
	unsigned long long start_ns = process_start_ns(pid);

	return start_ns ? alloc_printf("%d %llu", pid, start_ns) : NULL;
}

/* Returns 0 if the process has ended. */
static pid_t find(const char *path)
{
	AUTO_FREE char *kept = file_text("%s", path);
	pid_t pid = strtol(kept ?: "", NULL, 10);
	AUTO_FREE char *now = pid > 1 ? identity_of(pid) : NULL;

	return now && kept && !strcmp(now, kept) ? pid : 0;
}

static char *path_of(const struct provider *provider, const char *label)
{
	return alloc_printf("%s/%s" SUFFIX, provider->state_folder, label);
}

static bool start(const struct provider *provider, const char *label,
		  const text_list *worker_command, struct command_sequence *commands,
		  struct error *error)
{
	AUTO_FREE char **vector = text_list_vector(worker_command);
	AUTO_FREE char *log = alloc_printf("%s/workers.log", provider->state_folder),
		       *path = path_of(provider, label);
	pid_t pid = tool_start(&(struct tool){vector, provider->config_folder, .output = log,
					      .in_new_session = true},
			       error);
	AUTO_FREE char *identity = pid > 0 ? identity_of(pid) : NULL;

	(void)commands;
	if (!identity || file_replace(path, identity))
		return pid > 0;
	error_system(error, "cannot write '%s'", path);
	kill(pid, SIGTERM);
	return false;
}

static bool stop(const struct provider *provider, const char *label,
		 struct command_sequence *commands, struct error *error)
{
	AUTO_FREE char *path = path_of(provider, label);
	pid_t pid = find(path);

	(void)commands;
	return !pid || !kill(pid, SIGTERM) || errno == ESRCH ||
	       error_system(error, "cannot signal process %d", pid);
}

static bool read_listing(const struct provider *provider, char *output,
			 struct worker_listing *listing, struct error *error)
{
	DIR *folder = opendir(provider->state_folder);

	(void)output;
	if (!folder)
		return error_system(error, "cannot read '%s'", provider->state_folder);
	/* This provider runs no commands, so every child that has exited was a worker. */
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		AUTO_FREE char *label = alloc_copy(entry->d_name, strcspn(entry->d_name, ".")),
			       *path = path_of(provider, label);

		if (!text_starts_with(label, provider->pool_label))
			continue;
		if (find(path))
			text_list_add(&listing->alive, label);
		else
			unlink(path);
	}
	closedir(folder);
	return true;
}

const struct provider_kind local_provider = {
	.variant.name = "local",
	.start = start,
	.stop = stop,
	.read_listing = read_listing,
	.shares_this_machine = true,
};
