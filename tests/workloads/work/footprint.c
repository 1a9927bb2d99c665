/* Steps that hold a known amount of memory. Their "bytes" count each physical page once. */
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define SMALLEST_PAGE_BYTES (4 * KIB)
#define FAULTS_ROUND_BYTES MIB

void *map_anonymous(size_t size, int flags)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	return memory;
}

static void write_pages(volatile char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE_BYTES)
		memory[offset] = 1;
}

static void read_pages(volatile char *memory, size_t size)
{
	for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE_BYTES)
		KEEP(memory[offset]);
}

static void *map_touched(size_t size, int flags)
{
	void *memory = map_anonymous(size, flags);

	write_pages(memory, size);
	tally_add("bytes", size);
	return memory;
}

void step_resident(struct call *call)
{
	map_touched(call->size, MAP_PRIVATE);
}

void step_spike(struct call *call)
{
	CHECK(munmap(map_touched(call->size, MAP_PRIVATE), call->size));
}

/* A round is smaller than a huge page, so every page faults. */
void step_faults(struct call *call)
{
	long before = usage_read().minor_faults;

	do
		CHECK(munmap(map_touched(FAULTS_ROUND_BYTES, MAP_PRIVATE), FAULTS_ROUND_BYTES));
	while (time_left(call));
	tally_add("faults", usage_read().minor_faults - before);
}

static void wait_for_close(int pipe_end)
{
	char byte;

	CHECK(read(pipe_end, &byte, 1));
	close(pipe_end);
}

/* The seconds start once every child has touched every page, so the peak lasts that long. */
static void hold_with_children(struct call *call, int flags,
			       void (*touch)(volatile char *memory, size_t size))
{
	void *memory = map_touched(call->size, flags);
	pid_t *children = allocate(call->count, sizeof(*children));
	int touched[2], released[2];

	CHECK(pipe(touched));
	CHECK(pipe(released));
	for (size_t i = 0; i < call->count; i++) {
		children[i] = child_fork();
		if (children[i])
			continue;
		close(released[1]);
		touch(memory, call->size);
		close(touched[1]);
		wait_for_close(released[0]);
		_exit(0);
	}
	close(touched[1]);
	close(released[0]);
	wait_for_close(touched[0]);
	step_sleep(call);
	close(released[1]);
	for (size_t i = 0; i < call->count; i++)
		child_wait(children[i]);
	free(children);
	CHECK(munmap(memory, call->size));
}

void step_share(struct call *call)
{
	hold_with_children(call, MAP_PRIVATE, read_pages);
}

void step_cow(struct call *call)
{
	hold_with_children(call, MAP_PRIVATE, write_pages);
	tally_add("bytes", call->size * call->count);
}

void step_shm(struct call *call)
{
	hold_with_children(call, MAP_SHARED, write_pages);
}

void step_huge(struct call *call)
{
	hold_with_children(call, MAP_SHARED | MAP_HUGETLB, write_pages);
}
