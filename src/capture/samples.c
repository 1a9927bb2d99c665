#include "capture/samples.h"

#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "capture/decode/inspect.h"

#define MAX_ADDRESS_SAMPLES 65536
#define RANDOM_BITS 31
/*
 * One sample is analysed this often even over the CPU limit. Without samples there is no verdict.
 */
#define MAX_GAP_NS (50 * MILLISECOND_NS)

/* A long wait is analysed this often even over the limit, since no other sample stands for it. */
#define LONG_WAIT_INTERVAL_NS (10 * MILLISECOND_NS)

/* load_registers is false for a 32-bit program. */
#ifdef __x86_64__
#define OWN_DECODER x86_64_decoder
#define SAVED_SECOND_ARGUMENT 13
#define SAVED_CALL_NUMBER 15
#define SAVED_CODE_SEGMENT 17
#define CODE_SEGMENT_64 0x33

static bool load_registers(const __u64 *saved, uint64_t *registers)
{
	/* Where struct pt_regs has each register of the instruction encoding. */
	static const int places[] = {10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0};

	for (size_t i = 0; i < COUNT_OF(places); i++)
		registers[i] = saved[places[i]];
	return (saved[SAVED_CODE_SEGMENT] & 0xffff) == CODE_SEGMENT_64;
}
#else
#define OWN_DECODER arm64_decoder
#define SAVED_SECOND_ARGUMENT 1
#define SAVED_CALL_NUMBER 8
#define SAVED_STATE 33
#define STATE_32_BIT 0x10

static bool load_registers(const __u64 *saved, uint64_t *registers)
{
	memcpy(registers, saved, REGISTER_COUNT * sizeof(*registers));
	return !(saved[SAVED_STATE] & STATE_32_BIT);
}
#endif

void samples_init(struct samples *samples, struct profile_writer *writer,
		  const struct libraries *libraries, struct cpu_limit *cpu_limit)
{
	*samples = (struct samples){
		.writer = writer,
		.cpu_limit = cpu_limit,
		.stacks = stacks_new(writer, libraries, cpu_limit),
		.memo = alloc_zeroed(1, sizeof(*samples->memo)),
		.random_limit = 1LL << RANDOM_BITS,
	};
	samples->stack_samples =
		(struct stack_samples){.writer = writer, .stacks = samples->stacks};
	samples->memo->decoder = &OWN_DECODER;
}

void samples_free(struct samples *samples)
{
	stack_samples_free(&samples->stack_samples);
	stacks_free(samples->stacks);
	free(samples->memo);
	array_free(&samples->unsaved_address_samples);
}

/*
 * They are saved in batches, since SQLite's code would be out of the CPU caches for each single
 * one.
 */
void samples_save(struct samples *samples)
{
	array_each (address_sample, &samples->unsaved_address_samples)
		profile_put_address_sample(samples->writer, address_sample);
	samples->unsaved_address_samples.count = 0;
	stack_samples_save(&samples->stack_samples);
}

/* Address samples are thinned at random. Keeping every Nth could fall into step with the ranks. */
static void keep_address_sample(struct samples *samples,
				struct profile_address_sample *address_sample)
{
	uint64_t scrambled = ++samples->address_samples * 0x9e3779b97f4a7c15ULL;

	address_sample->random = scrambled >> (64 - RANDOM_BITS);
	if (address_sample->random >= samples->random_limit)
		return;
	array_push(&samples->unsaved_address_samples, *address_sample);
	if (++samples->kept_address_samples < MAX_ADDRESS_SAMPLES)
		return;
	samples_save(samples);
	samples->random_limit /= 2;
	samples->kept_address_samples /= 2;
	profile_thin_address_samples(samples->writer, samples->random_limit);
}

/* Where a store faulted, or how much is being unmapped. See is_paging_sample. */
static void keep_paging_sample(struct samples *samples, const struct stack_record *record,
			       const struct code_sample *code, struct profile_address_sample *row)
{
	if (record->call == CALL_FAULT && record->code_address) {
		row->store.address = inspect_code(samples->memo, code).store.address;
		row->pages[0] = row->store.address / SAMPLED_PAGE_BYTES;
	} else if (record->call == CALL_OTHER &&
		   record->registers[SAVED_CALL_NUMBER] == SYS_munmap) {
		row->store.address = record->registers[SAVED_SECOND_ARGUMENT];
	}
	if (row->store.address)
		keep_address_sample(samples, row);
}

