/*
 * The protocol between a recorder and the daemon, in packets on a Unix socket. A request is one
 * packet. The daemon's packets hold records and the two message types below, each aligned to 8
 * bytes.
 */
#pragma once

#include "capture/probes/probes.h"
#include "model/meters.h"

#define DEFAULT_SOCKET "/run/whorl/socket"
#define PACKET_BYTES 65536
#define WIRE_ALIGNED(size) (((size) + 7) & ~(size_t)7)
/* Raise the first number for a change that leaves these sizes as they are. */
#define WIRE_VERSION                                                                               \
	((uint32_t)(2U << 28 ^ sizeof(struct stack_record) << 12 ^                                 \
		    sizeof(struct usage_record) << 2 ^ sizeof(struct daemon_answer) ^              \
		    sizeof(struct daemon_request) << 16))

enum request_kind {
	/* Each of these is answered. */
	REQUEST_BEGIN,	/* `amount` is the level */
	REQUEST_CLAIM,	/* with a pidfd; `amount` is the kind of claim */
	REQUEST_ADOPT,	/* with pidfds */
	REQUEST_FLUSH,	/* the answer follows all records so far */
	REQUEST_UPDATE, /* and what probes_ask gives; `amount` is since when */

	/* These are not. */
	REQUEST_PERIOD, /* `amount` is the period */
	REQUEST_FORGET, /* the links of `amount` processes */
	REQUEST_METER,
	REQUEST_KINDS,
};

#define FORGOTTEN_PER_REQUEST 96

struct daemon_request {
	uint32_t version, kind;
	int64_t amount;
	uint64_t id_namespace;
	union {
		uint64_t processes[FORGOTTEN_PER_REQUEST];
		struct meters meters;
	};
};

enum {
	MESSAGE_ANSWER = 1000,
	MESSAGE_LINK,
};

struct link_message {
	uint32_t type, size;
	struct link link;
};

/* All versions agree up to the remedy. */
struct daemon_answer {
	uint32_t type, size;
	char refusal[200], remedy[200]; /* "" for none */
	struct recording_losses losses;
	uint64_t skipped_calls;
	double interrupt_ns;
	/* These come only with the first. */
	int64_t start_ns;
	uint64_t level;
	char absences[HOOK_COUNT][96];
};

#define SHORT_ANSWER_BYTES __builtin_offsetof(struct daemon_answer, start_ns)
