#include "control/colocate/tenant.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "base/tool.h"
#include "base/units.h"
#include "control/decision.h"
#include "control/loop.h"
#include "model/command_line.h"

#define STATUS_OF_SIGNAL 128
#define IGNORED_CHANGE 0.1

static struct tenant *tenant_new(const char *name, struct appetite appetite)
{
	struct tenant *tenant = alloc_zeroed(1, sizeof(*tenant));

	*tenant = (struct tenant){alloc_string(name), appetite, .status = NAN,
				  .quota_cores = INFINITY};
	return tenant;
}

static char *trial_path(const struct state *state, const char *name)
{
	return alloc_printf("%s/%s.whorl", state->folder, name);
}

static bool note_directories(const struct tenant *tenant, struct originals *originals,
			     struct error *error)
{
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		if (tenant->controls.directories[i] &&
		    !originals_note_made(originals, tenant->controls.directories[i], error))
			return false;
	return true;
}

/* The log is opened with the user's rights. */
static bool become_job(const struct tenant *tenant, const struct queue_terms *terms,
		       const struct fence *fence, struct error *error)
{
	AUTO_FREE char *log = alloc_printf("%s/%s.log", terms->folder, tenant->name);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	control_allow_usual_files();
	if (!fence_enclose(fence, getpid()) || !controls_enter(&tenant->controls))
		return error_system(error, "cannot enter cgroup %s", tenant->controls.path);
	if (!user_join_groups(&terms->user, error))
		return false;
	if (!user_become(&terms->user) || chdir(terms->folder))
		return error_system(error, "cannot enter '%s' as its user", terms->folder);

	AUTO_CLOSE int input = open("/dev/null", O_RDONLY),
		       output = open(log, O_WRONLY | O_CREAT | O_APPEND, 0666);

	return (output >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
		dup2(output, STDERR_FILENO) >= 0) ||
	       error_system(error, "cannot write '%s'", log);
}

