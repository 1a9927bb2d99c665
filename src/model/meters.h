/* The running totals of a job, which its recorder gives to the daemon's metrics. */
#pragma once

#include "base/usage.h"

#define JOB_ID_BYTES 32
#define METERED_MOUNTS 12

enum job_meter {
	METER_CPU_NS,
	METER_CPU_WAIT_NS,
	METER_STORAGE_READ_BYTES,
	METER_STORAGE_WRITE_BYTES,
	METER_SENT_BYTES,
	METER_RECEIVED_BYTES,
	METER_DROPPED,
	/* These are gauges, which add up over a job's recordings. */
	METER_MEMORY_BYTES,
	METER_THREADS,
	/* Each of a job's recordings reports the whole job's value of these. */
	METER_REQUESTED_CPUS,
	METER_REQUESTED_BYTES,
	JOB_METERS,
};

enum mount_meter {
	MOUNT_READ_BYTES,
	MOUNT_WRITE_BYTES,
	MOUNT_READ_CALLS,
	MOUNT_WRITE_CALLS,
	MOUNT_METADATA_CALLS,
	MOUNT_NS,
	MOUNT_METERS,
};

struct meters {
	char job_id[JOB_ID_BYTES];
	__u64 known; /* a bit for each of the values */
	__u64 values[JOB_METERS];
	/*
	 * A slot keeps its device. The last slot has device 0, and stands for all that did not fit.
	 */
	struct mount_meters {
		__u64 device;
		__u64 values[MOUNT_METERS];
	} mounts[METERED_MOUNTS];
};
