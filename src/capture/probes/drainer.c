#include "capture/probes/drainer.h"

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

struct drainer {
	int filled, stopping, wakeups;
	pthread_t thread;
	bool is_running;
	/* Records that may depend on ones still to come; only for the collecting thread. */
	struct backlog early;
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
	struct drainer *drainer = context;

	backlog_add(&drainer->backlog, record);
	drainer->batch_bytes += size;
	drainer->latest_ns = MAX(drainer->latest_ns, ((const struct file_record *)record)->time_ns);
}

static void drain_all(struct drainer *drainer)
{
	array_each (ring, &drainer->rings)
		ring_drain(*ring);
}

/*
 * A record's causes were complete before its timestamp. So after draining the rings once more,
 * nothing is missing up to the latest time seen before that. Later records have to wait.
 */
static uint64_t end_batch(struct drainer *drainer)
{
	uint64_t until_ns = drainer->rings.count > 1 ? MAX(drainer->latest_ns, 1) : UINT64_MAX;

	if (drainer->rings.count > 1)
		drain_all(drainer);
	if (drainer->backlog.last)
		drainer->backlog.last->until_ns = until_ns;
	drainer->batch_bytes = 0;
	return until_ns;
}

static void *keep_rings_empty(void *context)
{
	struct drainer *drainer = context;
	struct pollfd watched[] = {{drainer->stopping, POLLIN, 0}, {drainer->wakeups, POLLIN, 0}};
	struct epoll_event events[EVENTS_PER_WAIT];
	bool is_full = false;

	thread_raise_priority();
	while (poll(watched, is_full ? 1 : 2, is_full ? FULL_PAUSE_MS : -1) < 0 ||
	       !watched[0].revents) {
		int count = epoll_wait(drainer->wakeups, events, EVENTS_PER_WAIT, 0);

		pthread_mutex_lock(&drainer->lock);
		if (is_full && !backlog_is_full(&drainer->backlog))
			drain_all(drainer);
		is_full = backlog_is_full(&drainer->backlog);
		for (int i = 0; i < count && !is_full; i++)
			ring_drain(events[i].data.ptr);
		if (drainer->batch_bytes >= BLOCKS_PER_BATCH * BLOCK_BYTES)
			end_batch(drainer);
		pthread_mutex_unlock(&drainer->lock);
		eventfd_write(drainer->filled, 1);
	}
	return NULL;
}

bool drainer_add_ring(struct drainer *drainer, int map)
{
	struct ring *ring = ring_open(map, store, drainer);

	if (!ring)
		return false;
	pthread_mutex_lock(&drainer->lock);
	array_push(&drainer->rings, {ring});
	pthread_mutex_unlock(&drainer->lock);
	return !epoll_ctl(drainer->wakeups, EPOLL_CTL_ADD, ring_descriptor(ring),
			  &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = ring}});
}

struct drainer *drainer_start(int ring, struct error *error)
{
	struct drainer *drainer = alloc_zeroed(1, sizeof(*drainer));

	pthread_mutex_init(&drainer->lock, NULL);
	drainer->backlog.max_in_memory = MAX_BLOCKS;
	drainer->filled = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drainer->stopping = eventfd(0, EFD_CLOEXEC);
	drainer->wakeups = epoll_create1(EPOLL_CLOEXEC);
	drainer->is_running = drainer->filled >= 0 && drainer->stopping >= 0 &&
			      drainer_add_ring(drainer, ring) &&
			      thread_start(&drainer->thread, keep_rings_empty, drainer);
	if (drainer->is_running)
		return drainer;
	error_system(error, "cannot read the probes' ring buffer");
	drainer_stop(drainer);
	return NULL;
}

void drainer_limit(struct drainer *drainer, size_t memory_bytes, size_t disk_bytes)
{
	pthread_mutex_lock(&drainer->lock);
	drainer->backlog.max_in_memory = MAX(memory_bytes / BLOCK_BYTES, 2);
	drainer->backlog.max_on_disk = MIN(disk_bytes / BLOCK_BYTES, MAX_BLOCKS * 7 / 8);
	pthread_mutex_unlock(&drainer->lock);
}

void drainer_stop(struct drainer *drainer)
{
	if (!drainer)
		return;
	if (drainer->is_running && !eventfd_write(drainer->stopping, 1))
		pthread_join(drainer->thread, NULL);
	array_each (ring, &drainer->rings)
		ring_close(*ring);
	array_free(&drainer->rings);
	close_descriptor(&drainer->filled);
	close_descriptor(&drainer->stopping);
	close_descriptor(&drainer->wakeups);
	backlog_free(&drainer->backlog);
	backlog_free(&drainer->early);
	free(drainer);
}

int drainer_descriptor(const struct drainer *drainer)
{
	return drainer->filled;
}

static int compare_arrivals(const void *first, const void *second)
{
	const struct arrival *a = first, *b = second;

	return ORDER(a->time_ns, b->time_ns) ?: ORDER(a->number, b->number);
}

/* In order of time, if they come from several rings. */
static void pass_on(struct drainer *drainer, const block_list *blocks, uint64_t until_ns,
		    record_callback *take, void *context)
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
			backlog_add(&drainer->early, arrival->record);
	}
	array_free(&arrivals);
}

/* Takes no more than `*left` blocks. */
static void collect_batch(struct drainer *drainer, size_t *left, uint64_t last_ns,
			  record_callback *take, void *context)
{
	block_list blocks = {0};
	uint64_t until_ns = 0;

	while (drainer->early.count)
		array_push(&blocks, {backlog_take(&drainer->early)});
	for (; *left && !until_ns; --*left) {
		pthread_mutex_lock(&drainer->lock);
		until_ns = (*array_push(&blocks, {backlog_take(&drainer->backlog)}))->until_ns;
		pthread_mutex_unlock(&drainer->lock);
		/* With a single ring the records are in order already, so each block is a batch. */
		until_ns = last_ns == UINT64_MAX ? last_ns : until_ns;
	}
	pass_on(drainer, &blocks, until_ns ?: last_ns, take, context);
	pthread_mutex_lock(&drainer->lock);
	array_each (block, &blocks)
		backlog_recycle(&drainer->backlog, *block);
	pthread_mutex_unlock(&drainer->lock);
	array_free(&blocks);
}

void drainer_collect(struct drainer *drainer, record_callback *take, void *context)
{
	eventfd_t ignored;

	eventfd_read(drainer->filled, &ignored);
	pthread_mutex_lock(&drainer->lock);
	drain_all(drainer);

	uint64_t last_ns = end_batch(drainer);
	size_t left = drainer->backlog.count;

	pthread_mutex_unlock(&drainer->lock);
	do
		collect_batch(drainer, &left, last_ns, take, context);
	while (left);
}
