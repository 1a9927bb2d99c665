#include "analysis/code/tally.h"
#include "analysis/code/user_code.h"
#include "analysis/findings/finding.h"
#include "analysis/waits/peers.h"
#include "analysis/waits/wait_marks.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"

#define LEAST_WAITING 0.25
#define FIRST_EPHEMERAL_PORT 32768
#define FEWEST_REQUESTS 10
/* With less than this for each request, the round trips take the time and not the bytes. */
#define BULK_BYTES (64 * KIB)

struct outside_peer {
	uint64_t key;
	const char *address;
	double sent_bytes, received_bytes;
};

struct peer_traffic {
	struct outside_peer busiest;
	size_t peers;
	double bytes, messages;
};

static long port_of(const char *address)
{
	const char *colon = strrchr(address, ':');

	return colon ? strtol(colon + 1, NULL, 10) : 0;
}

/* A server that waits for its clients is idle, not held up. */
static bool is_client(const struct profile_link *link)
{
	if (link->transport != TRANSPORT_TCP || port_of(link->own) < FIRST_EPHEMERAL_PORT)
		return false;
	if (port_of(link->other) < FIRST_EPHEMERAL_PORT)
		return true;
	if (!link->sent_bytes)
		return link->received_bytes >= BULK_BYTES;
	return !link->received_bytes || link->first_sent_ns <= link->first_received_ns;
}

/* By process. */
static bool *find_clients(const struct profile *profile, const bool *is_outside)
{
	bool *clients = alloc_zeroed(profile->processes.count + 1, sizeof(*clients));

	array_each (link, &profile->links)
		clients[link->process] |=
			is_outside[link - profile->links.items] && is_client(link);
	return clients;
}

/* By thread: the share of its time blocked on sockets in which it waited for an outside peer. */
static double *find_outside_shares(const struct diagnosis *job, const bool *clients,
				   struct tally *paths)
{
	const struct profile *profile = job->profile;
	double *shares = alloc_zeroed(profile->threads.count + 1, sizeof(*shares));
	AUTO_FREE double *other_s = alloc_zeroed(profile->threads.count + 1, sizeof(*other_s));
	AUTO_FREE double *woken_s = alloc_zeroed(profile->threads.count + 1, sizeof(*woken_s));
	AUTO_WAIT_MARKS struct wait_marks marks = wait_marks_new(&job->code->tree);

	array_each (waker, &profile->wakers)
		woken_s[waker->key.thread] +=
			waker->key.wake == WAKE_BY_LOCK ? 0 : seconds(waker->ns);
	array_each (sample, &profile->call_tree.samples) {
		int32_t path = job->code->tree.path_of_node[sample->node];

		if (sample->state != TIME_BLOCKED ||
		    !clients[process_of(profile, sample->thread)->id])
			continue;
		if (sample->call == CALL_PIPE)
			woken_s[sample->thread] -= seconds(sample->ns);
		if (sample->call != CALL_SOCKET)
			continue;
		if (job->attribution->stacks->by_id[sample->stack].role >= ROLE_GPU ||
		    wait_marks_of(&marks, path) & (MARK_ACCEPT | MARK_HOUSEKEEPING)) {
			other_s[sample->thread] += seconds(sample->ns);
			continue;
		}
		shares[sample->thread] += seconds(sample->ns);
		paths->seconds[path] += seconds(sample->ns);
	}
	for (size_t id = 1; id <= profile->threads.count; id++)
		if (shares[id] > 0)
			shares[id] = fmax(shares[id] - fmax(woken_s[id], 0), 0) /
				     (shares[id] + other_s[id]);
	return shares;
}

/* Returns the wall time in those waits, and adds their thread time to each process. */
static double sum_waiting(const struct diagnosis *job, const double *shares,
			  struct tally *processes)
{
	const struct profile *profile = job->profile;
	double wall_s = 0;

	array_each (time, &profile->times) {
		double counted_s = job->budget->counted_s[time - profile->times.items];

		if (time->key.state != TIME_BLOCKED || time->key.call != CALL_SOCKET || !counted_s)
			continue;
		processes->seconds[process_of(profile, time->key.thread)->id] +=
			counted_s * shares[time->key.thread];
		wall_s += bin_width_s(profile, time->key.bin) * counted_s *
			  shares[time->key.thread] /
			  budget_total(&job->budget->bins[time->key.bin].budget);
	}
	return wall_s;
}

/* Of all processes that run the program, since a script may start a client for each request. */
static struct peer_traffic traffic_of(const struct diagnosis *job, const bool *is_outside,
				      const char *program)
{
	const struct profile *profile = job->profile;
	CLEANUP(map_clear) struct map peers = MAP_OF(struct outside_peer, key);
	struct peer_traffic traffic = {0};

	array_each (link, &profile->links) {
		if (!is_outside[link - profile->links.items] || !is_client(link) ||
		    strcmp(job->files->programs[link->process], program) != 0)
			continue;

		struct outside_peer *peer =
			map_obtain(&peers, &(uint64_t){key_of_name(link->other)});

		peer->address = link->other;
		peer->sent_bytes += link->sent_bytes;
		peer->received_bytes += link->received_bytes;
		traffic.bytes += (double)link->sent_bytes + link->received_bytes;
		if (peer->sent_bytes + peer->received_bytes >=
		    traffic.busiest.sent_bytes + traffic.busiest.received_bytes)
			traffic.busiest = *peer;
	}
	array_each (thread, &profile->threads)
		for (int size = 0; size < SIZE_CLASS_COUNT; size++)
			if (!strcmp(job->files->programs[thread->process], program))
				traffic.messages += thread->counters[TRAFFIC_COUNTER(
					TRANSPORT_TCP, TRAFFIC_SIZE_CLASS + size)];
	traffic.peers = peers.count;
	return traffic;
}

