/*
 * The messages from a step's tasks to their node's recorder. Each carries the write end of a pipe,
 * for a one-letter reply, and may carry a stream for the report.
 */
#pragma once

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/message.h"

#define DEFAULT_OFF_SWITCH "/etc/whorl/off"
/* Where `whorl recorder` finds its socket. */
#define RECORDER_SOCKET 3
/* A recorder that hangs may hold up a task's start, and a step's end, by this much. */
#define JOIN_TIMEOUT_MS 3000
#define END_TIMEOUT_MS 20000

enum step_event {
	STEP_JOIN_AS_PARENT, /* its next child is the task */
	STEP_JOIN_AS_TASK,   /* from its next program on */
	STEP_END,
};

enum step_reply {
	REPLY_NONE,
	REPLY_DONE = 'y',
	REPLY_FROM_PROC = 'p',
	REPLY_REFUSED = 'n',
};

struct step_message {
	uint32_t event;
	pid_t pid, monitor;
	int32_t rank, wait_status;
	uint32_t has_usage;
	struct rusage usage;
};

/* `report` is a descriptor, or -1. */
enum step_reply step_send(int socket, const struct step_message *message, int report);
/* For a new recorder: keeps only standard error, and that socket as RECORDER_SOCKET. */
void step_take_socket(int socket);
