/* Who talked to whom: the two ends of each connection are found, and the bytes summed by party. */
#include <string.h>
#include <sys/param.h>

#include "analysis/study.h"
#include "base/hash.h"
#include "model/names.h"

#define MOST_PAIRS 1024
/* An address may have served many connections in turn. Only so many around its time are tried. */
#define NEIGHBOURS 8
#define ANY_NODE (-1)

struct party {
	char name[64];
	int rank;
	bool is_outside;
};

static const struct party unknown_party = {"unknown", NO_RANK, false};

struct pair {
	uint64_t key;
	struct party from, to;
	enum transport transport;
	double bytes;
};

struct placed_link {
	struct profile_link link;
	int node; /* whose addresses the ends are; ANY_NODE for the network's */
};

struct node_pair {
	struct node_key {
		int32_t from, to;
	} key;
	const char *from, *to;
	double bytes;
};

struct matching {
	const struct study *study;
	ARRAY(struct placed_link) links; /* by their ends, then by start */
	struct map pairs, node_pairs;
	double placed_bytes;
};

static const struct profile_process *user_of(const struct study *study,
					     const struct profile_link *link)
{
	return &study->profile->processes.items[link->process - 1];
}

/* A process whose memory is read takes no part, so its own calls may be to any other. */
static int compare_ends(const struct placed_link *first, const struct placed_link *second)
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

	return compare_ends(first, second) ?: ORDER(a->start_ns, b->start_ns) ?: ORDER(a->process, b->process);
}

static size_t place_of(const struct matching *matching, const struct placed_link *link)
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

static struct far_ends find_far_ends(const struct matching *matching,
				     const struct placed_link *placed)
{
	const struct profile_link *link = &placed->link;
	struct placed_link mirror = {{.transport = link->transport,
				      .own = link->other,
				      .other = link->own,
				      .start_ns = link->start_ns},
				     placed->node};
	size_t place = place_of(matching, &mirror);
	struct far_ends ends = {0};

	for (size_t i = place - MIN(place, NEIGHBOURS);
	     i < MIN(place + NEIGHBOURS, matching->links.count); i++) {
		const struct profile_link *other = &matching->links.items[i].link;
		bool was_gone = link->sent_bytes &&
				!lived_until(user_of(matching->study, other), link->start_ns);

		if (!compare_ends(&matching->links.items[i], &mirror) && !was_gone)
			ends.links[ends.count++] = other;
	}
	return ends;
}

