#include "control/scale/config.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/units.h"

#define SHORTEST_INTERVAL_S 0.1

static const struct schema *queue_section_schema(void)
{
	return variant_schema(&queue_table);
}

static const struct schema *provider_section_schema(void)
{
	return variant_schema(&provider_table);
}

#include "model/schema/define.h"

#include "control/scale/config.def"

static bool check_worker_counts(const struct scale_config *config, const struct document *document,
				struct error *error)
{
	if (isnan(config->max_workers)) {
		document_fail(document, 1, error, "`max_workers` is missing");
		return error_remedy(error, "Add the largest number of workers that whorl may run.");
	}
	if (floor(config->min_workers) <= config->max_workers)
		return true;
	document_fail(document, document_line(document, &config->min_workers), error,
		      "`min_workers` is above `max_workers`");
	return error_remedy(error, "Correct one of them.");
}

static void warn_of_likely_mistakes(const struct scale_settings *settings)
{
	const struct document *document = &settings->document;
	const struct scale_config *config = &settings->config;
	struct stat status;

	if (settings->profiles && (stat(settings->profiles, &status) || !S_ISDIR(status.st_mode)))
		log_warning("%s, line %d: there is no folder '%s', so no task has a profile; "
			    "create it, or correct `profiles`",
			    document->path, document_line(document, &config->profiles),
			    settings->profiles);
	if (config->min_workers != floor(config->min_workers))
		log_warning(
			"%s, line %d: `min_workers` is not a whole number, so it counts as %.0f",
			document->path, document_line(document, &config->min_workers),
			floor(config->min_workers));
	if (config->capacity.memory < config->worker.memory)
		log_warning("%s, line %d: `capacity.memory` is %s, which is less than one worker's "
			    "%s; a bare number is in MiB",
			    document->path, document_line(document, &config->capacity.memory),
			    BYTES_TEXT(config->capacity.memory), BYTES_TEXT(config->worker.memory));
}

static struct pool_bounds bounds_of(const struct scale_config *config,
				    const struct provider_kind *kind)
{
	struct resources machine = {NAN, NAN};

	if (kind->shares_this_machine)
		machine =
			(struct resources){sysconf(_SC_NPROCESSORS_ONLN),
					   (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
	return (struct pool_bounds){
		.worker = {config->worker.cores, config->worker.memory},
		.capacity = {either(config->capacity.cores, machine.cores),
			     either(config->capacity.memory, machine.memory_bytes)},
		.fewest = floor(config->min_workers),
		.most = config->max_workers,
	};
}

bool scale_settings_read(struct scale_settings *settings, const char *path, struct error *error)
{
	struct document *document = &settings->document;
	struct scale_config *config = &settings->config;
	struct task_queue *queue = &settings->queue;
	struct provider *provider = &settings->provider;

	*settings = (struct scale_settings){0};
	schema_init(scale_config_schema(), config);
	if (!document_read(document, path, error) ||
	    !document_decode(document, scale_config_schema(), config, error) ||
	    !check_worker_counts(config, document, error))
		return false;
	/* A kind begins with its variant. */
	queue->kind = (const struct queue_kind *)variant_read(&queue_table, &config->queue.values,
							      &queue->keys, document, error);
	if (!queue->kind)
		return false;
	provider->kind = (const struct provider_kind *)variant_read(
		&provider_table, &config->provider.values, &provider->keys, document, error);
	if (!provider->kind)
		return false;
	variant_borrow(&provider_table, &config->provider.values, provider_shared_keys_schema(),
		       &settings->provider_shared);
	settings->bounds = bounds_of(config, provider->kind);
	settings->profiles = config->profiles ? document_path(document, config->profiles) : NULL;
	warn_of_likely_mistakes(settings);
	config->interval = fmax(config->interval, SHORTEST_INTERVAL_S);
	queue->worker = provider->worker = settings->bounds.worker;
	queue->config_folder = provider->config_folder = document->folder;
	queue->timeout_s = config->command_timeout;
	return true;
}

void scale_settings_free(struct scale_settings *settings)
{
	free(settings->queue.keys);
	free(settings->provider.keys);
	schema_clear(scale_config_schema(), &settings->config);
	document_free(&settings->document);
	free(settings->profiles);
}
