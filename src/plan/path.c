#include "plan/path.h"

#include "base/text.h"
#include "model/file_systems.h"

#define NUMBER(key) json_number_at(fingerprint, key)
/* Launchers exchange less than this over sockets. */
#define LEAST_NETWORK_BYTES (1 << 20)
#define NOTABLE_SHARE 0.02
#define SEVERAL_THREADS 1.5
#define ALWAYS_BUSY 0.8

/* How parts of the budget divide. These are known only for the whole run. */
struct splits {
	double vector;	 /* of compute */
	double asleep;	 /* of unknown: off a CPU */
	double cached;	 /* of io: on a CPU */
	double copying;	 /* of communication without MPI: on a CPU */
	double transfer; /* of the rest of it: not waiting for a slower rank */
	double own_wait; /* of cpu_wait: due to the job's own limits */
	bool is_remote;
};

static double as_share(double value, double otherwise)
{
	return isnan(value) ? otherwise : fmin(fmax(value, 0), 1);
}

static double part_of(const json_t *row, enum part part)
{
	return fmax(json_number_at(json_at(row, "budget"), part_names[part]), 0);
}

/* In a pipeline that always has a stage at work, the others wait for that one, not for a link. */
static double transfer_share(const json_t *fingerprint, const struct path *path)
{
	if (path->has_mpi)
		return as_share(
			(1 - NUMBER("mpi.communication_efficiency")) / NUMBER("mpi.time_share"), 1);
	return NUMBER("budget_s") > SEVERAL_THREADS * path->wall_s && path->cores_busy > ALWAYS_BUSY
		       ? 0
		       : 1;
}

static struct splits find_splits(const json_t *fingerprint, const struct path *path)
{
	double budget_s = NUMBER("budget_s"), io = part_of(fingerprint, PART_IO);
	double communication = part_of(fingerprint, PART_COMMUNICATION);
	/* Too short a run for samples has its CPU time in `unknown`, and so not in file calls. */
	double system = part_of(fingerprint, PART_SYSTEM) + part_of(fingerprint, PART_UNKNOWN);
	/* CPU time beyond the program's own code, as a share of the budget. */
	double spare = legacy_cpu_s(fingerprint) / budget_s - system -
		       part_of(fingerprint, PART_COMPUTE) - part_of(fingerprint, PART_MEMORY);
	double spinning =
		part_of(fingerprint, PART_SYNCHRONIZATION) + part_of(fingerprint, PART_GPU);
	/* The kernel divides user from system time by coarse ticks, and the sum is exact. */
	double cached = as_share(
		fmax(NUMBER("cpu.system_s") / budget_s - system, spare - spinning - communication) /
			io,
		0);
	bool was_throttled = NUMBER("cpu.throttled_period_share") > NOTABLE_SHARE;

	return (struct splits){
		.vector = as_share(NUMBER("cpu.vector_share"), 0),
		.asleep = as_share(-spare / part_of(fingerprint, PART_UNKNOWN), 0),
		.cached = cached,
		.copying = path->has_mpi ? 0 : as_share((spare - cached * io) / communication, 0),
		.transfer = transfer_share(fingerprint, path),
		.own_wait = was_throttled ? 1
					  : as_share(NUMBER("cpu.self_queued_s") /
							     NUMBER("cpu.run_queue_wait_s"),
						     0),
		.is_remote = path->nodes > 1 || NUMBER("mpi.world_size") > NUMBER("mpi.ranks") ||
			     path->sent_bytes > LEAST_NETWORK_BYTES ||
			     isnan(NUMBER("network.tcp.sent_bytes")),
	};
}

