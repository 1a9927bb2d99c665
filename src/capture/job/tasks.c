#include "capture/job/tasks.h"

#include <sys/param.h>

#include "capture/job/save.h"
#include "capture/job/wakers.h"
#include "capture/programs.h"

static struct job_process *begin_process(struct job *job, const struct record *record,
					 enum origin origin)
{
	const struct job_process *parent = map_find(&job->processes, &record->who.parent);
	struct job_process *process = map_obtain(&job->processes, &record->who.process);

	process->changed = true;
	process->row = (struct profile_process){
		.id = ++job->process_count,
		.parent = parent ? parent->row.id : 0,
		.pid = record->who.pid,
		.origin = parent ? origin : ORIGIN_FOUND,
		.start_ns = job_time_of(job, record),
		.end_ns = STILL_RUNNING,
	};
	process->is_command =
		parent ? origin == ORIGIN_EXEC && parent->is_command
		       : !record->who.is_born_inside && (!record->who.parent || record->outer);
	job->command_end.live_commands += process->is_command && !parent;
	if (parent && origin == ORIGIN_FORK) {
		process->position = parent->position;
		programs_inherit(&process->row, &parent->row);
	} else {
		process->position = programs_describe(&process->row, &job->containers,
						      parent ? &parent->position : NULL, record);
	}
	process->row.container = process->position.container;
	process->row.runtime =
		alloc_string(containers_runtime(&job->containers, &process->position));
	footprint_add(&job->footprint, record, programs_descent(&process->row, record),
		      process->row.runtime);
	if (process->row.runtime)
		return process;
	footprint_follow_group(&job->footprint, record->who.process, process->row.id);
	job->live_application_processes++;
	job->hidden_processes += record->is_hidden;
	return process;
}

static void count_from_here(struct job_thread *thread)
{
	thread->earlier_counters = alloc_copy(thread->last.counters, sizeof(thread->last.counters));
}

static void end_thread(struct job *job, struct job_thread *thread)
{
	struct job_process *process = thread->process;

	job_put_thread(job->writer, thread, thread->last_ns);
	thread_paths_end(&thread->paths, &job->samples.stack_samples);
	free(TAKE(thread->earlier_counters));
	if (--process->threads)
		return;
	process->row.end_ns = thread->last_ns;
	job->last_end_ns = MAX(job->last_end_ns, thread->last_ns);
	profile_put_process(job->writer, &process->row);
	job->live_application_processes -= !process->row.runtime;
	footprint_end(&job->footprint, process->key, job->start_ns + thread->last_ns);
	connections_note_end(&job->connections, process->key);
	code_sources_end_process(&job->samples.stacks->symbols.sources, process->key);
	job_process_free(process);
	map_remove(&job->processes, process);
}

void job_remove_thread(struct job *job, struct job_thread *thread)
{
	job_remember_waker(job, thread);
	end_thread(job, thread);
	map_remove(&job->threads, thread);
}

static void begin_thread(struct job *job, struct job_thread *thread, struct job_process *process,
			 const struct record *record)
{
	process->threads++;
	thread->process = process;
	thread->changed = true;
	thread->last_ns = MAX(thread->last_ns, job_time_of(job, record));
	thread->row = (struct job_thread_row){
		.id = ++job->thread_count,
		.tid = record->who.tid,
		.start_ns = thread->last_ns,
	};
	timeline_fit(&job->timeline, job->threads.count);
}

struct job_thread *job_add_thread(struct job *job, const struct record *record)
{
	struct job_thread *thread = map_obtain(&job->threads, &record->who.thread);
	struct job_process *process = map_find(&job->processes, &record->who.process);

	job->is_nested |= !job->process_count && record->outer;
	/* What the thread used before the recording began is not the job's. */
	if (!record->who.is_born_inside) {
		thread->last = record->totals;
		count_from_here(thread);
	}
	thread->first_running_ns = thread->last.running_ns;
	thread->first_cpu_ns = thread->last.counters[COUNTER_CPU_NS];
	if (!process)
		process = begin_process(job, record,
					record->type == RECORD_START ? ORIGIN_FORK : ORIGIN_FOUND);
	begin_thread(job, thread, process, record);
	return thread;
}

void job_change_program(struct job *job, struct job_thread *thread, const struct record *record)
{
	struct job_process *process = map_find(&job->processes, &record->who.process);

	process = process ?: begin_process(job, record, ORIGIN_EXEC);
	end_thread(job, thread);
	count_from_here(thread);
	begin_thread(job, thread, process, record);
}

void job_end_silent(struct job *job, int64_t since_ns)
{
	map_for_each (struct job_thread, thread, &job->threads)
		if (thread->last_ns < since_ns && thread->row.tid)
			job_remove_thread(job, thread);
}
