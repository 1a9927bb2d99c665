#include "capture/attach.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "host/schedulers/batch.h"

/* How soon a process that enters the cgroup or container from outside is noticed. */
#define RESCAN_NS (500 * MILLISECOND_NS)
/* A second round finds what the first one's processes started meanwhile. */
#define FIRST_ROUNDS 2

/* One of these three defines which processes belong to the job. */
struct members {
	pid_t ancestor;
	char *cgroup;
	uint32_t mount_namespace;
};

static void list_members(const struct members *members, pid_list *pids)
{
	pid_list found = {0};
	pid_t self = process_self();
	struct error ignored;

	if (members->cgroup) {
		cgroup_pids(members->cgroup, &found, &ignored);
	} else if (members->mount_namespace) {
		process_list_all(&found);
	} else if (members->ancestor) {
		array_push(&found, {members->ancestor});
		process_list_descendants(members->ancestor, &found);
	}
	array_each (pid, &found)
		if (*pid != self && (!members->mount_namespace ||
				     process_namespace(*pid, "mnt") == members->mount_namespace))
			array_push(pids, {*pid});
	array_free(&found);
}

static bool find_process(struct members *members, const char *name, struct error *error)
{
	char *end;
	long number = strtol(name, &end, 10);
	uint64_t process;

	if (*end || number <= 0 || number != (pid_t)number) {
		error_set(error, "cannot attach to '%s': that is not a process id", name);
		return error_remedy(error, "Give a number, or use --cgroup or --container.");
	}

	AUTO_FREE char *status = file_text("/proc/%ld/status", number);

	if (!file_field(status, "Tgid", &process)) {
		error_set(error, "cannot attach to %ld: there is no such process", number);
		return error_remedy(error,
				    "Look the id up with `ps`, on the node where the job runs. For "
				    "a batch job that whorl records, use `whorl report --job %ld`.",
				    number);
	}
	members->ancestor = process;
	return true;
}

static bool find_container(struct members *members, const char *name, struct error *error)
{
	pid_t pid = runtime_find_container(name);

	members->mount_namespace = pid ? process_namespace(pid, "mnt") : 0;
	if (members->mount_namespace == process_namespace(process_self(), "mnt"))
		members->mount_namespace = 0;
	if (!members->mount_namespace)
		members->cgroup = cgroup_find_container("", name, error);
	if (members->mount_namespace || members->cgroup)
		return true;
	error_set(error,
		  "cannot attach to '%s': no running Docker or Podman container has that "
		  "name or id",
		  name);
	return error_remedy(error, "Give its name, 12 or more digits of its id, or the id of a "
				   "process in it. Under sudo, pass DOCKER_HOST on if you use it.");
}

static bool find_members(struct members *members, const struct attach_target *target,
			 struct error *error)
{
	if (process_self() != getpid()) {
		error_set(error, "cannot attach: /proc belongs to another PID namespace");
		return error_remedy(error, "Mount /proc for whorl's own PID namespace.");
	}
	if (target->kind == ATTACH_PROCESS)
		return find_process(members, target->name, error);
	if (target->kind == ATTACH_CONTAINER)
		return find_container(members, target->name, error);
	members->cgroup = cgroup_resolve("", target->name, error);
	return members->cgroup;
}

static struct map recorded_pids(const struct recorder *recorder)
{
	struct map pids = {.key_size = sizeof(pid_t), .item_size = sizeof(pid_t)};

	map_for_each (struct job_process, process, &recorder->job.processes)
		map_obtain(&pids, &(pid_t){process->row.pid});
	return pids;
}

static void adopt(struct recorder *recorder, const struct members *members, bool all)
{
	pid_list pids = {0}, newcomers = {0};

	list_members(members, &pids);
	recorder_collect(recorder, &pids);

	CLEANUP(map_clear) struct map known = recorded_pids(recorder);

	array_each (pid, &pids)
		if (all || !map_find(&known, pid))
			array_push(&newcomers, {*pid});
	source_adopt(&recorder->source, &newcomers);
	array_free(&pids);
	array_free(&newcomers);
}

/* NULL unless the process is the caller's own, and belongs to a batch job. */
static char *batch_job_of(pid_t pid)
{
	CLEANUP(process_facts_free) struct process_facts facts;
	CLEANUP(batch_free) struct batch_job batch;

	process_describe(pid, &facts);
	batch_read(&batch, &facts.environment, pid);
	return batch.job_id ? text_shell_word(batch.job_id) : NULL;
}

