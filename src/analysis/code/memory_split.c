/*
 * A function's own address samples give its share of time on memory, and where it has too few, its
 * process's do. The shares are then adjusted so that each process has the memory time that the
 * budget gives it.
 */
#include "analysis/code/memory_split.h"

#define FEWEST_FUNCTION_SAMPLES 8

struct function_addresses {
	int32_t samples, beyond_cache;
};

struct process_computing {
	double known_s;		      /* on data whose place is known */
	double memory_s, estimated_s; /* as the budget has it, and by the functions' shares */
};

struct memory_splitter {
	struct code_profile *code;
	const struct memory_bound *memory;
	struct function_addresses *functions;
	struct process_computing *processes;
};

/* Shares of one time: what is known, and of that what is on memory. */
struct computing_shares {
	struct process_computing *process;
	double known, of_process, of_function;
};

static struct computing_shares shares_of(const struct memory_splitter *splitter,
					 const struct code_time *time)
{
	const struct profile *profile = splitter->code->profile;
	int64_t process = process_of(profile, time->thread)->id;
	struct memory_shares shares = memory_bound_shares(splitter->memory, process, time->bin);
	int32_t location = time->path ? profile->call_tree.nodes.items[time->path - 1].location : 0;
	const struct function_addresses *own =
		&splitter->functions[splitter->code->tree.function_of_location[location]];
	double known = 1 - shares.unknown;
	double of_process = known > 0 ? fmin(shares.beyond_cache / known, 1) : 0;

	return (struct computing_shares){&splitter->processes[process], known, of_process,
					 own->samples >= FEWEST_FUNCTION_SAMPLES
						 ? (double)own->beyond_cache / own->samples
						 : of_process};
}

/* Scales whichever of the two parts the estimates overstate, so that no share leaves 0 to 1. */
static double adjusted_share(const struct process_computing *process, double share)
{
	if (process->estimated_s > process->memory_s)
		return share * process->memory_s / process->estimated_s;
	if (process->estimated_s < process->memory_s)
		return 1 - (1 - share) * (process->known_s - process->memory_s) /
				   (process->known_s - process->estimated_s);
	return share;
}

static void split_time(struct memory_splitter *splitter, size_t index)
{
	struct code_profile *code = splitter->code;
	struct code_time time = code->times.items[index];
	struct computing_shares shares = shares_of(splitter, &time);
	double on_memory = adjusted_share(shares.process, shares.of_function);
	const double parts[PART_COUNT] = {
		[PART_COMPUTE] = shares.known * (1 - on_memory),
		[PART_MEMORY] = shares.known * on_memory,
		[PART_UNKNOWN] = 1 - shares.known,
	};
	bool is_first = true;

	for (int part = 0; part < PART_COUNT; part++) {
		if (!(parts[part] > 0))
			continue;

		struct code_time *piece =
			is_first ? &code->times.items[index] : array_push(&code->times, time);

		piece->part = part;
		piece->seconds *= parts[part];
		is_first = false;
	}
}

void memory_split(struct code_profile *code, const struct memory_bound *memory)
{
	AUTO_FREE struct function_addresses *functions =
		alloc_zeroed(code->tree.functions.count, sizeof(*functions));
	AUTO_FREE struct process_computing *processes =
		alloc_zeroed(code->profile->processes.count + 1, sizeof(*processes));
	struct memory_splitter splitter = {code, memory, functions, processes};

	array_each (place, &memory->places) {
		int32_t function = code->tree.function_of_location[place->location];

		functions[function].samples += function != 0;
		functions[function].beyond_cache += place->is_beyond_cache;
	}
	array_each (time, &code->times) {
		if (time->part != PART_COMPUTE)
			continue;

		struct computing_shares shares = shares_of(&splitter, time);
		double known_s = time->seconds * shares.known;

		shares.process->known_s += known_s;
		shares.process->memory_s += known_s * shares.of_process;
		shares.process->estimated_s += known_s * shares.of_function;
	}
	for (size_t i = 0, count = code->times.count; i < count; i++)
		if (code->times.items[i].part == PART_COMPUTE)
			split_time(&splitter, i);
}
