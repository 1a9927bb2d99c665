/* Reading a mapped file raises SIGBUS where the file has gone. Under a guard, it reads zeroes. */
#pragma once

#include <signal.h>
#include <stddef.h>

struct guard {
	struct sigaction action;
	sigset_t mask;
};

/* Until the end of the block. */
#define GUARD_MAP(start, size)                                                                     \
	__attribute__((cleanup(guarded_map_leave), unused)) struct guard guard =                   \
		guarded_map_enter(start, size)

/* One thread at a time may be under a guard, and guards do not nest. */
struct guard guarded_map_enter(const void *start, size_t size);
void guarded_map_leave(const struct guard *guard);
