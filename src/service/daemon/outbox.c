#include "service/daemon/outbox.h"

#include <errno.h>
#include <string.h>

#include "base/message.h"

struct packet {
	struct packet *next;
	size_t used;
	bool is_complete;
	_Alignas(8) char bytes[PACKET_BYTES];
};

void outbox_add(struct outbox *outbox, const void *message, size_t size)
{
	struct packet *packet = outbox->last;

	if (!packet || packet->is_complete || packet->used + WIRE_ALIGNED(size) > PACKET_BYTES) {
		packet = alloc_resize(NULL, 1, sizeof(*packet));
		packet->next = NULL;
		packet->used = 0;
		packet->is_complete = false;
		*(outbox->last ? &outbox->last->next : &outbox->first) = packet;
		outbox->last = packet;
		outbox->bytes += sizeof(*packet);
		*outbox->tally += sizeof(*packet);
	}
	/* The memory has held other users' records. */
	memset(mempcpy(packet->bytes + packet->used, message, size), 0, WIRE_ALIGNED(size) - size);
	packet->used += WIRE_ALIGNED(size);
}

void outbox_end_packet(struct outbox *outbox)
{
	if (outbox->last)
		outbox->last->is_complete = true;
}

static void drop_first(struct outbox *outbox)
{
	struct packet *packet = outbox->first;

	outbox->first = packet->next;
	outbox->last = outbox->first ? outbox->last : NULL;
	outbox->bytes -= sizeof(*packet);
	*outbox->tally -= sizeof(*packet);
	free(packet);
}

bool outbox_send(struct outbox *outbox, int socket)
{
	for (; outbox->first; drop_first(outbox))
		if (!message_send(socket, outbox->first->bytes, outbox->first->used, NULL))
			return errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM;
	return true;
}

void outbox_clear(struct outbox *outbox)
{
	while (outbox->first)
		drop_first(outbox);
}
