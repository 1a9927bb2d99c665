#include "compare/signature.h"

#include <string.h>

#define AT(key) offsetof(struct fingerprint, key)
/* The square root magnifies small shares. This offset keeps a job's start-up from dominating. */
#define SHARE_OFFSET 0.05
/* The typical difference of two jobs on one axis. It is assumed if only one job has a value. */
#define USUAL_DIFFERENCE 0.2
#define MOST_TRAITS 3
#define LEAST_TRAIT 0.28

enum axis_scale {
	SCALE_TIME,  /* a share of the time budget */
	SCALE_CODE,  /* a share of the time in user code, converted to a share of the budget */
	SCALE_RATE,  /* per second and busy core */
	SCALE_LEVEL, /* an absolute amount */
	SCALE_CORES,
};

/*
 * An axis takes the sum of its members. Rates and levels are scaled logarithmically between `low`,
 * which is about what starting a program costs, and `high`. Axes that depend on the size of the
 * input have less weight.
 */
static const struct signature_axis {
	const char *id, *trait;
	double weight;
	enum axis_scale scale;
	size_t members[3]; /* offsets in struct fingerprint; they end with 0 */
	double low, high;
} axes[] = {
	/* clang-format off */
	{"computing", "computing", 1, SCALE_TIME, {AT(budget[PART_COMPUTE]), AT(budget[PART_MEMORY])}, 0, 0},
	{"memory", "data beyond the caches", 0.5, SCALE_TIME, {AT(budget[PART_MEMORY])}, 0, 0},
	{"communication", "messages", 1, SCALE_TIME, {AT(budget[PART_COMMUNICATION])}, 0, 0},
	{"synchronization", "locks", 1, SCALE_TIME, {AT(budget[PART_SYNCHRONIZATION])}, 0, 0},
	{"io", "files", 1, SCALE_TIME, {AT(budget[PART_IO])}, 0, 0},
	{"gpu", "GPU", 1, SCALE_TIME, {AT(budget[PART_GPU])}, 0, 0},
	{"system", "kernel work", 1, SCALE_TIME, {AT(budget[PART_SYSTEM])}, 0, 0},
	{"idle", "sleep", 1, SCALE_TIME, {AT(budget[PART_IDLE])}, 0, 0},
	{"scalar", "scalar arithmetic", 1, SCALE_CODE, {AT(cpu.scalar_share)}, 0, 0},
	{"vector", "vector arithmetic", 1, SCALE_CODE, {AT(cpu.vector_share)}, 0, 0},
	{"cores", "several cores", 1, SCALE_CORES, {0}, 0, 0},
	{"footprint", "much memory", 0.7, SCALE_LEVEL, {0}, 0x1p23, 0x1p40},
	{"working_set", NULL, 0.5, SCALE_LEVEL, {AT(memory.working_set_bytes)}, 0x1p15, 0x1p35},
	{"reading", "reading", 0.7, SCALE_RATE, {AT(io.read_bytes)}, 3e6, 1e10},
	{"writing", "writing", 0.7, SCALE_RATE, {AT(io.write_bytes)}, 3e6, 1e10},
	{"requests", "many requests", 0.7, SCALE_RATE, {AT(io.read_calls), AT(io.write_calls)}, 1e3, 3e6},
	{"metadata", "metadata calls", 0.7, SCALE_RATE, {AT(io.opens), AT(io.metadata_calls)}, 3e3, 3e6},
	{"syncs", "syncs", 0.7, SCALE_RATE, {AT(io.syncs)}, 10, 3e4},
	{"sockets", "sockets", 0.7, SCALE_RATE, {AT(network.sent_bytes), AT(network.received_bytes)}, 1e6, 1e10},
	{"peer_memory", NULL, 0.7, SCALE_RATE, {AT(network.cross_memory.sent_bytes), AT(network.cross_memory.received_bytes)}, 1e6, 1e10},
	{"switches", NULL, 0.5, SCALE_RATE, {AT(cpu.voluntary_switches)}, 1e3, 3e5},
	{"faults", NULL, 0.5, SCALE_RATE, {AT(memory.minor_faults)}, 1e4, 3e6},
	{"programs", "many programs", 0.7, SCALE_RATE, {AT(processes)}, 5, 5e3},
	/* clang-format on */
};

_Static_assert(COUNT_OF(axes) == AXIS_COUNT, "AXIS_COUNT is not the number of axes");

