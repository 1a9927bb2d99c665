#include "base/thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

bool thread_start(pthread_t *thread, void *(*body)(void *), void *context)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int status = pthread_create(thread, NULL, body, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = status;
	return !status;
}

void thread_run_both(void *(*first)(void *), void *first_context, void *(*second)(void *),
		     void *second_context)
{
	pthread_t thread;
	bool is_parallel = thread_start(&thread, second, second_context);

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
