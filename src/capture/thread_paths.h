/* The call paths that a live thread waits in, and where it is now. */
#pragma once

#include "capture/stack_samples.h"

/* The latest time of one of the probes' wait buckets. It grows until the call path changes. */
struct open_wait {
	int64_t id;	    /* 0 until it is stored */
	int64_t sampled_ns; /* when its call path was last seen */
	struct profile_stack_sample row;
	uint8_t bucket;
	bool changed;
	bool is_complete;     /* its stack */
	bool has_other_paths; /* the bucket has been seen in more than one */
	bool awaits_path;     /* of the file in the thread's `awaited_call` */
};

/* A zeroed one is empty. */
struct thread_paths {
	struct open_wait *waits;
	uint8_t wait_count;
	bool position_changed, position_is_stored;
	int32_t running_node; /* of its last CPU sample */
	int64_t running_ns;   /* when that was */
	uint64_t
		known_wait_ns; /* on the probes' clock: no wait that began before lacks its stack */
	struct profile_position position;
	/* The file call whose path is still to come, and the CPU samples that wait for it. */
	uint32_t awaited_call;
	ARRAY(struct profile_stack_sample) held;
};

/* Or NULL. It lasts until the next change. */
struct open_wait *thread_paths_find_wait(const struct thread_paths *paths, int bucket);
/* Ends the bucket's open wait, if it has one, and opens this one. */
struct open_wait *thread_paths_open_wait(struct thread_paths *paths, struct stack_samples *samples,
					 int bucket, struct profile_stack_sample row);
/* The bucket's latest `ns` were spent in that call path. The bucket must have an open wait. */
void thread_paths_move_wait(struct thread_paths *paths, struct stack_samples *samples, int bucket,
			    int32_t node, int64_t ns, int64_t now_ns);
void thread_paths_set_position(struct thread_paths *paths, struct profile_position position);

/* Stores the held samples as they are, and awaits no call's path any longer. */
void thread_paths_release(struct thread_paths *paths, struct stack_samples *samples);
/* With `holds_nodes`, it stores or forgets every node that it has, so that pruning is safe. */
void thread_paths_save(struct thread_paths *paths, struct stack_samples *samples, bool holds_nodes);
/* Stores what is left, and leaves it empty. */
void thread_paths_end(struct thread_paths *paths, struct stack_samples *samples);
void thread_paths_free(struct thread_paths *paths);