static bool analyse(struct samples *samples, struct stack_copy *copy, struct mappings *mappings,
		    struct profile_process *process, int64_t time_ns, struct time_key *key,
		    int32_t *node)
{
	const struct stack_record *record = copy->record;
	struct code_sample code = {
		.code = record->code,
		.size = sizeof(record->code),
		.address = record->code_address,
		.ip = record->registers[SAVED_IP],
		.stack = (const uint8_t *)record + offsetof(struct stack_record, red_zone),
		.stack_size = RED_ZONE_BYTES + record->stack_bytes,
		.stack_address = record->registers[SAVED_SP] - RED_ZONE_BYTES,
	};
	bool is_64_bit = load_registers(record->registers, code.registers);
	struct stack_ids ids = stacks_identify(samples->stacks, mappings, copy);
	bool learnt = false;

	key->stack = ids.chain;
	*node = ids.node;
	if (key->stack == STACK_SKIPPED || !is_64_bit)
		return false;

	struct profile_address_sample address_sample = {.thread = key->thread,
							.time_ns = time_ns,
							.stack = key->stack,
							.location = ids.location};

	if (record->call == CALL_FAULT || !record->code_address) {
		keep_paging_sample(samples, record, &code, &address_sample);
		return false;
	}

	struct inspection seen = inspect_code(samples->memo, &code);

	address_sample.near = seen.near;
	address_sample.store = seen.store;
	address_sample.stride = seen.stride;
	key->work = seen.work;
	shared_page_place(&mappings->updated, process->pid, &address_sample.store);
	memcpy(address_sample.pages, seen.pages, sizeof(address_sample.pages));
	if (seen.work != WORK_UNSEEN && seen.work != WORK_SPIN)
		keep_address_sample(samples, &address_sample);
	if (!chains_is_in_fixed_code(&samples->stacks->chains, key->stack))
		return false;
	for (int i = 0; i < INSPECTED_SETS && seen.instruction_sets[i]; i++) {
		if (words_find(&process->instruction_sets, seen.instruction_sets[i]))
			continue;
		words_add(&process->instruction_sets, seen.instruction_sets[i]);
		learnt = true;
	}
	return learnt;
}

bool samples_take(struct samples *samples, struct stack_copy *copy, struct mappings *mappings,
		  struct profile_process *process, int64_t time_ns, struct time_key *key,
		  int32_t *node)
{
	bool learnt = false;

	key->stack = STACK_SKIPPED;
	if (time_ns >= samples->due_ns || cpu_limit_allows(samples->cpu_limit, OPTIONAL_SAMPLES)) {
		struct cpu_timer timer = cpu_limit_start(samples->cpu_limit, OPTIONAL_SAMPLES);

		samples->due_ns = time_ns + MAX_GAP_NS;
		learnt = analyse(samples, copy, mappings, process, time_ns, key, node);
		cpu_limit_stop(samples->cpu_limit, &timer);
	}
	samples->skipped += key->stack == STACK_SKIPPED;
	return learnt;
}

struct stack_ids samples_take_wait(struct samples *samples, struct stack_copy *copy,
				   struct mappings *mappings, enum optional_work work)
{
	const struct stack_record *record = copy->record;
	bool is_long = record->period_ns >= MAX_GAP_NS &&
		       record->base.time_ns >= samples->long_wait_due_ns;

	if (!is_long && !cpu_limit_allows(samples->cpu_limit, work))
		return (struct stack_ids){0};
	if (is_long)
		samples->long_wait_due_ns = record->base.time_ns + LONG_WAIT_INTERVAL_NS;

	struct cpu_timer timer = cpu_limit_start(samples->cpu_limit, work);
	struct stack_ids ids = stacks_identify(samples->stacks, mappings, copy);

	cpu_limit_stop(samples->cpu_limit, &timer);
	ids.chain = MAX(ids.chain, 0);
	return ids;
}
