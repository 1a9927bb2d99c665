/* What the daemon's parts share. */
#pragma once

#include "base/map.h"
#include "service/daemon/allowance.h"
#include "service/daemon/board.h"
#include "service/daemon/daemon.h"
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

/* starting.c */
/* Returns a lock, which tells a second daemon that the socket is not a dead one's. */
int daemon_take_socket_path(const char *path, struct error *error);
bool daemon_load_probes(struct daemon *daemon, struct error *error);
bool daemon_listen(struct daemon *daemon, struct error *error);
void daemon_announce(const struct daemon *daemon);

/* clients.c */
/* Takes over the socket. NULL, with the socket left open, if the user may have no more. */
struct client *client_admit(struct daemon *daemon, int socket, uid_t user, pid_t pid,
			    struct error *error);
/* Whether the site lets a recording begin. */
bool daemon_is_on(const struct daemon *daemon, struct error *error);
void client_note_begin(struct client *client, uint32_t recording, enum level level,
		       int64_t start_ns);
/* Its recording goes on while one around it needs that. */
void client_hang_up(struct client *client);
/* `refusal` is NULL for none. */
void client_answer(struct client *client, const struct error *refusal);
void client_send(struct client *client);
void daemon_refuse(struct daemon *daemon, int socket, const struct error *refusal);
/* Frees those that have gone, and their users' accounts. */
void daemon_release_clients(struct daemon *daemon);

/* requests.c */
void client_serve(struct client *client);

/* forwarding.c */
struct record_sink client_sink(struct client *client);
/* Brings up to date the recordings that wait for it, and clears what ended ones have left. */
void daemon_update(struct daemon *daemon);

/* opting.c */
struct record_sink daemon_greet(const struct record *first, const struct terms *terms,
				void *context);
