#include "capture/probes/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"

#define STRETCH_BYTES (28 << 20)
#define KEPT_WHILE_WIDE_BYTES (32 << 20)
#define KEPT_BYTES (2 << 20)

static void keep_freed_memory(int bytes)
{
	mallopt(M_MMAP_THRESHOLD, bytes);
	mallopt(M_TRIM_THRESHOLD, bytes);
}

void *heap_widen(void)
{
	/* A thread's own arena would keep its copy for good. */
	mallopt(M_ARENA_MAX, 1);
	keep_freed_memory(KEPT_WHILE_WIDE_BYTES);

	void *stretch = sbrk(0);

	free(alloc_resize(NULL, STRETCH_BYTES, 1));
	madvise(stretch, STRETCH_BYTES, MADV_HUGEPAGE);
	return stretch;
}

void heap_narrow(void *stretch)
{
	if (stretch)
		madvise(stretch, STRETCH_BYTES, MADV_NOHUGEPAGE);
	keep_freed_memory(KEPT_BYTES);
	malloc_trim(0);
}
