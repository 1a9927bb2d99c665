#include "host/blocked_call.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

#define MOST_POLLED 256
/* For one call. A pipe whose far end is not among this many counts as leading outside. */
#define MOST_DESCRIPTORS_SEARCHED 20000
#define LINK_BYTES 64
#define NEARBY_FRAMES_BYTES 4096
#define CONTENDED_MUTEX 2

struct blocked_call {
	pid_t pid;
	const pid_list *others;
	const uint64_t *arguments;
	int searched;
};

/* Reading the link, unlike following it, cannot block on a file system. */
static void read_link(int folder, const char *path, char link[LINK_BYTES])
{
	ssize_t size = readlinkat(folder, path, link, LINK_BYTES - 1);

	link[MAX(size, 0)] = '\0';
}

/* The permissions of a descriptor's link tell whether it is open for reading or for writing. */
static bool holds_end(struct blocked_call *call, pid_t pid, const char *pipe, mode_t access)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	bool is_held = false;

	if (!folder)
		return false;
	for (const struct dirent *entry; !is_held && call->searched++ < MOST_DESCRIPTORS_SEARCHED &&
					 (entry = readdir(folder));) {
		char link[LINK_BYTES];
		struct stat status;

		read_link(dirfd(folder), entry->d_name, link);
		is_held = !strcmp(link, pipe) &&
			  !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
			  status.st_mode & access;
	}
	closedir(folder);
	return is_held;
}

static enum awaited on_descriptor(struct blocked_call *call, int descriptor, bool writes)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/fd/%d", call->pid, descriptor);
	mode_t far_access = writes ? S_IRUSR : S_IWUSR;
	char link[LINK_BYTES];

	read_link(AT_FDCWD, path, link);
	if (text_starts_with(link, "socket:"))
		return AWAITS_CONNECTION;
	if (!strcmp(link, "anon_inode:[eventfd]"))
		return AWAITS_PROCESS;
	if (!text_starts_with(link, "pipe:"))
		return *link ? AWAITS_OUTSIDE : AWAITS_UNKNOWN;
	if (holds_end(call, call->pid, link, far_access))
		return AWAITS_PROCESS;
	array_each (pid, call->others)
		if (*pid != call->pid && call->searched < MOST_DESCRIPTORS_SEARCHED &&
		    holds_end(call, *pid, link, far_access))
			return AWAITS_PROCESS;
	return AWAITS_OUTSIDE;
}

/* A socket among several may be one that listens. */
static bool is_inner(struct blocked_call *call, int descriptor, bool writes)
{
	return on_descriptor(call, descriptor, writes) == AWAITS_PROCESS;
}

static bool read_memory(pid_t pid, uint64_t address, void *out, size_t size)
{
	struct iovec here = {out, size}, there = {(void *)(uintptr_t)address, size};

	return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static enum awaited in_poll(struct blocked_call *call)
{
	struct pollfd polled[MOST_POLLED];
	size_t count = call->arguments[1];

	if (!count)
		return AWAITS_SIGNAL;
	if (count > MOST_POLLED ||
	    !read_memory(call->pid, call->arguments[0], polled, count * sizeof(*polled)))
		return AWAITS_UNKNOWN;
	for (size_t i = 0; i < count; i++)
		if (polled[i].fd >= 0 && !is_inner(call, polled[i].fd, polled[i].events & POLLOUT))
			return AWAITS_OUTSIDE;
	return AWAITS_PROCESS;
}

static enum awaited in_select(struct blocked_call *call)
{
	int bound = (int)call->arguments[0];

	if (bound <= 0 || bound > FD_SETSIZE)
		return bound ? AWAITS_UNKNOWN : AWAITS_SIGNAL;
	for (int writes = 0; writes <= 1; writes++) {
		uint64_t address = call->arguments[1 + writes];
		fd_set set = {0};

		if (address && !read_memory(call->pid, address, &set, howmany(bound, NBBY)))
			return AWAITS_UNKNOWN;
		for (int descriptor = 0; descriptor < bound; descriptor++)
			if (FD_ISSET(descriptor, &set) && !is_inner(call, descriptor, writes))
				return AWAITS_OUTSIDE;
	}
	return AWAITS_PROCESS;
}

static enum awaited in_futex(const struct blocked_call *call)
{
	if (call->arguments[3])
		return AWAITS_TIMER;
	return call->arguments[1] & FUTEX_PRIVATE_FLAG ? AWAITS_THREAD : AWAITS_PROCESS;
}

static enum awaited in_call(struct blocked_call *call, long number)
{
	switch (number) {
	case SYS_futex:
		return in_futex(call);
	case SYS_wait4:
	case SYS_waitid:
		return AWAITS_CHILD;
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
		return on_descriptor(call, (int)call->arguments[0], false);
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
		return on_descriptor(call, (int)call->arguments[0], true);
	case SYS_ppoll:
		return call->arguments[2] ? AWAITS_TIMER : in_poll(call);
#ifdef SYS_poll
	case SYS_poll:
		return (int)call->arguments[2] >= 0 ? AWAITS_TIMER : in_poll(call);
	case SYS_select:
#endif
	case SYS_pselect6:
		return call->arguments[4] ? AWAITS_TIMER : in_select(call);
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return AWAITS_TIMER;
	case SYS_rt_sigtimedwait:
		return call->arguments[2] ? AWAITS_TIMER : AWAITS_SIGNAL;
#ifdef SYS_pause
	case SYS_pause:
#endif
	case SYS_rt_sigsuspend:
		return AWAITS_SIGNAL;
	default:
		return AWAITS_UNKNOWN;
	}
}

enum awaited blocked_call_awaits(const struct system_call *made, const pid_list *others)
{
	return in_call(&(struct blocked_call){made->pid, others, made->arguments, 0}, made->number);
}

static bool is_near(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b) < NEARBY_FRAMES_BYTES;
}

struct awaited_lock blocked_call_lock(const struct system_call *made)
{
	struct awaited_lock lock = {made->arguments[0], 0};
	struct {
		/* Python 3.13 parks each thread on its own stack, just behind these two. */
		uint64_t parking_argument, parked_for;
		int32_t state, recursions, owner; /* of glibc's pthread_mutex_t */
	} around;
	bool may_be_parked = is_near(lock.address, made->stack_pointer);

	if (!read_memory(made->pid, lock.address - offsetof(typeof(around), state), &around,
			 sizeof(around)))
		return may_be_parked ? (struct awaited_lock){0} : lock;
	if (may_be_parked && !around.state && is_near(around.parking_argument, lock.address))
		lock.address = around.parked_for;
	else if (around.state == CONTENDED_MUTEX)
		lock.holder = MAX(around.owner, 0);
	return lock;
}

pid_t blocked_call_joined(const struct system_call *made)
{
	return MAX((pid_t)made->arguments[2], 0);
}
