#include "deploy/ending.h"

#include <string.h>

#include "plan/demand.h"

#define LOG_TAIL_BYTES 65536
#define STATUS_KILLED 137

static bool log_ends_with_any(const struct run_folder *run, const char *const signs[])
{
	const char *own =
		json_text_at(run->record, "error_log") ?: json_text_at(run->record, "log");
	AUTO_FREE char *path = alloc_string(own) ?: alloc_printf("%s/" RUN_LOG, run->path),
		       *tail = alloc_zeroed(LOG_TAIL_BYTES, 1);
	AUTO_FCLOSE FILE *log = fopen(path, "re");

	if (!log || (fseek(log, -LOG_TAIL_BYTES, SEEK_END) && fseek(log, 0, SEEK_SET)))
		return false;

	size_t size = fread(tail, 1, LOG_TAIL_BYTES, log);

	for (; *signs; signs++)
		if (memmem(tail, size, *signs, strlen(*signs)))
			return true;
	return false;
}

static bool may_have_been_killed(const struct run_folder *run)
{
	return !run->is_cancelled && !run->has_moved && (!run->has_ended || run->exit_code);
}

/* A scheduler says so in the log; the kernel's killer may leave only a peak near the limit. */
bool ending_is_for_memory(const struct run_folder *run, const json_t *fingerprint)
{
	return may_have_been_killed(run) &&
	       (json_number_at(fingerprint, "memory.oom_kills") > 0 ||
		(run->exit_code == STATUS_KILLED &&
		 json_number_at(fingerprint, "memory.peak_bytes") >=
			 NEAR_MEMORY_LIMIT * json_number_at(run->record, "memory_bytes")) ||
		log_ends_with_any(run, NAME_LIST("oom-kill", "oom_kill", "exceeded memory limit",
						 "Exceeded job memory limit", "TERM_MEMLIMIT",
						 "PBS: job killed: mem", "PBS: job killed: vmem")));
}

bool ending_is_for_time(const struct run_folder *run)
{
	return may_have_been_killed(run) &&
	       (run_met_limit(run, "time_limit_s") ||
		log_ends_with_any(run, NAME_LIST("DUE TO TIME LIMIT", "TERM_RUNLIMIT",
						 "PBS: job killed: walltime")));
}
