#include "analysis/sections/links.h"

#include <sys/param.h>

#include "base/map.h"
#include "base/text.h"
#include "model/names.h"

#define MOST_PAIRS 1024
/* An address may have served many connections in turn. This many are tried on each side in time. */
#define NEIGHBOURS 8
#define ANY_NODE (-1)

struct link_endpoint {
	char name[64];
	int rank;
	bool is_outside;
};

static const struct link_endpoint unknown_endpoint = {"unknown", NO_RANK, false};

struct endpoint_pair {
	uint64_t key;
	struct link_endpoint from, to;
	enum transport transport;
	double bytes;
};

struct scoped_link {
	struct profile_link link;
	int node; /* the node on which its addresses are valid; ANY_NODE if all can reach them */
};

struct node_pair {
	struct node_pair_key {
		int32_t from, to;
	} key;
	const char *from, *to;
	double bytes;
};

struct link_matching {
	const struct profile *profile;
	const struct process_class *processes;
	const char *const *programs;
	struct node_traffic *nodes;
	ARRAY(struct scoped_link) links; /* by their ends, then by start */
	struct map pairs, node_pairs;
	double matched_bytes;
};

static const struct profile_process *owner_of(const struct link_matching *matching,
					      const struct profile_link *link)
{
	return &matching->profile->processes.items[link->process - 1];
}

/* Cross-memory attach is one-sided, so any link of the other process identifies it. */
static int compare_ends(const struct scoped_link *first, const struct scoped_link *second)
{
	const struct profile_link *a = &first->link, *b = &second->link;

	return ORDER(first->node, second->node) ?: ORDER(a->transport, b->transport)
		       ?: strcmp(a->own, b->own)
		       ?: a->transport == TRANSPORT_CROSS_MEMORY ? 0
								 : strcmp(a->other, b->other);
}

static int compare_links(const void *first, const void *second)
{
	const struct profile_link *a = first, *b = second;
	int order = compare_ends(first, second) ?: ORDER(a->start_ns, b->start_ns);

	return order ?: ORDER(a->process, b->process);
}

