#include "survey/node.h"

#include <string.h>
#include <sys/param.h>

#include "survey/exchange.h"
#include "survey/kernels.h"

#define SLICE_S 0.015
#define FEWEST_ROUNDS 2
/* Each pass takes tens of microseconds, so reading the clock costs next to nothing. */
#define STEPS 10000
#define CHASE_STEPS 4096
#define PASS_BYTES (4UL << 20)
#define TRIAD_PIECE_BYTES (256UL << 10)
/* STREAM asks for four times the caches. Below twice, the figure would measure the cache. */
#define BEYOND_CACHE 4
#define LEAST_BEYOND_CACHE 2
#define LEAST_MEMORY_BYTES (128UL << 20)
#define MOST_MEMORY_SHARE 0.25
#define NO_ROOM "the allocation has too little memory for a buffer larger than the caches"

struct node_benchmark {
	double *figure; /* in the target */
	const char *skip_reason;
	struct thread_team *team;
	team_kernel *pass;
	const struct vector_kernels *kernels;
	bool is_per_core, is_cached, streams;
	char *data;	 /* divided evenly among the members */
	size_t bytes;	 /* of one member */
	void *position;	 /* of a chase */
	size_t *offsets; /* of each member's triad */
	struct readings readings;
};

struct mapped_buffer {
	char *data;
	size_t bytes;
};

struct node_survey {
	struct target *target;
	const struct vector_kernels *kernels;
	struct thread_team one, all, pair;
	int pair_cpus[2];
	struct exchange *exchange;
	ARRAY(struct node_benchmark) benchmarks;
	ARRAY(struct mapped_buffer) buffers;
};

static double scalar(void *benchmark, size_t member)
{
	(void)benchmark, (void)member;
	kernel_scalar(STEPS);
	return STEPS * SCALAR_OPS_PER_STEP;
}

static double vector(void *context, size_t member)
{
	const struct vector_kernels *kernels = ((struct node_benchmark *)context)->kernels;

	(void)member;
	kernels->multiply_add(STEPS);
	return 2.0 * STEPS * kernels->chains * kernels->bits / 64;
}

static double read_through(void *context, size_t member)
{
	const struct node_benchmark *benchmark = context;
	size_t bytes = 0;

	(void)member;
	for (; bytes < PASS_BYTES; bytes += benchmark->bytes)
		benchmark->kernels->read(benchmark->data, benchmark->bytes);
	return bytes;
}

static double chase(void *context, size_t member)
{
	struct node_benchmark *benchmark = context;

	(void)member;
	benchmark->position = kernel_chase(benchmark->position, CHASE_STEPS);
	return CHASE_STEPS;
}

/* Counted as STREAM counts: two reads and a write. */
static double triad(void *context, size_t member)
{
	const struct node_benchmark *benchmark = context;
	size_t third = benchmark->bytes / 3, *offset = &benchmark->offsets[member];
	char *first = benchmark->data + member * benchmark->bytes + *offset;

	benchmark->kernels->triad((double *)first, (double *)(first + third),
				  (double *)(first + 2 * third), TRIAD_PIECE_BYTES,
				  benchmark->streams);
	*offset = (*offset + TRIAD_PIECE_BYTES) % third;
	return 3 * TRIAD_PIECE_BYTES;
}

/* The core that first touches a page gets it from its own NUMA node. */
static double fill(void *context, size_t member)
{
	const struct node_benchmark *benchmark = context;

	memset(benchmark->data + member * benchmark->bytes, 0x3f, benchmark->bytes);
	return 1;
}

static double link_lines(void *context, size_t member)
{
	struct node_benchmark *benchmark = context;

	(void)member;
	kernel_link(benchmark->data, benchmark->bytes);
	benchmark->position = benchmark->data;
	return 1;
}

static struct node_benchmark *add(struct node_survey *node, double *figure,
				  struct thread_team *team, team_kernel *pass)
{
	return array_push(&node->benchmarks,
			  {.figure = figure, .team = team, .pass = pass, .kernels = node->kernels});
}

/* `bytes` is for each member, and 0 if there is no room. */
static void allocate_data(struct node_survey *node, struct node_benchmark *benchmark, size_t bytes,
			  team_kernel *prepare)
{
	benchmark->bytes = bytes;
	benchmark->data = bytes ? huge_pages_map(bytes * benchmark->team->count) : NULL;
	array_push(&node->buffers, {benchmark->data, bytes * benchmark->team->count});
	if (!benchmark->data || isnan(team_rate(benchmark->team, 0, prepare, benchmark)))
		benchmark->skip_reason = NO_ROOM;
}

static size_t power_of_two_within(double bytes)
{
	return bytes >= KERNEL_BLOCK_BYTES ? (size_t)exp2(floor(log2(bytes))) : 0;
}

/* The buffer fits well within this level, which may be shared, and far exceeds the one below. */
static void add_caches(struct node_survey *node, const struct machine *machine, double room)
{
	for (size_t i = 0; i < machine->caches.count; i++) {
		const struct machine_cache *cache = &machine->caches.items[i];
		double inner = i ? cache[-1].bytes : NAN;
		size_t bytes = power_of_two_within(fmin(cache->bytes / 2.0, 8 * inner));
		struct target_cache *row = &node->target->caches.items[i];
		struct node_benchmark *chased = add(node, &row->latency_s, &node->one, chase);

		allocate_data(node, chased, bytes <= room ? bytes : 0, link_lines);
		chased->is_cached = true;
		if (bytes < LEAST_BEYOND_CACHE * inner)
			chased->skip_reason = "this cache is too close in size to the level below "
					      "to measure separately";

		struct node_benchmark twin = *chased;

		twin.figure = &row->bandwidth_bytes_per_s;
		twin.pass = read_through;
		array_push(&node->benchmarks, twin);
	}
}

