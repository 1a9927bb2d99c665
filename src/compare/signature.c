#include "compare/signature.h"

#include <string.h>

#define NUMBER(key) json_number_at(fingerprint, key)
/* Spreads small shares out, but not so far that a job's start-up would count for much. */
#define SHARE_OFFSET 0.05
/* Two jobs differ by about this much on an axis, which is assumed where only one has it. */
#define USUAL_DIFFERENCE 0.2
#define MOST_TRAITS 3
#define LEAST_TRAIT 0.28

enum scale {
	SCALE_TIME,  /* a share of the budget */
	SCALE_CODE,  /* a share of the program's own code, as one of the budget */
	SCALE_RATE,  /* for each second of a busy core */
	SCALE_LEVEL, /* as it is */
	SCALE_CORES,
};

/*
 * The value is the sum of the keys. A rate or a level runs logarithmically from `low`, which is
 * about what starting a program adds, to `high`. What the input's size changes has less weight.
 */
static const struct axis {
	const char *id, *trait;
	double weight;
	enum scale scale;
	const char *keys[3];
	double low, high;
} axes[] = {
	/* clang-format off */
	{"computing", "computing", 1, SCALE_TIME, {"budget.compute", "budget.memory"}, 0, 0},
	{"memory", "data beyond the caches", 0.5, SCALE_TIME, {"budget.memory"}, 0, 0},
	{"communication", "messages", 1, SCALE_TIME, {"budget.communication"}, 0, 0},
	{"synchronization", "locks", 1, SCALE_TIME, {"budget.synchronization"}, 0, 0},
	{"io", "files", 1, SCALE_TIME, {"budget.io"}, 0, 0},
	{"gpu", "GPU", 1, SCALE_TIME, {"budget.gpu"}, 0, 0},
	{"system", "kernel work", 1, SCALE_TIME, {"budget.system"}, 0, 0},
	{"idle", "sleep", 1, SCALE_TIME, {"budget.idle"}, 0, 0},
	{"scalar", "scalar arithmetic", 1, SCALE_CODE, {"cpu.scalar_share"}, 0, 0},
	{"vector", "vector arithmetic", 1, SCALE_CODE, {"cpu.vector_share"}, 0, 0},
	{"cores", "several cores", 1, SCALE_CORES, {0}, 0, 0},
	{"footprint", "much memory", 0.7, SCALE_LEVEL, {0}, 0x1p23, 0x1p40},
	{"working_set", NULL, 0.5, SCALE_LEVEL, {"memory.working_set_bytes"}, 0x1p15, 0x1p35},
	{"reading", "reading", 0.7, SCALE_RATE, {"io.read_bytes"}, 3e6, 1e10},
	{"writing", "writing", 0.7, SCALE_RATE, {"io.write_bytes"}, 3e6, 1e10},
	{"requests", "many requests", 0.7, SCALE_RATE, {"io.read_calls", "io.write_calls"}, 1e3, 3e6},
	{"metadata", "metadata calls", 0.7, SCALE_RATE, {"io.opens", "io.metadata_calls"}, 3e3, 3e6},
	{"syncs", "syncs", 0.7, SCALE_RATE, {"io.syncs"}, 10, 3e4},
	{"sockets", "sockets", 0.7, SCALE_RATE, {"network.sent_bytes", "network.received_bytes"}, 1e6, 1e10},
	{"peer_memory", NULL, 0.7, SCALE_RATE, {"network.cross_memory.sent_bytes", "network.cross_memory.received_bytes"}, 1e6, 1e10},
	{"switches", NULL, 0.5, SCALE_RATE, {"cpu.voluntary_switches"}, 1e3, 3e5},
	{"faults", NULL, 0.5, SCALE_RATE, {"memory.minor_faults"}, 1e4, 3e6},
	{"programs", "many programs", 0.7, SCALE_RATE, {"processes"}, 5, 5e3},
	/* clang-format on */
};

_Static_assert(COUNT_OF(axes) == AXIS_COUNT, "AXIS_COUNT is not the number of axes");

static double sum_of(const json_t *fingerprint, const struct axis *axis)
{
	double sum = 0;

	if (!axis->keys[0])
		return either(
			NUMBER("memory.peak_bytes"),
			either(NUMBER("memory.node_peak_bytes"), NUMBER("memory.task_peak_bytes")));
	for (const char *const *key = axis->keys; *key; key++)
		sum += NUMBER(*key);
	return sum;
}

static double spread_share(double share)
{
	return (sqrt(share + SHARE_OFFSET) - sqrt(SHARE_OFFSET)) /
	       (sqrt(1 + SHARE_OFFSET) - sqrt(SHARE_OFFSET));
}

/* Waiting for a CPU and a container's start tell of the place, and not of the job. */
static double value_of(const json_t *fingerprint, const struct axis *axis)
{
	double sum = sum_of(fingerprint, axis);
	double own_share = 1 - fmax(NUMBER("budget.cpu_wait"), 0);
	double active_s = NUMBER("wall_s") - fmax(NUMBER("runtime.startup_s"), 0);
	double cores = either(NUMBER("cpu.cores_busy"), legacy_cpu_s(fingerprint) / active_s);
	double code = (NUMBER("budget.compute") + NUMBER("budget.memory")) / own_share;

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

struct signature signature_of(const json_t *fingerprint)
{
	struct signature signature;

	/* Rounded as it is stored, so that a distance is the same from a profile and its summary.
	 */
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
	struct signature left = *signature;
	char *text = NULL;

	for (int told = 0; told < MOST_TRAITS; told++) {
		int top = -1;

		for (int i = 0; i < AXIS_COUNT; i++)
			if (axes[i].trait && left.values[i] >= LEAST_TRAIT &&
			    (top < 0 || left.values[i] > left.values[top]))
				top = i;
		if (top < 0)
			break;

		AUTO_FREE char *before = text;

		text = alloc_printf("%s%s%s", before ?: "", before ? ", " : "", axes[top].trait);
		left.values[top] = 0;
	}
	return text ?: alloc_string("nothing stands out");
}
