#include "control/colocate/config.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text_index.h"
#include "host/cgroup.h"
#include "model/schema/define.h"

#include "control/colocate/config.def"

#define LONGEST_NAME 100
#define DIGITS "0123456789"
#define NAME_SIGNS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-" DIGITS
#define LONGEST_CPU_DIGITS 5

static bool check_job(const struct best_effort_job_config *job, struct text_index *names,
		      const struct document *document, struct error *error)
{
	const char *name = job->name ?: "";

	if (!isalnum((unsigned char)*name) || name[strspn(name, NAME_SIGNS)] ||
	    strlen(name) > LONGEST_NAME || text_index_has(names, name)) {
		document_fail(document, document_line(document, job), error,
			      "each job needs a valid and unique `name`");
		return error_remedy(
			error,
			"Use up to %d letters, digits and _.-, starting with a letter or digit.",
			LONGEST_NAME);
	}
	text_index_add(names, name);
	if (!job->run.count != !job->shell)
		return true;
	document_fail(document, document_line(document, job), error,
		      "a job needs either `run` or `shell`");
	return error_remedy(error, "Give exactly one of the two.");
}

/* Checked before hwloc parses it, since hwloc allocates a bit for every CPU up to the highest. */
static bool is_plain_list(const char *text)
{
	for (size_t digits; (digits = strspn(text, DIGITS)) && digits <= LONGEST_CPU_DIGITS;
	     text++) {
		text += digits;
		if (*text != ',' && *text != '-')
			return !*text;
	}
	return false;
}

static bool read_cpus(struct best_effort_settings *settings, const struct document *document,
		      const struct best_effort_config *config, struct error *error)
{
	int line = document_line(document, &config->cpus);

	settings->cpus = alloc_checked(hwloc_bitmap_alloc());
	if (!is_plain_list(config->cpus) ||
	    hwloc_bitmap_list_sscanf(settings->cpus, config->cpus) ||
	    hwloc_bitmap_weight(settings->cpus) < 1) {
		document_fail(document, line, error, "`cpus` is not a list of CPUs");
		return error_remedy(error, "Write it like 4-7,12.");
	}
	if (hwloc_bitmap_first(settings->cpus) >= sysconf(_SC_NPROCESSORS_CONF))
		log_warning("%s, line %d: this node has none of the CPUs in `cpus`, so best-effort "
			    "jobs may run on any CPU",
			    document->path, line);
	return true;
}

bool best_effort_settings_make(struct best_effort_settings *settings,
			       const struct document *document, struct best_effort_config *config,
			       struct error *error)
{
	AUTO_TEXT_INDEX struct text_index names = {0};
	struct error failure;

	settings->folder = document->folder;
	settings->config = config;
	if (schema_is_blank(best_effort_config_schema(), config))
		return true;
	array_each (job, &config->jobs)
		if (!check_job(job, &names, document, error) ||
		    !job_demand_from_config(&job->demand, document, &job->fingerprint, error))
			return false;

	AUTO_FREE char *directory =
		config->cgroup ? cgroup_resolve("", config->cgroup, &failure) : NULL;

	settings->parent_cgroup = !config->cgroup ? alloc_string("/")
				  : directory	  ? cgroup_path_of("", directory)
						  : NULL;
	if (!settings->parent_cgroup) {
		document_fail(document, document_line(document, &config->cgroup), error,
			      "there is no such cgroup");
		return error_remedy(
			error, "Name an existing cgroup. Each job gets its own cgroup below it.");
	}
	if (config->cpus && !read_cpus(settings, document, config, error))
		return false;
	if (user_resolve(&settings->user, config->user, &failure))
		return true;
	document_fail(document, document_line(document, &config->user), error, "%s", failure.cause);
	return error_remedy(error, "Name a user of this machine, and run whorl with sudo.");
}

void best_effort_settings_free(struct best_effort_settings *settings)
{
	hwloc_bitmap_free(settings->cpus);
	user_free(&settings->user);
	free(settings->parent_cgroup);
}
