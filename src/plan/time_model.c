#include "plan/time_model.h"

#include <string.h>
#include <sys/param.h>

#include "model/file_systems.h"
#include "plan/devices.h"

/*
 * Standard deviations, as shares: of a predicted change, of a component with a missing figure, and
 * of a run that has no time budget.
 */
#define CHANGE_SPREAD 0.3
#define UNKNOWN_SPREAD 0.3
#define UNDIVIDED_SPREAD 0.1
/* Of a core's speed, if one figure was surveyed and the other comes from a data sheet. */
#define DATA_SHEET_SPREAD 0.2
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
} components[TIME_COMPONENTS] = {
	[TIME_SCALAR] = {PART_COMPUTE, FIGURE_SCALAR},
	[TIME_VECTOR] = {PART_COMPUTE, FIGURE_VECTOR},
	[TIME_MEMORY] = {PART_MEMORY, FIGURE_MEMORY},
	[TIME_SYSTEM] = {PART_SYSTEM, FIGURE_SCALAR},
	[TIME_CACHED_IO] = {PART_IO, FIGURE_SCALAR},
	[TIME_LOCAL_MESSAGES] = {PART_COMMUNICATION, FIGURE_SCALAR},
	[TIME_STORAGE] = {PART_IO, FIGURE_STORAGE},
	[TIME_NETWORK] = {PART_COMMUNICATION, FIGURE_NETWORK},
	[TIME_GPU] = {PART_GPU, FIGURE_GPU},
	[TIME_IDLE] = {PART_IDLE, FIGURE_COUNT},
	[TIME_INTERFERENCE] = {PART_CPU_WAIT, FIGURE_COUNT},
	[TIME_UNRECORDED] = {PART_UNKNOWN, FIGURE_COUNT},
};

static double growth_of(const struct projection *projection, const struct path_segment *segment)
{
	return segment_is_parallel(segment) ? projection->growth : 1;
}

/* Returns each thread's time on a CPU during this segment, on the target. */
static double add_segment(const struct projection *projection, const struct path_segment *segment,
			  double threads_per_core, struct time_estimate *sum)
{
	double memory = 1, spill = 1, running_s = 0, growth = growth_of(projection, segment);

	if (segment->seconds[TIME_MEMORY] || segment->working_set_bytes > 0)
		spill = projection_memory_factors(projection, segment, threads_per_core, &memory);
	for (int component = 0; component < TIME_COMPONENTS; component++) {
		double seconds =
			segment->seconds[component] *
			(component == TIME_MEMORY ? memory
						  : either(projection->factors[component], 1));

		/* More ranks divide the compute time, but not the I/O or the messages. */
		seconds /= component < TIME_CACHED_IO ? growth : 1;
		sum->seconds[components[component].part] += seconds;
		if (component <= TIME_VECTOR) {
			sum->seconds[PART_MEMORY] += seconds * (spill - 1);
			seconds *= spill;
		}
		/* The time that a slower file system adds is spent off the CPU. */
		if (component == TIME_CACHED_IO)
			seconds =
				fmin(seconds, segment->seconds[component] *
						      either(projection->factors[TIME_SYSTEM], 1));
		/* MPI spins while it waits for the network. */
		running_s += component < ON_CPU_COMPONENTS || (component == TIME_NETWORK &&
							       projection->path->has_mpi)
				     ? seconds
				     : 0;
	}
	sum->seconds[PART_CPU_WAIT] += running_s * (threads_per_core - 1);
	sum->is_crowded |= projection->path->spins &&
			   segment->width * growth > projection->to.machine.cpus + 0.5 &&
			   running_s > NOTABLE_SHARE * projection->path->wall_s;
	return running_s;
}

static void raise_to(struct time_estimate *estimate, enum part part, double least_s)
{
	if (least_s > estimate->wall_s) {
		estimate->seconds[part] += least_s - estimate->wall_s;
		estimate->wall_s = least_s;
	}
}

/* The lower bounds from devices are relaxed as far as the run itself beat them on the source. */
static struct time_estimate model(const struct projection *projection,
				  const struct baseline *baseline)
{
	struct time_estimate sum = {0};
	double cpu_s = 0;

	array_each (segment, &projection->path->segments) {
		double growth = growth_of(projection, segment);

		add_segment(projection, segment,
			    oversubscription(segment, growth, &projection->to.machine), &sum);
		/* A quota must cover all of the CPU time, however few cores there are. */
		if (!isnan(projection->to.machine.quota_cores))
			cpu_s += add_segment(projection, segment, 1, &(struct time_estimate){0}) *
				 growth * segment->width;
	}
	for (int part = 0; part < PART_COUNT; part++)
		sum.wall_s += sum.seconds[part];
	raise_to(&sum, PART_CPU_WAIT, cpu_s / projection->to.machine.quota_cores);
	raise_to(&sum, PART_IO, devices_least_storage_s(projection) / baseline->storage_excess);
	raise_to(&sum, PART_COMMUNICATION,
		 devices_least_network_s(projection) / baseline->network_excess);
	return sum;
}

static void rescale(struct time_estimate *estimate, double scale)
{
	estimate->wall_s *= scale;
	for (int part = 0; part < PART_COUNT; part++)
		estimate->seconds[part] *= scale;
}

