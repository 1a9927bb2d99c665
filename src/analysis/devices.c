/* Hardware counters, energy, GPUs and RDMA ports. */
#include <string.h>

#include "analysis/study.h"

/* How far the CPU time that counters cover may be from the application's. */
#define MOST_FOREIGN_SHARE 0.02
#define LEAST_FOLLOWED_SHARE 0.95
#define FOLLOWING_SLACK_S 0.02
/* The node's busy time comes in ticks of 10 ms. */
#define LEAST_DIVIDED_S 0.5
/* A GPU's driver averages its use over up to this long, and is read only a few times in it. */
#define LEAST_GPU_S 1.0

static bool has_engine_container(const struct profile *profile)
{
	array_each (container, &profile->containers)
		if (container->engine_id)
			return true;
	return false;
}

/* Counters are inherited by all that the command starts, and dropped at a change of privilege. */
static const char *why_counters_mislead(const struct profile *profile, const json_t *fingerprint)
{
	double own_s = legacy_cpu_s(fingerprint);
	double followed_s =
		fmax(profile_reading(profile, "counters", "cycles", "followed_s"),
		     profile_reading(profile, "counters", "instructions", "followed_s"));

	if (has_engine_container(profile))
		return "hardware counters do not follow a job into a Docker container";
	if (followed_s < LEAST_FOLLOWED_SHARE * own_s - FOLLOWING_SLACK_S)
		return "hardware counters lost part of the job, as they do at a setuid program";
	if (json_number_at(fingerprint, "runtime.cpu_s") > MOST_FOREIGN_SHARE * own_s)
		return "hardware counters cannot leave out the container runtime's part, which is "
		       "over 2% of this run";
	return NULL;
}

static void describe_counters(const struct profile *profile, json_t *fingerprint)
{
	static const char *const events[] = {"cycles", "instructions", "cache_references",
					     "cache_misses", "branch_misses"};
	const char *absence =
		profile_absence(profile, "counters") ?: why_counters_mislead(profile, fingerprint);
	double counted = NAN;

	for (size_t i = 0; i < COUNT_OF(events) && !absence; i++) {
		AUTO_FREE char *key = alloc_printf("counters.%s", events[i]);

		legacy_set(fingerprint, key,
			   json_count(profile_reading(profile, "counters", events[i], "count")));
		counted = fmin(counted,
			       profile_reading(profile, "counters", events[i], "counted_share"));
	}
	legacy_set(fingerprint, "counters.counted_share", json_figure(counted));
	legacy_explain(fingerprint, "counters", absence ?: "the processor did not count it");
}

/* The job is charged its share of the node's CPU time, idle power and all. */
static void describe_energy(const struct profile *profile, json_t *fingerprint)
{
	double package = profile_reading(profile, "energy", "", "package_j");
	double dram = profile_reading(profile, "energy", "", "dram_j");
	double cpu_s = legacy_cpu_s(fingerprint);
	double node_s = profile_reading(profile, "energy", "", "node_busy_s");

	legacy_set(fingerprint, "energy.node_package_j", json_figure(package));
	legacy_set(fingerprint, "energy.node_dram_j", json_figure(dram));
	if (package >= 0 && node_s < LEAST_DIVIDED_S)
		legacy_explain(fingerprint, "energy.job_estimate_j",
			       "the node was busy too briefly to divide its energy by CPU time");
	else if (node_s > 0)
		legacy_set(fingerprint, "energy.job_estimate_j",
			   json_figure((package + fmax(dram, 0)) * fmin(cpu_s / node_s, 1)));
	legacy_explain(fingerprint, "energy",
		       profile_absence(profile, "energy") ?: "RAPL gave no reading of it");
}

