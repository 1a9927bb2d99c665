#include "capture/probes/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/probes/buffers.h"
#include "capture/probes/kernel_memory.h"
#include "capture/probes/own_rings.h"
#include "capture/probes/page_counts.h"
#include "capture/probes/spool.h"
#include "capture/probes/walks.h"
#include "probes.skel.h"

#define SHORTEST_COUNTING_NS (8 * MILLISECOND_NS)

const char *const level_names[LEVEL_COUNT] = {
	[LEVEL_LIGHT] = "light", [LEVEL_DEFAULT] = "default", [LEVEL_TRACE] = "trace"};

#define ALL_HOOKS (HOOK_BIT(HOOK_COUNT) - 1)

/* The hook on calls counts sockets too. */
static const unsigned level_hooks[LEVEL_COUNT] = {
	[LEVEL_LIGHT] = ALL_HOOKS & ~(HOOK_BIT(HOOK_CALLS) | HOOKS_AFTER_CALLS),
	[LEVEL_DEFAULT] = ALL_HOOKS & ~(HOOK_BIT(HOOK_SOCKET_LENGTHS) | HOOK_BIT(HOOK_CALL_STARTS)),
	[LEVEL_TRACE] = ALL_HOOKS & ~HOOK_BIT(HOOK_SOCKET_LENGTHS),
};

struct recording {
	uint32_t id;
	enum level level;
	struct terms terms;
	struct record_sink sink;
	int64_t period_ns, asked_since_ns;
	pid_list claimed;
	bool has_threads;
	struct page_reader pages;
};

struct probes {
	struct loaded_probes loaded;
	struct spool *spool;
	struct map recordings;
	struct page_counts page_counts;
	struct buffer_walks buffer_walks;
	bool has_ended_one; /* since the table of inodes was swept */
	uint32_t last_recording;
	newcomer_greeter *greet;
	void *greeter;
	struct own_rings own_rings;
	uint64_t secret;
	struct kernel_memory memory;
};

enum level level_named(const char *name)
{
	enum level level = 0;

	while (level < LEVEL_COUNT && strcasecmp(name, level_names[level]) != 0)
		level++;
	return level;
}

unsigned level_scope(enum level level)
{
	return (level >= LEVEL_DEFAULT ? SCOPE_CALLS : 0) |
	       (level >= LEVEL_TRACE ? SCOPE_TRACE : 0);
}

static enum level level_of_scope(unsigned scope)
{
	return scope & SCOPE_TRACE ? LEVEL_TRACE : scope ? LEVEL_DEFAULT : LEVEL_LIGHT;
}

static struct recording *find_recording(const struct probes *probes, uint32_t id)
{
	return map_find(&probes->recordings, &id);
}

static int terms_map(const struct probes *probes)
{
	return bpf_map__fd(probes->loaded.object->maps.terms_table);
}

static bool samples(const struct recording *recording, enum sampled_event event)
{
	return level_hooks[recording->level] & HOOK_BIT(sampler_hook(event));
}

static void cover(struct probes *probes, const struct recording *recording, pid_t pid)
{
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (samples(recording, event))
			sampler_cover(&probes->loaded.samplers[event], pid);
	probes_pace(probes, recording->id, recording->period_ns);
}

static struct recording *add_recording(struct probes *probes, uint32_t id, struct terms terms,
				       struct record_sink sink)
{
	struct recording *recording = map_obtain(&probes->recordings, &id);

	*recording = (struct recording){id, level_of_scope(terms.scope), terms, sink,
					.asked_since_ns = NOT_ASKED};
	probes_pace(probes, id, 0);
	return recording;
}

static struct recording *meet_newcomer(struct probes *probes, const struct record *record)
{
	uint32_t id = record->who.recording;
	struct terms terms;

	if (!probes->greet || bpf_map_lookup_elem(terms_map(probes), &id, &terms))
		return NULL;

	bool is_first = record->type == RECORD_EXEC && !record->who.parent;
	struct record_sink sink =
		is_first ? probes->greet(record, &terms, probes->greeter) : (struct record_sink){0};

