/* A run's totals under the daemon's names, for a Pushgateway or node_exporter's text files. */
#include "formats/exporter.h"
#include "formats/metrics.h"

#define NUMBER(key) json_number_at(fingerprint, key)

static const struct metric wall_metric = {"wall_seconds", "The run time.", 1};
static const struct metric peak_metric = {"peak_memory_bytes",
					  "The most memory at one time, without mapped files.", 1};
static const struct metric budget_metric = {
	"budget_ratio", "The share of the working threads' time in each part.", 1};
static const struct metric calls_metric = {"calls_total", "Calls on files.", 1};

static void add_totals(json_t *set, json_t *labels, const json_t *fingerprint)
{
	const double values[JOB_METERS] = {
		[METER_CPU_NS] = 1e9 * legacy_cpu_s(fingerprint),
		[METER_CPU_WAIT_NS] = 1e9 * NUMBER("cpu.run_queue_wait_s"),
		[METER_STORAGE_READ_BYTES] = NUMBER("block_io.read_bytes"),
		[METER_STORAGE_WRITE_BYTES] = NUMBER("block_io.write_bytes"),
		[METER_SENT_BYTES] = NUMBER("network.sent_bytes"),
		[METER_RECEIVED_BYTES] = NUMBER("network.received_bytes"),
	};

	for (int meter = 0; meter <= METER_RECEIVED_BYTES; meter++)
		metrics_add(set, "job", &job_metrics[meter], labels, values[meter], 0);
	metrics_add(set, "job", &wall_metric, labels, NUMBER("wall_s"), 0);
	metrics_add(set, "job", &peak_metric, labels, NUMBER("memory.peak_bytes"), 0);
	for (int part = 0; part < PART_COUNT; part++) {
		AUTO_JSON json_t *own = json_copy(labels);

		json_object_set_new(own, "part", json_string(part_names[part]));
		metrics_add(set, "job", &budget_metric, own,
			    json_number_at(json_at(fingerprint, "budget"), part_names[part]), 0);
	}
}

static void add_mount(json_t *set, json_t *labels, const json_t *system)
{
	AUTO_JSON json_t *own = json_copy(labels);

	json_object_set(own, "mount", json_at(system, "path"));
	json_object_set(own, "fs_type", json_at(system, "fs_type"));
	metrics_add(set, "job_mount", &mount_metrics[MOUNT_READ_BYTES], own,
		    json_number_at(system, "read_bytes"), 0);
	metrics_add(set, "job_mount", &mount_metrics[MOUNT_WRITE_BYTES], own,
		    json_number_at(system, "write_bytes"), 0);
	metrics_add(set, "job_mount", &mount_metrics[MOUNT_NS], own,
		    1e9 * json_number_at(system, "time_s"), 0);
	metrics_add(set, "job_mount", &calls_metric, own, json_number_at(system, "calls"), 0);
}

static bool prometheus_write(struct outline *outline, bool with_calls, FILE *stream,
			     struct error *error)
{
	const json_t *fingerprint = outline->fingerprint;
	AUTO_JSON json_t *set = json_object();
	AUTO_JSON json_t *labels = json_pack(
		"{s:O?, s:O?, s:O?}", "user", json_at(fingerprint, "job.user"), "job_id",
		json_at(fingerprint, "job.id"), "program", json_at(fingerprint, "program"));
	json_t *system;
	size_t index;

	if (with_calls) {
		error_set(error, "cannot export calls as metrics");
		return error_remedy(error, "Leave out --calls, or use --format otlp.");
	}
	add_totals(set, labels, fingerprint);
	json_array_foreach (json_at(fingerprint, "files.file_systems"), index, system)
		add_mount(set, labels, system);
	metrics_write_prometheus(set, stream);
	return true;
}

const struct exporter prometheus_exporter = {.name = "prometheus", .write = prometheus_write};
