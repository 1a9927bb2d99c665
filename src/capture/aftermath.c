#include "capture/aftermath.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "capture/outcome.h"
#include "model/living.h"

#define LOOK_MS 20
#define PROCESSES_PER_MS 2
#define SUSPECT_SHARE 0.5
#define PATIENCE_MS 1000

static struct profile_writer *reopen(const struct aftermath *aftermath)
{
	return profile_reopen(aftermath->delivery->spooled, aftermath->delivery->owner);
}

static void commit_and_close(struct profile_writer **writer)
{
	profile_commit(*writer, PATIENCE_MS, &(struct error){0});
	profile_close(*writer);
}

static uint64_t kills_so_far(const struct aftermath *aftermath)
{
	return memory_limits_kills(aftermath->memory.cgroup, &aftermath->memory.room);
}

static void note_cut(struct aftermath *aftermath)
{
	const char *reason = profile_text(aftermath->profile, "cut_short");

	if (!reason) {
		CLEANUP(commit_and_close) struct profile_writer *writer = reopen(aftermath);
		bool lacked_memory = kills_so_far(aftermath) > aftermath->kills;

		aftermath->kills += lacked_memory;
		reason = lacked_memory ? "memory ran out, and the kernel killed the recorder first"
				       : "the recorder was killed";
		profile_put_text(writer, "cut_short", reason);
	}
	log_warning("recording has stopped, and the job goes on: %s", reason);
}

bool aftermath_open(struct aftermath *aftermath, const struct delivery *delivery)
{
	*aftermath = (struct aftermath){.delivery = delivery};
	user_enter(delivery->owner);
	aftermath->profile = living_read(delivery->spooled, &(struct error){0});
	user_leave(delivery->owner);
	if (!aftermath->profile)
		return false;
	if (profile_number(aftermath->profile, "finished") > 0) {
		profile_free(&aftermath->profile);
		return true;
	}
	memory_budget_init(&aftermath->memory, &(struct error){0});

	double kills = profile_number(aftermath->profile, "cgroup_oom_kills");

	aftermath->kills = kills >= 0 ? (uint64_t)kills : kills_so_far(aftermath);
	note_cut(aftermath);
	aftermath->first_kills = aftermath->kills;
	return true;
}

static void note_victim(struct aftermath *aftermath, struct profile_process *process)
{
	process->end_ns =
		MAX(clock_read_ns(CLOCK_REALTIME) - profile_started_ns(aftermath->profile),
		    aftermath->profile->wall_ns);
	process->signal = SIGKILL;
	process->is_oom_victim = true;
	process->oom_limit_bytes = aftermath->memory.room.limit_bytes;

	CLEANUP(commit_and_close) struct profile_writer *writer = reopen(aftermath);

	profile_put_death(writer, process);
}

/* 0 once it is ending. */
static int64_t size_of(pid_t pid)
{
	AUTO_FREE char *sizes = file_text("/proc/%d/statm", pid);

	return sizes ? strtoll(sizes + strcspn(sizes, " "), NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static int compare_sizes(const void *first, const void *second)
{
	const struct profile_process *a = first, *b = second;

	return ORDER(b->resident_bytes, a->resident_bytes);
}

/*
 * The kernel kills the largest process. So a kill is that of the largest known one if that has just
 * ended, unless the known ones were too small to have filled the limit.
 */
int aftermath_look(struct aftermath *aftermath)
{
	if (!aftermath->profile)
		return -1;

	__typeof__(&aftermath->profile->processes) watched = &aftermath->profile->processes;
	int64_t held_bytes = 0;
	size_t kept = 0;

	array_sort(watched, compare_sizes);
	array_each (process, watched)
		held_bytes += process->resident_bytes;

	bool could_fill = held_bytes >= aftermath->memory.room.limit_bytes * SUSPECT_SHARE;
	int64_t large_bytes = watched->count ? watched->items->resident_bytes * SUSPECT_SHARE : 0;

	array_each (process, watched) {
		int64_t resident_bytes = size_of(process->pid);

		if (resident_bytes > 0) {
			process->resident_bytes = resident_bytes;
			watched->items[kept++] = *process;
		} else if (could_fill && process->resident_bytes >= large_bytes &&
			   kills_so_far(aftermath) > aftermath->kills) {
			aftermath->kills++;
			note_victim(aftermath, process);
		}
	}
	watched->count = kept;
	/* A kill that has found no victim after two looks was of a process that is not known. */
	aftermath->kills = MAX(aftermath->kills, aftermath->earlier_kills);
	aftermath->earlier_kills = kills_so_far(aftermath);
	return kept ? LOOK_MS + (int)kept / PROCESSES_PER_MS : -1;
}

void aftermath_close(struct aftermath *aftermath, int64_t command_ns, int wait_status,
		     const struct rusage *usage)
{
	if (aftermath->profile) {
		CLEANUP(commit_and_close) struct profile_writer *writer = reopen(aftermath);

		if (wait_status >= 0)
			outcome_store(writer, command_ns, wait_status, NULL);
		/* For a victim that began too late to be known. */
		outcome_store_kills(writer, kills_so_far(aftermath), aftermath->first_kills,
				    aftermath->memory.room.limit_bytes);
		if (usage)
			outcome_store_largest(writer, usage);
		profile_put_number(writer, "finished", true);
	}
	profile_free(&aftermath->profile);
	memory_budget_free(&aftermath->memory);
}