	if (!sink.take) {
		probes_end(probes, id);
		return NULL;
	}

	struct recording *recording = add_recording(probes, id, terms, sink);

	cover(probes, recording, record->who.pid);
	return recording;
}

static void pass_on(struct probes *probes, const struct record *record)
{
	struct recording *recording =
		find_recording(probes, record->who.recording) ?: meet_newcomer(probes, record);

	if (!recording)
		return;
	recording->has_threads = true;
	/* Where an adopted thread runs is not known until it is next scheduled. */
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (samples(recording, event))
			sampler_follow(&probes->loaded.samplers[event], record->cpu,
				       record->type == RECORD_ADOPT ? UINT_MAX
								    : record->allowed_cpus);
	recording->sink.take(record, recording->sink.context);
}

static void pass_on_any(const void *record, void *probes)
{
	const struct file_record *header = record;

	if (header->type < RECORD_PATH) {
		pass_on(probes, record);
		return;
	}

	struct recording *recording = find_recording(probes, header->who.recording);

	if (recording)
		recording->sink.take_file(header, recording->sink.context);
}

static struct probes *load(unsigned wanted, const struct sharing *sharing, size_t memory_bytes,
			   struct error *error)
{
	struct probes *probes = alloc_zeroed(1, sizeof(*probes));

	probes->recordings = MAP_OF(struct recording, id);
	if (loader_load(&probes->loaded, wanted, sharing, memory_bytes, error))
		probes->spool = spool_start(bpf_map__fd(probes->loaded.object->maps.ring), error);
	if (probes->spool)
		probes->memory = kernel_memory_of(&probes->loaded);
	own_rings_init(&probes->own_rings);
	if (probes->spool && (!getentropy(&probes->secret, sizeof(probes->secret)) ||
			      error_system(error, "cannot get random bytes")))
		return probes;
	probes_unload(probes);
	return NULL;
}

struct probes *probes_load(enum level level, bool adopts, size_t memory_bytes, struct error *error)
{
	return load(level_hooks[level] & ~(adopts ? 0 : HOOK_BIT(HOOK_ADOPTION)), NULL,
		    memory_bytes, error);
}

struct probes *probes_load_shared(const struct sharing *sharing, newcomer_greeter *greet,
				  void *context, struct error *error)
{
	struct probes *probes = load(ALL_HOOKS, sharing, SIZE_MAX, error);

	if (!probes)
		return NULL;
	/* Only a walk can let go of the threads that outlive their recording. */
	if (probes->loaded.absences[HOOK_WALK]) {
		error_set(error, "cannot share the probes: %s", probes->loaded.absences[HOOK_WALK]);
		probes_unload(probes);
		return NULL;
	}
	probes->greet = greet;
	probes->greeter = context;
	probes_rest(probes);
	return probes;
}

static void free_recording(void *recording, void *context)
{
	(void)context;
	array_free(&((struct recording *)recording)->claimed);
}

void probes_unload(struct probes *probes)
{
	if (!probes)
		return;
	spool_stop(probes->spool);
	loader_unload(&probes->loaded);
	map_each(&probes->recordings, free_recording, NULL);
	map_clear(&probes->recordings);
	array_free(&probes->page_counts.records);
	own_rings_free(&probes->own_rings);
	free(probes);
}

const char *probes_absence(const struct probes *probes, enum level level, enum hook hook)
{
	if (probes->loaded.hooks & level_hooks[level] & HOOK_BIT(hook))
		return NULL;
	return (level_hooks[level] & HOOK_BIT(hook) ? probes->loaded.absences[hook] : NULL)
		       ?: "not measured at this level";
}

int probes_descriptor(const struct probes *probes)
{
	return spool_descriptor(probes->spool);
}

static struct recording_losses *losses_by_cpu(void)
{
	return alloc_zeroed(libbpf_num_possible_cpus(), sizeof(struct recording_losses));
}

