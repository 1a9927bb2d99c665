#include "capture/job/long_waits.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "capture/job/file_calls.h"
#include "host/blocked_call.h"

#define LONG_WAIT_NS (400 * MILLISECOND_NS)

static void list_process(void *item, void *context)
{
	const struct job_process *process = item;
	pid_list *pids = context;

	if (!process->row.runtime && process->row.pid)
		array_push(pids, {process->row.pid});
}

static struct system_call call_of(const struct record *record)
{
	struct system_call made = {record->who.pid,
				   record->blocked_in.number,
				   record->blocked_in.stack_pointer,
				   {0},
				   false};

	memcpy(made.arguments, record->blocked_in.arguments, sizeof(made.arguments));
	return made;
}

/* A mutex can pass from one thread to another while a third sleeps on. */
static void update_holder(struct job *job, const struct record *record,
			  struct profile_long_wait *wait)
{
	struct cpu_timer timer = cpu_limit_start(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES);
	struct system_call made = call_of(record);
	pid_t holder = blocked_call_lock(&made).holder;

	cpu_limit_stop(&job->cpu_limit, &timer);
	if (holder && holder != wait->holder) {
		wait->holder = holder;
		profile_put_long_wait(job->writer, wait);
	}
}

static void find_awaited(struct job *job, struct job_thread *thread, const struct record *record,
			 struct profile_long_wait *wait)
{
	struct cpu_timer timer = cpu_limit_start(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES);
	uint32_t bucket = record->wait_bucket;
	enum call call =
		bucket < WAIT_STACKS ? thread->wait_stacks[bucket].call : bucket - WAIT_STACKS;
	struct system_call made = call_of(record);
	pid_list others = {0};
	uint32_t fifo = files_own_fifo(&job->files, record->blocked_in.fifo);

	made.is_on_own_fifo = fifo;
	thread->opened_fifo = blocked_call_opens(&made) ? fifo : 0;
	if (thread->opened_fifo)
		job_name_fifo_wait(job, thread, bucket);
	if (call == CALL_PIPE || call == CALL_NONE || blocked_call_locks_file(&made))
		map_each(&job->processes, list_process, &others);
	wait->awaited = blocked_call_awaits(&made, &others);
	if (call == CALL_CHILD && wait->awaited == AWAITS_PROCESS) {
		/* The word on which a thread is joined is not marked as private. */
		wait->awaited = AWAITS_THREAD;
		wait->holder = blocked_call_joined(&made);
	} else if (wait->awaited == AWAITS_THREAD) {
		struct awaited_lock lock = blocked_call_lock(&made);

		wait->lock = lock.address & INT64_MAX;
		wait->holder = lock.holder;
	}
	array_free(&others);
	cpu_limit_stop(&job->cpu_limit, &timer);
}

void job_follow_long_wait(struct job *job, struct job_thread *thread, const struct record *record)
{
	struct profile_long_wait *wait = &thread->long_wait;
	int64_t from_ns =
		MIN(MAX((int64_t)record->blocked_since_ns - job->start_ns, 0), thread->last_ns);

	/* The sample at the end of a wait begins a row that has no path. */
	if (wait->thread && thread->opened_fifo && record->type == RECORD_WAIT_SAMPLE)
		job_name_fifo_wait(job, thread, ((const struct stack_record *)record)->wait_slot);
	if (wait->thread && (!record->blocked_since_ns || from_ns != wait->from_ns)) {
		wait->to_ns =
			record->blocked_since_ns ? MAX(from_ns, wait->from_ns) : thread->last_ns;
		profile_put_long_wait(job->writer, wait);
		wait->thread = 0;
		thread->opened_fifo = 0;
	}
	if (wait->thread && wait->lock && wait->holder && record->blocked_in.is_known &&
	    cpu_limit_allows(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES))
		update_holder(job, record, wait);
	if (wait->thread || record->type != RECORD_PROGRESS || !record->blocked_since_ns ||
	    thread->last_ns - from_ns < LONG_WAIT_NS || record->is_hidden ||
	    thread->process->row.runtime ||
	    !cpu_limit_allows(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES))
		return;
	*wait = (struct profile_long_wait){thread->row.id, .from_ns = from_ns,
					   .to_ns = STILL_RUNNING};
	if (record->blocked_in.is_known)
		find_awaited(job, thread, record, wait);
	profile_put_long_wait(job->writer, wait);
}
