/* Metrics with labels, written for Prometheus or OpenTelemetry. */
#pragma once

#include "base/text.h"
#include "base/text_list.h"
#include "model/json.h"
#include "model/meters.h"

/* A name that ends in _total is a counter, and any other is a gauge. */
struct metric {
	const char *name, *help;
	double scale;
};

struct metric_row {
	struct metric metric;
	double value;
};

struct metric_point {
	text_list labels; /* names and values in turn */
	double value;
	int64_t since_unix_ns;
};

struct metric_family {
	char *name;
	const char *help;
	ARRAY(struct metric_point) points;
};

/* All zeroes is an empty set. */
struct metric_set {
	ARRAY(struct metric_family) families;
};

/* Names and values in turn. A NULL value is an empty one. Pass NULL for no labels at all. */
#define METRIC_LABELS(...) NAME_LIST(__VA_ARGS__)

extern const struct metric job_metrics[JOB_METERS], mount_metrics[MOUNT_METERS];

/* The full name is whorl_PREFIX_NAME. A value of NAN adds nothing. */
void metrics_add(struct metric_set *set, const char *prefix, const struct metric *metric,
		 const char *const labels[], double value, int64_t since_unix_ns);
/* For a set that goes only to Prometheus, which needs no start time. */
void metrics_add_rows(struct metric_set *set, const char *prefix, const struct metric_row *rows,
		      size_t count, const char *const labels[]);
void metrics_free(struct metric_set *set);

void metrics_write_prometheus(const struct metric_set *set, FILE *stream);
/* Returns an ExportMetricsServiceRequest. `resource` is an object of text attributes. */
json_t *metrics_as_otlp(const struct metric_set *set, json_t *resource, int64_t now_unix_ns);
