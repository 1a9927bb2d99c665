#include "formats/metrics.h"

#include <string.h>

#define COUNTER_SUFFIX "_total"
#define CUMULATIVE 2

const struct metric job_metrics[JOB_METERS] = {
	[METER_CPU_NS] = {"cpu_seconds_total", "CPU time.", 1e-9},
	[METER_CPU_WAIT_NS] = {"cpu_wait_seconds_total",
			       "Time that threads were ready to run, with no CPU free.", 1e-9},
	[METER_STORAGE_READ_BYTES] = {"storage_read_bytes_total",
				      "Bytes fetched from block devices.", 1},
	[METER_STORAGE_WRITE_BYTES] = {"storage_written_bytes_total",
				       "Bytes sent to block devices, or due to be.", 1},
	[METER_SENT_BYTES] = {"sent_bytes_total", "Bytes sent through sockets.", 1},
	[METER_RECEIVED_BYTES] = {"received_bytes_total", "Bytes received through sockets.", 1},
	[METER_DROPPED] = {"dropped_records_total", "Records that were lost to overload.", 1},
	[METER_MEMORY_BYTES] = {"memory_bytes", "Resident memory, without mapped files.", 1},
	[METER_THREADS] = {"threads", "Living threads.", 1},
	[METER_REQUESTED_CPUS] = {"requested_cpus", "CPUs that the scheduler gave it on this node.",
				  1},
	[METER_REQUESTED_BYTES] = {"requested_memory_bytes",
				   "Memory that the scheduler gave it on this node.", 1},
};

const struct metric mount_metrics[MOUNT_METERS] = {
	[MOUNT_READ_BYTES] = {"read_bytes_total", "Bytes read from files.", 1},
	[MOUNT_WRITE_BYTES] = {"written_bytes_total", "Bytes written to files.", 1},
	[MOUNT_READ_CALLS] = {"reads_total", "Calls that read a file.", 1},
	[MOUNT_WRITE_CALLS] = {"writes_total", "Calls that wrote a file.", 1},
	[MOUNT_METADATA_CALLS] = {"metadata_calls_total",
				  "Opens and other calls that move no data.", 1},
	[MOUNT_NS] = {"io_seconds_total", "Time of all threads in calls and faults on files.",
		      1e-9},
};

static size_t length_without_suffix(const char *name)
{
	const char *last = strrchr(name, '_');

	return !strcmp(last, COUNTER_SUFFIX) ? (size_t)(last - name) : strlen(name);
}

static bool is_counter(const char *name)
{
	return name[length_without_suffix(name)];
}

void metrics_add(json_t *set, const char *prefix, const struct metric *metric, json_t *labels,
		 double value, int64_t since_unix_ns)
{
	AUTO_FREE char *name = alloc_printf("whorl_%s_%s", prefix, metric->name);

	if (!isfinite(value))
		return;
	if (!json_object_get(set, name))
		json_object_set_new(set, name,
				    json_pack("{s:s, s:[]}", "help", metric->help, "points"));
	json_array_append_new(json_at(json_object_get(set, name), "points"),
			      json_pack("{s:O, s:f, s:I}", "labels", labels, "value",
					value * metric->scale, "since", (json_int_t)since_unix_ns));
}

void metrics_add_rows(json_t *set, const char *prefix, const struct metric_row *rows, size_t count,
		      json_t *labels)
{
	for (size_t i = 0; i < count; i++)
		metrics_add(set, prefix, &rows[i].metric, labels, rows[i].value, 0);
}

static void put_labels(json_t *labels, FILE *stream)
{
	const char *name, *separator = "{";
	json_t *value;

	json_object_foreach (labels, name, value) {
		fprintf(stream, "%s%s=\"", separator, name);
		for (const char *c = json_string_value(value) ?: ""; *c; c++) {
			if (strchr("\\\"\n", *c))
				fputc('\\', stream);
			fputc(*c == '\n' ? 'n' : *c, stream);
		}
		separator = "\",";
	}
	fputs(json_object_size(labels) ? "\"}" : "", stream);
}

void metrics_write_prometheus(json_t *set, FILE *stream)
{
	json_t *family, *point;
	const char *name;
	size_t index;

	json_object_foreach (set, name, family) {
		fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, json_text_at(family, "help"),
			name, is_counter(name) ? "counter" : "gauge");
		json_array_foreach (json_at(family, "points"), index, point) {
			fputs(name, stream);
			put_labels(json_at(point, "labels"), stream);
			fprintf(stream, " %.15g\n", json_number_at(point, "value"));
		}
	}
}

/* NULL for none: OTLP's JSON leaves an empty list out. */
static json_t *attributes_of(json_t *labels)
{
	json_t *list = json_object_size(labels) ? json_array() : NULL, *value;
	const char *name;

	json_object_foreach (labels, name, value)
		json_array_append_new(list, json_pack("{s:s, s:{s:o}}", "key", name, "value",
						      "stringValue",
						      json_text(json_string_value(value) ?: "")));
	return list;
}

static json_t *otlp_metric(const char *name, const json_t *family, int64_t now_unix_ns)
{
	json_t *points = json_array(), *point;
	size_t index;

	json_array_foreach (json_at(family, "points"), index, point)
		json_array_append_new(
			points,
			json_pack("{s:o*, s:o, s:o, s:O}", "attributes",
				  attributes_of(json_at(point, "labels")), "startTimeUnixNano",
				  json_sprintf("%lld", json_integer_value(json_at(point, "since"))),
				  "timeUnixNano", json_sprintf("%lld", (long long)now_unix_ns),
				  "asDouble", json_at(point, "value")));
	return json_pack("{s:s%, s:O, s:o}", "name", name, length_without_suffix(name),
			 "description", json_at(family, "help"), is_counter(name) ? "sum" : "gauge",
			 is_counter(name) ? json_pack("{s:o, s:i, s:b}", "dataPoints", points,
						      "aggregationTemporality", CUMULATIVE,
						      "isMonotonic", true)
					  : json_pack("{s:o}", "dataPoints", points));
}

json_t *metrics_as_otlp(json_t *set, json_t *resource, int64_t now_unix_ns)
{
	json_t *list = json_array(), *family;
	const char *name;

	json_object_foreach (set, name, family)
		json_array_append_new(list, otlp_metric(name, family, now_unix_ns));
	return json_pack("{s:[{s:{s:o*}, s:[{s:{s:s, s:s}, s:o}]}]}", "resourceMetrics", "resource",
			 "attributes", attributes_of(resource), "scopeMetrics", "scope", "name",
			 "whorl", "version", WHORL_VERSION, "metrics", list);
}
