#include "plan/critical_path.h"

#include <string.h>

#include "base/text.h"
#include "model/file_systems.h"

/* Socket traffic below this is probably only the launcher's. */
#define LEAST_NETWORK_BYTES (1 << 20)
#define NOTABLE_SHARE 0.02
#define SEVERAL_THREADS 1.5
#define ALWAYS_BUSY 0.8

/* How each part of the time budget splits further. These are known only for the whole run. */
struct splits {
	double vector;	 /* of compute */
	double asleep;	 /* of unknown: off a CPU */
	double cached;	 /* of io: on a CPU */
	double copying;	 /* of communication without MPI: on a CPU */
	double transfer; /* of the other communication: not waiting for a slower rank */
	double own_wait; /* of cpu_wait: due to the job's own limits */
	bool is_remote;
};

static double as_share(double value, double otherwise)
{
	return isnan(value) ? otherwise : fmin(fmax(value, 0), 1);
}

static double part_of(const double budget[PART_COUNT], enum part part)
{
	return fmax(budget[part], 0);
}

/* If one stage of a pipeline is always busy, the others wait for it, and not for the network. */
static double transfer_share(const struct fingerprint *fingerprint,
			     const struct critical_path *path)
{
	if (path->has_mpi)
		return as_share((1 - fingerprint->mpi.communication_efficiency) /
					fingerprint->mpi.time_share,
				1);
	return fingerprint->budget_s > SEVERAL_THREADS * path->wall_s &&
			       path->cores_busy > ALWAYS_BUSY
		       ? 0
		       : 1;
}

static struct splits find_splits(const struct fingerprint *fingerprint,
				 const struct critical_path *path)
{
	double budget_s = fingerprint->budget_s, io = part_of(fingerprint->budget, PART_IO);
	double communication = part_of(fingerprint->budget, PART_COMMUNICATION);
	/* A run too short for samples has its CPU time under `unknown`, and not in file calls. */
	double system = part_of(fingerprint->budget, PART_SYSTEM) +
			part_of(fingerprint->budget, PART_UNKNOWN);
	/* CPU time outside the program's own code, as a share of the time budget. */
	double spare = fingerprint_cpu_s(fingerprint) / budget_s - system -
		       part_of(fingerprint->budget, PART_COMPUTE) -
		       part_of(fingerprint->budget, PART_MEMORY);
	double spinning = part_of(fingerprint->budget, PART_SYNCHRONIZATION) +
			  part_of(fingerprint->budget, PART_GPU);
	/* The split into user and system time comes from coarse ticks. Only their sum is exact. */
	double cached = as_share(fmax(fingerprint->cpu.system_s / budget_s - system,
				      spare - spinning - communication) /
					 io,
				 0);
	bool was_throttled = fingerprint->cpu.throttled_period_share > NOTABLE_SHARE;

	return (struct splits){
		.vector = as_share(fingerprint->cpu.vector_share, 0),
		.asleep = as_share(-spare / part_of(fingerprint->budget, PART_UNKNOWN), 0),
		.cached = cached,
		.copying = path->has_mpi ? 0 : as_share((spare - cached * io) / communication, 0),
		.transfer = transfer_share(fingerprint, path),
		.own_wait = was_throttled ? 1
					  : as_share(fingerprint->cpu.self_queued_s /
							     fingerprint->cpu.run_queue_wait_s,
						     0),
		.is_remote = path->nodes > 1 ||
			     fingerprint->mpi.world_size > fingerprint->mpi.ranks ||
			     path->sent_bytes > LEAST_NETWORK_BYTES ||
			     isnan(fingerprint->network.tcp.sent_bytes),
	};
}

