#include "capture/symbols/symbols.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"

/* A shorter job pays for one helper only. The pauses then grow with the job's age. */
#define FIRST_BATCH_NS (200 * MILLISECOND_NS)
#define MAX_PAUSE_NS (4 * SECOND_NS)
#define PAUSE_PER_COST 20
/* A job that leaves less than half a core unused pays for each batch, so it gets fewer. */
#define BUSY_PAUSE_PER_AGE 4
#define MAX_BUSY_PAUSE_NS (15 * SECOND_NS)
#define STEP_CPU_NS SECOND_NS
#define LAST_STEP_CPU_NS (3 * SECOND_NS)
/* A helper may be stuck on a file server, or get next to no CPU time. */
#define BATCH_TIMEOUT_NS (60 * SECOND_NS)
/* At the end, DWARF gets this long, and then the symbols alone get as long again. */
#define FINISH_TIMEOUT_MS 5000
/* What the helper takes before it has read anything, and the least that it can work with. */
#define HELPER_BASE_BYTES (2 << 20)
#define MIN_HELPER_BYTES (4 << 20)
/* The recorder may grow while the helper runs. */
#define SHARE_OF_SPARE 0.85
#define LARGE_BATCH_OFFSETS 1024

static const char *const gap_names[NAMING_GAP_COUNT] = {
	[GAP_OF_SYMBOL] = "no_symbol",	   [GAP_OF_LINES] = "no_lines",
	[GAP_OF_PERF_MAP] = "no_perf_map", [GAP_OF_FILE] = "unreadable",
	[GAP_BY_CHANGE] = "overwritten",   [GAP_BY_DAMAGE] = "damaged",
	[GAP_BY_LIMIT] = "over_limit",
};

void symbols_init(struct symbols *symbols, struct locations *locations, struct cpu_limit *cpu_limit)
{
	*symbols = (struct symbols){locations, cpu_limit, .next_batch_ns = FIRST_BATCH_NS};
	code_sources_init(&symbols->sources);
}

void symbols_free(struct symbols *symbols)
{
	for (size_t i = 0; i < symbols->batch.task_count; i++)
		array_free(&symbols->tasks[i].requests);
	naming_batch_close(&symbols->batch);
	code_sources_free(&symbols->sources);
}

static void move_requests(name_request_list *to, name_request_list *from, size_t count)
{
	for (size_t i = from->count - count; i < from->count; i++)
		array_push(to, from->items[i]);
	from->count -= count;
	if (!from->count)
		array_free(from);
}

static void resume_postponed(struct code_source *source)
{
	move_requests(&source->waiting, &source->postponed, source->postponed.count);
}

/* Every job passes through glibc, and unpacking its DWARF takes longer than many a job. */
static bool is_c_library(const char *name)
{
	static const char *const starts[] = {"libc.so", "libc-2.",    "libm.so",  "libm-2.",
					     "ld-2.",	"libpthread", "ld-linux", "libmvec"};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_starts_with(name, starts[i]))
			return true;
	return false;
}

/* An address that the map lacked is looked for again only when the map has changed. */
static int open_perf_map(struct code_sources *sources, struct code_source *source)
{
	int map = source->has_ended ? fcntl(source->last_map, F_DUPFD_CLOEXEC, 0)
				    : perf_map_file_open(&source->perf_map);
	struct stat status;

	if (map >= 0 && !fstat(map, &status) && status.st_size != source->read_map_bytes) {
		source->read_map_bytes = status.st_size;
		resume_postponed(source);
	}
	if (source->has_ended && (map < 0 || !source->waiting.count))
		code_sources_give_up(sources, source, GAP_OF_PERF_MAP);
	return map;
}

static void close_parts(int (*descriptors)[BINARY_PART_COUNT])
{
	for (int part = 0; part < BINARY_PART_COUNT; part++)
		close_descriptor(&(*descriptors)[part]);
}