static size_t index_of(const struct link_matching *matching, const struct scoped_link *link)
{
	size_t low = 0, high = matching->links.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_links(&matching->links.items[middle], link) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool lived_until(const struct profile_process *process, int64_t time_ns)
{
	return process->end_ns == STILL_RUNNING || process->end_ns >= time_ns;
}

/* The links at the other end, of those that began about when this one did. */
struct far_ends {
	const struct profile_link *links[2 * NEIGHBOURS];
	size_t count;
};

static struct far_ends find_far_ends(const struct link_matching *matching,
				     const struct scoped_link *scoped)
{
	const struct profile_link *link = &scoped->link;
	struct scoped_link mirror = {{.transport = link->transport,
				      .own = link->other,
				      .other = link->own,
				      .start_ns = link->start_ns},
				     scoped->node};
	size_t index = index_of(matching, &mirror);
	struct far_ends ends = {0};

	for (size_t i = index - MIN(index, NEIGHBOURS);
	     i < MIN(index + NEIGHBOURS, matching->links.count); i++) {
		const struct profile_link *other = &matching->links.items[i].link;
		bool was_gone =
			link->sent_bytes && !lived_until(owner_of(matching, other), link->start_ns);

		if (!compare_ends(&matching->links.items[i], &mirror) && !was_gone)
			ends.links[ends.count++] = other;
	}
	return ends;
}

/*
 * If several processes held the other end, prefers one that moved bytes in the matching
 * direction.
 */
static int64_t nearest_peer(const struct link_matching *matching, const struct profile_link *link,
			    const struct far_ends *ends)
{
	double least = INFINITY;
	int64_t found = 0;

	for (size_t i = 0; i < ends->count; i++) {
		const struct profile_link *other = ends->links[i];
		bool fits = link->sent_bytes ? other->received_bytes : other->sent_bytes;
		double apart = fabs((double)other->start_ns - link->start_ns) +
			       (fits ? 0 : matching->profile->wall_ns);

		if (apart < least) {
			least = apart;
			found = other->process;
		}
	}
	return found;
}

static int64_t pid_in(const char *end)
{
	const char *colon = strrchr(end, ':');

	return colon ? strtoll(colon + 1, NULL, 10) : 0;
}

/* Unless a process has its own PID namespace, the pids that it uses are those that whorl sees. */
static int64_t peer_by_pid(const struct link_matching *matching, const struct profile_link *link)
{
	int64_t pid = pid_in(link->other);

	if (pid_in(link->own) != owner_of(matching, link)->pid)
		return 0;

	const struct profile *profile = matching->profile;
	int part = owner_of(matching, link)->part;

	for (size_t i = profile->parts.count ? profile->parts.items[part].first_process - 1 : 0;
	     i < profile->processes.count && profile->processes.items[i].part == part; i++)
		if (profile->processes.items[i].pid == pid &&
		    lived_until(&profile->processes.items[i], link->start_ns))
			return i + 1;
	return 0;
}

static struct link_endpoint endpoint_inside(const struct link_matching *matching, int64_t process)
{
	struct link_endpoint endpoint = {.rank = matching->processes[process].rank};

	if (endpoint.rank != NO_RANK)
		snprintf(endpoint.name, sizeof(endpoint.name), "rank %d", endpoint.rank);
	else
		snprintf(endpoint.name, sizeof(endpoint.name), "%s", matching->programs[process]);
	return endpoint;
}

static struct link_endpoint endpoint_outside(const struct profile_link *link)
{
	struct link_endpoint endpoint = {.rank = NO_RANK, .is_outside = true};
	const char *port = strrchr(link->other, ':');

	if (port && link->transport != TRANSPORT_CROSS_MEMORY)
		snprintf(endpoint.name, sizeof(endpoint.name), "%.*s", (int)(port - link->other),
			 link->other);
	else
		snprintf(endpoint.name, sizeof(endpoint.name),
			 *link->other ? "another process" : "unknown");
	return endpoint;
}

static uint64_t hash_endpoint(uint64_t seed, const struct link_endpoint *endpoint)
{
	return hash_name(hash_number(seed, endpoint->is_outside), endpoint->name,
			 strlen(endpoint->name));
}

static void add_bytes(struct link_matching *matching, const struct link_endpoint *from,
		      const struct link_endpoint *to, enum transport transport, double bytes)
{
	uint64_t key = hash_endpoint(hash_endpoint(transport, from), to);
	struct endpoint_pair *pair = bytes ? map_obtain(&matching->pairs, &key) : NULL;

	if (pair)
		*pair = (struct endpoint_pair){key, *from, *to, transport, pair->bytes + bytes};
}

static void add_between_nodes(struct link_matching *matching, const struct profile_link *link,
			      int64_t peer, double bytes)
{
	const struct profile_process *from = owner_of(matching, link),
				     *to = &matching->profile->processes.items[peer - 1];

	if (from->node == to->node || !bytes)
		return;

	struct node_pair *pair =
		map_obtain(&matching->node_pairs, &(struct node_pair_key){from->node, to->node});

	pair->from = profile_node_name(matching->profile, from);
	pair->to = profile_node_name(matching->profile, to);
	pair->bytes += bytes;
	matching->nodes[from->node].sent_bytes += bytes;
	matching->nodes[to->node].received_bytes += bytes;
}

static bool is_only_sender(const struct link_matching *matching, const struct scoped_link *scoped)
{
	const struct scoped_link *first = matching->links.items,
				 *end = first + matching->links.count;

	for (int step = -1; step <= 1; step += 2)
		for (ptrdiff_t i = scoped - first + step;
		     i >= 0 && i < end - first && !compare_ends(&first[i], scoped); i += step)
			if (first[i].link.sent_bytes)
				return false;
	return true;
}

/*
 * If several forked workers read one socket, each gets the bytes that it received. Returns
 * whether that was so.
 */
static bool divide_among_receivers(struct link_matching *matching, const struct scoped_link *scoped,
				   const struct link_endpoint *own)
{
	const struct profile_link *link = &scoped->link;
	struct scoped_link mirror = {{.transport = link->transport,
				      .own = link->other,
				      .other = link->own,
				      .start_ns = -1},
				     scoped->node};
	const struct scoped_link *first = matching->links.items + index_of(matching, &mirror),
				 *end = first;
	double left = link->sent_bytes;
	int receivers = 0;

	for (; end < matching->links.items + matching->links.count && !compare_ends(end, &mirror);
	     end++)
		receivers += end->link.received_bytes > 0;
	for (const struct scoped_link *far = first; receivers > 1 && far < end; far++) {
		struct link_endpoint other = endpoint_inside(matching, far->link.process);
		double bytes = fmin(far->link.received_bytes, left);

		add_bytes(matching, own, &other, link->transport, bytes);
		add_between_nodes(matching, link, far->link.process, bytes);
		left -= bytes;
	}
	if (receivers > 1)
		add_bytes(matching, own, &unknown_endpoint, link->transport, left);
	return receivers > 1;
}

/* With several senders and several receivers, there is no way to tell who got whose bytes. */
static bool has_rival_receivers(const struct link_matching *matching,
				const struct profile_link *link, const struct far_ends *ends,
				const struct link_endpoint *chosen)
{
	for (size_t i = 0; i < ends->count; i++) {
		const struct profile_link *other = ends->links[i];

		if (other->received_bytes &&
		    lived_until(owner_of(matching, link), other->start_ns) &&
		    strcmp(endpoint_inside(matching, other->process).name, chosen->name) != 0)
			return true;
	}
	return false;
}

static void add_link(struct link_matching *matching, const struct scoped_link *scoped)
{
	const struct profile_link *link = &scoped->link;
	bool is_one_sided = link->transport == TRANSPORT_CROSS_MEMORY;
	struct far_ends ends = find_far_ends(matching, scoped);
	int64_t peer = nearest_peer(matching, link, &ends)
			       ?: is_one_sided ? peer_by_pid(matching, link)
					       : 0;
	struct link_endpoint own = endpoint_inside(matching, link->process);
	struct link_endpoint other =
		peer ? endpoint_inside(matching, peer) : endpoint_outside(link);
	bool may_be_shared = link->sent_bytes && !is_one_sided && ends.count > 1;
	bool is_alone = may_be_shared && is_only_sender(matching, scoped);

	matching->matched_bytes += (double)link->sent_bytes + link->received_bytes;
	if (is_alone && divide_among_receivers(matching, scoped, &own))
		return;
	if (may_be_shared && !is_alone && has_rival_receivers(matching, link, &ends, &other))
		other = unknown_endpoint;
	add_bytes(matching, &own, &other, link->transport, link->sent_bytes);
	if (peer)
		add_between_nodes(matching, link, peer, link->sent_bytes);
	/* A peer inside the job counts these bytes as sent, so they are not added twice. */
	if (!peer || is_one_sided)
		add_bytes(matching, &other, &own, link->transport, link->received_bytes);
}

static int compare_pairs(const void *first, const void *second)
{
	const struct endpoint_pair *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(b->bytes, a->bytes) ?: ORDER(a->key, b->key);
}

static void describe_endpoint(const struct link_endpoint *endpoint,
			      struct fingerprint_endpoint *out)
{
	out->name = text_reversible(endpoint->name);
	out->rank = endpoint->rank == NO_RANK ? NAN : (double)endpoint->rank;
	out->is_outside = flag_of(endpoint->is_outside);
}

static void list_pairs(const struct map *pairs, struct fingerprint_links *out)
{
	item_list items = map_list(pairs);

	array_sort(&items, compare_pairs);
	schema_start_list(&out->top);
	for (size_t i = 0; i < MIN(items.count, MOST_PAIRS); i++) {
		const struct endpoint_pair *pair = items.items[i];
		struct fingerprint_link *row = schema_append(fingerprint_link, &out->top);

		describe_endpoint(&pair->from, &row->from);
		describe_endpoint(&pair->to, &row->to);
		text_set(&row->transport, names_transport(pair->transport));
		row->bytes = pair->bytes;
	}
	out->count = items.count;
	array_free(&items);
}

static int compare_node_pairs(const void *first, const void *second)
{
	const struct node_pair *a = *(void *const *)first, *b = *(void *const *)second;
	int order = ORDER(b->bytes, a->bytes) ?: ORDER(a->key.from, b->key.from);

	return order ?: ORDER(a->key.to, b->key.to);
}

static void list_node_pairs(const struct map *pairs, struct fingerprint_links *out)
{
	item_list items = map_list(pairs);

	array_sort(&items, compare_node_pairs);
	schema_start_list(&out->nodes);
	out->between_nodes_bytes = 0;
	array_each (item, &items) {
		const struct node_pair *pair = *item;

		out->between_nodes_bytes += pair->bytes;
		if (out->nodes.count == MOST_PAIRS)
			continue;

		struct fingerprint_node_link *row =
			schema_append(fingerprint_node_link, &out->nodes);

		text_set(&row->from, pair->from);
		text_set(&row->to, pair->to);
		row->bytes = pair->bytes;
	}
	array_free(&items);
}

struct node_traffic *describe_links(const struct profile *profile,
				    const struct process_class *processes,
				    const char *const *programs, struct uncounted_bytes uncounted,
				    struct fingerprint *out)
{
	const char *unrecorded =
		profile_absence(profile, "probes") ?: profile_absence(profile, "links");
	const char *absence = unrecorded ?: uncounted.sockets;

	fingerprint_explain(out, links, absence);
	if (absence)
		return NULL;

	AUTO_FREE struct node_traffic *nodes = alloc_zeroed(profile->last_node + 1, sizeof(*nodes));
	struct link_matching matching = {
		.profile = profile,
		.processes = processes,
		.programs = programs,
		.nodes = nodes,
		.pairs = MAP_OF(struct endpoint_pair, key),
		.node_pairs = MAP_OF(struct node_pair, key),
	};
	double all_bytes = 0;

	array_each (link, &profile->links) {
		bool is_local = profile_link_is_local(link->transport, link->own);

		array_push(&matching.links,
			   {*link, is_local ? owner_of(&matching, link)->node : ANY_NODE});
	}
	array_sort(&matching.links, compare_links);
	array_each (link, &matching.links)
		add_link(&matching, link);
	for (int transport = 0; transport < TRANSPORT_COUNT; transport++)
		all_bytes +=
			counter_total(profile, TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)) +
			counter_total(profile, TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES));
	list_pairs(&matching.pairs, &out->links);
	out->links.unplaced_bytes = fmax(all_bytes - matching.matched_bytes, 0);
	if (profile->parts.count)
		list_node_pairs(&matching.node_pairs, &out->links);
	fingerprint_explain(out, links, "the profile covers only one node");
	map_clear(&matching.node_pairs);
	map_clear(&matching.pairs);
	array_free(&matching.links);
	return profile->parts.count ? TAKE(nodes) : NULL;
}