static void describe(const struct peer_traffic *traffic, double wall_s, const char *start,
		     struct fingerprint_finding *out)
{
	const struct outside_peer *peer = &traffic->busiest;
	bool sends = peer->sent_bytes > peer->received_bytes;
	bool is_upload = peer->sent_bytes >= BULK_BYTES && peer->received_bytes < traffic->messages;

	if (traffic->messages >= FEWEST_REQUESTS && !is_upload && peer->received_bytes &&
	    traffic->bytes < BULK_BYTES * traffic->messages) {
		out->summary = alloc_printf(
			"%s It sent %s requests and moved %s/s, so the delay of "
			"each answer sets the pace.",
			start, COUNT_TEXT(traffic->messages), BYTES_TEXT(traffic->bytes / wall_s));
		out->advice = alloc_string("Ask for many items in one request, or keep several "
					   "requests in flight at once.");
		out->cost_s = wall_s;
	} else if (traffic->bytes >= BULK_BYTES) {
		out->summary = alloc_printf("%s It %s %s at %s/s.", start,
					    sends ? "sent" : "received", BYTES_TEXT(traffic->bytes),
					    BYTES_TEXT(traffic->bytes / wall_s));
		out->advice = alloc_string(sends ? "Write to local storage and send the data after "
						   "the job, or send it "
						   "over several connections."
						 : "Copy the data to local storage before the job, "
						   "or fetch it over several "
						   "connections.");
		out->cost_s = wall_s;
	} else {
		out->summary = alloc_printf("%s Only %s moved, so the peer was slow to answer.",
					    start, BYTES_TEXT(traffic->bytes));
		out->advice =
			alloc_string("Find out what keeps the peer, or fetch its answer before "
				     "the job starts.");
	}
}

/* The path of the call that the user's frame makes, if that is in a task of asyncio; otherwise 0.
 */
static int32_t call_inside_event_loop(const struct code_paths *tree, int32_t path, int32_t frame)
{
	int32_t call = 0;
	bool is_outside = false;

	for (; frame && path; path = tree->paths.items[path].parent) {
		const struct code_function *function = path_function(tree, path);

		if (function->owner == OWNER_PYTHON && function->file &&
		    strstr(function->file, "/asyncio/"))
			return is_outside ? call : 0;
		is_outside |= tree->paths.items[path].frame == frame;
		call = !is_outside && function->is_named ? path : call;
	}
	return 0;
}

static void advise_on_event_loop(const struct code_paths *tree, int32_t call,
				 struct fingerprint_finding *out)
{
	AUTO_FREE char *name = finding_name(out, NAMED_FUNCTION, path_function(tree, call)->name);

	free(out->advice);
	out->advice = alloc_printf("The call to %s blocks asyncio's event loop, so no other task "
				   "runs meanwhile. Run it "
				   "with `await asyncio.to_thread(...)`, or use an asynchronous "
				   "client such as aiohttp.",
				   name);
}

static bool slow_peer_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	double run_s = fingerprint_application_s(job->fingerprint);

	if (!job->profile->links.count ||
	    !(fingerprint_part_s(job->fingerprint, PART_COMMUNICATION) >= LEAST_WAITING * run_s))
		return false;

	TALLY(paths, tree->paths.count);
	TALLY(processes, job->profile->processes.count + 1);
	AUTO_FREE bool *is_outside = links_find_outside(job->profile);
	AUTO_FREE bool *clients = find_clients(job->profile, is_outside);
	AUTO_FREE double *shares = find_outside_shares(job, clients, &paths);
	double wall_s = sum_waiting(job, shares, &processes);

	if (!(wall_s >= LEAST_WAITING * run_s))
		return false;

	const char *program = job->files->programs[tally_take_largest(&processes).id];
	struct peer_traffic traffic = traffic_of(job, is_outside, program);
	int32_t path = fmax(tally_take_largest(&paths).id, 0), frame = user_frame_of(tree, path);
	int32_t blocking_call = call_inside_event_loop(tree, path, frame);
	AUTO_FREE char *name = finding_name(out, NAMED_PROGRAM, program);
	AUTO_FREE char *peer = finding_name(out, NAMED_PEER, traffic.busiest.address);
	AUTO_FREE char *place = frame ? finding_frame(out, tree, frame) : NULL;
	AUTO_FREE char *others =
		traffic.peers > 1 ? alloc_printf(" and %zu more outside the job", traffic.peers - 1)
				  : NULL;
	AUTO_FREE char *start =
		alloc_printf("%s waited%s%s for %s%s for %s of the run.", name, place ? " in " : "",
			     place ?: "", peer, others ?: "", SHARE_TEXT(wall_s / run_s));

	out->program = text_reversible(program);
	describe(&traffic, wall_s, start, out);
	/* One request has no others to overlap with. */
	if (blocking_call && traffic.messages > 1)
		advise_on_event_loop(tree, blocking_call, out);
	return true;
}

const struct finding_rule slow_peer_rule = {
	.id = "slow-peer",
	.detect = slow_peer_detect,
	.explains = NAME_LIST("idle-cores"),
};
