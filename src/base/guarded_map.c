#include "base/guarded_map.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile uintptr_t guarded_start, guarded_size, page_bytes;

static void fill_with_zeroes(int number, siginfo_t *details, void *context)
{
	uintptr_t address = (uintptr_t)details->si_addr;
	bool was_sent = details->si_code <= 0;

	(void)context;
	if (was_sent)
		return;
	if (address - guarded_start >= guarded_size ||
	    mmap((void *)(address - address % page_bytes), page_bytes, PROT_READ,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		signal(number, SIG_DFL);
}

struct guard guarded_map_enter(const void *start, size_t size)
{
	struct sigaction action = {.sa_sigaction = fill_with_zeroes, .sa_flags = SA_SIGINFO};
	struct guard guard;
	sigset_t bus_error;

	guarded_start = (uintptr_t)start;
	guarded_size = size;
	page_bytes = sysconf(_SC_PAGESIZE);
	sigemptyset(&bus_error);
	sigaddset(&bus_error, SIGBUS);
	sigaction(SIGBUS, &action, &guard.action);
	pthread_sigmask(SIG_UNBLOCK, &bus_error, &guard.mask);
	return guard;
}

void guarded_map_leave(const struct guard *guard)
{
	pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
	sigaction(SIGBUS, &guard->action, NULL);
}
