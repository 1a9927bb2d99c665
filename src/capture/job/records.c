#include "capture/job/records.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/job/file_calls.h"
#include "capture/job/long_waits.h"
#include "capture/job/stack_records.h"
#include "capture/job/tasks.h"
#include "capture/job/wakers.h"

#define MAX_WORK_AFTER_END_NS (50 * MILLISECOND_NS)
#define MAX_CLOCK_TICK_NS (10 * MILLISECOND_NS)
#define RECORDS_PER_CALLBACK 128

/* Returns the gain, or 0: a total that was read from another CPU can be behind one already seen. */
static uint64_t advance(__u64 *last, uint64_t total)
{
	uint64_t gain = total > *last ? total - *last : 0;

	*last += gain;
	return gain;
}

static int series_of(int counter)
{
	if (counter == COUNTER_READ_BYTES || counter == COUNTER_WRITE_BYTES)
		return counter == COUNTER_READ_BYTES ? SERIES_READ : SERIES_WRITTEN;
	if (counter == COUNTER_OTHER_SENT_BYTES || counter == COUNTER_OTHER_RECEIVED_BYTES)
		return counter == COUNTER_OTHER_SENT_BYTES ? SERIES_SENT : SERIES_RECEIVED;
	for (int transport = 0; transport < TRANSPORT_CROSS_MEMORY; transport++) {
		if (counter == TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES))
			return SERIES_SENT;
		if (counter == TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES))
			return SERIES_RECEIVED;
	}
	return -1;
}

static void account(struct job *job, struct job_thread *thread, const struct record *record)
{
	const struct thread_totals *now = &record->totals;
	struct thread_totals *last = &thread->last;
	struct timeline *timeline = &job->timeline;
	int64_t from = thread->last_ns, to = MAX(job_time_of(job, record), from);
	struct time_key key = {.thread = thread->row.id, .state = TIME_RUNNING};
	int64_t running_ns = advance(&last->running_ns, now->running_ns);
	int64_t runnable_ns = advance(&last->runnable_ns, now->runnable_ns);
	bool is_application = !thread->process->row.runtime;

	job->running_ns += running_ns;
	job->runnable_ns += is_application ? runnable_ns : 0;
	timeline_add_time(timeline, key, from, to, running_ns);
	key.state = TIME_RUNNABLE;
	timeline_add_time(timeline, key, from, to, runnable_ns);
	for (int bucket = 0; bucket < WAIT_BUCKETS; bucket++)
		job_add_wait(job, thread, bucket, from, to,
			     advance(&last->blocked_ns[bucket], now->blocked_ns[bucket]));
	for (int counter = 0; counter < COUNTER_COUNT; counter++) {
		uint64_t gain = advance(&last->counters[counter], now->counters[counter]);

		job->totals[counter] += is_application ? gain : 0;
		thread->changed_counters[counter] |= gain > 0;
		thread->changed |= gain > 0;
		if (gain && counter >= COUNTER_TRAFFIC)
			connections_note_process(&job->connections, thread->process->key,
						 is_application ? thread->process->row.id : 0);
		if (gain && is_application && series_of(counter) >= 0)
			timeline_add_bytes(timeline, series_of(counter), from, to, gain);
	}
	job_take_wakers(job, thread, record);
	thread->last_ns = to;
	job->last_record_ns = MAX(job->last_record_ns, to);
}

/* The kernel accounts CPU time at clock ticks, so some time from before the start arrives late. */
static void drop_earlier_cpu_time(struct job_thread *thread, const struct record *record)
{
	__u64 *counted_ns = &thread->last.counters[COUNTER_CPU_NS];
	int64_t total_ns = record->totals.counters[COUNTER_CPU_NS];
	int64_t ran_ns = record->totals.running_ns - thread->first_running_ns;

	if (record->who.is_born_inside || !thread->earlier_counters || ran_ns < 0 ||
	    ran_ns > MAX_CLOCK_TICK_NS)
		return;

	int64_t excess_ns = total_ns - thread->first_cpu_ns - ran_ns;

	if (excess_ns > 0) {
		thread->first_cpu_ns += excess_ns;
		*counted_ns += excess_ns;
		thread->earlier_counters[COUNTER_CPU_NS] += excess_ns;
	}
}

static uint64_t faults_since(const struct job_thread *thread, const struct record *record)
{
	int64_t faults = record->totals.counters[COUNTER_MINOR_FAULTS] -
			 thread->last.counters[COUNTER_MINOR_FAULTS];

	return MAX(faults, 0);
}

static void take_memory(struct job *job, struct job_process *process, const struct record *record,
			uint64_t faults)
{
	int64_t resident = footprint_update(&job->footprint, record, process->threads, faults);

	if (process->row.runtime)
		return;
	job->memory_seen |=
		job->footprint.counts_pages ||
		(record->type != RECORD_EXEC && (record->memory.anonymous || record->memory.file));
	process->changed |= resident != process->row.resident_bytes;
	process->row.resident_bytes = resident;
}

