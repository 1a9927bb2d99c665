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

/* A descriptor that stands for the process, whatever becomes of its id. Or -1. */
int process_descriptor(pid_t pid);
/* Whether there is something to read, or an end, within that time. */
bool descriptor_await(int descriptor, int milliseconds);