static void open_parts(struct code_sources *sources, struct code_source *source, bool wants_lines,
		       int descriptors[BINARY_PART_COUNT])
{
	if (source->key.kind == NAMING_PERF_MAP)
		descriptors[0] = open_perf_map(sources, source);
	else if (kept_binary_has_changed(&source->binary))
		code_sources_give_up(sources, source, GAP_BY_CHANGE);
	else if (source->waiting.count)
		for (int part = 0; part < BINARY_PART_COUNT; part++)
			descriptors[part] =
				kept_file_open(&source->binary.parts[part], wants_lines);
}

static bool open_batch(struct symbols *symbols)
{
	int64_t bytes = symbols->spare_bytes * (symbols->is_finishing ? 1 : SHARE_OF_SPARE);
	struct helper_limits limits = {MAX(bytes - HELPER_BASE_BYTES, MIN_HELPER_BYTES),
				       symbols->is_finishing ? LAST_STEP_CPU_NS : STEP_CPU_NS};

	if (symbols->batch.is_open ||
	    naming_batch_open(&symbols->batch, limits,
			      symbols->sources.requests > LARGE_BATCH_OFFSETS))
		return true;
	naming_batch_close(&symbols->batch);
	return false;
}

/* A source whose file is not at hand keeps waiting, since a later process may map that file too. */
static void add_task(struct symbols *symbols, struct code_source *source)
{
	struct naming_batch *batch = &symbols->batch;
	CLEANUP(close_parts) int descriptors[BINARY_PART_COUNT] = {-1, -1, -1};
	bool has_lines = source->key.kind == NAMING_BINARY && !is_c_library(source->name);
	bool omits_lines = has_lines && (source->postpones_lines || symbols->is_out_of_time);

	open_parts(&symbols->sources, source, has_lines && !omits_lines, descriptors);

	size_t count = MIN(source->waiting.count, MAX_BATCH_OFFSETS - batch->offset_count);

	if (!count || (descriptors[0] < 0 && source->key.kind != NAMING_VDSO) ||
	    !open_batch(symbols))
		return;

	AUTO_FREE struct naming_request *request =
		alloc_zeroed(1, sizeof(*request) + count * sizeof(*request->offsets));
	struct pending_task *task = &symbols->tasks[batch->task_count];

	request->kind = source->key.kind;
	request->wants_lines = has_lines && !omits_lines;
	snprintf(request->object, sizeof(request->object), "%s", source->name ?: "");
	for (size_t i = 0; i < count; i++)
		request->offsets[i] =
			source->waiting.items[source->waiting.count - count + i].offset;
	if (!naming_batch_add(batch, request, count, descriptors))
		return;
	*task = (struct pending_task){source, .omits_lines = omits_lines};
	move_requests(&task->requests, &source->waiting, count);
	source->is_in_batch = true;
}

static bool is_full(const struct naming_batch *batch)
{
	return batch->task_count == MAX_BATCH_TASKS || batch->offset_count == MAX_BATCH_OFFSETS;
}

static void start_batch(struct symbols *symbols)
{
	map_for_each (struct code_source, source, &symbols->sources.all)
		if (!is_full(&symbols->batch) && (source->waiting.count || source->postponed.count))
			add_task(symbols, source);
	symbols->sources.is_urgent = is_full(&symbols->batch);
	if (symbols->batch.task_count)
		naming_batch_start(&symbols->batch);
	else
		naming_batch_close(&symbols->batch);
}

struct answer_target {
	struct locations *locations;
	name_request_list *requests;
};

static void store_answer(void *context, uint32_t index, const struct source_line *lines,
			 size_t count, bool has_symbol)
{
	const struct answer_target *target = context;
	struct name_request *request = &target->requests->items[index];

	locations_name(target->locations, request->location, lines, count);
	request->has_function = true;
	request->has_symbol = has_symbol;
}

static void settle_finished(struct code_sources *sources, struct pending_task *task)
{
	struct code_source *source = task->source;

	array_each (request, &task->requests) {
		if (!request->has_function && source->key.kind == NAMING_PERF_MAP) {
			array_push(&source->postponed, *request);
			continue;
		}
		if (!request->has_function || !request->has_symbol)
			sources->gaps[request->has_function ? GAP_OF_SYMBOL : GAP_BY_DAMAGE]++;
		code_sources_settle(sources, source);
	}
	array_free(&task->requests);
}

