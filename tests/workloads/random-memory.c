/*
 * Usage: random-memory SEED TMPFS_FOLDER [DEPTH]
 * A random program that takes, shares, copies and frees memory. Its cgroup knows the truth.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define STEPS 12
#define FIRST_DEPTH 2
#define MOST_REGIONS ((size_t)STEPS * (FIRST_DEPTH + 1))
#define MOST_MIB 16
#define PAGE_BYTES (4 * KIB)
#define LONGEST_PAUSE_US 30000

struct region {
	char *start;
	size_t size;
};

struct program {
	unsigned seed;
	int depth;
	struct region regions[MOST_REGIONS];
	size_t region_count;
	pthread_t threads[STEPS];
	size_t thread_count;
};

static const char *folder;

static void run(struct program *program);

static size_t below(struct program *program, size_t limit)
{
	return rand_r(&program->seed) % limit;
}

static size_t some_size(struct program *program)
{
	return (1 + below(program, MOST_MIB)) * MIB;
}

static void write_pages(volatile char *start, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
		start[offset] = 1;
}

static char *keep(struct program *program, void *start, size_t size)
{
	if (start == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	program->regions[program->region_count++] = (struct region){start, size};
	return start;
}

static char *map(struct program *program, size_t size, int flags, int file)
{
	return keep(program, mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0), size);
}

static struct region *some_region(struct program *program)
{
	static struct region none;

	return program->region_count ? &program->regions[below(program, program->region_count)]
				     : &none;
}

/* A few names, so that processes meet at them. */
static int open_some_file(struct program *program, char path[PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%zu", folder, below(program, 4));
	return CHECK(open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600));
}

static void take_private(struct program *program)
{
	size_t size = some_size(program), way = below(program, 4);
	char *start =
		map(program, size, MAP_PRIVATE | MAP_ANONYMOUS | (way ? 0 : MAP_POPULATE), -1);

	if (way == 1)
		madvise(start, size, MADV_HUGEPAGE);
	write_pages(start, size);
}

static void take_shared(struct program *program)
{
	size_t size = some_size(program), way = below(program, 4);
	char path[PATH_MAX];

	if (way == 0) {
		write_pages(map(program, size, MAP_SHARED | MAP_ANONYMOUS, -1), size);
	} else if (way == 1) {
		int segment = CHECK(shmget(IPC_PRIVATE, size, 0600));
		char *start = keep(program, shmat(segment, NULL, 0), size);

		CHECK(shmctl(segment, IPC_RMID, NULL));
		write_pages(start, size);
	} else {
		snprintf(path, sizeof(path), "%s/XXXXXX", folder);

		int file = CHECK(way == 2 ? memfd_create("segment", MFD_CLOEXEC)
					  : mkostemp(path, O_CLOEXEC));

		unlink(path);
		CHECK(below(program, 2) ? ftruncate(file, size) : fallocate(file, 0, 0, size));
		write_pages(map(program, size, MAP_SHARED, file), size);
		close(file);
	}
}

static void change_file(struct program *program)
{
	static char block[64 * KIB];
	char path[PATH_MAX];
	int file = open_some_file(program, path);
	size_t size = some_size(program), way = below(program, 5);

	if (way == 0)
		unlink(path);
	else if (way == 1)
		CHECK(ftruncate(file, size));
	else if (way == 2)
		CHECK(fallocate(file, 0, 0, size));
	for (size_t done = 0; way > 2 && done < size; done += sizeof(block))
		CHECK(write(file, block, sizeof(block)));
	close(file);
}

/* In a forked child, this copies the pages. */
static void rewrite(struct program *program)
{
	const struct region *region = some_region(program);

	write_pages(region->start, region->size >> below(program, 2));
}

static void give_back(struct program *program)
{
	struct region *region = some_region(program);
	size_t kept = region->size / PAGE_BYTES / 2 * below(program, 2) * PAGE_BYTES;

	if (!region->size)
		return;
	if (below(program, 3)) {
		CHECK(munmap(region->start + kept, region->size - kept));
		region->size = kept;
	} else {
		CHECK(madvise(region->start, region->size, MADV_DONTNEED));
	}
}

static void start_child(struct program *program)
{
	unsigned seed = rand_r(&program->seed);
	bool execs = !below(program, 3);
	char seed_text[16], depth_text[16];

	if (!program->depth || CHECK(fork()))
		return;
	program->seed = seed;
	program->thread_count = 0;
	program->depth--;
	if (execs) {
		snprintf(seed_text, sizeof(seed_text), "%u", seed);
		snprintf(depth_text, sizeof(depth_text), "%d", program->depth);
		CHECK(execl("/proc/self/exe", "random-memory", seed_text, folder, depth_text,
			    NULL));
	}
	run(program);
	_exit(0);
}

static void *run_thread(void *program)
{
	run(program);
	free(program);
	return NULL;
}

/* What a thread leaves mapped stays with the process. */
static void start_thread(struct program *program)
{
	if (!program->depth)
		return;

	struct program *own = allocate(1, sizeof(*own));

	*own = (struct program){.seed = rand_r(&program->seed)};
	if (pthread_create(&program->threads[program->thread_count++], NULL, run_thread, own))
		errx(1, "cannot start a thread");
}

static void rest(struct program *program)
{
	usleep(below(program, LONGEST_PAUSE_US));
}

static void run(struct program *program)
{
	static void (*const steps[])(struct program *) = {
		take_private, take_private, take_shared, change_file,  rewrite, rewrite,
		give_back,    start_child,  start_child, start_thread, rest,
	};

	for (int step = 0; step < STEPS; step++)
		steps[below(program, sizeof(steps) / sizeof(*steps))](program);
	while (program->thread_count)
		pthread_join(program->threads[--program->thread_count], NULL);
	for (int status; program->depth && wait(&status) > 0;)
		if (status)
			errx(1, "a child ended with status %d", status);
}

int main(int count, char **arguments)
{
	if (count < 3)
		errx(2, "usage: random-memory SEED TMPFS_FOLDER [DEPTH]");

	struct program program = {.seed = strtoul(arguments[1], NULL, 10),
				  .depth = count > 3 ? atoi(arguments[3]) : FIRST_DEPTH};

	folder = arguments[2];
	run(&program);
	return 0;
}
