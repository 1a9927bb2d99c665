#include "control/colocate/job.h"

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

#define STATUS_OF_SIGNAL 128
#define IGNORED_CHANGE 0.1

static struct best_effort_job *job_new(const char *name, struct job_demand demand,
				       struct undo_log *undo)
{
	struct best_effort_job *job = alloc_zeroed(1, sizeof(*job));

	*job = (struct best_effort_job){undo, alloc_string(name), demand, .exit_code = NAN,
					.quota_cores = INFINITY};
	return job;
}

static char *trial_path(const struct best_effort_job *job)
{
	return alloc_printf("%s/%s.whorl", job->undo->state->folder, job->name);
}

static bool record_directories(const struct best_effort_job *job, struct error *error)
{
	for (int i = 0; i < HIERARCHY_COUNT; i++)
		if (job->cgroup.directories[i] &&
		    !undo_add_directory(job->undo, job->cgroup.directories[i], error))
			return false;
	return true;
}

/* The log file is opened last, with the rights of the job's user. */
static bool become_job(const struct best_effort_job *job,
		       const struct best_effort_settings *settings,
		       const struct resctrl_group *resctrl, struct error *error)
{
	AUTO_FREE char *log = alloc_printf("%s/%s.log", settings->folder, job->name);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
	control_restore_file_limit();
	if (!resctrl_group_add(resctrl, getpid()) || !cpu_cgroup_enter(&job->cgroup))
		return error_system(error, "cannot enter cgroup %s", job->cgroup.path);
	if (!user_join_groups(&settings->user, error))
		return false;
	if (!user_become(&settings->user) || chdir(settings->folder))
		return error_system(error, "cannot enter '%s' as its user", settings->folder);

	AUTO_CLOSE int input = open("/dev/null", O_RDONLY),
		       output = open(log, O_WRONLY | O_CREAT | O_APPEND, 0666);

	return (output >= 0 && dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
		dup2(output, STDERR_FILENO) >= 0) ||
	       error_system(error, "cannot write '%s'", log);
}

