#include "plan/needs.h"

#include <string.h>

#include "base/units.h"
#include "plan/demand.h"

#define MOST_SETS 64
#define AFTER_RUNNING_OUT 1.1

static uint64_t bit_of(struct set_names *sets, const char *name)
{
	size_t number = 0;

	while (number < sets->names.count && strcasecmp(sets->names.items[number], name) != 0)
		number++;
	if (number == MOST_SETS)
		return 0;
	if (number == sets->names.count)
		array_push(&sets->names, {alloc_string(name)});
	return 1ULL << number;
}

void needs_init(struct needs *needs, const json_t *fingerprint, bool is_rebuilt,
		struct set_names *sets)
{
	struct demand demand = demand_of(fingerprint, (double[RESOURCE_COUNT]){NAN, NAN, NAN});
	const struct need *memory = &demand.of[RESOURCE_MEMORY];
	const json_t *devices = json_at(fingerprint, "gpu.devices");
	json_t *item;
	size_t index;

	*needs = (struct needs){
		.memory_bytes = either(memory->seen, memory->requested),
		.ran_out = memory->certainty == NEED_EXHAUSTED,
		.has_peak = !isnan(memory->seen),
		.nodes = fmax(demand.nodes, 1),
		.gpus = demand.gpus,
	};
	if (needs->ran_out)
		needs->memory_bytes = fmax(memory->seen, memory->requested);
	json_array_foreach (devices, index, item)
		needs->gpu_memory_bytes =
			fmax(needs->gpu_memory_bytes, json_number_at(item, "peak_memory_bytes"));
	if (is_rebuilt)
		return;
	needs->architecture = alloc_string(json_text_at(fingerprint, "machine.architecture"));
	json_array_foreach (json_at(fingerprint, "cpu.instruction_sets"), index, item)
		if (json_is_string(item))
			needs->instruction_sets |= bit_of(sets, json_string_value(item));
}

void needs_free(struct needs *needs)
{
	free(needs->architecture);
}

/* A data sheet names only the widest vectors, which come with those before them. */
static bool goes_without_saying(const char *listed, const char *name)
{
	if (strncasecmp(name, "avx", 3) != 0)
		return strncasecmp(name, "amx", 3) != 0 && strncasecmp(name, "sve", 3) != 0;
	if (!strncasecmp(listed, "avx512", 6))
		return text_is_in(name, NAME_LIST("avx", "avx2", "avx512f", "avx512bw", "avx512cd",
						  "avx512dq", "avx512vl"));
	return !strcasecmp(listed, "avx2") && !strcmp(name, "avx");
}

uint64_t set_names_offered(const struct set_names *sets, const struct target *target)
{
	uint64_t offered = target->instruction_sets ? 0 : UINT64_MAX;
	bool is_surveyed = json_at(target->document, "survey");
	json_t *item;
	size_t index;

	json_array_foreach (target->instruction_sets, index, item)
		for (size_t i = 0; i < sets->names.count; i++) {
			const char *listed = json_string_value(item) ?: "",
				   *name = sets->names.items[i];

			if (!strcasecmp(listed, name) ||
			    (!is_surveyed && goes_without_saying(listed, name)))
				offered |= 1ULL << i;
		}
	return offered;
}

void set_names_free(struct set_names *sets)
{
	array_each (name, &sets->names)
		free(*name);
	array_free(&sets->names);
}

/* Debian's names, and the spelling on data sheets, for the kernel's. */
static const char *kernel_name(const char *architecture)
{
	if (!strcasecmp(architecture, "amd64") || !strcasecmp(architecture, "x86-64"))
		return "x86_64";
	return strcasecmp(architecture, "arm64") ? architecture : "aarch64";
}

enum obstacle needs_obstacle(const struct needs *needs, const struct target *target,
			     uint64_t offered)
{
	if (needs->architecture && target->architecture &&
	    strcasecmp(kernel_name(needs->architecture), kernel_name(target->architecture)) != 0)
		return OBSTACLE_ARCHITECTURE;
	if (needs->instruction_sets & ~offered)
		return OBSTACLE_INSTRUCTION_SET;
	/* A request is a little less than the node has. */
	if (needs->memory_bytes * (needs->ran_out ? AFTER_RUNNING_OUT : 1) > target->memory_bytes)
		return OBSTACLE_MEMORY;
	if (needs->gpus > target->gpus)
		return OBSTACLE_GPU;
	if (needs->gpu_memory_bytes > target->gpu_memory_bytes)
		return OBSTACLE_GPU_MEMORY;
	return needs->nodes > target->nodes ? OBSTACLE_NODES : OBSTACLE_NONE;
}

char *needs_explain(const struct needs *needs, const struct target *target,
		    const struct set_names *sets)
{
	uint64_t offered = set_names_offered(sets, target);

	switch (needs_obstacle(needs, target, offered)) {
	case OBSTACLE_NONE:
		return NULL;
	case OBSTACLE_ARCHITECTURE:
		return alloc_printf("it is %s, and the job was built for %s", target->architecture,
				    needs->architecture);
	case OBSTACLE_INSTRUCTION_SET:
		return alloc_printf(
			"it lacks %s, which the job used; add --rebuilt if it can do without",
			sets->names.items[__builtin_ctzll(needs->instruction_sets & ~offered)]);
	case OBSTACLE_MEMORY:
		return alloc_printf("it has %s of memory, and the job %s %s",
				    BYTES_TEXT(target->memory_bytes),
				    needs->ran_out    ? "ran out of"
				    : needs->has_peak ? "used"
						      : "has no known peak, but asked for",
				    BYTES_TEXT(needs->memory_bytes));
	case OBSTACLE_GPU:
		return alloc_printf("it has %.0f GPU%s, and the job used %.0f", target->gpus,
				    PLURAL(target->gpus), needs->gpus);
	case OBSTACLE_GPU_MEMORY:
		return alloc_printf("its GPU has %s, and the job used %s",
				    BYTES_TEXT(target->gpu_memory_bytes),
				    BYTES_TEXT(needs->gpu_memory_bytes));
	case OBSTACLE_NODES:
		break;
	}
	return alloc_printf("it has %.0f node%s, and the job used %.0f", target->nodes,
			    PLURAL(target->nodes), needs->nodes);
}
