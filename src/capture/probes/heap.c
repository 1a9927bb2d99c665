#include "capture/probes/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define REGION_BYTES (28 << 20)
#define KEPT_WHILE_EXPANDED_BYTES (32 << 20)
#define KEPT_BYTES (2 << 20)

static void keep_freed_memory(int bytes)
{
	mallopt(M_MMAP_THRESHOLD, bytes);
	mallopt(M_TRIM_THRESHOLD, bytes);
}

void *heap_expand(void)
{
	/* A thread's own arena would keep its copy for good. */
	mallopt(M_ARENA_MAX, 1);
	keep_freed_memory(KEPT_WHILE_EXPANDED_BYTES);

	void *region = sbrk(0);

	free(alloc_resize(NULL, REGION_BYTES, 1));
	madvise(region, REGION_BYTES, MADV_HUGEPAGE);
	return region;
}

void heap_trim(void *region)
{
	if (region)
		madvise(region, REGION_BYTES, MADV_NOHUGEPAGE);
	keep_freed_memory(KEPT_BYTES);
	malloc_trim(0);
}
