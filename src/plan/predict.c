#include "plan/predict.h"

#include <string.h>
#include <sys/param.h>

#include "model/file_systems.h"
#include "plan/devices.h"

/* Standard deviations: of a change; of a part whose supply or nature is unknown. */
#define CHANGE_SPREAD 0.3
#define UNKNOWN_SPREAD 0.3
#define UNDIVIDED_SPREAD 0.1
/* Of a core's speed, where one figure was surveyed and the other is from a data sheet. */
#define YARDSTICK_SPREAD 0.2
#define CROWDED_SPREAD 0.5
#define NOTABLE_SHARE 0.02

const char *const figure_keys[FIGURE_COUNT] = {
	[FIGURE_CORES] = "cores",
	[FIGURE_SCALAR] = "cpu.scalar_ops_per_s",
	[FIGURE_VECTOR] = "cpu.vector_flops_per_s",
	[FIGURE_MEMORY] = "memory.bandwidth_bytes_per_s",
	[FIGURE_STORAGE] = "storage",
	[FIGURE_NETWORK] = "network",
	[FIGURE_GPU] = "gpus[].flops_per_s",
	[FIGURE_OF_STORAGE + STORAGE_READ] = "storage[].read_bytes_per_s",
	[FIGURE_OF_STORAGE + STORAGE_WRITE] = "storage[].write_bytes_per_s",
	[FIGURE_OF_STORAGE + STORAGE_CACHED_WRITE] = "storage[].cached_write_bytes_per_s",
	[FIGURE_OF_STORAGE + STORAGE_SMALL_REQUESTS] = "storage[].small_requests_per_s",
	[FIGURE_OF_STORAGE + STORAGE_METADATA] = "storage[].metadata_calls_per_s",
	[FIGURE_OF_STORAGE + STORAGE_SYNC] = "storage[].sync_s",
};

static const struct {
	enum part part;
	enum figure figure;
} legs[LEG_COUNT] = {
	[LEG_SCALAR] = {PART_COMPUTE, FIGURE_SCALAR},
	[LEG_VECTOR] = {PART_COMPUTE, FIGURE_VECTOR},
	[LEG_MEMORY] = {PART_MEMORY, FIGURE_MEMORY},
	[LEG_SYSTEM] = {PART_SYSTEM, FIGURE_SCALAR},
	[LEG_CACHED_IO] = {PART_IO, FIGURE_SCALAR},
	[LEG_LOCAL_MESSAGES] = {PART_COMMUNICATION, FIGURE_SCALAR},
	[LEG_STORAGE] = {PART_IO, FIGURE_STORAGE},
	[LEG_NETWORK] = {PART_COMMUNICATION, FIGURE_NETWORK},
	[LEG_GPU] = {PART_GPU, FIGURE_GPU},
	[LEG_IDLE] = {PART_IDLE, FIGURE_COUNT},
	[LEG_NEIGHBOURS] = {PART_CPU_WAIT, FIGURE_COUNT},
	[LEG_UNSEEN] = {PART_UNKNOWN, FIGURE_COUNT},
};

static double growth_of(const struct move *move, const struct stretch *stretch)
{
	return stretch_is_parallel(stretch) ? move->growth : 1;
}

/* Returns the time that each of the stretch's threads is on a CPU there. */
static double add_stretch(const struct move *move, const struct stretch *stretch, double crowding,
			  struct prediction *sum)
{
	double memory = 1, spill = 1, running_s = 0, growth = growth_of(move, stretch);

