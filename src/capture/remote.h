/* A recording that the daemon's probes serve. */
#pragma once

#include "capture/wire.h"

struct remote {
	int socket;
	struct record_sink sink;
	struct daemon_answer answer; /* the latest answer, copied over the first */
	bool is_answered, is_disconnected;
	struct error failure;		  /* why it is disconnected */
	struct daemon_request forgetting; /* the ended processes that are still to be sent */
};

/* Where the daemon listens. */
const char *remote_socket_path(void);
/* The error's number is ENOENT where no daemon has ever listened. */
struct remote *remote_begin(enum level level, struct record_sink sink, struct error *error);
/* Takes over a recording that the daemon has begun by itself. */
struct remote *remote_take_over(int socket, struct record_sink sink, struct error *error);
void remote_close(struct remote *remote);

/* Passes on what has come. Does not block. */
void remote_collect(struct remote *remote);
/* Waits for the answer, where the request has one. `pids` may be NULL. */
bool remote_request(struct remote *remote, struct daemon_request request, const pid_list *pids,
		    struct error *error);
