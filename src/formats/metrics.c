#include "formats/metrics.h"

#include <string.h>

#define COUNTER_SUFFIX "_total"
#define CUMULATIVE 2

const struct metric job_metrics[JOB_METERS] = {
	[METER_CPU_NS] = {"cpu_seconds_total", "CPU time.", 1e-9},
	[METER_CPU_WAIT_NS] = {"cpu_wait_seconds_total",
			       "Time that runnable threads waited for a CPU.", 1e-9},
	[METER_STORAGE_READ_BYTES] = {"storage_read_bytes_total", "Bytes read from block devices.",
				      1},
	[METER_STORAGE_WRITE_BYTES] = {"storage_written_bytes_total",
				       "Bytes written to block devices, or waiting for write-back.",
				       1},
	[METER_SENT_BYTES] = {"sent_bytes_total", "Bytes sent through sockets.", 1},
	[METER_RECEIVED_BYTES] = {"received_bytes_total", "Bytes received through sockets.", 1},
	[METER_DROPPED] = {"dropped_records_total", "Records that were lost to overload.", 1},
	[METER_MEMORY_BYTES] = {"memory_bytes", "Resident memory, without mapped files.", 1},
	[METER_THREADS] = {"threads", "Current number of threads.", 1},
	[METER_REQUESTED_CPUS] = {"requested_cpus", "CPUs allocated to the job on this node.", 1},
	[METER_REQUESTED_BYTES] = {"requested_memory_bytes",
				   "Memory allocated to the job on this node.", 1},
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

static struct metric_family *family_named(struct metric_set *set, const char *name,
					  const char *help)
{
	array_each (family, &set->families)
		if (!strcmp(family->name, name))
			return family;
	return array_push(&set->families, {.name = alloc_string(name), .help = help});
}

void metrics_add(struct metric_set *set, const char *prefix, const struct metric *metric,
		 const char *const labels[], double value, int64_t since_unix_ns)
{
	if (!isfinite(value))
		return;

	AUTO_FREE char *name = alloc_printf("whorl_%s_%s", prefix, metric->name);
	struct metric_family *family = family_named(set, name, metric->help);
	struct metric_point point = {.value = value * metric->scale,
				     .since_unix_ns = since_unix_ns};

	for (; labels && *labels; labels += 2) {
		text_list_add(&point.labels, labels[0]);
		array_push(&point.labels, {text_valid(labels[1] ?: "")});
	}
	array_push(&family->points, point);
}

void metrics_add_rows(struct metric_set *set, const char *prefix, const struct metric_row *rows,
		      size_t count, const char *const labels[])
{
	for (size_t i = 0; i < count; i++)
		metrics_add(set, prefix, &rows[i].metric, labels, rows[i].value, 0);
}

void metrics_free(struct metric_set *set)
{
	array_each (family, &set->families) {
		array_each (point, &family->points)
			text_list_free(&point->labels);
		array_free(&family->points);
		free(family->name);
	}
	array_free(&set->families);
}

static void put_labels(const text_list *labels, FILE *stream)
{
	for (size_t i = 0; i < labels->count; i += 2) {
		fprintf(stream, "%s%s=\"", i ? "\"," : "{", labels->items[i]);
		for (const char *c = labels->items[i + 1]; *c; c++) {
			if (strchr("\\\"\n", *c))
				fputc('\\', stream);
			fputc(*c == '\n' ? 'n' : *c, stream);
		}
	}
	fputs(labels->count ? "\"}" : "", stream);
}

void metrics_write_prometheus(const struct metric_set *set, FILE *stream)
{
	array_each (family, &set->families) {
		fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
			family->name, is_counter(family->name) ? "counter" : "gauge");
		array_each (point, &family->points) {
			fputs(family->name, stream);
			put_labels(&point->labels, stream);
			fprintf(stream, " %.15g\n", point->value);
		}
	}
}

/* The list stays NULL until it has an item, because OTLP's JSON leaves an empty list out. */
static void add_attribute(json_t **list, const char *key, const char *value)
{
	*list = *list ?: json_array();
	json_array_append_new(*list, json_pack("{s:s, s:{s:o}}", "key", key, "value", "stringValue",
					       json_text(value ?: "")));
}

static json_t *otlp_point(const struct metric_point *point, int64_t now_unix_ns)
{
	json_t *attributes = NULL;

	for (size_t i = 0; i < point->labels.count; i += 2)
		add_attribute(&attributes, point->labels.items[i], point->labels.items[i + 1]);
	return json_pack("{s:o*, s:o, s:o, s:f}", "attributes", attributes, "startTimeUnixNano",
			 json_sprintf("%lld", (long long)point->since_unix_ns), "timeUnixNano",
			 json_sprintf("%lld", (long long)now_unix_ns), "asDouble", point->value);
}

static json_t *otlp_metric(const struct metric_family *family, int64_t now_unix_ns)
{
	const char *name = family->name;
	json_t *points = json_array();

	array_each (point, &family->points)
		json_array_append_new(points, otlp_point(point, now_unix_ns));
	return json_pack("{s:s%, s:s, s:o}", "name", name, length_without_suffix(name),
			 "description", family->help, is_counter(name) ? "sum" : "gauge",
			 is_counter(name) ? json_pack("{s:o, s:i, s:b}", "dataPoints", points,
						      "aggregationTemporality", CUMULATIVE,
						      "isMonotonic", true)
					  : json_pack("{s:o}", "dataPoints", points));
}

json_t *metrics_as_otlp(const struct metric_set *set, json_t *resource, int64_t now_unix_ns)
{
	json_t *list = json_array(), *attributes = NULL, *value;
	const char *key;

	array_each (family, &set->families)
		json_array_append_new(list, otlp_metric(family, now_unix_ns));
	json_object_foreach (resource, key, value)
		add_attribute(&attributes, key, json_string_value(value));
	return json_pack("{s:[{s:{s:o*}, s:[{s:{s:s, s:s}, s:o}]}]}", "resourceMetrics", "resource",
			 "attributes", attributes, "scopeMetrics", "scope", "name", "whorl",
			 "version", WHORL_VERSION, "metrics", list);
}