/* What fails while the job runs is tried once more at its end, with more time and memory. */
static void take_task(struct symbols *symbols, size_t index)
{
	struct pending_task *task = &symbols->tasks[index];
	struct code_source *source = task->source;
	struct answer_target target = {symbols->locations, &task->requests};
	enum naming_progress progress = kept_binary_has_changed(&source->binary)
						? NAMING_NOT_BEGUN
						: symbols->batch.tasks[index].progress;

	source->is_in_batch = false;
	if (progress == NAMING_NOT_BEGUN) {
		move_requests(&source->waiting, &task->requests, task->requests.count);
		symbols->sources.is_urgent |= symbols->batch.tasks[0].progress != NAMING_NOT_BEGUN;
		return;
	}
	naming_batch_read(&symbols->batch, index, (struct name_sink){store_answer, &target});
	if (progress == NAMING_DONE && !task->omits_lines) {
		settle_finished(&symbols->sources, task);
		return;
	}
	move_requests(&source->postponed, &task->requests, task->requests.count);
	source->postpones_lines = true;
	source->postpones_all |= progress == NAMING_BEGUN;
	if (source->postpones_all)
		move_requests(&source->postponed, &source->waiting, source->waiting.count);
}

/* Returns whether the helper began anything. */
static bool take_batch(struct symbols *symbols)
{
	bool has_begun = symbols->batch.task_count && symbols->batch.tasks[0].progress;

	symbols->uncharged_ns += symbols->batch.cpu_ns;
	for (size_t i = 0; i < symbols->batch.task_count; i++)
		take_task(symbols, i);
	naming_batch_close(&symbols->batch);
	return has_begun;
}

int64_t symbols_memory_bytes(const struct symbols *symbols)
{
	return symbols->sources.memory_bytes + naming_batch_memory_bytes(&symbols->batch);
}

void symbols_limit(struct symbols *symbols, int64_t spare_bytes, bool must_free)
{
	if (must_free)
		naming_batch_stop(&symbols->batch);
	/* While a helper runs, what is spare does not include its memory. */
	if (!symbols->batch.helper)
		symbols->spare_bytes = must_free ? 0 : spare_bytes;
}

/* A charge while the timer runs would be taken off the recorder's own time. */
static void charge(struct symbols *symbols, const struct cpu_timer *timer)
{
	cpu_limit_stop(symbols->cpu_limit, timer);
	cpu_limit_charge(symbols->cpu_limit, OPTIONAL_NAMES, symbols->uncharged_ns);
	symbols->uncharged_ns = 0;
}

static bool is_pause_over(const struct symbols *symbols, int64_t age_ns, int64_t unused_ns)
{
	int64_t pause_ns = age_ns - symbols->started_ns;
	int64_t busy_pause_ns = MAX(symbols->started_ns, FIRST_BATCH_NS) * BUSY_PAUSE_PER_AGE;

	return age_ns >= symbols->next_batch_ns &&
	       (unused_ns - symbols->unused_at_start_ns >= pause_ns / 2 ||
		pause_ns >= MIN(busy_pause_ns, MAX_BUSY_PAUSE_NS));
}

static bool is_batch_due(const struct symbols *symbols, int64_t age_ns, int64_t unused_ns)
{
	return symbols->sources.requests &&
	       (is_pause_over(symbols, age_ns, unused_ns) || symbols->sources.is_urgent) &&
	       symbols->spare_bytes >= HELPER_BASE_BYTES + MIN_HELPER_BYTES;
}

