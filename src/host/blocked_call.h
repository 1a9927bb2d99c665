/* Finds out what could end the system call in which a thread is blocked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/categories.h"
#include "host/process.h"

struct system_call {
	pid_t pid;
	long number;
	uint64_t stack_pointer, arguments[5];
	bool is_on_own_fifo; /* a named pipe that the job made */
};

bool blocked_call_opens(const struct system_call *made);
bool blocked_call_locks_file(const struct system_call *made);

/* `others` are the job's processes, which may hold the far end of a pipe, or a file lock. */
enum awaited blocked_call_awaits(const struct system_call *made, const pid_list *others);

/* Either is 0 if it is not known. */
struct awaited_lock {
	uint64_t address;
	pid_t holder; /* as the process sees it, and true only if the lock is a pthread mutex */
};

/* For a futex wait. Without the right to trace the process, it has at most the address. */
struct awaited_lock blocked_call_lock(const struct system_call *made);
/* For a futex wait that joins a thread: that thread, as the process sees it. */
pid_t blocked_call_joined(const struct system_call *made);
