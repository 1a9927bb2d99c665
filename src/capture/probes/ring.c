#include "capture/probes/ring.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define UNFINISHED_PAUSE_US 20

/* libbpf 1.1 does not expose the two positions. Each is at the start of a page of the map. */
enum ring_position {
	POSITION_READ,
	POSITION_WRITTEN,
	POSITION_COUNT,
};

struct ring {
	int map;
	struct ring_buffer *reader;
	char *pages;
	size_t page_bytes;
	unsigned long goal;
	ring_callback *take;
	void *context;
};

static unsigned long position_of(const struct ring *ring, enum ring_position which)
{
	return __atomic_load_n((unsigned long *)(ring->pages + which * ring->page_bytes),
			       __ATOMIC_ACQUIRE);
}

static bool is_behind(const struct ring *ring)
{
	return (long)(ring->goal - position_of(ring, POSITION_READ)) > 0;
}

static int pass_on(void *context, void *record, size_t size)
{
	struct ring *ring = context;

	ring->take(record, size, ring->context);
	return is_behind(ring) ? 0 : -EAGAIN;
}

struct ring *ring_open(int map, ring_callback *take, void *context)
{
	struct ring *ring = alloc_zeroed(1, sizeof(*ring));

	ring->take = take;
	ring->context = context;
	ring->page_bytes = sysconf(_SC_PAGESIZE);
	ring->map = fcntl(map, F_DUPFD_CLOEXEC, 0);
	ring->reader = ring_buffer__new(map, pass_on, ring, NULL);
	ring->pages = mmap(NULL, POSITION_COUNT * ring->page_bytes, PROT_READ, MAP_SHARED, map, 0);
	if (ring->map >= 0 && ring->reader && ring->pages != MAP_FAILED)
		return ring;
	ring_close(ring);
	return NULL;
}

void ring_close(struct ring *ring)
{
	if (ring->pages != MAP_FAILED)
		munmap(ring->pages, POSITION_COUNT * ring->page_bytes);
	ring_buffer__free(ring->reader);
	close_descriptor(&ring->map);
	free(ring);
}

int ring_descriptor(const struct ring *ring)
{
	return ring->map;
}

/* Waits for a record that is still being written, since it hides the finished ones behind it. */
void ring_drain(struct ring *ring)
{
	ring->goal = position_of(ring, POSITION_WRITTEN);
	while (ring_buffer__consume(ring->reader) >= 0 && is_behind(ring))
		usleep(UNFINISHED_PAUSE_US);
}