/* Waiting for another thread lasts as long as that thread's work, so it scales like the work. */
static void divide(const struct critical_path *path, struct path_segment *segment,
		   const struct fingerprint_phase *phase, const struct splits *splits)
{
	double *components = segment->seconds,
	       communication = part_of(phase->budget, PART_COMMUNICATION);
	double asleep = part_of(phase->budget, PART_UNKNOWN) * splits->asleep, work = 0;
	double compute = part_of(phase->budget, PART_COMPUTE) +
			 part_of(phase->budget, PART_UNKNOWN) - asleep;

	/* MPI mostly sleeps while it starts and ends. */
	if (path->has_mpi && text_is_in(phase->name, NAME_LIST("start-up", "finish"))) {
		components[TIME_IDLE] = communication;
		communication = 0;
	}
	components[TIME_SCALAR] = compute * (1 - splits->vector);
	components[TIME_VECTOR] = compute * splits->vector;
	components[TIME_MEMORY] = part_of(phase->budget, PART_MEMORY);
	components[TIME_SYSTEM] = part_of(phase->budget, PART_SYSTEM);
	components[TIME_CACHED_IO] = part_of(phase->budget, PART_IO) * splits->cached;
	components[TIME_STORAGE] = part_of(phase->budget, PART_IO) * (1 - splits->cached);
	components[TIME_GPU] = part_of(phase->budget, PART_GPU);
	for (int component = 0; component <= TIME_GPU; component++)
		work += components[component];

	components[TIME_LOCAL_MESSAGES] = communication * splits->copying;
	communication -= components[TIME_LOCAL_MESSAGES];
	work += components[TIME_LOCAL_MESSAGES];

	double waits = part_of(phase->budget, PART_SYNCHRONIZATION) +
		       communication * (1 - splits->transfer);

	for (int component = 0; work && component <= TIME_GPU; component++)
		components[component] *= 1 + waits / work;
	components[TIME_SCALAR] += work ? 0 : waits;
	components[splits->is_remote ? TIME_NETWORK : TIME_LOCAL_MESSAGES] +=
		communication * splits->transfer;
	components[TIME_IDLE] += part_of(phase->budget, PART_IDLE) + asleep;
	/* The job's own part of cpu_wait is recomputed for each target from its thread count. */
	components[TIME_INTERFERENCE] =
		part_of(phase->budget, PART_CPU_WAIT) * (work ? 1 - splits->own_wait : 1);
}

static double budget_sum(const double budget[PART_COUNT])
{
	double sum = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum += part_of(budget, part);
	return sum;
}

/* For a run with only a CPU time. If less than one core was busy, the rest counts as idle. */
static void divide_by_cpu_time(struct path_segment *segment, double cores_busy, double vector)
{
	double running = as_share(cores_busy, 1);

	segment->seconds[TIME_SCALAR] = running * (1 - vector);
	segment->seconds[TIME_VECTOR] = running * vector;
	segment->seconds[TIME_IDLE] = 1 - running;
}

static void add_segment(struct critical_path *path, const struct fingerprint_phase *phase,
			double length_s, const struct splits *splits)
{
	struct path_segment *segment =
		array_push(&path->segments, {.working_set_bytes = phase->working_set_bytes});
	bool is_divided = path->is_divided && budget_sum(phase->budget) > 0;
	double running = 0;

	if (is_divided)
		divide(path, segment, phase, splits);
	else
		divide_by_cpu_time(segment, phase->cores_busy, splits->vector);
	for (int component = 0; component < TIME_COMPONENTS; component++) {
		/* A time budget written by hand need not sum to 1. */
		segment->seconds[component] /= is_divided ? budget_sum(phase->budget) : 1;
		running += component < ON_CPU_COMPONENTS ||
					   (component == TIME_NETWORK && path->has_mpi)
				   ? segment->seconds[component]
				   : 0;
		segment->seconds[component] *= length_s;
	}
	segment->width =
		fmax(running ? either(phase->cores_busy / running, path->processes) : 1, 1);

	double messages =
		(segment->seconds[TIME_LOCAL_MESSAGES] + segment->seconds[TIME_NETWORK]) / length_s;
	double working = phase->cores_working / (running - messages);

	segment->working_width = path->spins && working > 0 ? fmax(fmin(working, segment->width), 1)
							    : segment->width;
	for (int component = 0; component < TIME_COMPONENTS; component++)
		path->seconds[component] += segment->seconds[component];
}

static void add_unrecorded(struct critical_path *path, double length_s)
{
	array_push(&path->segments, {.seconds[TIME_UNRECORDED] = length_s,
				     .width = 1,
				     .working_width = 1,
				     .working_set_bytes = NAN});
	path->seconds[TIME_UNRECORDED] += length_s;
}

static void add_segments(struct critical_path *path, const struct fingerprint *fingerprint)
{
	struct splits splits = find_splits(fingerprint, path);
	double seen_s = fingerprint_seen_s(fingerprint);
	double left_s = seen_s;

	array_each (phase, &fingerprint->phases) {
		double length_s = phase->end_s - phase->start_s;

		if (seen_s < path->wall_s)
			length_s = fmin(length_s, left_s);

		if (!(length_s > 0) || !path->is_divided)
			continue;
		add_segment(path, phase, length_s, &splits);
		left_s -= length_s;
	}

	/* The time that no phase covers. */
	struct fingerprint_phase rest;

	schema_init(fingerprint_phase_schema(), &rest);
	if (!path->segments.count) {
		memcpy(rest.budget, fingerprint->budget, sizeof(rest.budget));
		rest.cores_busy = path->cores_busy;
		rest.working_set_bytes = fingerprint->memory.working_set_bytes;
		add_segment(path, &rest, left_s, &splits);
	} else if (left_s > 0) {
		rest.cores_busy = 1;
		add_segment(path, &rest, left_s, &(struct splits){0});
	}
	if (seen_s < path->wall_s)
		add_unrecorded(path, path->wall_s - seen_s);
}

