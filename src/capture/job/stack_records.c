#include "capture/job/stack_records.h"

#include <sys/param.h>

#include "base/clock.h"
#include "capture/job/file_calls.h"
#include "capture/stacks/peek.h"

/* Waits in one call path are joined over this many bins, so that they keep their place in time. */
#define JOINED_BINS 8
/* A thread that has been blocked this long is read from outside; later in a job with many. */
#define PEEK_AFTER_NS (100 * MILLISECOND_NS)
#define MANY_THREADS 256
#define PEEK_AMONG_MANY_AFTER_NS SECOND_NS
/* Later, a child and its parent may have loaded different libraries at one address. */
#define INHERITED_FOR_NS (5 * MILLISECOND_NS)

static struct time_key key_of_bucket(const struct job_thread *thread, int bucket)
{
	struct time_key key = {
		.thread = thread->row.id, .state = TIME_BLOCKED, .call = bucket - WAIT_STACKS};

	if (bucket < WAIT_STACKS) {
		key.call = thread->wait_stacks[bucket].call;
		key.stack = thread->wait_stacks[bucket].stack;
	}
	return key;
}

static struct profile_stack_sample sample_of(struct time_key key, int32_t node, int64_t time_ns)
{
	return (struct profile_stack_sample){.thread = key.thread,
					     .stack = key.stack,
					     .state = key.state,
					     .call = key.call,
					     .work = key.work,
					     .node = node,
					     .from_ns = time_ns,
					     .to_ns = time_ns};
}

static bool has_stacks(const struct job *job, const struct job_thread *thread)
{
	return job->has_stacks && !thread->process->row.runtime;
}

static struct open_wait *open_wait(struct job *job, struct job_thread *thread, int bucket,
				   int32_t node, int64_t time_ns)
{
	return thread_paths_open_wait(&thread->paths, &job->samples.stack_samples, bucket,
				      sample_of(key_of_bucket(thread, bucket), node, time_ns));
}

void job_add_wait(struct job *job, struct job_thread *thread, int bucket, int64_t from_ns,
		  int64_t to_ns, int64_t ns)
{
	if (!ns)
		return;

	struct time_key key = key_of_bucket(thread, bucket);

	timeline_add_time(&job->timeline, key, from_ns, to_ns, ns);
	if (!has_stacks(job, thread))
		return;

	struct open_wait *wait = thread_paths_find_wait(&thread->paths, bucket)
					 ?: open_wait(job, thread, bucket, 0, from_ns);

	wait->row.ns += ns;
	wait->row.to_ns = to_ns;
	wait->changed = true;
}

static void take_sample(struct job *job, struct job_thread *thread, struct stack_copy *copy)
{
	const struct stack_record *record = copy->record;
	struct job_process *process = thread->process;
	struct time_key key = {
		.thread = thread->row.id, .state = TIME_SAMPLED, .call = record->call};
	int32_t node = 0;

	/*
	 * Count skipped samples too, since the CPU limit drops more of the late ones than of the
	 * early ones.
	 */
	while (process->samples_by_cpu.count <= record->base.cpu)
		array_push(&process->samples_by_cpu, {0});
	process->samples_by_cpu.items[record->base.cpu]++;
	process->changed |= samples_take(&job->samples, copy, &process->mappings, &process->row,
					 thread->last_ns, &key, &node);
	if (key.stack == STACK_SKIPPED)
		return;
	timeline_add_time(&job->timeline, key, thread->last_ns, thread->last_ns, record->period_ns);

	struct profile_stack_sample sample = sample_of(key, node, thread->last_ns);

	sample.ns = record->period_ns;
	job_add_cpu_sample(job, thread, &sample, &record->file_call);
	thread->paths.running_node = node;
	thread->paths.running_ns = thread->last_ns;
}

static void take_wait(struct job *job, struct job_thread *thread, struct stack_copy *copy)
{
	const struct stack_record *record = copy->record;
	struct stack_ids ids =
		samples_take_wait(&job->samples, copy, &thread->process->mappings, OPTIONAL_WAITS);

	/* Waiting for one's own children is in no budget, whichever library does it. */
	thread->wait_stacks[record->wait_slot].stack = record->call == CALL_CHILD ? 0 : ids.chain;

	struct open_wait *last = record->is_repeat
					 ? thread_paths_find_wait(&thread->paths, record->wait_slot)
					 : NULL;
	bool has_other_paths = last && (last->has_other_paths || last->row.node != ids.node);

	/* Without wait samples, nothing says which of the paths the unseen waits were in. */
	if (has_other_paths && record->follows_unseen)
		last->row.node = 0;

	struct open_wait *wait =
		open_wait(job, thread, record->wait_slot, ids.node, thread->last_ns);

	wait->has_other_paths = has_other_paths;
	wait->is_complete = ids.is_complete;
	job_name_wait(job, thread, wait, &record->file_call);
	if (ids.node)
		thread->paths.known_wait_ns =
			MAX(record->base.time_ns, record->base.blocked_since_ns);
}

/* The bucket's latest `ns` were spent in that call path, and on that call's file. */
static void place_wait(struct job *job, struct job_thread *thread, int bucket, struct stack_ids ids,
		       const struct sampled_call *call, int64_t ns)
{
	struct open_wait *wait = thread_paths_find_wait(&thread->paths, bucket);
	int32_t node = ids.node;

	/* Where every stack so far has been the same, that one is better than a part of it, or
	 * none. */
	if (!wait || (!ids.is_complete && wait->is_complete && !wait->has_other_paths))
		return;

	bool has_other_paths = wait->has_other_paths || (wait->row.node && node != wait->row.node);

	if (node == wait->row.node && job_is_same_file_call(job, thread, &wait->row, call) &&
	    thread->last_ns - wait->row.from_ns < JOINED_BINS * job->timeline.bin_ns) {
		wait->sampled_ns = thread->last_ns;
		return;
	}
	thread_paths_move_wait(&thread->paths, &job->samples.stack_samples, bucket, node, ns,
			       thread->last_ns);
	wait->has_other_paths = has_other_paths;
	wait->is_complete = ids.is_complete;
	job_name_wait(job, thread, wait, call);
}

