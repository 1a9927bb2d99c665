/* Processes on this machine, usually behind a container runtime. */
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
#include "model/command_line.h"

#define SUFFIX ".worker"

/* With its start, since an id comes round again. */
static char *identity_of(pid_t pid)
{
	unsigned long long start_ns = process_start_ns(pid);

	return start_ns ? alloc_printf("%d %llu", pid, start_ns) : NULL;
}

/* 0 once it has ended. */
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

static bool start(const struct provider *provider, const char *label, json_t *words,
		  struct error *error)
{
	AUTO_FREE char **vector = command_line_vector(words);
	AUTO_FREE char *log = alloc_printf("%s/workers.log", provider->state_folder),
		       *path = path_of(provider, label);
	pid_t pid = tool_start(&(struct tool){vector, provider->settings->document.folder,
					      .output = log, .is_apart = true},
			       error);
	AUTO_FREE char *identity = pid > 0 ? identity_of(pid) : NULL;

	if (!identity || file_replace(path, identity))
		return pid > 0;
	error_system(error, "cannot write '%s'", path);
	kill(pid, SIGTERM);
	return false;
}

static bool stop(const struct provider *provider, const char *label, struct error *error)
{
	AUTO_FREE char *path = path_of(provider, label);
	pid_t pid = find(path);

	return !pid || !kill(pid, SIGTERM) || errno == ESRCH ||
	       error_system(error, "cannot signal process %d", pid);
}

static bool list(const struct provider *provider, json_t *alive, struct error *error)
{
	DIR *folder = opendir(provider->state_folder);

	if (!folder)
		return error_system(error, "cannot read '%s'", provider->state_folder);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		AUTO_FREE char *label = alloc_copy(entry->d_name, strcspn(entry->d_name, ".")),
			       *path = path_of(provider, label);

		if (!text_starts_with(label, provider->pool_label))
			continue;
		if (find(path))
			json_object_set_new(alive, label, json_true());
		else
			unlink(path);
	}
	closedir(folder);
	return true;
}

const struct provider_kind local_provider = {"local", NULL, start, stop, list};