void symbols_tick(struct symbols *symbols, int64_t age_ns, int64_t unused_ns)
{
	struct naming_batch *batch = &symbols->batch;

	if (batch->is_open && age_ns - symbols->started_ns > BATCH_TIMEOUT_NS * CLOCK_RATE)
		naming_batch_stop(batch);
	if (batch->is_open ? !naming_batch_await(batch, 0)
			   : !is_batch_due(symbols, age_ns, unused_ns))
		return;

	struct cpu_timer timer = cpu_limit_start(symbols->cpu_limit, OPTIONAL_NAMES);
	int64_t pause_ns = MAX(MIN(age_ns / 2, MAX_PAUSE_NS), batch->cpu_ns * PAUSE_PER_COST);

	symbols->next_batch_ns = age_ns + pause_ns;
	symbols->sources.is_urgent &= batch->is_open;
	if (batch->is_open) {
		take_batch(symbols);
	} else if (cpu_limit_allows(symbols->cpu_limit, OPTIONAL_NAMES)) {
		symbols->started_ns = age_ns;
		symbols->unused_at_start_ns = unused_ns;
		start_batch(symbols);
	}
	if (!batch->is_open)
		code_sources_trim(&symbols->sources);
	charge(symbols, &timer);
}

static bool finish_batch(struct symbols *symbols, int64_t deadline_ns)
{
	int64_t left_ns = MAX(deadline_ns - clock_read_ns(CLOCK_MONOTONIC), 0);

	if (!naming_batch_await(&symbols->batch, left_ns / MILLISECOND_NS))
		naming_batch_stop(&symbols->batch);
	return take_batch(symbols);
}

static bool is_past(int64_t deadline_ns)
{
	return clock_read_ns(CLOCK_MONOTONIC) >= deadline_ns - MILLISECOND_NS;
}

static void name_waiting(struct symbols *symbols, int64_t deadline_ns)
{
	while (!is_past(deadline_ns)) {
		start_batch(symbols);
		if (!finish_batch(symbols, deadline_ns))
			break;
	}
}

static enum naming_gap last_gap_of(const struct code_source *source)
{
	if (source->postpones_all)
		return GAP_BY_DAMAGE;

	AUTO_CLOSE int file = kept_file_open(&source->binary.parts[PART_OF_CODE], false);

	return source->key.kind == NAMING_BINARY && file < 0 ? GAP_OF_FILE : GAP_BY_LIMIT;
}

void symbols_start_finishing(struct symbols *symbols)
{
	struct code_sources *sources = &symbols->sources;
	struct cpu_timer timer = cpu_limit_start(symbols->cpu_limit, OPTIONAL_NAMES);

	symbols->deadline_ns = clock_read_ns(CLOCK_MONOTONIC) + FINISH_TIMEOUT_MS * MILLISECOND_NS;
	finish_batch(symbols, symbols->deadline_ns);
	symbols->is_finishing = true;
	map_for_each (struct code_source, source, &sources->all) {
		source->postpones_lines = source->postpones_all = false;
		resume_postponed(source);
		if (source->key.kind == NAMING_PERF_MAP)
			code_sources_end_process(sources, source->key.id);
	}
	if (!is_past(symbols->deadline_ns))
		start_batch(symbols);
	charge(symbols, &timer);
}

void symbols_finish(struct symbols *symbols)
{
	struct code_sources *sources = &symbols->sources;
	struct cpu_timer timer = cpu_limit_start(symbols->cpu_limit, OPTIONAL_NAMES);
	int64_t deadline_ns = symbols->deadline_ns;

	if (finish_batch(symbols, deadline_ns))
		name_waiting(symbols, deadline_ns);
	symbols->is_out_of_time = is_past(deadline_ns);
	if (symbols->is_out_of_time)
		name_waiting(symbols, deadline_ns + FINISH_TIMEOUT_MS * MILLISECOND_NS);
	map_for_each (struct code_source, source, &sources->all)
		if (source->waiting.count || source->postponed.count)
			code_sources_give_up(sources, source, last_gap_of(source));
	charge(symbols, &timer);
}

void symbols_save(const struct symbols *symbols)
{
	struct profile_writer *writer = symbols->locations->writer;

	for (int gap = 0; gap < NAMING_GAP_COUNT; gap++)
		profile_put_reading(writer, "recorder", gap_names[gap], "unnamed",
				    symbols->sources.gaps[gap]);
	profile_put_reading(writer, "recorder", "pending", "unnamed", symbols->sources.requests);
}