static double sum_of(const struct fingerprint *fingerprint, const struct signature_axis *axis)
{
	double sum = 0;

	if (!axis->members[0])
		return either(fingerprint->memory.peak_bytes,
			      either(fingerprint->memory.node_peak_bytes,
				     fingerprint->memory.task_peak_bytes));
	for (const size_t *member = axis->members; *member; member++)
		sum += *(const double *)((const char *)fingerprint + *member);
	return sum;
}

static double spread_share(double share)
{
	return (sqrt(share + SHARE_OFFSET) - sqrt(SHARE_OFFSET)) /
	       (sqrt(1 + SHARE_OFFSET) - sqrt(SHARE_OFFSET));
}

/* Run-queue wait and container start-up are left out, because they depend on the node. */
static double value_of(const struct fingerprint *fingerprint, const struct signature_axis *axis)
{
	double sum = sum_of(fingerprint, axis);
	double own_share = 1 - fmax(fingerprint->budget[PART_CPU_WAIT], 0);
	double active_s = fingerprint->wall_s - fmax(fingerprint->runtime.startup_s, 0);
	double cores =
		either(fingerprint->cpu.cores_busy, fingerprint_cpu_s(fingerprint) / active_s);
	double code =
		(fingerprint->budget[PART_COMPUTE] + fingerprint->budget[PART_MEMORY]) / own_share;

	switch (axis->scale) {
	case SCALE_TIME:
		return spread_share(sum / own_share);
	case SCALE_CODE:
		return code ? spread_share(sum * code) : 0;
	case SCALE_CORES:
		return isnan(cores) ? NAN : 1 - 1 / sqrt(fmax(cores, 1));
	case SCALE_RATE:
		sum /= active_s * fmax(cores, 1);
		break;
	case SCALE_LEVEL:
		break;
	}
	return log1p(sum / axis->low) / log1p(axis->high / axis->low);
}

struct signature signature_of(const struct fingerprint *fingerprint)
{
	struct signature signature;

	/* Rounded as when stored, so that a profile and its summary give the same distances. */
	for (int i = 0; i < AXIS_COUNT; i++) {
		double value = value_of(fingerprint, &axes[i]);

		signature.values[i] =
			isfinite(value) ? round(fmin(fmax(value, 0), 1) * 1e4) / 1e4 : NAN;
	}
	return signature;
}

double signature_distance(const struct signature *a, const struct signature *b)
{
	bool has_common_axis = false;
	double sum = 0;

	for (int i = 0; i < AXIS_COUNT; i++) {
		double difference = a->values[i] - b->values[i];

		if (isnan(difference))
			difference =
				isnan(a->values[i]) != isnan(b->values[i]) ? USUAL_DIFFERENCE : 0;
		else
			has_common_axis = true;
		sum += difference * difference * axes[i].weight * axes[i].weight;
	}
	return has_common_axis ? sqrt(sum) : NAN;
}

const char *signature_likeness(double distance)
{
	if (isnan(distance))
		return NULL;
	return distance < ALIKE_DISTANCE     ? "alike"
	       : distance < RELATED_DISTANCE ? "related"
					     : "different";
}

json_t *signature_describe(const struct signature *signature)
{
	json_t *object = json_object();

	for (int i = 0; i < AXIS_COUNT; i++)
		json_object_set_new(object, axes[i].id, json_figure(signature->values[i]));
	return object;
}

void signature_add(struct signature_sum *sum, const struct signature *signature)
{
	for (int i = 0; i < AXIS_COUNT; i++) {
		sum->totals[i] += either(signature->values[i], 0);
		sum->counts[i] += !isnan(signature->values[i]);
	}
}

struct signature signature_mean(const struct signature_sum *sum)
{
	struct signature mean;

	for (int i = 0; i < AXIS_COUNT; i++)
		mean.values[i] = sum->counts[i] ? sum->totals[i] / sum->counts[i] : NAN;
	return mean;
}

char *signature_traits(const struct signature *signature)
{
	struct signature remaining = *signature;
	char *text = NULL;

	for (int named = 0; named < MOST_TRAITS; named++) {
		int top = -1;

		for (int i = 0; i < AXIS_COUNT; i++)
			if (axes[i].trait && remaining.values[i] >= LEAST_TRAIT &&
			    (top < 0 || remaining.values[i] > remaining.values[top]))
				top = i;
		if (top < 0)
			break;

		AUTO_FREE char *before = text;

		text = alloc_printf("%s%s%s", before ?: "", before ? ", " : "", axes[top].trait);
		remaining.values[top] = 0;
	}
	return text ?: alloc_string("nothing stands out");
}
