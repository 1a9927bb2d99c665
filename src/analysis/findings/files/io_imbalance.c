#include <float.h>
#include <string.h>

#include "analysis/findings/files/concurrency.h"
#include "analysis/findings/files/rule.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/units.h"

#define LEAST_EXCESS_BYTES (4 * MIB)
#define LEAST_TIMES_FAIR_SHARE 1.5

/* Peers are the ranks of one launch, or the children of one process that run one program. */
struct io_peer_process {
	uint64_t group, peer;
	uint32_t process;
};

typedef ARRAY(struct io_peer_process) member_list;

struct io_peer {
	const struct io_peer_process *first, *end;
	double bytes, time_s;
	struct span life;
};

/* The first pass adds every process that moved data, with the time that no other fix would save. */
static void note_transfers(struct io_cost *cost, struct file_access *access)
{
	const struct usage *usage = &access->usage;
	double bytes = usage->moved[OPERATION_READ].with[PATTERN_ANY].bytes +
		       usage->moved[OPERATION_WRITE].with[PATTERN_ANY].bytes;
	double time_s = seconds(usage_ns_from(usage, OPERATION_READ)) - access->lost_s;

	if (bytes > 0)
		io_cost_add(cost, access,
			    (struct io_loss){.bytes = bytes,
					     .lost_s = fmax(time_s, 0),
					     .operations = TRANSFER_OPERATIONS});
}

static void io_imbalance_examine(struct used_file *file, struct io_cost *cost)
{
	array_each (access, &file->accesses)
		note_transfers(cost, access);
}

static int compare_members(const void *first, const void *second)
{
	const struct io_peer_process *a = first, *b = second;

	return ORDER(a->group, b->group) ?: ORDER(a->peer, b->peer);
}

static member_list list_members(const struct profile *profile,
				const struct process_class *processes)
{
	member_list members = {0};

	array_each (row, &profile->processes) {
		const struct process_class *process = &processes[row->id];
		const char *program = row->program ?: "";

		if (process->rank != NO_RANK)
			array_push(&members, {process->launch, process->rank, row->id});
		else if (process->forked_by && !process->is_launcher && !row->runtime)
			array_push(&members,
				   {hash_name(process->forked_by, program, strlen(program)),
				    row->pid, row->id});
	}
	array_sort(&members, compare_members);
	return members;
}

static struct io_peer next_peer(const struct io_cost *cost, const struct io_peer_process *first,
				const struct io_peer_process *end)
{
	struct io_peer peer = {.first = first, .end = first};

	for (; peer.end < end && !compare_members(first, peer.end); peer.end++) {
		peer.bytes += cost->losses[peer.end->process].bytes;
		peer.time_s += cost->losses[peer.end->process].lost_s;
		span_widen(&peer.life, process_life(cost->table->profile, peer.end->process));
	}
	return peer;
}

/*
 * Peers that run one after another fill one slot, so a fair share depends on how many run at
 * once.
 */
static const struct io_peer_process *compare_group(const struct io_cost *cost,
						   const struct io_peer_process *first,
						   const struct io_peer_process *end,
						   struct io_imbalance *worst, double *lost_shares)
{
	struct io_peer busiest = {.first = first}, peer = {.end = first};
	timed_amount_list lives = {0};
	double bytes = 0, time_s = 0;

	while (peer.end < end && peer.end->group == first->group) {
		peer = next_peer(cost, peer.end, end);
		busiest = peer.bytes > busiest.bytes ? peer : busiest;
		bytes += peer.bytes;
		time_s += peer.time_s;
		array_push(&lives, {peer.life, 1});
	}

	double slots = fmax(timed_amounts_peak(&lives), 1), fair = bytes / slots;
	/* The busiest may not be the slowest. The share is never 0, which would unmark it. */
	double share = fmax(1 - ratio(time_s / slots, busiest.time_s), DBL_MIN);

	array_free(&lives);
	if (busiest.bytes < fmax(LEAST_TIMES_FAIR_SHARE * fair, fair + LEAST_EXCESS_BYTES))
		return peer.end;
	for (const struct io_peer_process *member = busiest.first; member < busiest.end; member++)
		lost_shares[member->process] = share;
	if (busiest.bytes > worst->busiest_bytes)
		*worst = (struct io_imbalance){slots, bytes, busiest.bytes, busiest.first->process};
	return peer.end;
}

/*
 * The other peers wait for the busiest, so its time above the mean is lost. Only that loss is
 * kept.
 */
static void io_imbalance_revise(struct io_cost *cost)
{
	const struct profile *profile = cost->table->profile;
	AUTO_FREE double *shares = alloc_zeroed(profile->processes.count + 1, sizeof(*shares));
	member_list members = list_members(profile, cost->processes);
	struct io_cost all = *cost;

	*cost = io_cost_new(all.table, all.processes, all.application_s);
	for (const struct io_peer_process *next = members.items;
	     next && next < members.items + members.count;)
		next = compare_group(&all, next, members.items + members.count, &cost->imbalance,
				     shares);
	array_each (use, &profile->uses) {
		struct file_access access = {.use = use};

		if (use > profile->uses.items && use->name != use[-1].name)
			io_cost_end_file(cost);
		if (!shares[use->process] || use->error)
			continue;
		access_unpack(&access, profile);
		note_transfers(cost, &access);
	}
	io_cost_end_file(cost);
	for (size_t id = 1; id <= profile->processes.count; id++)
		cost->losses[id].lost_s = all.losses[id].lost_s * shares[id];
	array_free(&members);
	io_cost_free(&all);
}

static bool io_imbalance_describe(const struct io_cost *cost, struct fingerprint_finding *out)
{
	const struct io_imbalance *worst = &cost->imbalance;
	int rank = cost->processes[worst->process].rank;
	AUTO_FREE char *who = rank == NO_RANK ? alloc_string("One") : alloc_printf("Rank %d", rank);

	out->evidence.peers = worst->peers;
	out->evidence.busiest_share = worst->busiest_bytes / worst->bytes;
	out->summary = alloc_printf("%s of %s processes did %s of their %s of I/O, in %s.", who,
				    COUNT_TEXT(worst->peers),
				    SHARE_TEXT(worst->busiest_bytes / worst->bytes),
				    BYTES_TEXT(worst->bytes), cost->place);
	out->advice = alloc_string("Divide the I/O evenly among them, or use parallel I/O.");
	return true;
}

const struct file_rule io_imbalance_rule = {
	.id = "io-imbalance",
	.examine = io_imbalance_examine,
	.revise = io_imbalance_revise,
	.describe = io_imbalance_describe,
};