	if (stretch->seconds[LEG_MEMORY] || stretch->working_set_bytes > 0)
		spill = move_data(move, stretch, crowding, &memory);
	for (int leg = 0; leg < LEG_COUNT; leg++) {
		double seconds = stretch->seconds[leg] *
				 (leg == LEG_MEMORY ? memory : either(move->factors[leg], 1));

		/* More ranks divide the computing, but share the storage and exchange no fewer
		 * messages. */
		seconds /= leg < LEG_CACHED_IO ? growth : 1;
		sum->seconds[legs[leg].part] += seconds;
		if (leg <= LEG_VECTOR) {
			sum->seconds[PART_MEMORY] += seconds * (spill - 1);
			seconds *= spill;
		}
		/* What a slower file system adds is waiting. */
		if (leg == LEG_CACHED_IO)
			seconds = fmin(seconds, stretch->seconds[leg] *
							either(move->factors[LEG_SYSTEM], 1));
		/* MPI spins while it waits for the network. */
		running_s +=
			leg < CPU_LEGS || (leg == LEG_NETWORK && move->path->has_mpi) ? seconds : 0;
	}
	sum->seconds[PART_CPU_WAIT] += running_s * (crowding - 1);
	sum->is_crowded |= move->path->spins &&
			   stretch->width * growth > move->to.machine.cpus + 0.5 &&
			   running_s > NOTABLE_SHARE * move->path->wall_s;
	return running_s;
}

static void raise_to(struct prediction *prediction, enum part part, double least_s)
{
	if (least_s > prediction->wall_s) {
		prediction->seconds[part] += least_s - prediction->wall_s;
		prediction->wall_s = least_s;
	}
}

/* The run shows that its own machine could do it in its time, whatever that one's figures say. */
static struct prediction model(const struct move *move, const struct baseline *baseline)
{
	struct prediction sum = {0};
	double cpu_s = 0;

	array_each (stretch, &move->path->stretches) {
		double growth = growth_of(move, stretch);

		add_stretch(move, stretch, move_crowding(stretch, growth, &move->to.machine), &sum);
		/* What a quota must cover does not shrink with the cores. */
		if (!isnan(move->to.machine.quota_cores))
			cpu_s += add_stretch(move, stretch, 1, &(struct prediction){0}) * growth *
				 stretch->width;
	}
	for (int part = 0; part < PART_COUNT; part++)
		sum.wall_s += sum.seconds[part];
	raise_to(&sum, PART_CPU_WAIT, cpu_s / move->to.machine.quota_cores);
	raise_to(&sum, PART_IO, devices_least_storage_s(move) / baseline->storage_excess);
	raise_to(&sum, PART_COMMUNICATION,
		 devices_least_network_s(move) / baseline->network_excess);
	return sum;
}

static void rescale(struct prediction *prediction, double scale)
{
	prediction->wall_s *= scale;
	for (int part = 0; part < PART_COUNT; part++)
		prediction->seconds[part] *= scale;
}

void baseline_init(struct baseline *baseline, const struct path *path, const struct target *source)
{
	struct move move;

	*baseline = (struct baseline){
		.path = path, .source = source, .allowed = move_allowed(path, source)};
	move_init(&move, path, &baseline->allowed, &baseline->allowed, &(struct change){0});
	baseline->storage_excess = fmax(devices_least_storage_s(&move) / path->wall_s, 1);
	baseline->network_excess = fmax(devices_least_network_s(&move) / path->wall_s, 1);

	struct prediction there = model(&move, baseline);

	baseline->scale = there.wall_s ? path->wall_s / there.wall_s : 1;
	rescale(&there, baseline->scale);
	memcpy(baseline->seconds, there.seconds, sizeof(there.seconds));
}

static double square(double value)
{
	return isnan(value) ? 0 : value * value;
}

/* In square seconds: of what changed, and of what the target's survey found unsteady. */
static double known_variance(const struct prediction *prediction, const struct baseline *baseline,
			     const struct move *move)
{
	const struct supply *before = &move->from.machine.of[SUPPLY_SCALAR];
	const struct supply *after = &move->to.machine.of[SUPPLY_SCALAR];
	bool is_mixed = isnan(before->spread) != isnan(after->spread) &&
			!isnan(before->value + after->value);
	double storage_spread = 0, sum = 0;

	for (int part = 0; part < PART_COUNT; part++) {
		double after_s = prediction->seconds[part], before_s = baseline->seconds[part];

		/* A part that shrinks cannot be out by more than what is left of it. */
		sum += square(CHANGE_SPREAD * MIN(fabs(after_s - before_s), after_s));
	}
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		if (move->to.storage.of[i].spread > storage_spread)
			storage_spread = move->to.storage.of[i].spread;
	return sum + square(storage_spread * prediction->seconds[PART_IO]) +
	       square((is_mixed ? YARDSTICK_SPREAD : after->spread) *
		      prediction->seconds[PART_COMPUTE]);
}