void baseline_init(struct baseline *baseline, const struct critical_path *path,
		   const struct target *source)
{
	struct projection projection;

	*baseline = (struct baseline){
		.path = path, .source = source, .allowed = allocated_part(path, source)};
	projection_init(&projection, path, &baseline->allowed, &baseline->allowed,
			&(struct predict_options){0});
	devices_set_factors(&projection);
	baseline->storage_excess = fmax(devices_least_storage_s(&projection) / path->wall_s, 1);
	baseline->network_excess = fmax(devices_least_network_s(&projection) / path->wall_s, 1);

	struct time_estimate there = model(&projection, baseline);

	baseline->scale = there.wall_s ? path->wall_s / there.wall_s : 1;
	rescale(&there, baseline->scale);
	memcpy(baseline->seconds, there.seconds, sizeof(there.seconds));
}

static double square(double value)
{
	return isnan(value) ? 0 : value * value;
}

/* The variance in square seconds, from the predicted changes and the survey's spread. */
static double known_variance(const struct time_estimate *estimate, const struct baseline *baseline,
			     const struct projection *projection)
{
	const struct target *from = &projection->from.machine, *to = &projection->to.machine;
	double core_spread = to->spreads[SUPPLY_SCALAR];
	bool is_mixed = isnan(from->spreads[SUPPLY_SCALAR]) != isnan(core_spread) &&
			!isnan(from->cpu.scalar_ops_per_s + to->cpu.scalar_ops_per_s);
	double storage_spread = 0, sum = 0;

	for (int part = 0; part < PART_COUNT; part++) {
		double after_s = estimate->seconds[part], before_s = baseline->seconds[part];

		/* The error of a part that shrinks cannot exceed what is left of it. */
		sum += square(CHANGE_SPREAD * MIN(fabs(after_s - before_s), after_s));
	}
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		storage_spread = fmax(storage_spread, projection->to.storage.spreads[i]);
	return sum + square(storage_spread * estimate->seconds[PART_IO]) +
	       square((is_mixed ? DATA_SHEET_SPREAD : core_spread) *
		      estimate->seconds[PART_COMPUTE]);
}

static void find_spread(struct time_estimate *estimate, const struct baseline *baseline,
			const struct projection *projection, bool is_elsewhere, bool is_copy)
{
	const struct critical_path *path = baseline->path;
	double unknown_s = is_elsewhere ? path->seconds[TIME_UNRECORDED] * baseline->scale : 0;

	for (int component = 0; is_elsewhere && component < TIME_COMPONENTS; component++)
		if (isnan(projection->factors[component]) &&
		    path->seconds[component] > NOTABLE_SHARE * path->wall_s) {
			unknown_s += path->seconds[component] * baseline->scale;
			estimate->missing |= 1U << components[component].figure;
		}
	for (int i = 0;
	     is_elsewhere && !isnan(projection->factors[TIME_STORAGE]) && i < STORAGE_SUPPLIES; i++)
		if (devices_unmatched_s(projection, i) > NOTABLE_SHARE * path->wall_s) {
			unknown_s += devices_unmatched_s(projection, i);
			estimate->missing |= 1U << (FIGURE_OF_STORAGE + i);
		}

	bool differs = is_elsewhere && !is_copy;
	/* The next run may meet less interference from other jobs, or more. */
	double variance_s2 = known_variance(estimate, baseline, projection) +
			     square(differs ? UNKNOWN_SPREAD * unknown_s : 0) +
			     square(UNKNOWN_SPREAD * path->seconds[TIME_INTERFERENCE] *
				    projection->factors[TIME_INTERFERENCE] * baseline->scale);

	/* RUN_SPREAD counts twice: for the recorded run, and for the next one. */
	estimate->spread =
		sqrt(2 * square(RUN_SPREAD) + variance_s2 / square(estimate->wall_s ?: 1) +
		     square(differs && !path->is_divided ? UNDIVIDED_SPREAD : 0) +
		     square(differs && estimate->is_crowded ? CROWDED_SPREAD : 0));
}

struct time_estimate estimate_time(const struct baseline *baseline, const struct target *target,
				   const struct predict_options *options)
{
	const struct critical_path *path = baseline->path;
	struct target to = *target;
	struct projection projection;

	if (isnan(to.cores)) {
		to.cores = baseline->source->cores;
		to.cpus = baseline->source->cpus;
	}
	projection_init(&projection, path, &baseline->allowed, &to, options);
	devices_set_factors(&projection);

	struct time_estimate estimate = model(&projection, baseline);

	rescale(&estimate, baseline->scale);
	find_spread(&estimate, baseline, &projection,
		    target != baseline->source || options->storage_path,
		    !options->storage_path && have_equal_supplies(baseline->source, target));
	if (isnan(target->cores) ? options->fills || path->cores_busy > 1.5
				 : options->fills && isnan(baseline->allowed.cores))
		estimate.missing |= 1U << FIGURE_CORES;
	if (fmax(estimate.seconds[PART_IO], baseline->seconds[PART_IO]) >
	    NOTABLE_SHARE * path->wall_s)
		estimate.storage_path = projection.to.storage.path;
	estimate.moves_into_memory =
		!path->is_in_memory && file_system_is_memory(projection.to.storage.fs_type);
	estimate.growth = projection.growth;
	estimate.ignored_difference = projection.ignored_difference;
	return estimate;
}

double time_estimate_low_s(const struct time_estimate *estimate)
{
	return estimate->wall_s * exp(-INTERVAL_DEVIATIONS * estimate->spread);
}

double time_estimate_high_s(const struct time_estimate *estimate)
{
	return estimate->wall_s * exp(INTERVAL_DEVIATIONS * estimate->spread);
}
