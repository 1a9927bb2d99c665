#include "capture/probes/spool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/thread.h"
#include "capture/probes/backlog.h"
#include "capture/probes/ring.h"

#define FULL_PAUSE_MS 5
#define EVENTS_PER_WAIT 16
/* Records from several rings are put in order a batch at a time. */
#define BLOCKS_PER_BATCH 4

struct spool {
	int filled, stopping, wakeups;
	pthread_t thread;
	bool is_running;
	struct backlog early; /* came before what led to them may have; for the collecting thread */
	pthread_mutex_t lock; /* guards the rest */
	ARRAY(struct ring *) rings;
	struct backlog backlog;
	size_t batch_bytes;
	uint64_t latest_ns;
};

struct arrival {
	uint64_t time_ns, number;
	const struct file_record *record;
};

typedef ARRAY(struct block *) block_list;

static void store(const void *record, size_t size, void *context)
{
	struct spool *spool = context;

	backlog_add(&spool->backlog, record);
	spool->batch_bytes += size;
	spool->latest_ns = MAX(spool->latest_ns, ((const struct file_record *)record)->time_ns);
}

static void drain_all(struct spool *spool)
{
	array_each (ring, &spool->rings)
		ring_drain(*ring);
}

/*
 * What led to a record was finished before that record's time. So once the rings have been drained
 * again, nothing is missing before the latest time until then. Later records have to wait.
 */
static uint64_t end_batch(struct spool *spool)
{
	uint64_t until_ns = spool->rings.count > 1 ? MAX(spool->latest_ns, 1) : UINT64_MAX;

	if (spool->rings.count > 1)
		drain_all(spool);
	if (spool->backlog.last)
		spool->backlog.last->until_ns = until_ns;
	spool->batch_bytes = 0;
	return until_ns;
}

static void *keep_rings_empty(void *context)
{
	struct spool *spool = context;
	struct pollfd watched[] = {{spool->stopping, POLLIN, 0}, {spool->wakeups, POLLIN, 0}};
	struct epoll_event events[EVENTS_PER_WAIT];
	bool is_full = false;

	thread_hurry();
	while (poll(watched, is_full ? 1 : 2, is_full ? FULL_PAUSE_MS : -1) < 0 ||
	       !watched[0].revents) {
		int count = epoll_wait(spool->wakeups, events, EVENTS_PER_WAIT, 0);

		pthread_mutex_lock(&spool->lock);
		if (is_full && !backlog_is_full(&spool->backlog))
			drain_all(spool);
		is_full = backlog_is_full(&spool->backlog);
		for (int i = 0; i < count && !is_full; i++)
			ring_drain(events[i].data.ptr);
		if (spool->batch_bytes >= BLOCKS_PER_BATCH * BLOCK_BYTES)
			end_batch(spool);
		pthread_mutex_unlock(&spool->lock);
		eventfd_write(spool->filled, 1);
	}
	return NULL;
}

bool spool_add_ring(struct spool *spool, int map)
{
	struct ring *ring = ring_open(map, store, spool);

	if (!ring)
		return false;
	pthread_mutex_lock(&spool->lock);
	array_push(&spool->rings, {ring});
	pthread_mutex_unlock(&spool->lock);
	return !epoll_ctl(spool->wakeups, EPOLL_CTL_ADD, ring_descriptor(ring),
			  &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = ring}});
}

struct spool *spool_start(int ring, struct error *error)
{
	struct spool *spool = alloc_zeroed(1, sizeof(*spool));

	pthread_mutex_init(&spool->lock, NULL);
	spool->backlog.most_in_memory = MOST_BLOCKS;
	spool->filled = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	spool->stopping = eventfd(0, EFD_CLOEXEC);
	spool->wakeups = epoll_create1(EPOLL_CLOEXEC);
	spool->is_running = spool->filled >= 0 && spool->stopping >= 0 &&
			    spool_add_ring(spool, ring) &&
			    thread_start(&spool->thread, keep_rings_empty, spool);
	if (spool->is_running)
		return spool;
	error_system(error, "cannot read the probes' ring buffer");
	spool_stop(spool);
	return NULL;
}

void spool_limit(struct spool *spool, size_t memory_bytes, size_t disk_bytes)
{
	pthread_mutex_lock(&spool->lock);
	spool->backlog.most_in_memory = MAX(memory_bytes / BLOCK_BYTES, 2);
	spool->backlog.most_on_disk = MIN(disk_bytes / BLOCK_BYTES, MOST_BLOCKS * 7 / 8);
	pthread_mutex_unlock(&spool->lock);
}

void spool_stop(struct spool *spool)
{
	if (!spool)
		return;
	if (spool->is_running && !eventfd_write(spool->stopping, 1))
		pthread_join(spool->thread, NULL);
	array_each (ring, &spool->rings)
		ring_close(*ring);
	array_free(&spool->rings);
	close_descriptor(&spool->filled);
	close_descriptor(&spool->stopping);
	close_descriptor(&spool->wakeups);
	backlog_free(&spool->backlog);
	backlog_free(&spool->early);
	free(spool);
}

int spool_descriptor(const struct spool *spool)
{
	return spool->filled;
}

static int compare_arrivals(const void *first, const void *second)
{
	const struct arrival *a = first, *b = second;

	return ORDER(a->time_ns, b->time_ns) ?: ORDER(a->number, b->number);
}

/* In order of time, if they come from several rings. */
static void pass_on(struct spool *spool, const block_list *blocks, uint64_t until_ns,
		    spool_taker *take, void *context)
{
	ARRAY(struct arrival) arrivals = {0};
	const struct file_record *record;

	array_each (block, blocks)
		for (size_t at = 0; (record = block_next(*block, &at));)
			array_push(&arrivals, {record->time_ns, arrivals.count, record});
	if (until_ns != UINT64_MAX)
		array_sort(&arrivals, compare_arrivals);
	array_each (arrival, &arrivals) {
		if (arrival->time_ns <= until_ns)
			take(arrival->record, context);
		else
			backlog_add(&spool->early, arrival->record);
	}
	array_free(&arrivals);
}

/* Takes no more than `*left` blocks. */
static void collect_batch(struct spool *spool, size_t *left, uint64_t last_ns, spool_taker *take,
			  void *context)
{
	block_list blocks = {0};
	uint64_t until_ns = 0;

	while (spool->early.count)
		array_push(&blocks, {backlog_take(&spool->early)});
	for (; *left && !until_ns; --*left) {
		pthread_mutex_lock(&spool->lock);
		until_ns = (*array_push(&blocks, {backlog_take(&spool->backlog)}))->until_ns;
		pthread_mutex_unlock(&spool->lock);
		/* One ring's records are in order already. */
		until_ns = last_ns == UINT64_MAX ? last_ns : until_ns;
	}
	pass_on(spool, &blocks, until_ns ?: last_ns, take, context);
	pthread_mutex_lock(&spool->lock);
	array_each (block, &blocks)
		backlog_recycle(&spool->backlog, *block);
	pthread_mutex_unlock(&spool->lock);
	array_free(&blocks);
}

void spool_collect(struct spool *spool, spool_taker *take, void *context)
{
	eventfd_t ignored;

	eventfd_read(spool->filled, &ignored);
	pthread_mutex_lock(&spool->lock);
	drain_all(spool);

	uint64_t last_ns = end_batch(spool);
	size_t left = spool->backlog.count;

	pthread_mutex_unlock(&spool->lock);
	do
		collect_batch(spool, &left, last_ns, take, context);
	while (left);
}
