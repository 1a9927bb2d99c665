#include "plan/requirements.h"

#include <string.h>

#include "base/units.h"
#include "plan/demand.h"

#define MOST_SETS 64
#define AFTER_RUNNING_OUT 1.1

static uint64_t bit_of(text_list *sets, const char *name)
{
	size_t number = 0;

	while (number < sets->count && strcasecmp(sets->items[number], name) != 0)
		number++;
	if (number == MOST_SETS)
		return 0;
	if (number == sets->count)
		text_list_add(sets, name);
	return 1ULL << number;
}

void requirements_init(struct requirements *required, const struct fingerprint *fingerprint,
		       bool is_rebuilt, text_list *sets)
{
	struct demand demand = demand_of(fingerprint, NULL);
	const struct need *memory = &demand.of[RESOURCE_MEMORY];

	*required = (struct requirements){
		.memory_bytes = either(memory->seen, memory->requested),
		.ran_out = memory->certainty == NEED_EXHAUSTED,
		.has_peak = !isnan(memory->seen),
		.nodes = fmax(demand.nodes, 1),
		.gpus = demand.gpus,
	};
	if (required->ran_out)
		required->memory_bytes = fmax(memory->seen, memory->requested);
	array_each (device, &fingerprint->gpu.devices)
		required->gpu_memory_bytes =
			fmax(required->gpu_memory_bytes, device->peak_memory_bytes);
	if (is_rebuilt)
		return;
	required->architecture = alloc_string(fingerprint->machine.architecture);
	array_each (item, &fingerprint->cpu.instruction_sets)
		required->instruction_sets |= bit_of(sets, *item);
}

void requirements_free(struct requirements *required)
{
	free(required->architecture);
}

/* A data sheet names only the widest vector extension, which implies the earlier ones. */
static bool is_implied_by(const char *listed, const char *name)
{
	if (strncasecmp(name, "avx", 3) != 0)
		return strncasecmp(name, "amx", 3) != 0 && strncasecmp(name, "sve", 3) != 0;
	if (!strncasecmp(listed, "avx512", 6))
		return text_is_in(name, NAME_LIST("avx", "avx2", "avx512f", "avx512bw", "avx512cd",
						  "avx512dq", "avx512vl"));
	return !strcasecmp(listed, "avx2") && !strcmp(name, "avx");
}

uint64_t instruction_sets_offered(const text_list *sets, const struct target *target)
{
	uint64_t offered = target->instruction_sets.items ? 0 : UINT64_MAX;
	bool is_surveyed = target_is_surveyed(target);

	array_each (listed, &target->instruction_sets)
		for (size_t i = 0; i < sets->count; i++)
			if (!strcasecmp(*listed, sets->items[i]) ||
			    (!is_surveyed && is_implied_by(*listed, sets->items[i])))
				offered |= 1ULL << i;
	return offered;
}

/* Maps Debian's names, and the spelling on data sheets, to the kernel's. */
static const char *kernel_name(const char *architecture)
{
	if (!strcasecmp(architecture, "amd64") || !strcasecmp(architecture, "x86-64"))
		return "x86_64";
	return strcasecmp(architecture, "arm64") ? architecture : "aarch64";
}

enum unmet_requirement requirements_unmet(const struct requirements *required,
					  const struct target *target, uint64_t offered)
{
	if (required->architecture && target->architecture &&
	    strcasecmp(kernel_name(required->architecture), kernel_name(target->architecture)) != 0)
		return UNMET_ARCHITECTURE;
	if (required->instruction_sets & ~offered)
		return UNMET_INSTRUCTION_SET;
	/* A request that ran out was probably just under the node's memory, so more is needed. */
	if (required->memory_bytes * (required->ran_out ? AFTER_RUNNING_OUT : 1) >
	    target->memory.bytes)
		return UNMET_MEMORY;
	if (required->gpus > target->gpus.count)
		return UNMET_GPU;
	if (required->gpu_memory_bytes > target_first_gpu(target)->memory_bytes)
		return UNMET_GPU_MEMORY;
	return required->nodes > target->nodes ? UNMET_NODES : UNMET_NONE;
}

char *requirements_explain(const struct requirements *required, const struct target *target,
			   const text_list *sets)
{
	uint64_t offered = instruction_sets_offered(sets, target);

	switch (requirements_unmet(required, target, offered)) {
	case UNMET_NONE:
		return NULL;
	case UNMET_ARCHITECTURE:
		return alloc_printf("it is %s, and the job was built for %s", target->architecture,
				    required->architecture);
	case UNMET_INSTRUCTION_SET:
		return alloc_printf(
			"it lacks %s, which the job used; add --rebuilt if the job can run without "
			"it",
			sets->items[__builtin_ctzll(required->instruction_sets & ~offered)]);
	case UNMET_MEMORY:
		return alloc_printf("it has %s of memory, and the job %s %s",
				    BYTES_TEXT(target->memory.bytes),
				    required->ran_out	 ? "ran out of"
				    : required->has_peak ? "used"
							 : "has no known peak, but asked for",
				    BYTES_TEXT(required->memory_bytes));
	case UNMET_GPU:
		return alloc_printf("it has %zu GPU%s, and the job used %.0f", target->gpus.count,
				    PLURAL(target->gpus.count), required->gpus);
	case UNMET_GPU_MEMORY:
		return alloc_printf("its GPU has %s, and the job used %s",
				    BYTES_TEXT(target_first_gpu(target)->memory_bytes),
				    BYTES_TEXT(required->gpu_memory_bytes));
	case UNMET_NODES:
		break;
	}
	return alloc_printf("it has %.0f node%s, and the job used %.0f", target->nodes,
			    PLURAL(target->nodes), required->nodes);
}
