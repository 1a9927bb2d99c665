#include "capture/job/wakers.h"

#include <string.h>

#include "base/hash.h"

#define MAX_ENDED_THREADS 12000
#define MAX_UNSAVED 4096
/* Where all threads wake each other, the pairs grow with the square of their number. */
#define MAX_PAIRS 65536

static int32_t id_of(const struct job *job, uint64_t key)
{
	const struct job_thread *thread = map_find(&job->threads, &key);

	return thread ? thread->row.id
		      : id_table_find(&job->wakers.ended_threads, hash_number(0, key));
}

void job_remember_waker(struct job *job, const struct job_thread *thread)
{
	struct id_table *ended = &job->wakers.ended_threads;
	uint64_t hash = hash_number(0, thread->key);

	if (ended->count >= MAX_ENDED_THREADS)
		id_table_free(ended);
	if (!id_table_find(ended, hash))
		id_table_add(ended, hash, thread->row.id);
}

/* Past the limit, a new pair's waker is left unnamed. */
static int32_t admit(struct job *job, struct waker_key key)
{
	struct id_table *pairs = &job->wakers.pairs;
	uint64_t pair = hash_number(0, (uint64_t)key.thread << 32 | (uint32_t)key.waker);
	uint64_t hash = hash_number(pair, key.wake);

	if (!key.waker || id_table_find(pairs, hash))
		return key.waker;
	return pairs->count < MAX_PAIRS ? id_table_add(pairs, hash, key.waker) : 0;
}

void job_take_wakers(struct job *job, struct job_thread *thread, const struct record *record)
{
	for (int slot = 0; slot < WAKER_SLOTS; slot++) {
		const struct waker_totals *now = &record->totals.wakers[slot];
		struct waker_totals *last = &thread->last.wakers[slot];
		int16_t newer = (int16_t)(now->turn - last->turn);

		/* A walk's record can be older than one from the ring. */
		if (!now->thread || (last->thread && newer < 0) || now->wake >= WAKE_COUNT)
			continue;
		if (newer || now->thread != last->thread)
			*last = (struct waker_totals){0};
		if (now->blocked_ns <= last->blocked_ns)
			continue;

		struct waker_key key = {thread->row.id, id_of(job, now->thread), now->wake};

		key.waker = admit(job, key);

		struct profile_waker *row = map_obtain(&job->wakers.unsaved, &key);

		row->ns += now->blocked_ns - last->blocked_ns;
		row->count += (uint32_t)(now->count - last->count);
		*last = *now;
	}
	if (job->wakers.unsaved.count >= MAX_UNSAVED)
		job_save_wakers(job);
}

static void save_waker(void *row, void *writer)
{
	profile_add_waker(writer, row);
}

void job_save_wakers(struct job *job)
{
	map_each(&job->wakers.unsaved, save_waker, job->writer);
	map_clear(&job->wakers.unsaved);
}
