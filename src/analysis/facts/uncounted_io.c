#include "analysis/facts/uncounted_io.h"

#include "analysis/facts/queries.h"

const char *system_calls_absence(const struct profile *profile)
{
	return profile_absence(profile, "probes") ?: profile_absence(profile, "calls");
}

const char **uncounted_transfers_by_process(const struct profile *profile)
{
	const char **reasons = alloc_zeroed(profile->processes.count + 1, sizeof(*reasons));
	AUTO_FREE double *unanswered = alloc_zeroed(profile->processes.count + 1, sizeof(double));
	AUTO_FREE uint64_t *altered = alloc_zeroed(profile->processes.count + 1, sizeof(uint64_t));
	bool sees_rings = !profile_absence(profile, "io-uring");
	/* Requests may be under way when the recording begins or ends. */
	bool saw_whole_run = !(profile_number(profile, "attached") > 0) &&
			     profile_number(profile, "finished") > 0 &&
			     !profile_text(profile, "cut_short");

	array_each (thread, &profile->threads) {
		const uint64_t *counters = thread->counters;

		unanswered[thread->process] += (double)counters[COUNTER_ASYNC_SUBMITTED] -
					       (double)counters[COUNTER_ASYNC_COUNTED];
		altered[thread->process] +=
			counters[COUNTER_SUBMITTED_DIGESTS] - counters[COUNTER_COUNTED_DIGESTS];
		if (counters[COUNTER_OPAQUE_CALLS])
			reasons[thread->process] = "the job made 32-bit system calls or io_uring "
						   "requests whose bytes whorl cannot count";
		if (counters[COUNTER_RING_CALLS] && !sees_rings)
			reasons[thread->process] =
				"the job used io_uring, and the io-uring hook is missing";
	}
	array_each (process, &profile->processes) {
		if (altered[process->id] && saw_whole_run)
			reasons[process->id] =
				"the job overwrote asynchronous I/O requests before they completed";
		if (unanswered[process->id] > 0 && saw_whole_run)
			reasons[process->id] =
				"whorl did not see some asynchronous I/O requests complete";
		if (!process->runtime)
			reasons[0] = reasons[0] ?: reasons[process->id];
	}
	return reasons;
}

const char **uncounted_metadata_by_process(const struct profile *profile)
{
	const char **reasons = alloc_zeroed(profile->processes.count + 1, sizeof(*reasons));

	array_each (thread, &profile->threads) {
		if (!thread->counters[COUNTER_OPAQUE_METADATA_CALLS])
			continue;
		reasons[thread->process] = "the job made metadata requests, such as opens, through "
					   "io_uring, and whorl does not count those";
		if (!profile->processes.items[thread->process - 1].runtime)
			reasons[0] = reasons[thread->process];
	}
	return reasons;
}

struct uncounted_bytes uncounted_bytes_find(const struct profile *profile)
{
	AUTO_FREE const char **reasons = uncounted_transfers_by_process(profile);
	const char *files = system_calls_absence(profile) ?: reasons[0], *sockets = files;

	if (has_probes(profile) && profile_absence(profile, "calls"))
		sockets = profile_absence(profile, "socket-lengths");
	else if (counter_total(profile, COUNTER_OPAQUE_SOCKET_CALLS))
		sockets = "the job used sockets through io_uring, and those bytes are not counted";
	return (struct uncounted_bytes){files, sockets};
}