/* Waiting for another thread lasts as long as that thread's work, so it is counted as such. */
static void divide(const struct path *path, struct stretch *stretch, const json_t *row,
		   const struct splits *splits)
{
	double *legs = stretch->seconds, communication = part_of(row, PART_COMMUNICATION);
	double asleep = part_of(row, PART_UNKNOWN) * splits->asleep, work = 0;
	double compute = part_of(row, PART_COMPUTE) + part_of(row, PART_UNKNOWN) - asleep;

	/* MPI mostly sleeps while it starts and ends. */
	if (path->has_mpi &&
	    text_is_in(json_text_at(row, "name"), NAME_LIST("start-up", "finish"))) {
		legs[LEG_IDLE] = communication;
		communication = 0;
	}
	legs[LEG_SCALAR] = compute * (1 - splits->vector);
	legs[LEG_VECTOR] = compute * splits->vector;
	legs[LEG_MEMORY] = part_of(row, PART_MEMORY);
	legs[LEG_SYSTEM] = part_of(row, PART_SYSTEM);
	legs[LEG_CACHED_IO] = part_of(row, PART_IO) * splits->cached;
	legs[LEG_STORAGE] = part_of(row, PART_IO) * (1 - splits->cached);
	legs[LEG_GPU] = part_of(row, PART_GPU);
	for (int leg = 0; leg <= LEG_GPU; leg++)
		work += legs[leg];

	legs[LEG_LOCAL_MESSAGES] = communication * splits->copying;
	communication -= legs[LEG_LOCAL_MESSAGES];
	work += legs[LEG_LOCAL_MESSAGES];

	double waits = part_of(row, PART_SYNCHRONIZATION) + communication * (1 - splits->transfer);

	for (int leg = 0; work && leg <= LEG_GPU; leg++)
		legs[leg] *= 1 + waits / work;
	legs[LEG_SCALAR] += work ? 0 : waits;
	legs[splits->is_remote ? LEG_NETWORK : LEG_LOCAL_MESSAGES] +=
		communication * splits->transfer;
	legs[LEG_IDLE] += part_of(row, PART_IDLE) + asleep;
	/* The rest of cpu_wait follows from the width of the work, on whatever machine. */
	legs[LEG_NEIGHBOURS] = part_of(row, PART_CPU_WAIT) * (work ? 1 - splits->own_wait : 1);
}

static double budget_sum(const json_t *row)
{
	double sum = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum += part_of(row, part);
	return sum;
}

/* With only a CPU time: under one core's worth, the rest is waiting that nothing explains. */
static void divide_by_cpu_time(struct stretch *stretch, double cores_busy, double vector)
{
	double running = as_share(cores_busy, 1);

	stretch->seconds[LEG_SCALAR] = running * (1 - vector);
	stretch->seconds[LEG_VECTOR] = running * vector;
	stretch->seconds[LEG_IDLE] = 1 - running;
}

static void add_stretch(struct path *path, const json_t *row, double length_s, double cores_busy,
			double working_set_bytes, const struct splits *splits)
{
	struct stretch *stretch =
		array_push(&path->stretches, {.working_set_bytes = working_set_bytes});
	bool is_divided = path->is_divided && budget_sum(row) > 0;
	double running = 0;

	if (is_divided)
		divide(path, stretch, row, splits);
	else
		divide_by_cpu_time(stretch, cores_busy, splits->vector);
	for (int leg = 0; leg < LEG_COUNT; leg++) {
		/* A budget that a person wrote need not add up. */
		stretch->seconds[leg] /= is_divided ? budget_sum(row) : 1;
		running += leg < CPU_LEGS || (leg == LEG_NETWORK && path->has_mpi)
				   ? stretch->seconds[leg]
				   : 0;
		stretch->seconds[leg] *= length_s;
	}
	stretch->width = fmax(running ? either(cores_busy / running, path->processes) : 1, 1);

	double messages =
		(stretch->seconds[LEG_LOCAL_MESSAGES] + stretch->seconds[LEG_NETWORK]) / length_s;
	double working = json_number_at(row, "cores_working") / (running - messages);

	stretch->working_width = path->spins && working > 0 ? fmax(fmin(working, stretch->width), 1)
							    : stretch->width;
	for (int leg = 0; leg < LEG_COUNT; leg++)
		path->seconds[leg] += stretch->seconds[leg];
}

static void add_unseen(struct path *path, double length_s)
{
	array_push(&path->stretches, {.seconds[LEG_UNSEEN] = length_s,
				      .width = 1,
				      .working_width = 1,
				      .working_set_bytes = NAN});
	path->seconds[LEG_UNSEEN] += length_s;
}

static void add_stretches(struct path *path, const json_t *fingerprint)
{
	struct splits splits = find_splits(fingerprint, path);
	double seen_s = legacy_seen_s(fingerprint);
	double left_s = seen_s, working_set_bytes = NUMBER("memory.working_set_bytes");
	json_t *phase;
	size_t index;

	json_array_foreach (json_at(fingerprint, "phases"), index, phase) {
		double length_s = json_number_at(phase, "end_s") - json_number_at(phase, "start_s");

		if (seen_s < path->wall_s)
			length_s = fmin(length_s, left_s);

		if (!(length_s > 0) || !path->is_divided)
			continue;
		add_stretch(path, phase, length_s, json_number_at(phase, "cores_busy"),
			    json_number_at(phase, "working_set_bytes"), &splits);
		left_s -= length_s;
	}
	if (!path->stretches.count)
		add_stretch(path, fingerprint, left_s, path->cores_busy, working_set_bytes,
			    &splits);
	else if (left_s > 0)
		add_stretch(path, NULL, left_s, 1, NAN, &(struct splits){0});
	if (seen_s < path->wall_s)
		add_unseen(path, path->wall_s - seen_s);
}

