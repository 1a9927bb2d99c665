#include "analysis/sections/devices.h"

#include "base/text.h"

/* How far the CPU time that the counters cover may differ from the application's. */
#define MOST_FOREIGN_SHARE 0.02
#define LEAST_FOLLOWED_SHARE 0.95
#define FOLLOWING_SLACK_S 0.02
/* The node's busy time comes in ticks of 10 ms, so a shorter one is too coarse to divide by. */
#define LEAST_DIVIDED_S 0.5
/* A GPU driver averages utilization over up to this long, and is read only a few times in it. */
#define LEAST_GPU_S 1.0

static bool has_engine_container(const struct profile *profile)
{
	array_each (container, &profile->containers)
		if (container->engine_id)
			return true;
	return false;
}

/* All children of the command inherit the counters, but a change of privilege drops them. */
static const char *why_counters_mislead(const struct profile *profile, double cpu_s,
					double runtime_cpu_s)
{
	double followed_s =
		fmax(profile_reading(profile, "counters", "cycles", "followed_s"),
		     profile_reading(profile, "counters", "instructions", "followed_s"));

	if (has_engine_container(profile))
		return "hardware counters do not follow a job into a Docker container";
	if (followed_s < LEAST_FOLLOWED_SHARE * cpu_s - FOLLOWING_SLACK_S)
		return "hardware counters missed part of the job, as happens after a setuid "
		       "program";
	if (runtime_cpu_s > MOST_FOREIGN_SHARE * cpu_s)
		return "hardware counters include the container runtime, which used over 2% of "
		       "this run's CPU time";
	return NULL;
}

/* Lowers the counted share to this event's. */
static double event_count(const struct profile *profile, const char *event,
			  struct fingerprint_counters *counters)
{
	counters->counted_share =
		fmin(counters->counted_share,
		     profile_reading(profile, "counters", event, "counted_share"));
	return profile_reading(profile, "counters", event, "count");
}

static void describe_counters(const struct profile *profile, double cpu_s, double runtime_cpu_s,
			      struct fingerprint *out)
{
	const char *absence = profile_absence(profile, "counters")
				      ?: why_counters_mislead(profile, cpu_s, runtime_cpu_s);
	struct fingerprint_counters *counters = &out->counters;

	if (!absence) {
		counters->cycles = event_count(profile, "cycles", counters);
		counters->instructions = event_count(profile, "instructions", counters);
		counters->cache_references = event_count(profile, "cache_references", counters);
		counters->cache_misses = event_count(profile, "cache_misses", counters);
		counters->branch_misses = event_count(profile, "branch_misses", counters);
	}
	fingerprint_explain(out, counters, absence ?: "the processor did not count this event");
}

/* The node's energy, idle power included, is divided in proportion to CPU time. */
static void describe_energy(const struct profile *profile, double cpu_s, struct fingerprint *out)
{
	double package = profile_reading(profile, "energy", "", "package_j");
	double dram = profile_reading(profile, "energy", "", "dram_j");
	double node_s = profile_reading(profile, "energy", "", "node_busy_s");

	out->energy.node_package_j = package;
	out->energy.node_dram_j = dram;
	if (package >= 0 && node_s < LEAST_DIVIDED_S)
		fingerprint_explain(
			out, energy.job_estimate_j,
			"the node was busy too briefly to divide its energy by CPU time");
	else if (node_s > 0)
		out->energy.job_estimate_j = (package + fmax(dram, 0)) * fmin(cpu_s / node_s, 1);
	fingerprint_explain(out, energy,
			    profile_absence(profile, "energy") ?: "RAPL did not report it");
}

/* Readings are sorted, so those of one device are together. */
static bool is_first_of_device(const struct profile *profile, const struct profile_reading *reading,
			       const char *source)
{
	return !strcmp(reading->source, source) &&
	       (reading == profile->readings.items || strcmp(reading[-1].source, source) != 0 ||
		strcmp(reading[-1].device, reading->device) != 0);
}

