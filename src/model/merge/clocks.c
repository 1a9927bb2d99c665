/*
 * No byte arrives before it is sent, so the first bytes in each direction of a connection bound the
 * offset between two clocks. For nodes without a connection, as over RDMA, the step's start and end
 * are compared.
 */
#include "model/merge/clocks.h"

#include <math.h>

#include "base/clock.h"
#include "base/map.h"

/* A send is timed when it returns, which may be after the receive has returned. */
#define SLACK_NS (20.0 * MILLISECOND_NS)
#define MIN_SHIFT_NS (500.0 * MILLISECOND_NS)
#define SHIFT_AGREEMENT 0.25

struct end {
	struct handshake handshake;
	const struct merge_input *input;
};

/* How far the clock of `to` is ahead of that of `from`. */
struct lead_bounds {
	struct node_pair {
		int32_t from, to;
	} key;
	double min_ns, max_ns;
};

struct clocks {
	ARRAY(struct lead_bounds) bounds; /* by `from` */
	size_t *first_bounds;		  /* by node */
	double *leads_ns;		  /* NAN until known */
};

static int compare_ends(const void *a, const void *b)
{
	return ORDER(((const struct end *)a)->handshake.connection,
		     ((const struct end *)b)->handshake.connection);
}

/* The arrival time by the receiver's clock, minus the sending time by the sender's. */
static double transit_ns(const struct end *sender, const struct end *receiver)
{
	if (sender->handshake.first_sent_ns == NOT_YET ||
	    receiver->handshake.first_received_ns == NOT_YET)
		return INFINITY;
	return (double)(receiver->input->started_ns - sender->input->started_ns) +
	       (receiver->handshake.first_received_ns - sender->handshake.first_sent_ns);
}

static void narrow(struct map *pairs, const struct end *from, const struct end *to)
{
	struct node_pair key = {from->input->node, to->input->node};
	struct lead_bounds *bounds = map_find(pairs, &key);

	if (!bounds)
		*(bounds = map_obtain(pairs, &key)) =
			(struct lead_bounds){key, -INFINITY, INFINITY};
	bounds->max_ns = fmin(bounds->max_ns, transit_ns(from, to));
	bounds->min_ns = fmax(bounds->min_ns, -transit_ns(to, from));
}

static int compare_bounds(const void *a, const void *b)
{
	return ORDER(((const struct lead_bounds *)a)->key.from,
		     ((const struct lead_bounds *)b)->key.from);
}

static void find_bounds(struct clocks *clocks, const merge_input_list *inputs)
{
	struct map pairs = MAP_OF(struct lead_bounds, key);
	ARRAY(struct end) ends = {0};

	array_each (input, inputs)
		array_each (handshake, &input->handshakes)
			array_push(&ends, {*handshake, input});
	array_sort(&ends, compare_ends);
	for (size_t first = 0, next; first < ends.count; first = next) {
		const struct end *end = &ends.items[first];

		for (next = first + 1; next < ends.count && !compare_ends(end, &ends.items[next]);)
			next++;
		/* More than two ends mean that the ports were reused. */
		if (next - first != 2 || end[0].input->node == end[1].input->node)
			continue;
		narrow(&pairs, &end[0], &end[1]);
		narrow(&pairs, &end[1], &end[0]);
	}
	map_for_each (struct lead_bounds, bounds, &pairs)
		array_push(&clocks->bounds, *bounds);
	array_sort(&clocks->bounds, compare_bounds);
	for (size_t i = clocks->bounds.count; i--;)
		clocks->first_bounds[clocks->bounds.items[i].key.from] = i;
	map_clear(&pairs);
	array_free(&ends);
}

/* A lead of 0 is kept where the bounds allow it. */
static double lead_within(double min_ns, double max_ns)
{
	if (min_ns <= SLACK_NS && max_ns >= -SLACK_NS)
		return 0;
	return isinf(min_ns) ? max_ns : isinf(max_ns) ? min_ns : (min_ns + max_ns) / 2;
}

static void spread(struct clocks *clocks, int origin, double lead_ns)
{
	ARRAY(int) reached = {0};

	clocks->leads_ns[origin] = lead_ns;
	array_push(&reached, {origin});
	for (size_t next = 0; next < reached.count; next++) {
		int node = reached.items[next];

		for (size_t i = clocks->first_bounds[node];
		     i < clocks->bounds.count && clocks->bounds.items[i].key.from == node; i++) {
			const struct lead_bounds *bounds = &clocks->bounds.items[i];

			if (!isnan(clocks->leads_ns[bounds->key.to]))
				continue;
			clocks->leads_ns[bounds->key.to] =
				lead_within(clocks->leads_ns[node] + bounds->min_ns,
					    clocks->leads_ns[node] + bounds->max_ns);
			array_push(&reached, {bounds->key.to});
		}
	}
	array_free(&reached);
}

/*
 * A step starts on all of its nodes at once. If a node's start and end are shifted equally, its
 * clock is off.
 */
static double lead_by_step(const struct clocks *clocks, const merge_input_list *inputs,
			   const struct merge_input *input)
{
	array_each (other, inputs) {
		if (isnan(clocks->leads_ns[other->node]) || !merge_input_is_of_step(input) ||
		    !merge_input_is_of_step(other) || !merge_inputs_agree(input, other, "job_id") ||
		    !merge_inputs_agree(input, other, "step"))
			continue;

		double at_start_ns = (double)(input->started_ns - other->started_ns) +
				     clocks->leads_ns[other->node];
		double at_end_ns = at_start_ns + (input->head->wall_ns - other->head->wall_ns);

		return fabs(at_start_ns) >= MIN_SHIFT_NS &&
				       fabs(at_end_ns - at_start_ns) <=
					       SHIFT_AGREEMENT * fabs(at_start_ns)
			       ? at_start_ns
			       : 0;
	}
	return 0;
}

void clocks_compare(merge_input_list *inputs, int node_count)
{
	AUTO_FREE size_t *first_bounds = alloc_zeroed(node_count, sizeof(size_t));
	AUTO_FREE double *leads_ns = alloc_zeroed(node_count, sizeof(double));
	struct clocks clocks = {.first_bounds = first_bounds, .leads_ns = leads_ns};

	for (int node = 0; node < node_count; node++)
		leads_ns[node] = NAN;
	find_bounds(&clocks, inputs);
	array_each (input, inputs) {
		if (isnan(leads_ns[input->node]))
			spread(&clocks, input->node, lead_by_step(&clocks, inputs, input));
		input->clock_lead_ns = fmax(fmin(leads_ns[input->node], 0x1p61), -0x1p61);
	}
	array_free(&clocks.bounds);
}