static double widest_vectors(const json_t *fingerprint)
{
	double widest = NAN;
	const char *bits;
	json_t *share;

	json_object_foreach (json_at(fingerprint, "cpu.vector_share_by_bits"), bits, share)
		if (json_number_value(share) > NUMBER("cpu.vector_share") / 4)
			widest = fmax(widest, strtod(bits, NULL) ?: INFINITY);
	return widest;
}

/* What the page cache served or merged made no request of its own. */
static void find_storage(struct path *path, const json_t *fingerprint)
{
	const json_t *costliest = json_array_get(json_at(fingerprint, "files.top"), 0);
	double scattered = 1 - as_share(NUMBER("io.sequential_share"), 1);
	double missed_calls =
		NUMBER("io.read_calls") * (1 - as_share(NUMBER("io.cache_hit_share"), 0));
	double *traffic = path->traffic;

	traffic[STORAGE_READ] = either(NUMBER("block_io.read_bytes"), NUMBER("io.read_bytes"));
	traffic[STORAGE_WRITE] = either(NUMBER("block_io.write_bytes"), NUMBER("io.write_bytes"));
	traffic[STORAGE_CACHED_WRITE] = NUMBER("io.write_bytes");
	traffic[STORAGE_SMALL_REQUESTS] = scattered * missed_calls;
	traffic[STORAGE_METADATA] = NUMBER("io.opens") + NUMBER("io.metadata_calls");
	traffic[STORAGE_SYNC] = NUMBER("io.syncs");
	path->fs_type = alloc_string(json_text_at(costliest, "fs_type"));
	path->is_in_memory = file_system_is_memory(path->fs_type);
	path->device_calls = (missed_calls + NUMBER("io.write_calls")) / path->nodes;
	/* From tmpfs nothing reaches a device, but another file system would have to store it. */
	if (path->is_in_memory)
		traffic[STORAGE_WRITE] = fmax(traffic[STORAGE_WRITE], NUMBER("io.write_bytes"));
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		traffic[i] /= path->nodes;
	path->storage_path = alloc_string(json_text_at(costliest, "host_path")
						  ?: json_text_at(costliest, "path"));
}

void path_init(struct path *path, const json_t *fingerprint)
{
	double named = json_array_size(json_at(fingerprint, "nodes"));
	/* A recording's figures are of the nodes that it has. */
	double recorded = json_at(fingerprint, "job.recorded") ? fmax(named, 1) : NAN;
	double nodes = fmax(either(recorded, either(NUMBER("job.nodes"), named)), 1);
	double wall_s = NUMBER("wall_s");
	double cpu_s = legacy_cpu_s(fingerprint);
	double cores_busy = either(NUMBER("cpu.cores_busy"), wall_s ? cpu_s / wall_s : NAN);

	*path = (struct path){
		.wall_s = wall_s,
		.nodes = nodes,
		.processes = fmax(either(NUMBER("mpi.ranks"), NUMBER("job.tasks")) / nodes, 1),
		.cores_busy = either(cores_busy, NUMBER("request.cpus")) / nodes,
		.has_cpu_time = !isnan(cores_busy),
		.allowed_cores = NUMBER("allocation.cores") / either(recorded, 1),
		.allowed_cpus = NUMBER("allocation.cpus") / either(recorded, 1),
		.quota_cores = NUMBER("allocation.quota_cores") / either(recorded, 1),
		.vector_bits = widest_vectors(fingerprint),
		.sent_bytes = fmax(NUMBER("network.tcp.sent_bytes"),
				   either(NUMBER("network.tcp.received_bytes"),
					  NUMBER("network.sent_bytes"))) /
			      nodes,
		.messages = NUMBER("network.tcp.messages") / nodes,
		.is_divided = budget_sum(fingerprint) > 2 * part_of(fingerprint, PART_UNKNOWN),
		.has_mpi = NUMBER("mpi.ranks") > 0,
		.spins = NUMBER("mpi.ranks") > 1 ||
			 part_of(fingerprint, PART_SYNCHRONIZATION) > NOTABLE_SHARE,
	};
	find_storage(path, fingerprint);
	add_stretches(path, fingerprint);
}

bool stretch_is_parallel(const struct stretch *stretch)
{
	return stretch->working_width > SEVERAL_THREADS;
}

bool path_is_parallel(const struct path *path)
{
	array_each (stretch, &path->stretches)
		if (stretch_is_parallel(stretch))
			return true;
	return false;
}

void path_free(struct path *path)
{
	array_free(&path->stretches);
	free(path->storage_path);
	free(path->fs_type);
}
