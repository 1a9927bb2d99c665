#include "survey/exchange.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define SLOTS 8
#define SLOT_BYTES (32 << 10)
#define MESSAGE_SLOTS 32
/* A pass must end even if the other member has stopped. */
#define BOUNCE_LOOKS 20000
#define COPY_LOOKS 100
/* Some processors fetch lines in pairs. */
#define APART alignas(128)

struct exchange {
	APART atomic_size_t turn;
	APART atomic_size_t sent;
	APART atomic_size_t received;
	APART char ring[SLOTS][SLOT_BYTES];
	char messages[2][MESSAGE_SLOTS][SLOT_BYTES];
};

struct exchange *exchange_new(void)
{
	struct exchange *exchange =
		alloc_checked(aligned_alloc(alignof(struct exchange), sizeof(*exchange)));

	return memset(exchange, 0, sizeof(*exchange));
}

double exchange_ping_pong(void *context, size_t member)
{
	struct exchange *exchange = context;
	size_t messages = 0;

	for (int look = 0; look < BOUNCE_LOOKS; look++) {
		size_t turn = atomic_load_explicit(&exchange->turn, memory_order_acquire);

		if (turn % 2 == member) {
			atomic_store_explicit(&exchange->turn, turn + 1, memory_order_release);
			messages++;
		}
	}
	return messages;
}

double exchange_copy(void *context, size_t member)
{
	struct exchange *exchange = context;
	double bytes = 0;

	for (int look = 0; look < COPY_LOOKS; look++) {
		size_t sent = exchange->sent, received = exchange->received;

		if (!member && sent - received < SLOTS) {
			memcpy(exchange->ring[sent % SLOTS],
			       exchange->messages[0][sent % MESSAGE_SLOTS], SLOT_BYTES);
			exchange->sent = sent + 1;
		} else if (member && received < sent) {
			memcpy(exchange->messages[1][received % MESSAGE_SLOTS],
			       exchange->ring[received % SLOTS], SLOT_BYTES);
			exchange->received = received + 1;
			bytes += SLOT_BYTES;
		}
	}
	return bytes;
}
