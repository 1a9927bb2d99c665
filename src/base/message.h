/* Packets on a Unix socket, with descriptors. It uses only libc, so that plug-ins can have it too.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define MAX_PASSED 64

struct passed {
	int descriptors[MAX_PASSED];
	size_t count;
};

/* Never blocks, and raises no SIGPIPE. `passed` may be NULL. Sets errno. */
bool message_send(int socket, const void *bytes, size_t size, const struct passed *passed);
/* Never blocks. Gives the packet's whole size, 0 once the peer has gone, or -1 with errno. */
ssize_t message_receive(int socket, void *bytes, size_t size, struct passed *passed);
void passed_close(struct passed *passed);

/* Opens a pidfd, which stays valid even if the PID is reused. -1 on failure. */
int process_descriptor(pid_t pid);
/* Whether the descriptor becomes readable, or reaches its end, within that time. */
bool descriptor_await(int descriptor, int milliseconds);
