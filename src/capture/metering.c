#include "capture/metering.h"

#include <math.h>

static void add_use(const struct buffered_usage *entry, void *context)
{
	struct metering *metering = context;
	struct mount_meters *mount = metering->meters.mounts, *last = mount + METERED_MOUNTS - 1;
	uint32_t device = views_stored_device(&metering->job->files.views, entry->key.name);
	const struct usage *usage = &entry->usage;

	if (!device)
		return;
	while (mount < last && mount->device && mount->device != device)
		mount++;
	mount->device = mount < last ? device : 0;
	for (int direction = 0; direction < DIRECTIONS; direction++) {
		mount->values[MOUNT_READ_BYTES + direction] +=
			usage->moved[direction].with[PATTERN_ANY].bytes;
		mount->values[MOUNT_READ_CALLS + direction] += usage_calls(usage, direction);
	}
	mount->values[MOUNT_METADATA_CALLS] += usage_calls_from(usage, DIRECTIONS);
	mount->values[MOUNT_NS] += usage_ns_from(usage, OPERATION_READ) + usage->fault_ns;
}

void metering_start(struct metering *metering, struct job *job)
{
	metering->job = job;
	job->files.usage_buffer.notice = add_use;
	job->files.usage_buffer.context = metering;
}

static void set(struct meters *meters, enum job_meter meter, double value)
{
	meters->known |= (uint64_t)!isnan(value) << meter;
	meters->values[meter] = fmax(value, 0);
}

void metering_publish(struct metering *metering, const struct batch_job *batch,
		      struct record_source *source)
{
	struct meters *meters = &metering->meters;
	const struct job *job = metering->job;
	struct recording_losses lost = source_losses(source);
	bool sees_sockets =
		!source_absence(source, HOOK_CALLS) || !source_absence(source, HOOK_SOCKET_LENGTHS);
	double sent = sees_sockets ? (double)job->totals[COUNTER_OTHER_SENT_BYTES] : NAN;
	double received = sees_sockets ? (double)job->totals[COUNTER_OTHER_RECEIVED_BYTES] : NAN;

	for (int transport = 0; transport < TRANSPORT_CROSS_MEMORY; transport++) {
		sent += job->totals[TRAFFIC_COUNTER(transport, TRAFFIC_SENT_BYTES)];
		received += job->totals[TRAFFIC_COUNTER(transport, TRAFFIC_RECEIVED_BYTES)];
	}
	snprintf(meters->job_id, sizeof(meters->job_id), "%s", batch->job_id ?: "");
	set(meters, METER_CPU_NS, job->totals[COUNTER_CPU_NS]);
	set(meters, METER_CPU_WAIT_NS, job->runnable_ns);
	set(meters, METER_STORAGE_READ_BYTES, job->totals[COUNTER_STORAGE_READ_BYTES]);
	set(meters, METER_STORAGE_WRITE_BYTES, job->totals[COUNTER_STORAGE_WRITE_BYTES]);
	set(meters, METER_SENT_BYTES, sent);
	set(meters, METER_RECEIVED_BYTES, received);
	set(meters, METER_DROPPED, lost.threads + lost.events + lost.samples + lost.file_records);
	set(meters, METER_MEMORY_BYTES, job->footprint.held.least);
	set(meters, METER_THREADS, job->threads.count);
	set(meters, METER_REQUESTED_CPUS, batch->cpus);
	set(meters, METER_REQUESTED_BYTES, batch->memory_bytes);
	source_publish(source, meters);
}