__attribute__((noreturn)) static void run_job(const struct tenant *tenant,
					      const struct job_terms *job,
					      const struct queue_terms *terms,
					      const struct fence *fence)
{
	char **words = command_line_vector(job->words);
	struct error error;

	/* It may be frozen before its exec, and must not then hold the governor's locks. */
	closefrom(STDERR_FILENO + 1);
	if (become_job(tenant, terms, fence, &error)) {
		execvp(*words, words);
		error_system(&error, "cannot run %s", *words);
	}
	error_wrap(&error, "%s", tenant->name);
	log_error(&error);
	_exit(error.number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

struct tenant *tenant_prepare(const struct job_terms *job, const struct queue_terms *terms,
			      struct originals *originals, struct error *error)
{
	struct tenant *tenant = tenant_new(job->name, job->appetite);
	AUTO_FREE char *name =
		alloc_printf("whorl-%08x-%s", state_mark(originals->state), job->name);

	if (!originals->entries)
		return tenant;
	if (controls_make(&tenant->controls, "", terms->parent, name, error) &&
	    note_directories(tenant, originals, error)) {
		struct setting idle = setting_of_idle_class(&tenant->controls);

		controls_delegate(&tenant->controls, &terms->user);
		if (idle.directory && file_set(idle.text, "%s/%s", idle.directory, idle.file))
			return tenant;
		error_system(error, "cannot put cgroup %s into the idle class",
			     tenant->controls.path);
	}
	tenant_free(tenant, originals);
	return NULL;
}

bool tenant_start(struct tenant *tenant, const struct job_terms *job,
		  const struct queue_terms *terms, const struct fence *fence, struct error *error)
{
	pid_t child = tenant->controls.path ? fork() : 0;

	if (!child && tenant->controls.path)
		run_job(tenant, job, terms, fence);
	tenant->child = child < 0 ? 0 : child;
	return child >= 0 || error_system(error, "cannot start a process");
}

struct tenant *tenant_adopt(const char *name, const char *path, struct originals *originals,
			    const struct fence *fence)
{
	struct tenant *tenant = tenant_new(name, appetite_of(NULL));
	AUTO_FREE char *trial = trial_path(originals->state, name);
	struct error ignored;
	pid_list pids = {0};

	if (controls_open(&tenant->controls, "", path, &ignored) &&
	    note_directories(tenant, originals, &ignored))
		pids = controls_pids(&tenant->controls);
	array_each (pid, &pids)
		fence_enclose(fence, *pid);
	if (pids.count)
		appetite_load(&tenant->appetite, trial, &ignored);
	else
		tenant_free(TAKE(tenant), originals);
	array_free(&pids);
	return tenant;
}

void tenant_free(struct tenant *tenant, struct originals *originals)
{
	if (tenant->observer && !kill(tenant->observer, SIGTERM))
		waitpid(tenant->observer, NULL, 0);
	for (int i = HIERARCHY_COUNT; i--;)
		if (tenant->controls.directories[i])
			originals_restore(originals, tenant->controls.directories[i]);
	controls_close(&tenant->controls);
	free(tenant->name);
	free(tenant->cpus);
	free(tenant);
}

static void start_observer(struct tenant *tenant, const struct state *state, double duration_s)
{
	AUTO_FREE char *self = tool_self(), *profile = trial_path(state, tenant->name),
		       *duration = alloc_printf("%.3fs", duration_s),
		       *owner = alloc_printf("%u", geteuid());
	char *words[] = {self,	       "attach",   "-q",
			 "--light",    "--user",   owner,
			 "--duration", duration,   "-o",
			 profile,      "--cgroup", tenant->controls.directories[HIERARCHY_CPU],
			 NULL};

	unlink(profile);
	tenant->observer =
		fmax(tool_start(&(struct tool){words, .output = "/dev/null", .is_apart = true},
				&(struct error){0}),
		     0);
	tenant->is_observed = true;
}

static void end_trial(struct tenant *tenant, const struct state *state)
{
	AUTO_FREE char *profile = trial_path(state, tenant->name);
	const struct appetite *appetite = &tenant->appetite;

	appetite_load(&tenant->appetite, profile, &(struct error){0});
	tenant->trial_end_s = 0;
	if (isnan(appetite->memory_share))
		decision_log(
			tenant->name, "judge", NULL,
			"its trial gave no fingerprint, so only its effect on the others counts");
	else
		decision_log(tenant->name, "judge",
			     json_pack("{s:o, s:b}", "memory_share",
				       json_share(appetite->memory_share), "memory_bound",
				       appetite->is_memory_bound),
			     "in its trial, %s of its work was on data beyond the last cache",
			     SHARE_TEXT(appetite->memory_share));
}

static void attend_trial(struct tenant *tenant, const struct state *state, double now_s)
{
	if (!tenant->is_observed && tenant->used_s && now_s < tenant->trial_end_s)
		start_observer(tenant, state, tenant->trial_end_s - now_s);
	if (tenant->observer && waitpid(tenant->observer, NULL, WNOHANG))
		tenant->observer = 0;
	if (!tenant->observer && now_s >= tenant->trial_end_s)
		end_trial(tenant, state);
}

/* Rootless Podman leaves one behind, to hold the user's namespace. It never ends. */
static bool is_pause_process(pid_t pid)
{
	static const char paused[] = "catatonit\0-P";
	AUTO_FREE char *name = file_text("/proc/%d/comm", pid),
		       *path = alloc_printf("/proc/%d/cmdline", pid);
	size_t size = 0;
	AUTO_FREE char *words = file_read(path, sizeof(paused), &size);

	return text_is_in(name, NAME_LIST("podman pause")) ||
	       (words && size == sizeof(paused) && !memcmp(words, paused, size));
}

bool tenant_attend(struct tenant *tenant, const struct state *state, double now_s)
{
	struct cpu_reading reading;
	int status;

	if (!tenant->controls.path)
		return true;
	if (controls_read(&tenant->controls, &reading))
		tenant->used_s = reading.used_s;
	if (tenant->child && waitpid(tenant->child, &status, WNOHANG) > 0) {
		tenant->status = WIFEXITED(status) ? WEXITSTATUS(status)
						   : STATUS_OF_SIGNAL + WTERMSIG(status);
		tenant->child = 0;
	}

	pid_list pids = tenant->child ? (pid_list){0} : controls_pids(&tenant->controls);
	bool is_running = tenant->child;

	array_each (pid, &pids)
		is_running = is_running || !is_pause_process(*pid);
	if (is_running && tenant->trial_end_s && now_s)
		attend_trial(tenant, state, now_s);
	array_free(&pids);
	return is_running;
}

static enum change_outcome change(struct tenant *tenant, struct originals *originals,
				  struct setting setting)
{
	struct error error;
	enum change_outcome outcome =
		originals_change(originals, setting, FIRST_LIMIT_KEPT, &error);

	if (outcome == CHANGE_FAILED && !tenant->has_failed)
		decision_log(tenant->name, "error", NULL, "%s", error.cause);
	if (outcome == CHANGE_YIELDED && !tenant->has_yielded)
		decision_log(tenant->name, "yield", NULL,
			     "someone else set its %s; that stays until they lift it",
			     setting.file);
	tenant->has_failed |= outcome == CHANGE_FAILED;
	tenant->has_yielded |= outcome == CHANGE_YIELDED;
	return outcome;
}

/* After yielding it asks again each time, so that it acts once the other limit is lifted. */
bool tenant_limit(struct tenant *tenant, struct originals *originals, double cores,
		  const char *cpus, bool is_frozen)
{
	const struct controls *controls = &tenant->controls;
	enum change_outcome quota = CHANGE_MADE, placement = CHANGE_MADE;

	if (is_frozen != tenant->is_frozen &&
	    change(tenant, originals, setting_of_freezer(controls, is_frozen)) == CHANGE_MADE)
		tenant->is_frozen = is_frozen;
	if (cores < tenant->quota_cores || cores > tenant->quota_cores * (1 + IGNORED_CHANGE)) {
		quota = change(tenant, originals, setting_of_quota(controls, cores));
		tenant->quota_cores = quota == CHANGE_MADE ? cores : tenant->quota_cores;
	}
	if (cpus && strcmp(cpus, tenant->cpus ?: "") != 0) {
		placement = change(tenant, originals, setting_of_cpus(controls, cpus));
		free(tenant->cpus);
		tenant->cpus = alloc_string(placement == CHANGE_YIELDED ? "" : cpus);
	}
	return quota != CHANGE_FAILED && placement != CHANGE_FAILED;
}