static size_t size_beyond_cache(double cache_bytes, double room)
{
	double bytes = fmin(fmax(BEYOND_CACHE * cache_bytes, LEAST_MEMORY_BYTES), room);

	return bytes >= LEAST_BEYOND_CACHE * cache_bytes ? bytes : 0;
}

static void add_triad(struct node_survey *node, double *figure, struct thread_team *team,
		      size_t bytes)
{
	struct node_benchmark *benchmark = add(node, figure, team, triad);
	size_t pieces = bytes / team->count / (3 * TRIAD_PIECE_BYTES);

	benchmark->offsets = alloc_zeroed(team->count, sizeof(*benchmark->offsets));
	allocate_data(node, benchmark, pieces * 3 * TRIAD_PIECE_BYTES, fill);
}

static void add_memory(struct node_survey *node, const struct machine *machine, double room)
{
	double own = 0, all = 0;

	array_each (cache, &machine->caches) {
		own += cache->bytes;
		all += (double)cache->bytes * cache->instances;
	}

	size_t chased = power_of_two_within(size_beyond_cache(own, room));

	add_triad(node, &node->target->memory.bandwidth_bytes_per_s, &node->all,
		  size_beyond_cache(all, room));
	add_triad(node, &node->target->memory.core_bandwidth_bytes_per_s, &node->one,
		  size_beyond_cache(own, room));
	allocate_data(node, add(node, &node->target->memory.latency_s, &node->one, chase),
		      chased >= LEAST_BEYOND_CACHE * own ? chased : 0, link_lines);
}

static void add_exchange(struct node_survey *node, double *figure, team_kernel *pass)
{
	struct node_benchmark *benchmark = add(node, figure, &node->pair, pass);

	benchmark->skip_reason = node->all.count > 1 ? NULL : "the allocation has one core";
}

struct node_survey *node_open(const struct machine *machine, struct target *target)
{
	struct node_survey *node = alloc_zeroed(1, sizeof(*node));
	const int *cpus = machine->core_cpus.items;
	size_t cores = machine->core_cpus.count;
	/* A quarter for each of the three memory benchmarks, and one for all the caches. */
	double room = MOST_MEMORY_SHARE * target->memory.bytes / 4;

	/* The first CPU takes most of a node's interrupts. */
	*node = (struct node_survey){.target = target,
				     .kernels = kernels_usable(0),
				     .one = {.cpus = &cpus[cores - 1], .count = 1},
				     .all = {.cpus = cpus, .count = cores},
				     .pair = {.cpus = node->pair_cpus, .count = 2},
				     .pair_cpus = {cpus[0], cpus[cores - 1]},
				     .exchange = exchange_new()};
	add(node, &node->target->cpu.scalar_ops_per_s, &node->one, scalar);
	add(node, &node->target->cpu.loaded_scalar_ops_per_s, &node->all, scalar)->is_per_core =
		true;
	add(node, &node->target->cpu.vector_flops_per_s, &node->one, vector);
	add(node, &node->target->cpu.loaded_vector_flops_per_s, &node->all, vector)->is_per_core =
		true;
	add_caches(node, machine, room);
	add_memory(node, machine, room);
	add_exchange(node, &node->target->shared_memory.bandwidth_bytes_per_s, exchange_copy);
	add_exchange(node, &node->target->shared_memory.latency_s, exchange_ping_pong);
	return node;
}

static double rate_of(struct node_survey *node, struct node_benchmark *benchmark)
{
	void *context = benchmark->team == &node->pair ? (void *)node->exchange : benchmark;

	if (benchmark->is_cached)
		team_rate(benchmark->team, SLICE_S / 8, read_through, benchmark);

	double rate = team_rate(benchmark->team, SLICE_S, benchmark->pass, context);

	/* Whether streaming stores are faster depends on the processor and its load. */
	if (benchmark->pass == triad) {
		benchmark->streams = !benchmark->streams;
		rate = fmax(rate, team_rate(benchmark->team, SLICE_S, triad, benchmark));
	}
	return benchmark->is_per_core ? rate / benchmark->team->count : rate;
}

void node_measure(struct node_survey *node, double until_s)
{
	for (int round = 0; round < FEWEST_ROUNDS || survey_now_s() < until_s; round++)
		array_each (benchmark, &node->benchmarks)
			if (!benchmark->skip_reason)
				readings_add(&benchmark->readings, rate_of(node, benchmark), 1);
}

void node_load(struct node_survey *node, double length_s)
{
	team_rate(&node->all, length_s, vector, &(struct node_benchmark){.kernels = node->kernels});
}

double node_interference(const struct node_survey *node)
{
	return 1 - node->all.cpu_s / node->all.wall_s;
}

void node_store(struct node_survey *node)
{
	node->target->cpu.vector_bits = node->kernels->bits;
	array_each (benchmark, &node->benchmarks) {
		if (benchmark->readings.rates.count)
			readings_store(&benchmark->readings, RATE_UPPER_QUARTILE, node->target,
				       benchmark->figure);
		else
			survey_explain(node->target, benchmark->figure,
				       benchmark->skip_reason
					       ?: "a thread could not be pinned to each core");
	}
}

void node_close(struct node_survey *node)
{
	array_each (benchmark, &node->benchmarks) {
		free(benchmark->offsets);
		readings_free(&benchmark->readings);
	}
	array_each (buffer, &node->buffers)
		huge_pages_unmap(buffer->data, buffer->bytes);
	array_free(&node->benchmarks);
	array_free(&node->buffers);
	free(node->exchange);
	free(node);
}