__attribute__((noreturn)) static void run_job(const struct best_effort_job *job,
					      const struct best_effort_job_config *spec,
					      const struct best_effort_settings *settings,
					      const struct resctrl_group *resctrl)
{
	char **words = spec->shell ? (char *[]){"/bin/sh", "-c", spec->shell, NULL}
				   : text_list_vector(&spec->run);
	struct error error;

	/* The child may be frozen before its exec, so it must not hold the governor's locks. */
	closefrom(STDERR_FILENO + 1);
	if (become_job(job, settings, resctrl, &error)) {
		execvp(*words, words);
		error_system(&error, "cannot run %s", *words);
	}
	error_wrap(&error, "%s", job->name);
	log_error(&error);
	_exit(error.number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

struct best_effort_job *best_effort_job_prepare(const struct best_effort_job_config *spec,
						const struct best_effort_settings *settings,
						struct undo_log *undo, struct error *error)
{
	struct best_effort_job *job = job_new(spec->name, spec->demand, undo);
	AUTO_FREE char *name = alloc_printf("whorl-%08x-%s", state_id(undo->state), spec->name);

	if (!undo_is_active(undo))
		return job;
	if (cpu_cgroup_create(&job->cgroup, "", settings->parent_cgroup, name, error) &&
	    record_directories(job, error)) {
		struct setting idle = setting_for_idle_class(&job->cgroup);

		cpu_cgroup_delegate(&job->cgroup, &settings->user);
		if (idle.directory && file_set(idle.text, "%s/%s", idle.directory, idle.file))
			return job;
		error_system(error, "cannot put cgroup %s into the idle class", job->cgroup.path);
	}
	best_effort_job_free(job);
	return NULL;
}

bool best_effort_job_start(struct best_effort_job *job, const struct best_effort_job_config *spec,
			   const struct best_effort_settings *settings,
			   const struct resctrl_group *resctrl, struct error *error)
{
	pid_t child = job->cgroup.path ? fork() : 0;

	if (!child && job->cgroup.path)
		run_job(job, spec, settings, resctrl);
	job->child = child < 0 ? 0 : child;
	return child >= 0 || error_system(error, "cannot start a process");
}

struct best_effort_job *best_effort_job_adopt(const char *name, const char *path,
					      struct undo_log *undo,
					      const struct resctrl_group *resctrl)
{
	struct best_effort_job *job = job_new(name, UNKNOWN_JOB_DEMAND, undo);
	AUTO_FREE char *trial = trial_path(job);
	struct error ignored;
	pid_list pids = {0};

	if (cpu_cgroup_open(&job->cgroup, "", path, &ignored) && record_directories(job, &ignored))
		pids = cpu_cgroup_pids(&job->cgroup);
	array_each (pid, &pids)
		resctrl_group_add(resctrl, *pid);
	if (pids.count)
		job_demand_load(&job->demand, trial, &ignored);
	else
		best_effort_job_free(TAKE(job));
	array_free(&pids);
	return job;
}

void best_effort_job_free(struct best_effort_job *job)
{
	if (job->profiler && !kill(job->profiler, SIGTERM))
		waitpid(job->profiler, NULL, 0);
	for (int i = HIERARCHY_COUNT; i--;)
		if (job->cgroup.directories[i])
			undo_restore(job->undo, job->cgroup.directories[i]);
	cpu_cgroup_close(&job->cgroup);
	free(job->name);
	free(job->cpus);
	free(job);
}

static void start_profiler(struct best_effort_job *job, double duration_s)
{
	AUTO_FREE char *self = tool_self(), *profile = trial_path(job),
		       *duration = alloc_printf("%.3fs", duration_s),
		       *owner = alloc_printf("%u", geteuid());
	char *words[] = {self,	   "attach", "-q",	   "--light",
			 "--user", owner,    "--duration", duration,
			 "-o",	   profile,  "--cgroup",   job->cgroup.directories[HIERARCHY_CPU],
			 NULL};

	unlink(profile);
	job->profiler = fmax(
		tool_start(&(struct tool){words, .output = "/dev/null", .in_new_session = true},
			   &(struct error){0}),
		0);
	job->has_started_profiler = true;
}

static void end_trial(struct best_effort_job *job)
{
	AUTO_FREE char *profile = trial_path(job);
	const struct job_demand *demand = &job->demand;

	job_demand_load(&job->demand, profile, &(struct error){0});
	job->trial_end_s = 0;
	if (isnan(demand->memory_share))
		decision_log(job->undo->context, job->name, "judge", NULL,
			     "its trial gave no fingerprint, so it is throttled only if a "
			     "container misses its goal");
	else
		decision_log(
			job->undo->context, job->name, "judge",
			json_pack("{s:o, s:b}", "memory_share", json_share(demand->memory_share),
				  "memory_bound", demand->is_memory_bound),
			"%s of its running time is memory-bound", SHARE_TEXT(demand->memory_share));
}

void best_effort_job_advance_trial(struct best_effort_job *job, double now_s)
{
	if (!job->trial_end_s || !job->cgroup.path)
		return;
	if (!job->has_started_profiler && job->used_s && now_s < job->trial_end_s)
		start_profiler(job, job->trial_end_s - now_s);
	if (job->profiler && waitpid(job->profiler, NULL, WNOHANG))
		job->profiler = 0;
	if (!job->profiler && now_s >= job->trial_end_s)
		end_trial(job);
}

/* Rootless Podman leaves a pause process behind to hold its user namespace. It never ends. */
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

bool best_effort_job_poll(struct best_effort_job *job)
{
	struct cpu_reading reading;
	int status;

	if (!job->cgroup.path)
		return true;
	if (cpu_cgroup_read(&job->cgroup, &reading))
		job->used_s = reading.used_s;
	if (job->child && waitpid(job->child, &status, WNOHANG) > 0) {
		job->exit_code = WIFEXITED(status) ? WEXITSTATUS(status)
						   : STATUS_OF_SIGNAL + WTERMSIG(status);
		job->child = 0;
	}

	pid_list pids = job->child ? (pid_list){0} : cpu_cgroup_pids(&job->cgroup);
	bool is_running = job->child;

	array_each (pid, &pids)
		is_running = is_running || !is_pause_process(*pid);
	array_free(&pids);
	return is_running;
}

static enum change_outcome change(struct best_effort_job *job, struct setting setting)
{
	struct error error;
	enum change_outcome outcome = undo_change(job->undo, setting, EXISTING_LIMIT_KEPT, &error);

	if (outcome == CHANGE_FAILED && !job->has_logged_failure)
		decision_log(job->undo->context, job->name, "error", NULL, "%s", error.cause);
	if (outcome == CHANGE_YIELDED && !job->has_logged_yield)
		decision_log(job->undo->context, job->name, "yield", NULL,
			     "someone else set its %s, so whorl leaves that setting alone until "
			     "they lift it",
			     setting.file);
	job->has_logged_failure |= outcome == CHANGE_FAILED;
	job->has_logged_yield |= outcome == CHANGE_YIELDED;
	return outcome;
}

/* A limit that yielded is retried at every call, so it applies once the other is lifted. */
bool best_effort_job_limit(struct best_effort_job *job, double cores, const char *cpus,
			   bool is_frozen)
{
	const struct cpu_cgroup *cgroup = &job->cgroup;
	enum change_outcome quota = CHANGE_MADE, placement = CHANGE_MADE;

	if (is_frozen != job->is_frozen &&
	    change(job, setting_for_freezer(cgroup, is_frozen)) == CHANGE_MADE)
		job->is_frozen = is_frozen;
	if (cores < job->quota_cores || cores > job->quota_cores * (1 + IGNORED_CHANGE)) {
		quota = change(job, setting_for_quota(cgroup, cores));
		job->quota_cores = quota == CHANGE_MADE ? cores : job->quota_cores;
	}
	if (cpus && strcmp(cpus, job->cpus ?: "") != 0) {
		placement = change(job, setting_for_cpus(cgroup, cpus));
		text_set(&job->cpus, placement == CHANGE_YIELDED ? "" : cpus);
	}
	return quota != CHANGE_FAILED && placement != CHANGE_FAILED;
}
