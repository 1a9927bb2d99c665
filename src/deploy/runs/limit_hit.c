#include "deploy/runs/limit_hit.h"

#include <string.h>

#include "base/text.h"
#include "plan/demand.h"

#define LOG_TAIL_BYTES 65536
#define STATUS_KILLED 137
/* The script counts whole seconds, and starts counting a little after the scheduler. */
#define LIMIT_SLACK_S 1

bool run_reached(const struct run_folder *run, double limit_s)
{
	return run->has_ended && run->exit_code && !run->is_cancelled &&
	       run->elapsed_s >= NEAR_TIME_LIMIT * limit_s - LIMIT_SLACK_S;
}

static bool log_tail_has_any(const struct run_folder *run, const char *const phrases[])
{
	const char *own = run->record.error_log ?: run->record.log;
	AUTO_FREE char *path = alloc_string(own) ?: alloc_printf("%s/" RUN_LOG, run->path),
		       *tail = alloc_zeroed(LOG_TAIL_BYTES, 1);
	AUTO_FCLOSE FILE *log = fopen(path, "re");

	if (!log || (fseek(log, -LOG_TAIL_BYTES, SEEK_END) && fseek(log, 0, SEEK_SET)))
		return false;

	size_t size = fread(tail, 1, LOG_TAIL_BYTES, log);

	for (; *phrases; phrases++)
		if (memmem(tail, size, *phrases, strlen(*phrases)))
			return true;
	return false;
}

static bool may_have_been_killed(const struct run_folder *run)
{
	return !run->is_cancelled && !run->has_moved && (!run->has_ended || run->exit_code);
}

/*
 * Looks for the scheduler's message in the log, or for a peak near the limit, which may be all that
 * the OOM killer leaves.
 */
bool run_hit_memory_limit(const struct run_folder *run, const struct fingerprint *fingerprint)
{
	return may_have_been_killed(run) &&
	       ((fingerprint && fingerprint->memory.oom_kills > 0) ||
		(run->exit_code == STATUS_KILLED && fingerprint &&
		 fingerprint->memory.peak_bytes >= NEAR_MEMORY_LIMIT * run->record.memory_bytes) ||
		log_tail_has_any(run, NAME_LIST("oom-kill", "oom_kill", "exceeded memory limit",
						"Exceeded job memory limit", "TERM_MEMLIMIT",
						"PBS: job killed: mem", "PBS: job killed: vmem")));
}

bool run_hit_time_limit(const struct run_folder *run)
{
	return may_have_been_killed(run) &&
	       (run_reached(run, run->record.time_limit_s) ||
		log_tail_has_any(run, NAME_LIST("DUE TO TIME LIMIT", "TERM_RUNLIMIT",
						"PBS: job killed: walltime")));
}
