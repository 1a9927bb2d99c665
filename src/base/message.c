#include "base/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_PASSED * sizeof(int))];
};

bool message_send(int socket, const void *bytes, size_t size, const struct passed *passed)
{
	union control control = {.bytes = {0}};
	struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size}, .msg_iovlen = 1};

	if (passed && passed->count) {
		size_t length = passed->count * sizeof(int);

		control.header.cmsg_len = CMSG_LEN(length);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), passed->descriptors, length);
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(length);
	}
	return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

ssize_t message_receive(int socket, void *bytes, size_t size, struct passed *passed)
{
	union control control;
	struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = sizeof(control)};
	ssize_t got = recvmsg(socket, &message, MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);

	passed->count = 0;
	if (header && header->cmsg_type == SCM_RIGHTS) {
		passed->count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(passed->descriptors, CMSG_DATA(header), passed->count * sizeof(int));
	}
	return got;
}

void passed_close(struct passed *passed)
{
	while (passed->count)
		close(passed->descriptors[--passed->count]);
}

int process_descriptor(pid_t pid)
{
	return syscall(SYS_pidfd_open, pid, 0);
}

bool descriptor_await(int descriptor, int milliseconds)
{
	int64_t until_ns = clock_read_ns(CLOCK_MONOTONIC) + milliseconds * MILLISECOND_NS;
	int ready;

	while ((ready = poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, milliseconds)) < 0 &&
	       errno == EINTR) {
		int64_t left_ns = until_ns - clock_read_ns(CLOCK_MONOTONIC);

		milliseconds = left_ns > 0 ? left_ns / MILLISECOND_NS : 0;
	}
	return ready > 0;
}