static double widest_vectors(const struct fingerprint *fingerprint)
{
	static const double bits[VECTOR_WIDTH_COUNT] = {64, 128, 256, 512, INFINITY};
	double widest = NAN;

	for (int width = 0; width < VECTOR_WIDTH_COUNT; width++)
		if (fingerprint->cpu.vector_share_by_bits[width] >
		    fingerprint->cpu.vector_share / 4)
			widest = bits[width];
	return widest;
}

/* Calls that the page cache served or merged made no request to the device. */
static void find_storage(struct critical_path *path, const struct fingerprint *fingerprint)
{
	const struct fingerprint_file *costliest = fingerprint->files.top.count
							   ? fingerprint->files.top.items
							   : &(struct fingerprint_file){0};
	double scattered = 1 - as_share(fingerprint->io.sequential_share, 1);
	double missed_calls =
		fingerprint->io.read_calls * (1 - as_share(fingerprint->io.cache_hit_share, 0));
	double *traffic = path->traffic;

	traffic[STORAGE_READ] =
		either(fingerprint->block_io.read_bytes, fingerprint->io.read_bytes);
	traffic[STORAGE_WRITE] =
		either(fingerprint->block_io.write_bytes, fingerprint->io.write_bytes);
	traffic[STORAGE_CACHED_WRITE] = fingerprint->io.write_bytes;
	traffic[STORAGE_SMALL_REQUESTS] = scattered * missed_calls;
	traffic[STORAGE_METADATA] = fingerprint->io.opens + fingerprint->io.metadata_calls;
	traffic[STORAGE_SYNC] = fingerprint->io.syncs;
	path->fs_type = alloc_string(costliest->fs_type);
	path->is_in_memory = file_system_is_memory(path->fs_type);
	path->device_calls = (missed_calls + fingerprint->io.write_calls) / path->nodes;
	/* Writes to tmpfs reach no device, but on another file system they would. */
	if (path->is_in_memory)
		traffic[STORAGE_WRITE] = fmax(traffic[STORAGE_WRITE], fingerprint->io.write_bytes);
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		traffic[i] /= path->nodes;
	path->storage_path = alloc_string(costliest->host_path ?: costliest->path);
}

void critical_path_init(struct critical_path *path, const struct fingerprint *fingerprint)
{
	double named = fingerprint->nodes.count;
	/* A recording's figures cover only the nodes that were recorded. */
	double recorded = fingerprint->job.recorded ? fmax(named, 1) : NAN;
	double nodes = fmax(either(recorded, either(fingerprint->job.nodes, named)), 1);
	double wall_s = fingerprint->wall_s;
	double cpu_s = fingerprint_cpu_s(fingerprint);
	double cores_busy = either(fingerprint->cpu.cores_busy, wall_s ? cpu_s / wall_s : NAN);

	*path = (struct critical_path){
		.wall_s = wall_s,
		.nodes = nodes,
		.processes =
			fmax(either(fingerprint->mpi.ranks, fingerprint->job.tasks) / nodes, 1),
		.cores_busy = either(cores_busy, fingerprint->request.cpus) / nodes,
		.has_cpu_time = !isnan(cores_busy),
		.allowed_cores = fingerprint->allocation.cores / either(recorded, 1),
		.allowed_cpus = fingerprint->allocation.cpus / either(recorded, 1),
		.quota_cores = fingerprint->allocation.quota_cores / either(recorded, 1),
		.vector_bits = widest_vectors(fingerprint),
		.sent_bytes = fmax(fingerprint->network.tcp.sent_bytes,
				   either(fingerprint->network.tcp.received_bytes,
					  fingerprint->network.sent_bytes)) /
			      nodes,
		.messages = fingerprint->network.tcp.messages / nodes,
		.is_divided = budget_sum(fingerprint->budget) >
			      2 * part_of(fingerprint->budget, PART_UNKNOWN),
		.has_mpi = fingerprint->mpi.ranks > 0,
		.spins = fingerprint->mpi.ranks > 1 ||
			 part_of(fingerprint->budget, PART_SYNCHRONIZATION) > NOTABLE_SHARE,
	};
	find_storage(path, fingerprint);
	add_segments(path, fingerprint);
}

bool segment_is_parallel(const struct path_segment *segment)
{
	return segment->working_width > SEVERAL_THREADS;
}

bool critical_path_is_parallel(const struct critical_path *path)
{
	array_each (segment, &path->segments)
		if (segment_is_parallel(segment))
			return true;
	return false;
}

void critical_path_free(struct critical_path *path)
{
	array_free(&path->segments);
	free(path->storage_path);
	free(path->fs_type);
}
