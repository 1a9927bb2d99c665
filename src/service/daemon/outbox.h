/* The packets that wait to be sent to one recorder. It starts zeroed, apart from `tally`. */
#pragma once

#include "capture/wire.h"

struct outbox {
	struct packet *first, *last;
	size_t bytes;
	size_t *tally; /* of all of its user's */
};

void outbox_add(struct outbox *outbox, const void *message, size_t size);
/* What is added next goes into another packet. */
void outbox_end_packet(struct outbox *outbox);
/* Sends until the socket is full. False once the peer has gone. */
bool outbox_send(struct outbox *outbox, int socket);
void outbox_clear(struct outbox *outbox);
