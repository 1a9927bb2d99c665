/* The life of a recorder's connection, from its admission to its release. */
#pragma once

#include "service/daemon/state.h"

/* Takes over the socket. NULL, with the socket left open, if the user may have no more. */
struct client *client_admit(struct daemon *daemon, int socket, uid_t user, pid_t pid,
			    struct error *error);
/* False, with the reason, while the off switch exists. */
bool daemon_is_on(const struct daemon *daemon, struct error *error);
void client_note_begin(struct client *client, uint32_t recording, enum level level,
		       int64_t start_ns);
/* The client's recording continues while an enclosing recording needs it. */
void client_disconnect(struct client *client);
/* `refusal` is NULL for none. */
void client_answer(struct client *client, const struct error *refusal);
void client_send(struct client *client);
void daemon_refuse(struct daemon *daemon, int socket, const struct error *refusal);
/* Frees those that have gone, and their users' accounts. */
void daemon_release_clients(struct daemon *daemon);