/*
 * Counts the processes that the daemon refused: those that the user may not watch, and those that
 * it follows already. Fails if it refused them all.
 */
static bool adopt_first(struct recorder *recorder, const struct members *members, const char *name,
			struct error *error)
{
	pid_list pids = {0};
	struct task_stat stat;

	list_members(members, &pids);
	for (int round = 0; round < FIRST_ROUNDS; round++)
		adopt(recorder, members, true);

	CLEANUP(map_clear) struct map known = recorded_pids(recorder);

	array_each (pid, &pids)
		recorder->job.hidden_processes +=
			recorder->source.remote && !map_find(&known, pid) &&
			process_stat(*pid, *pid, &stat) && stat.has_program;

	pid_t first = pids.count ? *pids.items : 0;

	array_free(&pids);
	if (recorder->job.process_count || !recorder->job.hidden_processes)
		return true;

	AUTO_FREE char *job = batch_job_of(first);

	error_set(error,
		  "cannot attach to '%s': it belongs to another user, has gained privilege, or is "
		  "already being recorded",
		  name);
	if (job)
		return error_remedy(
			error,
			"To see the job as it is being recorded, run `whorl report --job %s`.",
			job);
	return error_remedy(error, "Name a process of your own, or run whorl with sudo.");
}

static void follow(struct recorder *recorder, struct members *members, double duration_s,
		   int signals)
{
	int64_t end_ns = fmin(duration_s * SECOND_NS, 0x1p62), next_scan_ns = RESCAN_NS;
	struct signalfd_siginfo signal;

	/* From here on descendants are followed by the probes, and the PID could be reused. */
	members->ancestor = 0;
	while (recorder->job.processes.count && recorder_is_live(recorder) &&
	       recorder_now_ns(recorder) < end_ns && read(signals, &signal, sizeof(signal)) < 0) {
		recorder_wait(recorder, signals, end_ns);
		if (!recorder->uses_proc)
			recorder_collect(recorder, NULL);
		if (recorder->uses_proc || recorder_now_ns(recorder) >= next_scan_ns ||
		    !recorder->job.processes.count) {
			adopt(recorder, members, false);
			next_scan_ns = recorder_now_ns(recorder) + RESCAN_NS;
		}
		recorder_tick(recorder);
	}
}

/* The first live process gives the job its name and its allocation. */
static pid_t choose_representative(const struct members *members, struct process_facts *facts)
{
	pid_list pids = {0};
	struct task_stat stat;
	pid_t chosen = 0;

	list_members(members, &pids);
	array_each (pid, &pids)
		if (!chosen && process_stat(*pid, *pid, &stat) && stat.state != 'Z')
			chosen = *pid;
	array_free(&pids);
	process_describe(chosen, facts);
	return chosen;
}

static int watch_for_stop(void)
{
	sigset_t stops;

	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	sigaddset(&stops, SIGXCPU);
	/* A write beyond the file size limit should fail, and not kill whorl. */
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &stops, NULL);
	return signalfd(-1, &stops, SFD_CLOEXEC | SFD_NONBLOCK);
}

static bool record(const struct recorder_options *options, const struct attach_target *target,
		   struct members *members, struct error *error)
{
	CLEANUP(process_facts_free) struct process_facts first;
	pid_t pid = choose_representative(members, &first);

	if (!pid) {
		error_set(error, "cannot attach to '%s': nothing is running there", target->name);
		error_remedy(error, "Attach while the job runs, or start it with `whorl run`.");
		return false;
	}

	AUTO_FREE struct recorder *recorder = alloc_zeroed(1, sizeof(*recorder));
	AUTO_CLOSE int signals = watch_for_stop();
	bool is_recorded = false;

	/* Hardware counters need several descriptors for each thread. */
	file_allow_many();
	memory_limit_raise_oom_score();

	bool is_open = recorder_open(recorder, options, first.program, true, error);

	if (is_open)
		recorder_begin(recorder, true);
	if (is_open && adopt_first(recorder, members, target->name, error)) {
		profile_put_words(recorder->writer, "command", &first.arguments);
		recorder_publish(recorder, pid);
		follow(recorder, members, target->duration_s, signals);
		recorder_stop_counting(recorder);
		is_recorded = recorder_finish(recorder, error);
	}
	recorder_close(recorder);
	return is_recorded;
}

bool capture_attach(const struct recorder_options *options, const struct attach_target *target,
		    struct error *error)
{
	struct members members = {0};
	bool is_recorded =
		find_members(&members, target, error) && record(options, target, &members, error);

	free(members.cgroup);
	return is_recorded;
}
