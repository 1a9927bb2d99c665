#include "capture/outcome.h"

#include <string.h>
#include <sys/wait.h>

void outcome_store_largest(struct profile_writer *writer, const struct rusage *usage)
{
	profile_put_reading(writer, "rusage", "", "resident_bytes", usage->ru_maxrss * 1024.0);
}

void outcome_store_kills(struct profile_writer *writer, uint64_t kills, uint64_t kills_before,
			 int64_t limit_bytes)
{
	if (kills <= kills_before)
		return;
	profile_put_reading(writer, "oom", "", "kills", kills - kills_before);
	if (limit_bytes)
		profile_put_reading(writer, "oom", "", "limit_bytes", limit_bytes);
}

static void store_usage(struct profile_writer *writer, const struct rusage *usage)
{
	const struct {
		const char *metric;
		double value;
	} readings[] = {
		{"user_s", usage->ru_utime.tv_sec + usage->ru_utime.tv_usec / 1e6},
		{"system_s", usage->ru_stime.tv_sec + usage->ru_stime.tv_usec / 1e6},
		{"minor_faults", usage->ru_minflt},
		{"major_faults", usage->ru_majflt},
		{"voluntary_switches", usage->ru_nvcsw},
		{"involuntary_switches", usage->ru_nivcsw},
		{"storage_read_bytes", usage->ru_inblock * 512.0},
		{"storage_write_bytes", usage->ru_oublock * 512.0},
	};

	for (size_t i = 0; i < COUNT_OF(readings); i++)
		profile_put_reading(writer, "rusage", "", readings[i].metric, readings[i].value);
	outcome_store_largest(writer, usage);
}

void outcome_store(struct profile_writer *writer, int64_t command_ns, int wait_status,
		   const struct rusage *usage)
{
	if (usage)
		store_usage(writer, usage);
	profile_put_number(writer, "command_ns", command_ns);
	if (wait_status < 0)
		return;
	if (WIFSIGNALED(wait_status))
		profile_put_text(writer, "signal", strsignal(WTERMSIG(wait_status)));
	profile_put_number(writer, "exit_code",
			   WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status)
						    : WEXITSTATUS(wait_status));
}
