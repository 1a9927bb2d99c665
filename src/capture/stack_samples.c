#include "capture/stack_samples.h"

#include <sys/param.h>

#include "base/hash.h"
#include "model/call_tree_writer.h"

/* A sample takes about 30 bytes of the profile, and a node 14. */
#define MAX_CPU_SAMPLES 65536
#define MAX_WAIT_SAMPLES 32768
#define MAX_NODES 196608
/* Samples are thinned to make the tree smaller too, but not below this number. */
#define FEWEST_KEPT 1024
#define MAX_UNSAVED 4096

static const struct {
	enum time_state state;
	int64_t max_count;
} kinds[] = {{TIME_SAMPLED, MAX_CPU_SAMPLES}, {TIME_BLOCKED, MAX_WAIT_SAMPLES}};

static struct sample_reservoir *reservoir_of(struct stack_samples *samples,
					     const struct profile_stack_sample *row)
{
	return &samples->reservoirs[row->state == TIME_BLOCKED];
}

void stack_samples_add(struct stack_samples *samples, const struct profile_stack_sample *row)
{
	struct sample_reservoir *reservoir = reservoir_of(samples, row);
	int64_t threshold_ns = reservoir->threshold_ns;

	if (row->ns < threshold_ns &&
	    row->ns <= (int64_t)(hash_number(0, ++samples->draws) % threshold_ns))
		return;
	array_push(&samples->unsaved, *row)->ns = MAX(row->ns, threshold_ns);
	reservoir->count++;
	if (samples->unsaved.count >= MAX_UNSAVED)
		stack_samples_save(samples);
}

void stack_samples_put(struct stack_samples *samples, int64_t *id,
		       const struct profile_stack_sample *row)
{
	if (!*id) {
		*id = ++samples->last_id;
		reservoir_of(samples, row)->count++;
	}
	profile_put_stack_sample(samples->writer, *id, row);
}

/* They are saved in batches, since SQLite's code would be out of the CPU caches for each one. */
void stack_samples_save(struct stack_samples *samples)
{
	array_each (row, &samples->unsaved)
		profile_put_stack_sample(samples->writer, ++samples->last_id, row);
	samples->unsaved.count = 0;
}

static bool has_too_many_nodes(const struct stack_samples *samples)
{
	return samples->stacks->nodes.stored > MAX(MAX_NODES, samples->held_nodes * 3 / 2);
}

bool stack_samples_need_trimming(const struct stack_samples *samples)
{
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		if (samples->reservoirs[kind].count > kinds[kind].max_count)
			return true;
	return has_too_many_nodes(samples) || locations_need_pruning(&samples->stacks->locations);
}

/* Twice the median takes out between a quarter and a half of them. */
static void thin(struct stack_samples *samples, size_t kind)
{
	struct sample_reservoir *reservoir = &samples->reservoirs[kind];
	enum time_state state = kinds[kind].state;

	reservoir->threshold_ns = MAX(2 * profile_median_stack_sample_ns(samples->writer, state),
				      reservoir->threshold_ns + 1);

	int64_t left = profile_thin_stack_samples(samples->writer, state, reservoir->threshold_ns);

	/* Open waits are stored again, and those of many threads may alone be over the limit. */
	reservoir->count = MIN(left, kinds[kind].max_count / 4 * 3);
}

void stack_samples_thin(struct stack_samples *samples)
{
	bool needs_fewer_nodes = has_too_many_nodes(samples) && samples->held_nodes > MAX_NODES / 2;

	stack_samples_save(samples);
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		if (samples->reservoirs[kind].count >
		    (needs_fewer_nodes ? FEWEST_KEPT : kinds[kind].max_count))
			thin(samples, kind);
}

void stack_samples_prune(struct stack_samples *samples)
{
	struct stacks *stacks = samples->stacks;

	call_nodes_prune(&stacks->nodes);
	samples->held_nodes = stacks->nodes.stored;
	if (locations_need_pruning(&stacks->locations))
		locations_prune(&stacks->locations);
}

void stack_samples_free(struct stack_samples *samples)
{
	array_free(&samples->unsaved);
}
