#include "unit.h"

#include "base/clock.h"
#include "model/merge/clocks.h"

#define NODES 40
#define MAX_PASSAGE_NS (200 * MICROSECOND_NS)

/* Each node talks to one before it. Times within a piece count from its true start. */
static void make_tree(merge_input_list *inputs, const int64_t *leads_ns, struct seed *seed)
{
	int64_t starts_ns[NODES];

	for (int node = 0; node < NODES; node++) {
		starts_ns[node] = random_below(seed, 3 * SECOND_NS);
		array_push(inputs, {.head = alloc_zeroed(1, sizeof(struct profile)),
				    .node = node,
				    .started_ns = starts_ns[node] + leads_ns[node]});
	}
	for (int node = 1; node < NODES; node++) {
		int peer = random_below(seed, node);
		int64_t asked_ns = 3 * SECOND_NS + random_below(seed, SECOND_NS);
		int64_t heard_ns = asked_ns + random_below(seed, MAX_PASSAGE_NS);
		int64_t answered_ns = heard_ns + random_below(seed, SECOND_NS);
		int64_t done_ns = answered_ns + random_below(seed, MAX_PASSAGE_NS);

		array_push(&inputs->items[node].handshakes,
			   {node, asked_ns - starts_ns[node], done_ns - starts_ns[node]});
		array_push(&inputs->items[peer].handshakes,
			   {node, answered_ns - starts_ns[peer], heard_ns - starts_ns[peer]});
	}
}

TEST(leads_are_found_and_true_clocks_are_left_alone)
{
	struct seed seed = {{21}};

	for (int trial = 0; trial < 100; trial++) {
		CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
		int64_t leads_ns[NODES] = {0};

		for (int node = 1; node < NODES; node++)
			if (random_below(&seed, 2))
				leads_ns[node] = ((int64_t)random_below(&seed, 2000) - 1000) * 50 *
						 MILLISECOND_NS;
		make_tree(&inputs, leads_ns, &seed);
		clocks_compare(&inputs, NODES);
		for (int node = 0; node < NODES; node++) {
			double tolerance_ns = leads_ns[node] ? 10 * MAX_PASSAGE_NS : 0;

			assert_between(inputs.items[node].clock_lead_ns - leads_ns[node],
				       -tolerance_ns, tolerance_ns);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leads_are_found_and_true_clocks_are_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