uint32_t probes_begin(struct probes *probes, enum level level, uid_t owner, uint32_t viewer,
		      struct record_sink sink, struct error *error)
{
	struct probes_bpf *object = probes->loaded.object;
	AUTO_FREE struct recording_losses *none = losses_by_cpu();
	uint32_t id = ++probes->last_recording;
	struct terms terms = {.owner = owner, .viewer = viewer, .scope = level_scope(level)};

	if (!loader_engage(&probes->loaded, probes->loaded.engaged | level_hooks[level], error))
		return 0;
	if (bpf_map_update_elem(terms_map(probes), &id, &terms, BPF_NOEXIST) ||
	    bpf_map_update_elem(bpf_map__fd(object->maps.recordings), &id, none, BPF_NOEXIST)) {
		error_system(error, "cannot begin a recording");
		probes_end(probes, id);
		return 0;
	}
	add_recording(probes, id, terms, sink);
	return id;
}

/* Unless it has been used, and the id claimed by another. */
static void withdraw_claim(struct probes *probes, uint32_t recording, pid_t pid)
{
	int claims = bpf_map__fd(probes->loaded.object->maps.claims);
	struct claim claim;

	if (!bpf_map_lookup_elem(claims, &pid, &claim) && claim.recording == recording)
		bpf_map_delete_elem(claims, &pid);
}

void probes_end(struct probes *probes, uint32_t id)
{
	struct recording *recording = find_recording(probes, id);

	probes->has_ended_one = true;
	bpf_map_delete_elem(terms_map(probes), &id);
	bpf_map_delete_elem(bpf_map__fd(probes->loaded.object->maps.recordings), &id);
	bpf_map_delete_elem(bpf_map__fd(probes->loaded.object->maps.page_totals), &id);
	if (!recording)
		return;
	array_each (pid, &recording->claimed)
		withdraw_claim(probes, id, *pid);
	free_recording(recording, NULL);
	map_remove(&probes->recordings, recording);
}

static void add_needed_hooks(void *recording, void *needed)
{
	*(unsigned *)needed |= level_hooks[((struct recording *)recording)->level];
}

void probes_rest(struct probes *probes)
{
	int opted_in_scope = probes->loaded.sharing->opted_in_scope;
	unsigned needed = HOOK_BIT(HOOK_WALK);
	struct error unheeded;

	map_each(&probes->recordings, add_needed_hooks, &needed);
	for (int event = 0; event < SAMPLED_EVENTS; event++)
		if (!(needed & HOOK_BIT(sampler_hook(event))))
			sampler_rest(&probes->loaded.samplers[event]);
	loader_engage(&probes->loaded,
		      needed | (opted_in_scope == NO_OPTING
					? 0
					: level_hooks[level_of_scope(opted_in_scope)]),
		      &unheeded);
}

static bool claim(struct probes *probes, pid_t pid, struct claim claim, struct error *error)
{
	/* An adoption is withdrawn at once, and must not take another's claim with it. */
	return !bpf_map_update_elem(bpf_map__fd(probes->loaded.object->maps.claims), &pid, &claim,
				    claim.kind == CLAIM_PROCESS ? BPF_NOEXIST : BPF_ANY) ||
	       errno == EEXIST || error_system(error, "cannot follow process %d", pid);
}

bool probes_claim(struct probes *probes, uint32_t id, pid_t pid, enum claim_kind kind,
		  struct error *error)
{
	struct recording *recording = find_recording(probes, id);

	array_push(&recording->claimed, {pid});
	cover(probes, recording, pid);
	return claim(probes, pid, (struct claim){id, kind}, error);
}

static int64_t wanted_since_ns(uint32_t id, void *context)
{
	const struct probes *probes = context;
	const struct recording *recording = find_recording(probes, id);

	if (recording)
		return recording->asked_since_ns;
	/* The first record of one that the kernel has begun may still be on its way. */
	return bpf_map_lookup_elem(terms_map(probes), &id, &(struct terms){0}) ? RECORDING_IS_OVER
									       : NOT_ASKED;
}

/* A thread of a recording that is over makes entries until a walk lets go of it, so that is first.
 */
