/* A job's use of NVIDIA GPUs, through the driver's management library if the node has it. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "base/error.h"

/* Covers the intervals that ended in a poll which found the job on the device. NAN is unknown. */
struct nvml_usage {
	unsigned index; /* as nvidia-smi numbers devices */
	int instance;	/* of MIG, within that device; -1 for a whole one */
	char name[96];
	double observed_s;
	double busy_s;	   /* device utilisation integrated over observed_s, whoever caused it */
	double job_busy_s; /* the same for the SM utilisation of the job's processes */
	double peak_memory_bytes; /* of the job's processes together */
	double energy_j;	  /* of the whole device; an instance has none of its own */
	bool shared;		  /* a compute process outside the job was on it too */
};

/* From the driver's data, not measured. NAN is unknown. */
struct nvml_card {
	const char *name;
	double memory_bytes;
	double flops_per_s; /* in single precision: two for each core and clock cycle */
};

/* The driver reports pids of the initial pid namespace. */
typedef bool nvml_pid_filter(pid_t pid, void *context);

struct nvml;

/* `now_s` is the monotonic clock, here and in nvml_poll. */
struct nvml *nvml_open(double now_s, struct error *error);
void nvml_poll(struct nvml *nvml, double now_s, nvml_pid_filter *in_job, void *context);
/* Indexes the devices that the job used. NULL past the last. */
const struct nvml_usage *nvml_usage(const struct nvml *nvml, size_t index);
/* Why the job may have used more than that, or NULL. */
const char *nvml_blind_spot(const struct nvml *nvml);
/* Indexes all the devices that may be used. False past the last. */
bool nvml_card(const struct nvml *nvml, size_t index, struct nvml_card *card);
void nvml_close(struct nvml *nvml);