static void add_gpu(const struct profile *profile, const char *name,
		    struct fingerprint_gpu_device_list *rows)
{
	struct fingerprint_gpu_device *row = schema_append(fingerprint_gpu_device, rows);
	double held_s = profile_reading(profile, "gpu", name, "held_s");
	double sampled_s = held_s >= LEAST_GPU_S ? held_s : NAN;

	text_set(&row->name, name);
	row->held_s = held_s;
	row->busy_share = profile_reading(profile, "gpu", name, "busy_s") / sampled_s;
	row->job_busy_share = profile_reading(profile, "gpu", name, "job_busy_s") / sampled_s;
	row->peak_memory_bytes = profile_reading(profile, "gpu", name, "peak_memory_bytes");
	row->energy_j = profile_reading(profile, "gpu", name, "energy_j");
	row->shared = flag_of(profile_reading(profile, "gpu", name, "shared") > 0);
}

static const char *why_gpu_figure_is_null(const struct profile *profile)
{
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "gpu") &&
		    profile_reading(profile, "gpu", reading->device, "held_s") < LEAST_GPU_S &&
		    profile_reading(profile, "gpu", reading->device, "busy_s") >= 0)
			return "the job held a GPU too briefly for the driver to sample its use";
	return "the driver does not report it: a MIG instance has no utilization or energy of its "
	       "own, and MPS hides its clients' utilization";
}

static void describe_gpus(const struct profile *profile, double wall_s, double gpu_share,
			  struct fingerprint *out)
{
	struct fingerprint_gpu_device_list *devices = &out->gpu.devices;
	const char *absence = profile_absence(profile, "gpu");

	array_each (reading, &profile->readings)
		if (!absence && is_first_of_device(profile, reading, "gpu"))
			add_gpu(profile, reading->device, devices);
	if (!absence && !devices->count && gpu_share > 0)
		absence = "the job called a GPU driver, but the driver never listed its processes";
	if (!absence && !devices->count && !has_probes(profile) && wall_s < LEAST_GPU_S)
		absence = "without the probes, a job this short may have used a GPU between two "
			  "readings";
	if (!absence)
		schema_start_list(devices);
	fingerprint_explain_rows(out, gpu.devices, why_gpu_figure_is_null(profile));
	fingerprint_explain(out, gpu, absence);
}

static void add_rdma_port(const struct profile *profile, const char *name,
			  struct fingerprint_rdma_port_list *rows)
{
	struct fingerprint_rdma_port *row = schema_append(fingerprint_rdma_port, rows);

	text_set(&row->port, name);
	row->sent_bytes = profile_reading(profile, "rdma", name, "sent_bytes");
	row->received_bytes = profile_reading(profile, "rdma", name, "received_bytes");
	row->sent_packets = profile_reading(profile, "rdma", name, "sent_packets");
	row->received_packets = profile_reading(profile, "rdma", name, "received_packets");
}

static void describe_rdma(const struct profile *profile, struct fingerprint *out)
{
	const char *absence = profile_absence(profile, "rdma");

	fingerprint_explain(out, rdma, absence);
	if (absence)
		return;
	text_set(&out->rdma.scope, "node");
	schema_start_list(&out->rdma.ports);
	array_each (reading, &profile->readings)
		if (is_first_of_device(profile, reading, "rdma"))
			add_rdma_port(profile, reading->device, &out->rdma.ports);
	fingerprint_explain_rows(
		out, rdma.ports,
		"a port lacks this counter, or the counter was reset or saturated");
}

void describe_devices(const struct profile *profile, struct run_times times, double cpu_s,
		      double gpu_share, struct fingerprint *out)
{
	describe_counters(profile, cpu_s, times.runtime_cpu_s, out);
	describe_energy(profile, cpu_s, out);
	describe_gpus(profile, times.wall_s, gpu_share, out);
	describe_rdma(profile, out);
}
