#include "service/daemon/forwarding.h"

#include <math.h>

#include "service/daemon/clients.h"
#include "service/daemon/sanitize.h"

/* Each recording may queue this much, however much its user's other recordings hold. */
#define OWN_QUEUE_BYTES (3 * PACKET_BYTES)
#define PROMPT_QUEUE_BYTES (4 * PACKET_BYTES)

/*
 * As in the kernel, stacks are dropped first, and starts and exits last. One recording may not use
 * up its user's whole limit.
 */
static bool has_room(const struct client *client, uint32_t type)
{
	size_t eighths = type == RECORD_STACK_PART			   ? 3
			 : RECORD_HAS_STACK(type) || type == RECORD_WAKERS ? 4
			 : type == RECORD_PATH || type == RECORD_USAGE	   ? 7
									   : 8;
	size_t most = client->daemon->max_queued_bytes / 8 * eighths;

	return client->outbox.bytes < OWN_QUEUE_BYTES ||
	       (client->outbox.bytes < most / 2 && client->account->queued_bytes < most);
}

static void count_drop(struct client *client, const union any_record *record)
{
	struct recording_losses *dropped = &client->dropped;
	uint32_t type = record->header.type;

	if (type == RECORD_PATH || type == RECORD_USAGE) {
		dropped->file_records++;
		dropped->traced_calls += type == RECORD_PATH
						 ? !record->path.open_file
						 : (record->header.size - USAGE_RECORD_BYTES(0)) /
							   sizeof(struct traced_call);
	} else if (type != MESSAGE_LINK && type != RECORD_PROGRESS && type != RECORD_WAKERS &&
		   type != RECORD_WAIT && type != RECORD_WAIT_SAMPLE && type != RECORD_STACK_PART) {
		*(type == RECORD_SAMPLE ? &dropped->samples : &dropped->events) += 1;
	}
}

static void deliver(struct client *client, const union any_record *record)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): a message has this too */
	uint32_t type = record->header.type;

	for (; client; client = client->outer) {
		if (client->socket < 0 ||
		    ((type == RECORD_PATH || type == RECORD_USAGE) && client->level == LEVEL_LIGHT))
			continue;
		if (!has_room(client, type)) {
			count_drop(client, record);
			continue;
		}
		outbox_add(&client->outbox, record, record->header.size);
		if (type == RECORD_CONTAINER || (RECORD_HAS_STACK(type) && record->stack.is_urgent))
			client->next_send_ns = 0;
		if (client->outbox.bytes >= PROMPT_QUEUE_BYTES && !client->is_blocked)
			client_send(client);
	}
}

static void take_any(const void *record, struct client *client)
{
	static union any_record clean;

	sanitize_record(&clean, record);
	deliver(client, &clean);
}

/* The probes have checked that the enclosing recording's user may see this one. */
static void link_to_outer(struct client *client, uint32_t recording)
{
	array_each (other, &client->daemon->clients)
		if ((*other)->recording == recording && recording < client->recording)
			client->outer = *other;
}

static void take(const struct record *record, void *context)
{
	struct client *client = context;

	if (!client->has_records && record->outer)
		link_to_outer(client, record->outer);
	client->has_records = true;
	client->has_threads |= record->type == RECORD_PROGRESS;
	take_any(record, client);
}

static void take_file(const struct file_record *record, void *client)
{
	take_any(record, client);
}

static int compare_keys(const void *a, const void *b)
{
	return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The links of a recording within another stay until it is released. */
static bool take_link(const struct link *link, void *context)
{
	struct client *client = context;
	struct link_message message = {MESSAGE_LINK, sizeof(message), *link};

	if (client->forgotten.count && !client->outer &&
	    bsearch(&link->process, client->forgotten.items, client->forgotten.count,
		    sizeof(uint64_t), compare_keys))
		return true;
	deliver(client, (const void *)&message);
	return false;
}

struct record_sink client_sink(struct client *client)
{
	return (struct record_sink){take, take_file, take_link, client};
}

static void request_update(struct client *client)
{
	client->has_threads = false;
	client->is_asked = false;
	for (const struct client *asker = client; asker && client->recording;
	     asker = asker->outer) {
		if (!asker->awaits_update)
			continue;
		probes_ask(client->daemon->probes, client->recording, asker->update_since_ns);
		client->is_asked = true;
	}
	array_sort(&client->forgotten, compare_keys);
}

void daemon_update(struct daemon *daemon)
{
	int64_t before_ns = token_bucket_clock_ns();

	daemon->needs_update = false;
	array_each (client, &daemon->clients)
		request_update(*client);
	probes_collect_all(daemon->probes);
	if (isnan(daemon->interrupt_ns))
		daemon->interrupt_ns = probes_interrupt_ns(daemon->probes);
	array_each (item, &daemon->clients) {
		struct client *client = *item;

		if (!client->is_asked)
			continue;
		client->empty_updates = client->has_threads ? 0 : client->empty_updates + 1;
		client->forgotten.count = 0;
		if (client->awaits_update)
			client_answer(client, NULL);
		client->awaits_update = false;
	}
	token_bucket_spend(&daemon->updates, token_bucket_clock_ns() - before_ns);
}