static json_t *gpu_row(const struct profile *profile, const char *name)
{
	double held_s = profile_reading(profile, "gpu", name, "held_s");
	double sampled_s = held_s >= LEAST_GPU_S ? held_s : NAN;

	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "name", json_text(name), "held_s",
		json_figure(held_s), "busy_share",
		json_share(profile_reading(profile, "gpu", name, "busy_s") / sampled_s),
		"job_busy_share",
		json_share(profile_reading(profile, "gpu", name, "job_busy_s") / sampled_s),
		"peak_memory_bytes",
		json_count(profile_reading(profile, "gpu", name, "peak_memory_bytes")), "energy_j",
		json_figure(profile_reading(profile, "gpu", name, "energy_j")), "shared",
		profile_reading(profile, "gpu", name, "shared") > 0);
}

static json_t *rdma_row(const struct profile *profile, const char *name)
{
	json_t *row = json_pack("{s:o}", "port", json_text(name));
	static const char *const metrics[] = {"sent_bytes", "received_bytes", "sent_packets",
					      "received_packets"};

	for (size_t i = 0; i < COUNT_OF(metrics); i++)
		json_object_set_new(row, metrics[i],
				    json_count(profile_reading(profile, "rdma", name, metrics[i])));
	return row;
}

/* Readings are in order, so those of one device are together. */
static json_t *row_per_device(const struct profile *profile, const char *source,
			      json_t *(*make_row)(const struct profile *profile,
						  const char *device))
{
	const char *last = NULL;

	if (profile_absence(profile, source))
		return json_null();

	json_t *rows = json_array();

	array_each (reading, &profile->readings) {
		if (strcmp(reading->source, source) != 0 ||
		    (last && !strcmp(last, reading->device)))
			continue;
		last = reading->device;
		json_array_append_new(rows, make_row(profile, last));
	}
	return rows;
}

static void set_rows(json_t *fingerprint, const char *key, json_t *rows, const char *why_null)
{
	json_t *row, *figure;
	const char *name;
	size_t index;

	json_array_foreach (rows, index, row)
		json_object_foreach (row, name, figure)
			if (json_is_null(figure))
				json_object_set_new(json_object_get(fingerprint, "unavailable"),
						    key, json_string(why_null));
	legacy_set(fingerprint, key, rows);
}

static const char *why_gpu_figure_is_null(const struct profile *profile)
{
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "gpu") &&
		    profile_reading(profile, "gpu", reading->device, "held_s") < LEAST_GPU_S &&
		    profile_reading(profile, "gpu", reading->device, "busy_s") >= 0)
			return "the job held a GPU too briefly for the driver to sample its use";
	return "the driver does not tell it: a MIG instance has no use or energy of its own, and "
	       "MPS hides its clients' use";
}

static void describe_gpus(const struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	AUTO_JSON json_t *devices = row_per_device(profile, "gpu", gpu_row);
	const char *absence = profile_absence(profile, "gpu");

	if (!absence && !json_array_size(devices) && json_number_at(fingerprint, "budget.gpu") > 0)
		absence = "the job called a GPU's driver, which at no reading listed its processes";
	if (!absence && !json_array_size(devices) && !study->has_probes &&
	    json_number_at(fingerprint, "wall_s") < LEAST_GPU_S)
		absence = "without the probes, so short a job may use a GPU between two readings";
	if (!absence)
		set_rows(fingerprint, "gpu.devices", json_incref(devices),
			 why_gpu_figure_is_null(profile));
	legacy_explain(fingerprint, "gpu", absence);
}

static void describe_rdma(const struct profile *profile, json_t *fingerprint)
{
	set_rows(fingerprint, "rdma.ports", row_per_device(profile, "rdma", rdma_row),
		 "a port has no such counter, or it was reset or full");
	if (!profile_absence(profile, "rdma"))
		legacy_set(fingerprint, "rdma.scope", json_string("node"));
	legacy_explain(fingerprint, "rdma", profile_absence(profile, "rdma"));
}

void describe_devices(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;

	describe_counters(profile, fingerprint);
	describe_energy(profile, fingerprint);
	describe_gpus(study);
	describe_rdma(profile, fingerprint);
}