/* A process ends with its last thread, which has the process's status. */
static void take_exit(struct job *job, struct job_thread *thread, const struct record *exit)
{
	struct job_process *process = thread->process;
	int status = exit->wait_status;

	if (process->threads == 1) {
		if (process->is_command)
			command_end_note_exit(&job->command_end, thread->last_ns);
		process->row.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
		process->row.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
		process->row.is_oom_victim = exit->oom_limit;
		process->row.oom_limit_bytes =
			exit->oom_limit == OOM_OF_NODE
				? 0
				: exit->oom_limit * job->footprint.page_bytes;
	}
	job_remove_thread(job, thread);
}

/* A task walk's records can arrive after newer ones from the ring, and are then ignored. */
static bool is_stale(const struct job *job, const struct job_thread *thread,
		     const struct record *record)
{
	if (record->type != RECORD_PROGRESS && record->type != RECORD_ADOPT)
		return false;
	if (!thread)
		return record->type == RECORD_PROGRESS;
	return job_time_of(job, record) < thread->last_ns ||
	       record->who.process != thread->process->key;
}

/*
 * After the end, only exits count. A thread that did real work since then is shown as still
 * running.
 */
static bool is_too_late(const struct job *job, const struct job_thread *thread,
			const struct record *record)
{
	return job_time_of(job, record) == job->end_ns &&
	       !(thread && record->type == RECORD_EXIT &&
		 record->totals.running_ns < thread->last.running_ns + MAX_WORK_AFTER_END_NS);
}

static void run_between_records(struct job *job)
{
	if (++job->records % RECORDS_PER_CALLBACK == 0 && job->between_records)
		job->between_records(job->context);
}

void job_take(const struct record *record, void *context)
{
	struct job *job = context;

	run_between_records(job);

	struct job_thread *thread = map_find(&job->threads, &record->who.thread);

	if (!job->process_count && record->type == RECORD_EXEC)
		job_start_at(job, record->time_ns);
	if (command_end_is_long_past(&job->command_end, job_time_of(job, record)))
		job_end_at(job, 0);
	if (is_stale(job, thread, record) || is_too_late(job, thread, record))
		return;
	thread = thread ?: job_add_thread(job, record);
	drop_earlier_cpu_time(thread, record);

	uint64_t faults = faults_since(thread, record);

	account(job, thread, record);
	if (record->who.process != thread->process->key)
		job_change_program(job, thread, record);
	thread->changed |=
		thread->row.allowed_cpus != record->allowed_cpus ||
		strncmp(thread->row.name, record->name, sizeof(thread->row.name) - 1) != 0;
	thread->row.allowed_cpus = record->allowed_cpus;
	memcpy(thread->row.name, record->name, sizeof(thread->row.name) - 1);
	take_memory(job, thread->process, record, faults);
	if (RECORD_HAS_STACK(record->type))
		job_take_stack(job, thread, (const void *)record);
	if (record->type == RECORD_PROGRESS || record->type == RECORD_ADOPT)
		job_take_position(job, thread, record);
	job_follow_long_wait(job, thread, record);
	if (!RECORD_HAS_STACK(record->type) && record->type != RECORD_PROGRESS &&
	    record->type != RECORD_WAKERS)
		job->steady_since_ns = job->last_record_ns;
	if (record->type == RECORD_CONTAINER)
		containers_expect(&job->containers, &thread->process->position,
				  (const void *)record, thread->last_ns);
	if (record->type == RECORD_EXIT)
		take_exit(job, thread, record);
}

static void take_file(const struct file_record *record, void *context)
{
	struct job *job = context;

	run_between_records(job);
	if (record->type == RECORD_STACK_PART) {
		stacks_take_part(job->samples.stacks, (const void *)record);
		return;
	}
	/* The first reading after the end has the job's last moments. */
	if (record->type == RECORD_PAGES &&
	    job->footprint.counted_ns - job->start_ns < job->end_ns) {
		if (!((const struct pages_record *)record)->group)
			job->footprint.inodes =
				tmpfs_inodes_bytes(&job->tmpfs_inodes, &job->footprint);
		footprint_count(&job->footprint, (const void *)record);
		timeline_note_memory(&job->timeline, job->timeline.latest_ns,
				     footprint_take_peak(&job->footprint));
	}
	if (record->type == RECORD_PAGES || job->end_ns != INT64_MAX)
		return;
	if (record->type == RECORD_USAGE) {
		files_take_usage(&job->files, (const void *)record);
		return;
	}

	const struct job_process *process = map_find(&job->processes, &record->who.process);

	job->steady_since_ns = record->time_ns - job->start_ns;
	tmpfs_inodes_note(&job->tmpfs_inodes, (const void *)record);

	uint32_t name =
		files_take_path(&job->files, (const void *)record, process ? &process->row : NULL);

	job_name_samples(job, (const void *)record, name);
}

static bool take_link(const struct link *link, void *job)
{
	return connections_take_link(link, &((struct job *)job)->connections);
}

struct record_sink job_sink(struct job *job)
{
	job_follow_renames(job);
	return (struct record_sink){job_take, take_file, take_link, job};
}
