/* The formats that a profile can be exported in. */
#pragma once

#include "formats/span_tree.h"

struct exporter {
	const char *name;
	/* Stops early at a write error, which the caller reports. */
	bool (*write)(struct span_tree *tree, bool with_calls, FILE *stream, struct error *error);
	/* Both are NULL for a format that cannot be sent. A NULL `url` comes from OTEL_*. */
	bool (*send)(struct span_tree *tree, bool with_calls, const char *url, struct error *error);
	bool (*environment_has_url)(void);
	bool is_of_stacks; /* it writes `details.code` and nothing else, which must have times */
	bool is_binary;
};

extern const struct exporter otlp_exporter, perfetto_exporter, prometheus_exporter, folded_exporter,
	pprof_exporter;

/* NULL for an unknown name. */
const struct exporter *exporter_find(const char *name);
