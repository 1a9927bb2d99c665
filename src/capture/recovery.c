#include "capture/recovery.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/outcome.h"
#include "capture/recorder.h"
#include "host/process.h"
#include "model/unfinished.h"

#define POLL_MS 20
#define PROCESSES_PER_MS 2
#define SUSPECT_SHARE 0.5
#define TIMEOUT_MS 1000

static struct profile_writer *reopen(const struct recovery *recovery)
{
	return profile_reopen(recovery->delivery->spooled, recovery->delivery->owner);
}

static void commit_and_close(struct profile_writer **writer)
{
	profile_commit(*writer, TIMEOUT_MS, &(struct error){0});
	profile_close(*writer);
}

static uint64_t kills_so_far(const struct recovery *recovery)
{
	return cgroup_memory_oom_kills(recovery->memory.cgroup, &recovery->memory.headroom);
}

struct recorder_exit recovery_wait(pid_t recorder)
{
	struct rusage usage = {0};
	struct timeval used;
	int status = 0;

	wait4(recorder, &status, 0, &usage);
	timeradd(&usage.ru_utime, &usage.ru_stime, &used);
	return (struct recorder_exit){status, used.tv_sec + used.tv_usec / 1e6};
}

/* The recorder stops itself well before the limit, but its last save can take the rest. */
static bool met_cpu_limit(const struct recorder_exit *ended)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_CPU, &limit) && limit.rlim_max != RLIM_INFINITY &&
	       ended->cpu_s >= RECORDER_CPU_LIMIT_SHARE * limit.rlim_max;
}

static void store_stop_reason(struct recovery *recovery, const struct recorder_exit *ended)
{
	const char *reason = profile_text(recovery->profile, "cut_short");
	bool was_killed =
		WIFSIGNALED(ended->wait_status) && WTERMSIG(ended->wait_status) == SIGKILL;
	/* A recorder that has stored why it stops can still be killed before it exits. */
	bool lacked_memory = was_killed && kills_so_far(recovery) > recovery->kills;

	recovery->kills += lacked_memory;
	if (!reason) {
		CLEANUP(commit_and_close) struct profile_writer *writer = reopen(recovery);

		reason = "the recorder was killed";
		if (lacked_memory)
			reason = "memory ran out, and the kernel killed the recorder first";
		else if (met_cpu_limit(ended))
			reason = "the recorder reached the CPU time limit (ulimit -t)";
		profile_put_text(writer, "cut_short", reason);
	}
	log_warning("recording has stopped, but the job keeps running: %s", reason);
}

bool recovery_open(struct recovery *recovery, const struct delivery *delivery,
		   const struct recorder_exit *ended)
{
	*recovery = (struct recovery){.delivery = delivery};
	user_enter(delivery->owner);
	recovery->profile = unfinished_read(delivery->spooled, &(struct error){0});
	user_leave(delivery->owner);
	if (!recovery->profile)
		return false;
	if (profile_number(recovery->profile, "finished") > 0) {
		profile_free(&recovery->profile);
		return true;
	}
	memory_limit_init(&recovery->memory, &(struct error){0});

	double kills = profile_number(recovery->profile, "cgroup_oom_kills");

	recovery->kills = kills >= 0 ? (uint64_t)kills : kills_so_far(recovery);
	store_stop_reason(recovery, ended);
	recovery->first_kills = recovery->kills;
	return true;
}

static void store_victim(struct recovery *recovery, struct profile_process *process)
{
	process->end_ns = MAX(clock_read_ns(CLOCK_REALTIME) - profile_started_ns(recovery->profile),
			      recovery->profile->wall_ns);
	process->signal = SIGKILL;
	process->is_oom_victim = true;
	process->oom_limit_bytes = recovery->memory.headroom.limit_bytes;

	CLEANUP(commit_and_close) struct profile_writer *writer = reopen(recovery);

	profile_put_death(writer, process);
}

static int compare_sizes(const void *first, const void *second)
{
	const struct profile_process *a = first, *b = second;

	return ORDER(b->resident_bytes, a->resident_bytes);
}

/*
 * The OOM killer takes the largest process. So a new kill is attributed to the largest known
 * process if that has just ended, unless the known processes were too small to have filled the
 * limit.
 */
int recovery_poll(struct recovery *recovery)
{
	if (!recovery->profile)
		return -1;

	__typeof__(&recovery->profile->processes) watched = &recovery->profile->processes;
	int64_t held_bytes = 0;
	size_t kept = 0;

	array_sort(watched, compare_sizes);
	array_each (process, watched)
		held_bytes += process->resident_bytes;

	bool could_fill = held_bytes >= recovery->memory.headroom.limit_bytes * SUSPECT_SHARE;
	int64_t large_bytes = watched->count ? watched->items->resident_bytes * SUSPECT_SHARE : 0;

	array_each (process, watched) {
		/* It is 0 once the process is ending. */
		int64_t resident_bytes = process_resident_bytes(process->pid);

		if (resident_bytes > 0) {
			process->resident_bytes = resident_bytes;
			watched->items[kept++] = *process;
		} else if (could_fill && process->resident_bytes >= large_bytes &&
			   kills_so_far(recovery) > recovery->kills) {
			recovery->kills++;
			store_victim(recovery, process);
		}
	}
	watched->count = kept;
	/* A kill that has no known victim after two polls hit an unknown process. */
	recovery->kills = MAX(recovery->kills, recovery->earlier_kills);
	recovery->earlier_kills = kills_so_far(recovery);
	return kept ? POLL_MS + (int)kept / PROCESSES_PER_MS : -1;
}

void recovery_close(struct recovery *recovery, int64_t command_ns, int wait_status,
		    const struct rusage *usage)
{
	if (recovery->profile) {
		CLEANUP(commit_and_close) struct profile_writer *writer = reopen(recovery);

		if (wait_status >= 0)
			outcome_store(writer, command_ns, wait_status, NULL);
		/* This covers a victim that started too late to be known. */
		outcome_store_kills(writer, kills_so_far(recovery), recovery->first_kills,
				    recovery->memory.headroom.limit_bytes);
		if (usage)
			outcome_store_largest(writer, usage);
		profile_put_number(writer, "finished", true);
	}
	profile_free(&recovery->profile);
	memory_limit_free(&recovery->memory);
}