/* Of several processes that had the other end, one that moved bytes the right way is taken. */
static int64_t nearest_peer(const struct study *study, const struct profile_link *link,
			    const struct far_ends *ends)
{
	double least = INFINITY;
	int64_t found = 0;

	for (size_t i = 0; i < ends->count; i++) {
		const struct profile_link *other = ends->links[i];
		bool answers = link->sent_bytes ? other->received_bytes : other->sent_bytes;
		double apart = fabs((double)other->start_ns - link->start_ns) +
			       (answers ? 0 : study->profile->wall_ns);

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

/* Outside a namespace of its own, a process names others as whorl does. */
static int64_t peer_by_pid(const struct study *study, const struct profile_link *link)
{
	int64_t pid = pid_in(link->other);

	if (pid_in(link->own) != user_of(study, link)->pid)
		return 0;

	const struct profile *profile = study->profile;
	int part = user_of(study, link)->part;

	for (size_t i = profile->parts.count ? profile->parts.items[part].first_process - 1 : 0;
	     i < profile->processes.count && profile->processes.items[i].part == part; i++)
		if (profile->processes.items[i].pid == pid &&
		    lived_until(&profile->processes.items[i], link->start_ns))
			return i + 1;
	return 0;
}

static struct party party_inside(const struct study *study, int64_t process)
{
	struct party party = {.rank = study->processes[process].rank};

	if (party.rank != NO_RANK)
		snprintf(party.name, sizeof(party.name), "rank %d", party.rank);
	else
		snprintf(party.name, sizeof(party.name), "%s", study->files.steps[process]);
	return party;
}

static struct party party_outside(const struct profile_link *link)
{
	struct party party = {.rank = NO_RANK, .is_outside = true};
	const char *port = strrchr(link->other, ':');

	if (port && link->transport != TRANSPORT_CROSS_MEMORY)
		snprintf(party.name, sizeof(party.name), "%.*s", (int)(port - link->other),
			 link->other);
	else
		snprintf(party.name, sizeof(party.name),
			 *link->other ? "another process" : "unknown");
	return party;
}

static uint64_t hash_party(uint64_t seed, const struct party *party)
{
	return hash_name(hash_number(seed, party->is_outside), party->name, strlen(party->name));
}

static void add_bytes(struct matching *matching, const struct party *from, const struct party *to,
		      enum transport transport, double bytes)
{
	uint64_t key = hash_party(hash_party(transport, from), to);
	struct pair *pair = bytes ? map_obtain(&matching->pairs, &key) : NULL;

	if (pair)
		*pair = (struct pair){key, *from, *to, transport, pair->bytes + bytes};
}

static void add_between_nodes(struct matching *matching, const struct profile_link *link,
			      int64_t peer, double bytes)
{
	const struct study *study = matching->study;
	const struct profile_process *from = user_of(study, link),
				     *to = &study->profile->processes.items[peer - 1];

	if (from->node == to->node || !bytes)
		return;

	struct node_pair *pair =
		map_obtain(&matching->node_pairs, &(struct node_key){from->node, to->node});

	pair->from = profile_node_name(study->profile, from);
	pair->to = profile_node_name(study->profile, to);
	pair->bytes += bytes;
	study->nodes[from->node].to_nodes_bytes += bytes;
	study->nodes[to->node].from_nodes_bytes += bytes;
}

static bool is_only_sender(const struct matching *matching, const struct placed_link *placed)
{
	const struct placed_link *first = matching->links.items,
				 *end = first + matching->links.count;

	for (int step = -1; step <= 1; step += 2)
		for (ptrdiff_t i = placed - first + step;
		     i >= 0 && i < end - first && !compare_ends(&first[i], placed); i += step)
			if (first[i].link.sent_bytes)
				return false;
	return true;
}

/* Where forked workers read one socket, each has what it received. Tells whether several did. */
static bool divide_among_receivers(struct matching *matching, const struct placed_link *placed,
				   const struct party *own)
{
	const struct profile_link *link = &placed->link;
	struct placed_link mirror = {{.transport = link->transport,
				      .own = link->other,
				      .other = link->own,
				      .start_ns = -1},
				     placed->node};
	const struct placed_link *first = matching->links.items + place_of(matching, &mirror),
				 *end = first;
	double left = link->sent_bytes;
	int receivers = 0;

	for (; end < matching->links.items + matching->links.count && !compare_ends(end, &mirror);
	     end++)
		receivers += end->link.received_bytes > 0;
	for (const struct placed_link *far = first; receivers > 1 && far < end; far++) {
		struct party other = party_inside(matching->study, far->link.process);
		double bytes = fmin(far->link.received_bytes, left);

		add_bytes(matching, own, &other, link->transport, bytes);
		add_between_nodes(matching, link, far->link.process, bytes);
		left -= bytes;
	}
	if (receivers > 1)
		add_bytes(matching, own, &unknown_party, link->transport, left);
	return receivers > 1;
}

/* With several senders, nothing tells which of several receivers got whose bytes. */
static bool has_rival_receivers(const struct study *study, const struct profile_link *link,
				const struct far_ends *ends, const struct party *chosen)
{
	for (size_t i = 0; i < ends->count; i++) {
		const struct profile_link *other = ends->links[i];

		if (other->received_bytes && lived_until(user_of(study, link), other->start_ns) &&
		    strcmp(party_inside(study, other->process).name, chosen->name) != 0)
			return true;
	}
	return false;
}

static void add_link(struct matching *matching, const struct placed_link *placed)
{
	const struct profile_link *link = &placed->link;
	const struct study *study = matching->study;
	bool is_one_sided = link->transport == TRANSPORT_CROSS_MEMORY;
	struct far_ends ends = find_far_ends(matching, placed);
	int64_t peer = nearest_peer(study, link, &ends)
			       ?: is_one_sided ? peer_by_pid(study, link)
					       : 0;
	struct party own = party_inside(study, link->process);
	struct party other = peer ? party_inside(study, peer) : party_outside(link);
	bool may_be_shared = link->sent_bytes && !is_one_sided && ends.count > 1;
	bool is_alone = may_be_shared && is_only_sender(matching, placed);

	matching->placed_bytes += (double)link->sent_bytes + link->received_bytes;
	if (is_alone && divide_among_receivers(matching, placed, &own))
		return;
	if (may_be_shared && !is_alone && has_rival_receivers(study, link, &ends, &other))
		other = unknown_party;
	add_bytes(matching, &own, &other, link->transport, link->sent_bytes);
	if (peer)
		add_between_nodes(matching, link, peer, link->sent_bytes);
	/* A peer inside the job counts those as its own sending. */
	if (!peer || is_one_sided)
		add_bytes(matching, &other, &own, link->transport, link->received_bytes);
}

static int compare_pairs(const void *first, const void *second)
{
	const struct pair *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(b->bytes, a->bytes) ?: ORDER(a->key, b->key);
}

static json_t *party_value(const struct party *party)
{
	return json_pack("{s:o, s:o, s:b}", "name", json_name(party->name), "rank",
			 json_count(party->rank == NO_RANK ? NAN : (double)party->rank),
			 "is_outside", party->is_outside);
}

static json_t *greatest_pairs(const struct map *pairs)
{
	item_list items = map_list(pairs);
	json_t *rows = json_array();

	array_sort(&items, compare_pairs);
	for (size_t i = 0; i < MIN(items.count, MOST_PAIRS); i++) {
		const struct pair *pair = items.items[i];

		json_array_append_new(rows, json_pack("{s:o, s:o, s:s, s:o}", "from",
						      party_value(&pair->from), "to",
						      party_value(&pair->to), "transport",
						      names_transport(pair->transport), "bytes",
						      json_count(pair->bytes)));
	}
	array_free(&items);
	return rows;
}

static int compare_node_pairs(const void *first, const void *second)
{
	const struct node_pair *a = *(void *const *)first, *b = *(void *const *)second;

	return ORDER(b->bytes, a->bytes) ?: ORDER(a->key.from, b->key.from) ?: ORDER(a->key.to, b->key.to);
}

static void describe_node_pairs(const struct map *pairs, json_t *fingerprint)
{
	item_list items = map_list(pairs);
	json_t *rows = json_array();
	double bytes = 0;

	array_sort(&items, compare_node_pairs);
	array_each (item, &items) {
		const struct node_pair *pair = *item;

		bytes += pair->bytes;
		if (json_array_size(rows) < MOST_PAIRS)
			json_array_append_new(rows, json_pack("{s:o, s:o, s:o}", "from",
							      json_text(pair->from), "to",
							      json_text(pair->to), "bytes",
							      json_count(pair->bytes)));
	}
	legacy_set(fingerprint, "links.nodes", rows);
	legacy_set(fingerprint, "links.between_nodes_bytes", json_count(bytes));
	array_free(&items);
}

void describe_links(struct study *study)
{
	const struct profile *profile = study->profile;
	const char *absence = profile_absence(profile, "probes")
				      ?: profile_absence(profile, "links")
				      ?: without_socket_bytes(study);
	struct matching matching = {.study = study,
				    .pairs = MAP_OF(struct pair, key),
				    .node_pairs = MAP_OF(struct node_pair, key)};
	double all_bytes = 0;

	legacy_explain(study->fingerprint, "links", absence);
	if (absence)
		return;
	array_each (link, &profile->links)
		array_push(&matching.links,
			   {*link, profile_link_is_local(link->transport, link->own)
					   ? user_of(study, link)->node
					   : ANY_NODE});
	array_sort(&matching.links, compare_links);
	array_each (link, &matching.links)
		add_link(&matching, link);
	for (int transport = 0; transport < TRANSPORT_COUNT; transport++)
		all_bytes +=
			counter_total(study, TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)) +
			counter_total(study, TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES));
	legacy_set(study->fingerprint, "links.top", greatest_pairs(&matching.pairs));
	legacy_set(study->fingerprint, "links.count", json_count(matching.pairs.count));
	legacy_set(study->fingerprint, "links.unplaced_bytes",
		   json_count(fmax(all_bytes - matching.placed_bytes, 0)));
	if (profile->parts.count)
		describe_node_pairs(&matching.node_pairs, study->fingerprint);
	legacy_explain(study->fingerprint, "links", "the profile is of one node");
	map_clear(&matching.node_pairs);
	map_clear(&matching.pairs);
	array_free(&matching.links);
}
