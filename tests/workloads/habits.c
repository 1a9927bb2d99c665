/* Ways to spend time that are easily taken for others. Usage: habits NAME SECONDS [SIZE] */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "common.h"

#define CHORES 10
#define LOOKUPS_PER_ROUND 100000

static double seconds;
static size_t size;
static sem_t call;
static pthread_t first;
static atomic_int is_done;

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, body, NULL))
		errx(1, "cannot start a thread");
	return thread;
}

static void *filled(void)
{
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (data == MAP_FAILED)
		err(1, "cannot map %zu bytes", size);
	return memset(data, 1, size);
}

static void *outlast(void *unused)
{
	sem_wait(&call);
	pthread_join(first, NULL);
	return unused;
}

/* The thread that slept throughout ends last, and so frees the memory. */
static void bystander(void)
{
	first = pthread_self();
	pthread_detach(start(outlast));
	KEEP(filled());
	sem_post(&call);
	pthread_exit(NULL);
}

static void *work_early(void *unused)
{
	compute_until(now_s() + seconds / CHORES);
	sem_wait(&call);
	return unused;
}

/* A pool that is needed only at the start. */
static void retired(void)
{
	start(work_early);
	start(work_early);
	compute_until(now_s() + seconds);
}

static void *do_chores(void *unused)
{
	prctl(PR_SET_NAME, "collector");
	while (!sem_wait(&call))
		compute_until(now_s() + seconds / CHORES / CHORES);
	return unused;
}

/* As a runtime's collectors, which work for a tenth of the time. */
static void service(void)
{
	start(do_chores);
	start(do_chores);
	for (int i = 0; i < CHORES; i++) {
		sem_post(&call);
		sem_post(&call);
		compute_until(now_s() + seconds / CHORES);
	}
}

static void *poll_flag(void *unused)
{
	while (!is_done)
		continue;
	return unused;
}

/* One thread computes, and one waits for it in a loop without a `pause`. */
static void polling(void)
{
	pthread_t thread = start(poll_flag);

	compute_until(now_s() + seconds);
	is_done = 1;
	pthread_join(thread, NULL);
}

/* Each load depends on the one before, and overwrites its own index. */
static void lookups(void)
{
	const uint64_t *table = filled();
	uint64_t state = 1;

	for (double end_s = now_s() + seconds; now_s() < end_s;) {
		for (int i = 0; i < LOOKUPS_PER_ROUND; i++) {
			uint64_t value = (state >> 24) % (size / sizeof(*table));

#ifdef __x86_64__
			__asm__("mov (%1,%0,8), %0" : "+r"(value) : "r"(table));
#else
			__asm__("ldr %0, [%1, %0, lsl 3]" : "+r"(value) : "r"(table));
#endif
			state = state * 6364136223846793005ULL + value;
		}
	}
	KEEP(state);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} habits[] = {{"bystander", bystander},
		      {"retired", retired},
		      {"service", service},
		      {"polling", polling},
		      {"lookups", lookups}};

	sem_init(&call, 0, 0);
	for (size_t i = 0; argc > 2 && i < sizeof(habits) / sizeof(*habits); i++) {
		if (strcmp(argv[1], habits[i].name) != 0)
			continue;
		seconds = parse_real(argv[2]);
		size = argc > 3 ? parse_size(argv[3]) : MIB;
		habits[i].run();
		return 0;
	}
	errx(2, "usage: habits bystander|retired|service|polling|lookups SECONDS [SIZE]");
}