static void find_spread(struct prediction *prediction, const struct baseline *baseline,
			const struct move *move, bool is_elsewhere, bool is_copy)
{
	const struct path *path = baseline->path;
	double unknown_s = is_elsewhere ? path->seconds[LEG_UNSEEN] * baseline->scale : 0;

	for (int leg = 0; is_elsewhere && leg < LEG_COUNT; leg++)
		if (isnan(move->factors[leg]) &&
		    path->seconds[leg] > NOTABLE_SHARE * path->wall_s) {
			unknown_s += path->seconds[leg] * baseline->scale;
			prediction->missing |= 1U << legs[leg].figure;
		}
	for (int i = 0; is_elsewhere && !isnan(move->factors[LEG_STORAGE]) && i < STORAGE_SUPPLIES;
	     i++)
		if (devices_unmatched_s(move, i) > NOTABLE_SHARE * path->wall_s) {
			unknown_s += devices_unmatched_s(move, i);
			prediction->missing |= 1U << (FIGURE_OF_STORAGE + i);
		}

	bool differs = is_elsewhere && !is_copy;
	/* The next run may have the machine to itself, or have busier neighbours. */
	double variance_s2 = known_variance(prediction, baseline, move) +
			     square(differs ? UNKNOWN_SPREAD * unknown_s : 0) +
			     square(UNKNOWN_SPREAD * path->seconds[LEG_NEIGHBOURS] *
				    move->factors[LEG_NEIGHBOURS] * baseline->scale);

	/* The recorded run strays as far from the usual as the next one will. */
	prediction->spread =
		sqrt(2 * square(RUN_SPREAD) + variance_s2 / square(prediction->wall_s ?: 1) +
		     square(differs && !path->is_divided ? UNDIVIDED_SPREAD : 0) +
		     square(differs && prediction->is_crowded ? CROWDED_SPREAD : 0));
}

struct prediction predict(const struct baseline *baseline, const struct target *target,
			  const struct change *change)
{
	const struct path *path = baseline->path;
	struct target to = *target;
	struct move move;

	if (isnan(to.cores)) {
		to.cores = baseline->source->cores;
		to.cpus = baseline->source->cpus;
	}
	move_init(&move, path, &baseline->allowed, &to, change);

	struct prediction prediction = model(&move, baseline);

	rescale(&prediction, baseline->scale);
	find_spread(&prediction, baseline, &move,
		    target != baseline->source || change->storage_path,
		    !change->storage_path && move_is_to_copy(baseline->source, target));
	if (isnan(target->cores) ? change->fills || path->cores_busy > 1.5
				 : change->fills && isnan(baseline->allowed.cores))
		prediction.missing |= 1U << FIGURE_CORES;
	if (fmax(prediction.seconds[PART_IO], baseline->seconds[PART_IO]) >
	    NOTABLE_SHARE * path->wall_s)
		prediction.storage_path = move.to.storage.path;
	prediction.moves_into_memory =
		!path->is_in_memory && file_system_is_memory(move.to.storage.fs_type);
	prediction.growth = move.growth;
	prediction.ignored_difference = move.ignored_difference;
	return prediction;
}

double prediction_low_s(const struct prediction *prediction)
{
	return prediction->wall_s * exp(-INTERVAL_DEVIATIONS * prediction->spread);
}

double prediction_high_s(const struct prediction *prediction)
{
	return prediction->wall_s * exp(INTERVAL_DEVIATIONS * prediction->spread);
}
