/* What the daemon's parts share. */
#pragma once

#include "base/map.h"
#include "capture/probes/probes.h"
#include "service/daemon/allowance.h"
#include "service/daemon/board.h"
#include "service/daemon/options.h"
#include "service/daemon/outbox.h"
#include "service/daemon/peers.h"

/* A user who has connections. Its sockets are in a set of their own, so each user gets a turn. */
struct account {
	uid_t user;
	int events;
	size_t clients, queued_bytes;
	struct allowance allowance;
	bool is_resting; /* until its allowance opens again */
};

struct client {
	struct daemon *daemon;
	struct account *account;
	pid_t pid;
	int socket; /* -1 once it has gone */
	struct outbox outbox;
	bool is_blocked; /* its socket is full */

	uint32_t recording; /* 0 until it has begun */
	enum level level;
	struct client *outer; /* gets its records too */
	bool has_records;
	size_t claims;
	int64_t begun_ns, period_ns, next_send_ns;
	struct recording_losses dropped, told_losses;
	uint64_t skipped_before, told_skipped;
	struct board_entry entry;

	bool awaits_flush, awaits_update;
	int64_t update_since_ns;
	bool is_asked, has_threads; /* in the update that is under way */
	int empty_updates;
	ARRAY(uint64_t) forgotten; /* processes */
};

struct daemon {
	const struct daemon_options *options;
	struct confines confines;
	struct sharing sharing;
	struct probes *probes;
	struct board *board;
	int events, listener, signals;
	struct map accounts;
	ARRAY(struct client *) clients;
	size_t most_queued_bytes; /* of each user */
	struct allowance updates;
	double interrupt_ns;
	bool needs_update;
	int64_t next_collection_ns, rest_at_ns;
};
