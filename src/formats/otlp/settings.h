/* OpenTelemetry's environment variables. An empty one counts as not set. */
#pragma once

#include "base/error.h"
#include "model/json.h"

struct otlp_setting {
	char variable[64];
	const char *value;  /* or NULL */
	bool is_for_signal; /* it is the TRACES_ or METRICS_ form */
};

enum otlp_signal {
	OTLP_TRACES,
	OTLP_METRICS,
};

struct otlp_setting otlp_variable(const char *variable);
/* OTEL_EXPORTER_OTLP_TRACES_`name` or the METRICS_ form, or else OTEL_EXPORTER_OTLP_`name`. */
struct otlp_setting otlp_setting(enum otlp_signal signal, const char *name);
/* "key=value,key=value" as an object, its values percent-decoded. They need not be UTF-8. */
json_t *otlp_pairs(struct otlp_setting setting, struct error *error);
/* Adds the attributes from OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. */
void otlp_add_given_attributes(json_t *resource);
