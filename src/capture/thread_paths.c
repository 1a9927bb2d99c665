#include "capture/thread_paths.h"

#include <sys/param.h>

#include "model/call_tree_writer.h"

struct open_wait *thread_paths_find_wait(const struct thread_paths *paths, int bucket)
{
	for (int i = 0; i < paths->wait_count; i++)
		if (paths->waits[i].bucket == bucket)
			return &paths->waits[i];
	return NULL;
}

static void close_wait(struct open_wait *wait, struct stack_samples *samples)
{
	if (wait->id)
		stack_samples_put(samples, &wait->id, &wait->row);
	else if (wait->row.ns)
		stack_samples_add(samples, &wait->row);
}

struct open_wait *thread_paths_open_wait(struct thread_paths *paths, struct stack_samples *samples,
					 int bucket, struct profile_stack_sample row)
{
	struct open_wait *wait = thread_paths_find_wait(paths, bucket);

	if (wait) {
		close_wait(wait, samples);
	} else {
		/* One at a time, since a job may have ten thousand threads, and most have few. */
		paths->waits = alloc_resize(paths->waits, paths->wait_count + 1, sizeof(*wait));
		wait = &paths->waits[paths->wait_count++];
	}
	*wait = (struct open_wait){
		.sampled_ns = row.to_ns, .row = row, .bucket = bucket, .changed = true};
	return wait;
}

void thread_paths_move_wait(struct thread_paths *paths, struct stack_samples *samples, int bucket,
			    int32_t node, int64_t ns, int64_t now_ns)
{
	struct open_wait *wait = thread_paths_find_wait(paths, bucket);
	struct profile_stack_sample moved = wait->row;

	moved.node = node;
	moved.ns = MIN(ns, wait->row.ns);
	moved.from_ns = MAX(MIN(wait->sampled_ns, now_ns - moved.ns), wait->row.from_ns);
	moved.to_ns = now_ns;
	wait->row.ns -= moved.ns;
	wait->row.to_ns = MAX(MIN(wait->row.to_ns, now_ns - moved.ns), wait->row.from_ns);
	thread_paths_open_wait(paths, samples, bucket, moved);
}

void thread_paths_set_position(struct thread_paths *paths, struct profile_position position)
{
	const struct profile_position *old = &paths->position;

	paths->position_changed |= old->thread != position.thread || old->node != position.node ||
				   old->state != position.state ||
				   old->since_ns != position.since_ns;
	paths->position = position;
}

void thread_paths_release(struct thread_paths *paths, struct stack_samples *samples)
{
	array_each (row, &paths->held)
		stack_samples_add(samples, row);
	array_free(&paths->held);
	for (int i = 0; i < paths->wait_count; i++)
		paths->waits[i].awaits_path = false;
	paths->awaited_call = 0;
}

void thread_paths_save(struct thread_paths *paths, struct stack_samples *samples, bool holds_nodes)
{
	if (paths->held.count) {
		thread_paths_release(paths, samples);
		stack_samples_save(samples);
	}
	for (int i = 0; i < paths->wait_count; i++) {
		struct open_wait *wait = &paths->waits[i];

		if (holds_nodes || (wait->changed && wait->row.ns))
			stack_samples_put(samples, &wait->id, &wait->row);
		wait->changed = false;
	}
	if (holds_nodes && paths->running_node != paths->position.node)
		paths->running_node = 0;
	if (paths->position_changed)
		profile_put_position(samples->writer, &paths->position);
	paths->position_is_stored |= paths->position_changed;
	paths->position_changed = false;
}

void thread_paths_end(struct thread_paths *paths, struct stack_samples *samples)
{
	thread_paths_release(paths, samples);
	for (int i = 0; i < paths->wait_count; i++)
		close_wait(&paths->waits[i], samples);
	if (paths->position_is_stored)
		profile_remove_position(samples->writer, paths->position.thread);
	thread_paths_free(paths);
}

void thread_paths_free(struct thread_paths *paths)
{
	free(paths->waits);
	array_free(&paths->held);
	*paths = (struct thread_paths){0};
}
