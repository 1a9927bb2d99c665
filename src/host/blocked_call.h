/* Asks /proc what could end the system call in which a thread is blocked. */
#pragma once

#include "base/categories.h"
#include "host/process.h"

/* `others` are the job's processes, which may hold the far end of a pipe. */
enum awaited blocked_call_awaits(pid_t pid, pid_t tid, const pid_list *others);