static void clear_leftovers(struct probes *probes)
{
	struct sweep sweep = {probes->loaded.object, .wanted_since_ns = wanted_since_ns,
			      .context = probes};
	record_list records = {0};
	byte_list openings = {0};

	walk_threads(&probes->loaded, HOOK_WALK, &records, NULL, NULL);
	tables_sweep_openings(&sweep, &openings);
	array_free(&openings);
	array_free(&records);
}

static bool adopt_some(struct probes *probes, uint32_t recording, const pid_t *pids, size_t count,
		       struct error *error)
{
	record_list records = {0};
	size_t claimed = 0;

	while (claimed < count &&
	       claim(probes, pids[claimed], (struct claim){recording, CLAIM_PROCESS}, error))
		claimed++;
	probes_collect(probes);
	walk_threads(&probes->loaded, HOOK_ADOPTION, &records, NULL, NULL);
	probes->buffer_walks.has_adopted |= records.count > 0;
	for (size_t i = 0; i < claimed; i++)
		withdraw_claim(probes, recording, pids[i]);
	array_each (record, &records) {
		record->type = RECORD_ADOPT;
		if (record->who.recording == recording)
			pass_on(probes, record);
	}
	array_free(&records);
	return claimed == count;
}

bool probes_adopt(struct probes *probes, uint32_t recording, const pid_list *pids,
		  struct error *error)
{
	size_t step = bpf_map__max_entries(probes->loaded.object->maps.claims) / 2;

	if (probes->loaded.sharing)
		clear_leftovers(probes);
	for (size_t done = 0; done < pids->count; done += step)
		if (!adopt_some(probes, recording, pids->items + done,
				MIN(step, pids->count - done), error))
			return false;
	return true;
}

static void find_shortest_period(void *recording, void *period_ns)
{
	*(int64_t *)period_ns =
		MIN(*(int64_t *)period_ns, ((struct recording *)recording)->period_ns);
}

void probes_pace(struct probes *probes, uint32_t id, int64_t period_ns)
{
	struct recording *recording = find_recording(probes, id);
	struct sampler *clock = &probes->loaded.samplers[SAMPLED_CLOCK];

	recording->period_ns = period_ns;
	recording->terms.period_ns = sampler_period_for(clock, period_ns);
	if (probes->loaded.sharing)
		bpf_map_update_elem(terms_map(probes), &id, &recording->terms, BPF_EXIST);
	map_each(&probes->recordings, find_shortest_period, &period_ns);
	sampler_pace(clock, period_ns);
	probes->loaded.object->bss->sample_period_ns = clock->period;
}

double probes_interrupt_ns(const struct probes *probes)
{
	return sampler_interrupt_ns(&probes->loaded.samplers[SAMPLED_CLOCK]);
}

static void take_from_ring(const void *record, void *probes)
{
	const struct file_record *header = record;

	own_rings_note_record(&((struct probes *)probes)->own_rings,
			      header->type < RECORD_PATH ? ((const struct record *)record)->cpu
							 : header->cpu,
			      header->time_ns);
	pass_on_any(record, probes);
}

static void list_reader(void *item, void *readers)
{
	struct recording *recording = item;

	recording->pages.recording = recording->id;
	array_push((page_reader_list *)readers, {&recording->pages});
}

static void read_page_counts(struct probes *probes)
{
	page_reader_list readers = {0};

	map_each(&probes->recordings, list_reader, &readers);
	buffers_read(&probes->buffer_walks, &probes->loaded, &readers);
	page_counts_read(&probes->page_counts, probes->loaded.object, &readers,
			 loader_skipped_runs(&probes->loaded, HOOK_PAGES));
	array_free(&readers);
}

