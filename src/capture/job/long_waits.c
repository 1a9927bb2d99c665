#include "capture/job/long_waits.h"

#include <sys/param.h>

#include "base/clock.h"
#include "host/blocked_call.h"

#define LONG_WAIT_NS (400 * MILLISECOND_NS)

static void list_process(void *item, void *context)
{
	const struct job_process *process = item;
	pid_list *pids = context;

	if (!process->row.runtime && process->row.pid)
		array_push(pids, {process->row.pid});
}

static enum awaited find_awaited(struct job *job, const struct job_thread *thread,
				 const struct record *record)
{
	struct cpu_timer timer = cpu_limit_start(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES);
	uint32_t bucket = record->wait_bucket;
	enum call call =
		bucket < WAIT_STACKS ? thread->wait_stacks[bucket].call : bucket - WAIT_STACKS;
	pid_list others = {0};

	if (call == CALL_PIPE || call == CALL_NONE)
		map_each(&job->processes, list_process, &others);

	enum awaited awaited = blocked_call_awaits(record->who.pid, record->who.tid, &others);

	array_free(&others);
	cpu_limit_stop(&job->cpu_limit, &timer);
	/* The word on which a thread is joined is not marked as private. */
	return call == CALL_CHILD && awaited == AWAITS_PROCESS ? AWAITS_THREAD : awaited;
}

void job_follow_long_wait(struct job *job, struct job_thread *thread, const struct record *record)
{
	struct profile_long_wait *wait = &thread->long_wait;
	int64_t from_ns =
		MIN(MAX((int64_t)record->blocked_since_ns - job->start_ns, 0), thread->last_ns);

	if (wait->thread && (!record->blocked_since_ns || from_ns != wait->from_ns)) {
		wait->to_ns =
			record->blocked_since_ns ? MAX(from_ns, wait->from_ns) : thread->last_ns;
		profile_put_long_wait(job->writer, wait);
		wait->thread = 0;
	}
	if (wait->thread || record->type != RECORD_PROGRESS || !record->blocked_since_ns ||
	    thread->last_ns - from_ns < LONG_WAIT_NS || record->is_hidden ||
	    thread->process->row.runtime ||
	    !cpu_limit_allows(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES))
		return;
	*wait = (struct profile_long_wait){thread->row.id, find_awaited(job, thread, record),
					   from_ns, STILL_RUNNING};
	profile_put_long_wait(job->writer, wait);
}
