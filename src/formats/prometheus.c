/* A run's totals under the daemon's metric names, for a Pushgateway or node_exporter. */
#include "formats/exporter.h"
#include "formats/metrics.h"

/* Every series has these labels. */
#define JOB_LABELS                                                                                 \
	"user", fingerprint->job.user, "job_id", fingerprint->job.id, "program",                   \
		fingerprint->program

static const struct metric wall_metric = {"wall_seconds", "The run time.", 1};
static const struct metric peak_metric = {"peak_memory_bytes", "Peak memory, without mapped files.",
					  1};
static const struct metric budget_metric = {
	"budget_ratio", "The share of the working threads' time in each part.", 1};
static const struct metric calls_metric = {"calls_total", "Calls on files.", 1};

static void add_totals(struct metric_set *set, const struct fingerprint *fingerprint)
{
	const char *const *labels = METRIC_LABELS(JOB_LABELS);
	const double values[JOB_METERS] = {
		[METER_CPU_NS] = 1e9 * fingerprint_cpu_s(fingerprint),
		[METER_CPU_WAIT_NS] = 1e9 * fingerprint->cpu.run_queue_wait_s,
		[METER_STORAGE_READ_BYTES] = fingerprint->block_io.read_bytes,
		[METER_STORAGE_WRITE_BYTES] = fingerprint->block_io.write_bytes,
		[METER_SENT_BYTES] = fingerprint->network.sent_bytes,
		[METER_RECEIVED_BYTES] = fingerprint->network.received_bytes,
	};

	for (int meter = 0; meter <= METER_RECEIVED_BYTES; meter++)
		metrics_add(set, "job", &job_metrics[meter], labels, values[meter], 0);
	metrics_add(set, "job", &wall_metric, labels, fingerprint->wall_s, 0);
	metrics_add(set, "job", &peak_metric, labels, fingerprint->memory.peak_bytes, 0);
	for (int part = 0; part < PART_COUNT; part++)
		metrics_add(set, "job", &budget_metric,
			    METRIC_LABELS(JOB_LABELS, "part", part_names[part]),
			    fingerprint->budget[part], 0);
}

static void add_mount(struct metric_set *set, const struct fingerprint *fingerprint,
		      const struct fingerprint_file_system *system)
{
	const char *const *labels =
		METRIC_LABELS(JOB_LABELS, "mount", system->path, "fs_type", system->fs_type);

	metrics_add(set, "job_mount", &mount_metrics[MOUNT_READ_BYTES], labels, system->read_bytes,
		    0);
	metrics_add(set, "job_mount", &mount_metrics[MOUNT_WRITE_BYTES], labels,
		    system->write_bytes, 0);
	metrics_add(set, "job_mount", &mount_metrics[MOUNT_NS], labels, 1e9 * system->time_s, 0);
	metrics_add(set, "job_mount", &calls_metric, labels, system->calls, 0);
}

static bool prometheus_write(struct span_tree *tree, bool with_calls, FILE *stream,
			     struct error *error)
{
	const struct fingerprint *fingerprint = tree->fingerprint;
	CLEANUP(metrics_free) struct metric_set set = {0};

	if (with_calls) {
		error_set(error, "cannot export calls as metrics");
		return error_remedy(error, "Leave out --calls, or use --format otlp.");
	}
	add_totals(&set, fingerprint);
	array_each (system, &fingerprint->files.file_systems)
		add_mount(&set, fingerprint, system);
	metrics_write_prometheus(&set, stream);
	return true;
}

const struct exporter prometheus_exporter = {.name = "prometheus", .write = prometheus_write};
