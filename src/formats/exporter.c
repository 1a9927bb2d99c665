#include "formats/exporter.h"

#include <strings.h>

static const struct exporter *const exporters[] = {&otlp_exporter, &perfetto_exporter,
						   &prometheus_exporter, &folded_exporter,
						   &pprof_exporter};

const struct exporter *exporter_find(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(exporters); i++)
		if (!strcasecmp(name, exporters[i]->name))
			return exporters[i];
	return NULL;
}
