#include "host/blocked_call.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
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
#include "base/file.h"
#include "base/text.h"

#define MOST_POLLED 256
/* For one call. A pipe whose far end is not among this many counts as leading outside. */
#define MOST_DESCRIPTORS_SEARCHED 20000
#define LINK_BYTES PATH_MAX
#define NEARBY_FRAMES_BYTES 4096
#define CONTENDED_MUTEX 2

struct blocked_call {
	pid_t pid;
	const pid_list *others;
	const uint64_t *arguments;
	int searched;
	bool is_on_own_fifo;
};

/* What another descriptor of the same file must have for its process to end the wait. */
struct counterpart {
	char link[LINK_BYTES];
	mode_t access, excluded_access;
	bool needs_flock, needs_record_lock;
	pid_t skipped; /* or 0 */
};

/* Reading the link, unlike following it, cannot block on a file system. */
static void read_link(int folder, const char *path, char link[LINK_BYTES])
{
	ssize_t size = readlinkat(folder, path, link, LINK_BYTES - 1);

	link[MAX(size, 0)] = '\0';
}

/* Only a lock on the whole file is sure to be in the way. */
static bool holds_lock(pid_t pid, const char *descriptor, const struct counterpart *wanted)
{
	AUTO_FREE char *info = file_text("/proc/%d/fdinfo/%s", pid, descriptor);

	for (char *rest = info, *line; (line = strsep(&rest, "\n"));)
		if (text_starts_with(line, "lock:") && strstr(line, " 0 EOF") &&
		    (wanted->needs_flock ? strstr(line, "FLOCK") != NULL
					 : text_has_any(line, NAME_LIST("POSIX", "OFDLCK"))))
			return true;
	return false;
}

/* The permissions of a descriptor's link tell whether it is open for reading or for writing. */
static bool process_holds(struct blocked_call *call, pid_t pid, const struct counterpart *wanted)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/fd", pid);
	DIR *folder = pid == wanted->skipped ? NULL : opendir(path);
	bool is_held = false;

	if (!folder)
		return false;
	for (const struct dirent *entry; !is_held && call->searched++ < MOST_DESCRIPTORS_SEARCHED &&
					 (entry = readdir(folder));) {
		char link[LINK_BYTES];
		struct stat status;

		read_link(dirfd(folder), entry->d_name, link);
		if (strcmp(link, wanted->link) != 0)
			continue;
		if (wanted->needs_flock || wanted->needs_record_lock)
			is_held = holds_lock(pid, entry->d_name, wanted);
		else
			is_held = !fstatat(dirfd(folder), entry->d_name, &status,
					   AT_SYMLINK_NOFOLLOW) &&
				  status.st_mode & wanted->access &&
				  !(status.st_mode & wanted->excluded_access);
	}
	closedir(folder);
	return is_held;
}

static enum awaited find_counterpart(struct blocked_call *call, const struct counterpart *wanted)
{
	if (process_holds(call, call->pid, wanted))
		return AWAITS_PROCESS;
	array_each (pid, call->others)
		if (*pid != call->pid && call->searched < MOST_DESCRIPTORS_SEARCHED &&
		    process_holds(call, *pid, wanted))
			return AWAITS_PROCESS;
	return AWAITS_OUTSIDE;
}

static void read_descriptor(pid_t pid, int descriptor, char link[LINK_BYTES])
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/fd/%d", pid, descriptor);

	read_link(AT_FDCWD, path, link);
}

static enum awaited on_descriptor(struct blocked_call *call, int descriptor, bool writes)
{
	struct counterpart far_end = {.access = writes ? S_IRUSR : S_IWUSR};

	read_descriptor(call->pid, descriptor, far_end.link);
	if (text_starts_with(far_end.link, "socket:"))
		return AWAITS_CONNECTION;
	if (!strcmp(far_end.link, "anon_inode:[eventfd]"))
		return AWAITS_PROCESS;
	if (!*far_end.link)
		return AWAITS_UNKNOWN;
	/* A server keeps both ends of its named pipe open while it waits for clients. */
	if (call->is_on_own_fifo && !strstr(far_end.link, " (deleted)")) {
		far_end.excluded_access = writes ? S_IWUSR : S_IRUSR;
		far_end.skipped = call->pid;
	}
	return text_starts_with(far_end.link, "pipe:") || call->is_on_own_fifo
		       ? find_counterpart(call, &far_end)
		       : AWAITS_OUTSIDE;
}

static enum awaited at_file_lock(struct blocked_call *call, bool is_flock)
{
	/* A process's own record locks are never in its way. */
	struct counterpart holder = {.needs_flock = is_flock,
				     .needs_record_lock = !is_flock,
				     .skipped = is_flock ? 0 : call->pid};

	read_descriptor(call->pid, (int)call->arguments[0], holder.link);
	return *holder.link ? find_counterpart(call, &holder) : AWAITS_UNKNOWN;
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

bool blocked_call_opens(const struct system_call *made)
{
#ifdef SYS_open
	if (made->number == SYS_open || made->number == SYS_creat)
		return true;
#endif
#ifdef SYS_openat2
	if (made->number == SYS_openat2)
		return true;
#endif
	return made->number == SYS_openat;
}

bool blocked_call_locks_file(const struct system_call *made)
{
	int command = (int)made->arguments[1];

	return made->number == SYS_flock ||
	       (made->number == SYS_fcntl && (command == F_SETLKW || command == F_OFD_SETLKW));
}

enum awaited blocked_call_awaits(const struct system_call *made, const pid_list *others)
{
	struct blocked_call call = {made->pid, others, made->arguments, 0, false};

	if (blocked_call_opens(made))
		return made->is_on_own_fifo ? AWAITS_PROCESS : AWAITS_OUTSIDE;
	if (blocked_call_locks_file(made))
		return at_file_lock(&call, made->number == SYS_flock);
	switch (made->number) {
	case SYS_read:
	case SYS_readv:
	case SYS_write:
	case SYS_writev:
		/* In other calls, the first argument is not the pipe's descriptor. */
		call.is_on_own_fifo = made->is_on_own_fifo;
		break;
	default:
		break;
	}
	return in_call(&call, made->number);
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
