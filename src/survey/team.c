#include "survey/team.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/thread.h"
#include "survey/readings.h"

/* The time allowed for creating each thread, so that all can start together. */
#define THREAD_START_S 100e-6
#define HUGE_PAGE_BYTES (2UL << 20)

struct team_thread {
	team_kernel *pass;
	void *context;
	size_t number;
	int cpu;
	double start_s, length_s;
	double work, cpu_s, wall_s;
	pthread_t thread;
};

static bool pin_to(int cpu)
{
	cpu_set_t *set = alloc_checked(CPU_ALLOC(cpu + 1));
	size_t size = CPU_ALLOC_SIZE(cpu + 1);

	CPU_ZERO_S(size, set);
	CPU_SET_S(cpu, size, set);

	bool has_moved = !sched_setaffinity(0, size, set);

	CPU_FREE(set);
	return has_moved;
}

static void *run_member(void *context)
{
	struct team_thread *member = context;
	double work = pin_to(member->cpu) ? 0 : NAN;

	while (survey_now_s() < member->start_s)
		sched_yield();

	double start_s = survey_now_s(), end_s = member->start_s + member->length_s, now_s;
	int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	do
		work += member->pass(member->context, member->number);
	while ((now_s = survey_now_s()) < end_s);
	member->cpu_s = seconds(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
	member->wall_s = now_s - start_s;
	member->work = work;
	return NULL;
}

double team_rate(struct thread_team *team, double length_s, team_kernel *pass, void *context)
{
	AUTO_FREE struct team_thread *members = alloc_zeroed(team->count, sizeof(*members));
	double start_s = survey_now_s() + THREAD_START_S * team->count, rate = 0;
	size_t started = 0;

	for (; started < team->count; started++) {
		struct team_thread *member = &members[started];

		*member = (struct team_thread){.pass = pass,
					       .context = context,
					       .number = started,
					       .cpu = team->cpus[started],
					       .start_s = start_s,
					       .length_s = length_s};
		if (!thread_start(&member->thread, run_member, member))
			break;
	}
	for (size_t i = 0; i < started; i++) {
		pthread_join(members[i].thread, NULL);
		rate += members[i].work / members[i].cpu_s;
		team->cpu_s += members[i].cpu_s;
		team->wall_s += members[i].wall_s;
	}
	return started == team->count ? rate : NAN;
}

void *huge_pages_map(size_t bytes)
{
	size_t size = roundup(bytes, HUGE_PAGE_BYTES);
	char *wide = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (wide == MAP_FAILED)
		return NULL;

	size_t skipped = -(uintptr_t)wide % HUGE_PAGE_BYTES;

	munmap(wide, skipped);
	munmap(wide + skipped + size, HUGE_PAGE_BYTES - skipped);
	madvise(wide + skipped, size, MADV_HUGEPAGE);
	return wide + skipped;
}

void huge_pages_unmap(void *data, size_t bytes)
{
	if (data)
		munmap(data, roundup(bytes, HUGE_PAGE_BYTES));
}
