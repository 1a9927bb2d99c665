#include "capture/job/file_calls.h"

#include <sys/param.h>

#include "model/call_tree_writer.h"

/*
 * Following a rename reads every sample since the file's first. Once renames have read this many
 * rows, and this many more for each sample, samples keep the name that their file had at the time.
 */
#define FREE_RENAMING_WORK (1 << 20)
#define RENAMING_WORK_PER_SAMPLE 32

static void mark_sampled(struct job *job, uint32_t name, int64_t first_id)
{
	struct tree_node *node = tree_node(&job->files.tree, name);

	node->first_sample = MIN(first_id, node->first_sample ?: UINT32_MAX);
}

static void set_path(struct job *job, struct profile_stack_sample *sample, uint32_t name,
		     int64_t id)
{
	sample->path = name;
	if (name)
		mark_sampled(job, name, id ?: job->samples.stack_samples.last_id + 1);
}

static void move_samples(uint32_t from, uint32_t to, void *context)
{
	struct job *job = context;
	struct stack_samples *samples = &job->samples.stack_samples;
	int64_t first_id = tree_node(&job->files.tree, from)->first_sample;

	tree_node(&job->files.tree, from)->first_sample = 0;
	if (job->renaming_work > FREE_RENAMING_WORK + RENAMING_WORK_PER_SAMPLE * samples->last_id)
		return;
	stack_samples_save(samples);
	job->renaming_work += samples->last_id + 1 - first_id + job->threads.count;
	if (first_id <= samples->last_id)
		profile_move_stack_samples(job->writer, first_id, from, to);
	map_for_each (struct job_thread, thread, &job->threads) {
		for (int i = 0; i < thread->paths.wait_count; i++) {
			struct profile_stack_sample *row = &thread->paths.waits[i].row;

			row->path = row->path == from && !row->has_failed ? to : row->path;
		}
	}
	mark_sampled(job, to, first_id);
}

void job_follow_renames(struct job *job)
{
	job->files.move_samples = move_samples;
	job->files.context = job;
}

static uint32_t name_of(const struct job *job, const struct job_thread *thread,
			const struct sampled_call *call)
{
	return call->open_file ? files_name_of(&job->files, thread->key, call->open_file) : 0;
}

/* Returns whether the path is still to come. */
static bool describe(struct job *job, struct job_thread *thread,
		     struct profile_stack_sample *sample, const struct sampled_call *call)
{
	sample->operation = call->operation;
	sample->is_large = call->is_large;
	sample->has_failed = false;
	set_path(job, sample, name_of(job, thread, call), 0);
	if (thread->paths.awaited_call && thread->paths.awaited_call != call->number)
		thread_paths_release(&thread->paths, &job->samples.stack_samples);
	thread->paths.awaited_call = call->number;
	return call->number;
}

void job_add_cpu_sample(struct job *job, struct job_thread *thread,
			struct profile_stack_sample *sample, const struct sampled_call *call)
{
	if (describe(job, thread, sample, call))
		array_push(&thread->paths.held, *sample);
	else
		stack_samples_add(&job->samples.stack_samples, sample);
}

void job_name_wait(struct job *job, struct job_thread *thread, struct open_wait *wait,
		   const struct sampled_call *call)
{
	wait->awaits_path = describe(job, thread, &wait->row, call);
}

void job_name_fifo_wait(struct job *job, struct job_thread *thread, int bucket)
{
	struct open_wait *wait = thread_paths_find_wait(&thread->paths, bucket);

	if (!wait || wait->row.call != CALL_PIPE)
		return;
	set_path(job, &wait->row, thread->opened_fifo, wait->id);
	wait->row.operation = OPERATION_OPEN;
	wait->changed = true;
}

bool job_is_same_file_call(const struct job *job, const struct job_thread *thread,
			   const struct profile_stack_sample *sample,
			   const struct sampled_call *call)
{
	return !call->number && sample->path == name_of(job, thread, call) &&
	       (!sample->path ||
		(sample->operation == call->operation && sample->is_large == call->is_large));
}

void job_name_samples(struct job *job, const struct path_record *record, uint32_t name)
{
	struct job_thread *thread =
		record->sampled_call ? map_find(&job->threads, &record->base.who.thread) : NULL;

	if (!thread || thread->paths.awaited_call != record->sampled_call)
		return;

	struct thread_paths *paths = &thread->paths;

	array_each (sample, &paths->held) {
		set_path(job, sample, name, 0);
		sample->has_failed = record->error;
	}
	for (struct open_wait *wait = paths->waits; wait < paths->waits + paths->wait_count;
	     wait++) {
		if (!wait->awaits_path)
			continue;
		set_path(job, &wait->row, name, wait->id);
		wait->row.has_failed = record->error;
		wait->changed = true;
	}
	thread_paths_release(paths, &job->samples.stack_samples);
}