static void take_wait_sample(struct job *job, struct job_thread *thread, struct stack_copy *copy)
{
	struct stack_ids ids = samples_take_wait(&job->samples, copy, &thread->process->mappings,
						 OPTIONAL_WAIT_SAMPLES);

	place_wait(job, thread, copy->record->wait_slot, ids, &copy->record->file_call,
		   copy->record->period_ns);
}

static void trim_stack_samples(struct job *job)
{
	struct stack_samples *samples = &job->samples.stack_samples;
	struct cpu_timer timer = cpu_limit_start(&job->cpu_limit, OPTIONAL_SAMPLES);

	samples_save(&job->samples);
	stack_samples_thin(samples);
	map_for_each (struct job_thread, thread, &job->threads)
		thread_paths_save(&thread->paths, samples, true);
	stack_samples_prune(samples);
	cpu_limit_stop(&job->cpu_limit, &timer);
}

/* A forked child has often ended, or run another program, before /proc can be read. */
static void inherit_mappings(struct job *job, struct job_process *process,
			     const struct record *record)
{
	if (process->row.origin != ORIGIN_FORK || process->mappings.list.count ||
	    job_time_of(job, record) - process->row.start_ns > INHERITED_FOR_NS)
		return;

	const struct job_process *parent = map_find(&job->processes, &record->who.parent);

	if (parent)
		mappings_inherit(&process->mappings, &parent->mappings);
}

void job_take_stack(struct job *job, struct job_thread *thread, const struct stack_record *record)
{
	CLEANUP(stack_copy_free)
	struct stack_copy copy = waiting_parts_take(&job->samples.stacks->waiting_parts, record);

	if (record->base.type == RECORD_WAIT) {
		thread->wait_stacks[record->wait_slot].call = record->call;
		thread->wait_stacks[record->wait_slot].stack = 0;
	}
	if (thread->process->row.runtime)
		return;
	inherit_mappings(job, thread->process, &record->base);
	if (record->base.type == RECORD_SAMPLE)
		take_sample(job, thread, &copy);
	else if (record->base.type == RECORD_WAIT)
		take_wait(job, thread, &copy);
	else
		take_wait_sample(job, thread, &copy);
	if (stack_samples_need_trimming(&job->samples.stack_samples))
		trim_stack_samples(job);
}

/* Reads the stack of the wait that the thread is in. */
static struct stack_ids peek(struct job *job, struct job_thread *thread,
			     const struct record *progress)
{
	struct stack_ids ids = {0};

	if (!cpu_limit_allows(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES))
		return ids;

	struct cpu_timer timer = cpu_limit_start(&job->cpu_limit, OPTIONAL_WAIT_SAMPLES);
	CLEANUP(stack_copy_free) struct stack_copy copy = {0};
	struct stack_record record;

	if (peek_stack(progress, &record, &copy, &job->samples.stacks->python.codes))
		ids = stacks_identify(job->samples.stacks, &thread->process->mappings, &copy);
	thread->paths.known_wait_ns = progress->time_ns;
	cpu_limit_stop(&job->cpu_limit, &timer);
	return ids;
}

static struct profile_position blocked_position(struct job *job, struct job_thread *thread,
						const struct record *record)
{
	const struct profile_position *last = &thread->paths.position;
	const struct open_wait *wait = thread_paths_find_wait(&thread->paths, record->wait_bucket);
	int64_t blocked_ns = record->time_ns - record->blocked_since_ns;
	struct profile_position position = {
		.thread = thread->row.id,
		.node = wait ? wait->row.node : 0,
		.state = TIME_BLOCKED,
		.call = key_of_bucket(thread, record->wait_bucket).call,
		.since_ns = MIN(MAX((int64_t)record->blocked_since_ns - job->start_ns, 0),
				thread->last_ns),
	};

	if (last->state == TIME_BLOCKED && last->since_ns == position.since_ns)
		position.node = last->node;
	if (thread->paths.known_wait_ns >= record->blocked_since_ns)
		return position;
	/* The bucket's stack is that of an earlier wait. */
	if (wait && wait->has_other_paths)
		position.node = 0;
	if (blocked_ns <
	    (job->threads.count > MANY_THREADS ? PEEK_AMONG_MANY_AFTER_NS : PEEK_AFTER_NS))
		return position;

	struct stack_ids ids = peek(job, thread, record);

	if (!ids.node)
		return position;
	place_wait(job, thread, record->wait_bucket, ids, &(struct sampled_call){0}, blocked_ns);
	position.node = wait ? wait->row.node : ids.node;
	return position;
}

void job_take_position(struct job *job, struct job_thread *thread, const struct record *record)
{
	struct thread_paths *paths = &thread->paths;

	if (!has_stacks(job, thread))
		return;
	if (record->blocked_since_ns && record->wait_bucket < WAIT_BUCKETS)
		thread_paths_set_position(paths, blocked_position(job, thread, record));
	else
		thread_paths_set_position(
			paths,
			(struct profile_position){thread->row.id, paths->running_node,
						  record->is_queued ? TIME_RUNNABLE : TIME_RUNNING,
						  CALL_NONE, paths->running_ns});
}
