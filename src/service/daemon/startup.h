/* What the daemon sets up before it serves: its socket, its probes, and minimal privileges. */
#pragma once

#include "service/daemon/state.h"

/* Returns a lock, which tells a second daemon that the socket is not a dead one's. */
int daemon_take_socket_path(const char *path, struct error *error);
bool daemon_load_probes(struct daemon *daemon, struct error *error);
bool daemon_listen(struct daemon *daemon, struct error *error);
void daemon_announce(const struct daemon *daemon);
