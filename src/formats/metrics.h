/* Figures with labels, for Prometheus and for OpenTelemetry. */
#pragma once

#include "model/legacy.h"
#include "model/meters.h"

/* A name that ends in _total is a counter's. */
struct metric {
	const char *name, *help;
	double scale;
};

struct metric_row {
	struct metric metric;
	double value;
};

extern const struct metric job_metrics[JOB_METERS], mount_metrics[MOUNT_METERS];

/* `set` is a JSON object, and so are the labels. The name gets `prefix`. NAN adds nothing. */
void metrics_add(json_t *set, const char *prefix, const struct metric *metric, json_t *labels,
		 double value, int64_t since_unix_ns);
/* For a set that goes only to Prometheus, which needs no time of start. */
void metrics_add_rows(json_t *set, const char *prefix, const struct metric_row *rows, size_t count,
		      json_t *labels);
void metrics_write_prometheus(json_t *set, FILE *stream);
/* An ExportMetricsServiceRequest. */
json_t *metrics_as_otlp(json_t *set, json_t *resource, int64_t now_unix_ns);
