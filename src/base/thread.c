#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>

static bool start(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
		  void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int status = pthread_create(thread, attributes, body, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = status;
	return !status;
}

bool thread_start(pthread_t *thread, void *(*body)(void *), void *context)
{
	return start(thread, NULL, body, context);
}

bool thread_start_aside(pthread_t *thread, void *(*body)(void *), void *context)
{
	cpu_set_t allowed, others;
	pthread_attr_t attributes;
	int cpu = sched_getcpu();

	if (cpu < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) || CPU_COUNT(&allowed) < 2)
		return thread_start(thread, body, context);
	others = allowed;
	CPU_CLR(cpu, &others);
	pthread_attr_init(&attributes);
	pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);

	bool is_started = start(thread, &attributes, body, context);

	pthread_attr_destroy(&attributes);
	return is_started;
}

void thread_run_both(void *(*first)(void *), void *first_context, void *(*second)(void *),
		     void *second_context)
{
	pthread_t thread;
	bool is_parallel = thread_start_aside(&thread, second, second_context);

	first(first_context);
	if (is_parallel)
		pthread_join(thread, NULL);
	else
		second(second_context);
}

/* Linux keeps a niceness for each thread. */
void thread_raise_priority(void)
{
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}
