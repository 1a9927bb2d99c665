#include "capture/connections.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

struct link_owner {
	uint64_t key;
	int64_t id;
	bool has_ended;
};

/* Most connections are idle between two saves, and need not be written again. */
struct saved_link {
	uint64_t hash, bytes;
};

void connections_init(struct connections *connections, struct profile_writer *writer)
{
	*connections = (struct connections){.writer = writer,
					    .link_owners = MAP_OF(struct link_owner, key),
					    .saved = MAP_OF(struct saved_link, hash)};
}

void connections_note_process(struct connections *connections, uint64_t key, int64_t id)
{
	((struct link_owner *)map_obtain(&connections->link_owners, &key))->id = id;
}

void connections_note_end(struct connections *connections, uint64_t key)
{
	struct link_owner *link_owner = map_find(&connections->link_owners, &key);

	if (link_owner)
		link_owner->has_ended = true;
}

static int64_t moment_of(const struct connections *connections, int64_t clock_ns)
{
	return clock_ns ? MAX(clock_ns - connections->start_ns, 0) : NOT_YET;
}

bool connections_take_link(const struct link *link, void *context)
{
	struct connections *connections = context;
	const struct link_owner *link_owner = map_find(&connections->link_owners, &link->process);
	const struct link_totals *totals = &link->totals;

	if (!link_owner || !link_owner->id)
		return link_owner;

	uint64_t hash = hash_name(hash_number(link->process, link->transport), link->own,
				  strlen(link->own));
	uint64_t bytes = totals->sent_bytes + totals->received_bytes;

	hash = hash_name(hash, link->other, strlen(link->other));

	struct saved_link *saved = map_obtain(&connections->saved, &hash);

	if (saved->bytes != bytes)
		profile_put_link(
			connections->writer,
			&(struct profile_link){
				.process = link_owner->id,
				.transport = link->transport,
				.own = (char *)link->own,
				.other = (char *)link->other,
				.start_ns = moment_of(
					connections,
					MIN(totals->first_sent_ns ?: totals->first_received_ns,
					    totals->first_received_ns ?: totals->first_sent_ns)),
				.first_sent_ns = moment_of(connections, totals->first_sent_ns),
				.first_received_ns =
					moment_of(connections, totals->first_received_ns),
				.sent_bytes = totals->sent_bytes,
				.received_bytes = totals->received_bytes,
			});
	saved->bytes = bytes;
	if (link_owner->has_ended)
		map_remove(&connections->saved, saved);
	return link_owner->has_ended;
}

void connections_forget_ended(struct connections *connections)
{
	map_for_each (struct link_owner, owner, &connections->link_owners)
		if (owner->has_ended)
			map_remove(&connections->link_owners, owner);
}

void connections_free(struct connections *connections)
{
	map_clear(&connections->link_owners);
	map_clear(&connections->saved);
}
