/* What the daemon's parts share. */
#pragma once

#include "base/map.h"
#include "capture/probes/probes.h"
#include "service/daemon/metrics_table.h"
#include "service/daemon/options.h"
#include "service/daemon/outbox.h"
#include "service/daemon/peers.h"
#include "service/daemon/token_bucket.h"

/* A user who has connections. Its sockets are in a set of their own, so each user gets a turn. */
struct user_account {
	uid_t user;
	int events;
	size_t clients, queued_bytes;
	struct token_bucket bucket;
	bool is_throttled; /* until its token bucket has refilled */
};

struct client {
	struct daemon *daemon;
	struct user_account *account;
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
	struct recording_losses dropped, reported_losses;
	uint64_t skipped_before, reported_skipped;
	struct metrics_entry entry;

	bool awaits_flush, awaits_update;
	int64_t update_since_ns;
	bool is_asked, has_threads; /* in the update that is under way */
	int empty_updates;
	ARRAY(uint64_t) forgotten; /* processes */
};

struct daemon {
	const struct daemon_options *options;
	struct cgroup_scope scope;
	struct sharing sharing;
	struct probes *probes;
	struct metrics_table *metrics_table;
	int events, listener, signals;
	struct map accounts;
	ARRAY(struct client *) clients;
	size_t max_queued_bytes; /* of each user */
	struct token_bucket updates;
	double interrupt_ns;
	bool needs_update;
	int64_t next_collection_ns, detach_at_ns;
};
