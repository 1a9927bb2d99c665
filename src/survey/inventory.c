#include "survey/inventory.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "host/nvml.h"
#include "survey/readings.h"

/* The line is "flags" on x86-64 and "Features" on arm64. */
static void read_instruction_sets(text_list *list)
{
	AUTO_FREE char *text = file_text("/proc/cpuinfo");
	char *line = strstr(text ?: "", "\nflags") ?: strstr(text ?: "", "\nFeatures");

	if (line)
		schema_start_list(list);
	strsep(&line, ":");
	line = strsep(&line, "\n");
	for (const char *name; (name = strsep(&line, " "));)
		if (*name)
			text_list_add(list, name);
}

static double quota_cores(void)
{
	AUTO_FREE char *directory = cgroup_cpu_directory("", getpid(), &(struct error){0});
	CLEANUP(cgroup_quotas_free) cgroup_quota_list quotas = {0};
	double cores = NAN;

	if (directory)
		cgroup_quotas(directory, &quotas);
	array_each (quota, &quotas)
		cores = fmin(cores, quota->cores);
	return cores;
}

static void read_gpus(struct target *target)
{
	struct error error;
	struct nvml *nvml = nvml_open(survey_now_s(), &error);
	struct nvml_card card;

	if (nvml)
		schema_start_list(&target->gpus);
	else
		survey_explain_key(target, "gpus", error.cause);
	for (size_t i = 0; nvml && nvml_card(nvml, i, &card); i++)
		array_push(&target->gpus, {.name = alloc_string(card.name),
					   .memory_bytes = card.memory_bytes,
					   .flops_per_s = figure_rounded(card.flops_per_s)});
	nvml_close(nvml);
}

void inventory_read(struct target *target, const struct machine *machine)
{
	text_set(&target->architecture, machine->architecture);
	text_set(&target->cpu.model, machine->cpu_model);
	target->cores = machine->allocated_cores;
	target->cpus = machine->allocated_cpus;
	target->quota_cores = figure_rounded(quota_cores());
	target->numa_nodes = machine->numa_nodes;
	target->memory.bytes = fmin(machine->memory_bytes, cgroup_memory_limit("", getpid()));
	schema_start_list(&target->caches);
	array_each (cache, &machine->caches) {
		struct target_cache *row = schema_append(target_cache, &target->caches);

		row->level = cache->level;
		row->bytes = cache->bytes;
		row->instances = cache->instances;
	}
	read_gpus(target);
	read_instruction_sets(&target->instruction_sets);
}