/* The counts are read first, so that the ring has the start of every process in them. */
void probes_collect(struct probes *probes)
{
	struct page_counts *counts = &probes->page_counts;

	if (probes->loaded.engaged & HOOK_BIT(HOOK_PAGES) &&
	    (clock_now_ns() >= counts->read_ns + SHORTEST_COUNTING_NS ||
	     buffers_are_due(&probes->buffer_walks, &probes->loaded)))
		read_page_counts(probes);
	spool_collect(probes->spool, take_from_ring, probes);
	array_each (record, &counts->records) {
		const struct recording *recording =
			find_recording(probes, record->base.who.recording);

		if (recording && recording->has_threads)
			pass_on_any(record, probes);
	}
	counts->records.count = 0;
	own_rings_serve(&probes->own_rings, probes->spool,
			bpf_map__fd(probes->loaded.object->maps.own_rings));
}

size_t probes_kernel_bytes(struct probes *probes, size_t threads, size_t open_files)
{
	return kernel_memory_bytes(&probes->memory, threads, open_files) + probes->own_rings.bytes;
}

void probes_limit(struct probes *probes, struct probes_limits limits)
{
	spool_limit(probes->spool, limits.backlog_bytes, limits.backlog_disk_bytes);
	probes->own_rings.most_bytes = limits.own_ring_bytes;
	kernel_memory_limit(&probes->memory, probes->loaded.object, limits.crowded_bytes,
			    limits.table_bytes);
}

void probes_ask(struct probes *probes, uint32_t id, int64_t since_ns)
{
	struct recording *recording = find_recording(probes, id);

	recording->asked_since_ns = MIN(recording->asked_since_ns, MAX(since_ns, 0));
}

static bool pass_on_link(const struct link *link, void *probes)
{
	const struct record_sink *sink = &find_recording(probes, link->recording)->sink;

	return sink->take_link && sink->take_link(link, sink->context);
}

static void forget_asking(void *recording, void *context)
{
	(void)context;
	((struct recording *)recording)->asked_since_ns = NOT_ASKED;
}

/* In both, the ring comes first. It then has the start of every thread and opening in the list. */
static void pass_on_threads(record_list *records, void *probes)
{
	probes_collect(probes);
	array_each (record, records) {
		const struct recording *recording = find_recording(probes, record->who.recording);

		if (recording && recording->asked_since_ns != NOT_ASKED)
			pass_on(probes, record);
	}
	records->count = 0;
}

static void pass_on_openings(byte_list *openings, void *probes)
{
	probes_collect(probes);
	for (size_t at = 0; at < openings->count;
	     at += ((struct file_record *)(openings->items + at))->size)
		pass_on_any(openings->items + at, probes);
	openings->count = 0;
}

void probes_collect_all(struct probes *probes)
{
	struct sweep sweep = {probes->loaded.object, probes->secret, wanted_since_ns,
			      pass_on_link,	     probes,	     pass_on_openings};
	record_list records = {0};
	byte_list openings = {0};

	probes->memory.opening_entries = tables_sweep_openings(&sweep, &openings);
	walk_threads(&probes->loaded, HOOK_WALK, &records, pass_on_threads, probes);
	probes->page_counts.read_ns = 0;
	pass_on_threads(&records, probes);
	pass_on_openings(&openings, probes);
	probes->memory.link_entries = tables_sweep_links(&sweep);
	if (probes->has_ended_one)
		tables_sweep_inodes(&sweep);
	probes->has_ended_one = false;
	map_each(&probes->recordings, forget_asking, NULL);
	array_free(&openings);
	array_free(&records);
}

void losses_add(struct recording_losses *sum, struct recording_losses more)
{
	sum->threads += more.threads;
	sum->events += more.events;
	sum->samples += more.samples;
	sum->file_records += more.file_records;
	sum->traced_calls += more.traced_calls;
}

struct recording_losses probes_losses(const struct probes *probes, uint32_t recording)
{
	AUTO_FREE struct recording_losses *each = losses_by_cpu();
	struct recording_losses sum = {0};

	bpf_map_lookup_elem(bpf_map__fd(probes->loaded.object->maps.recordings), &recording, each);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		losses_add(&sum, each[cpu]);
	return sum;
}

uint64_t probes_skipped_calls(const struct probes *probes, enum level level)
{
	return loader_skipped_runs(&probes->loaded,
				   level == LEVEL_LIGHT ? HOOK_SOCKET_LENGTHS : HOOK_CALLS);
}
