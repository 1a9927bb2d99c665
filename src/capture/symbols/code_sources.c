#include "capture/symbols/code_sources.h"

#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#define USUAL_DESCRIPTOR_LIMIT 1024
/* Binaries are dropped from half of these limits on, once nothing waits for them. */
#define DESCRIPTOR_SHARE 0.4
#define MAX_DISK_BYTES (1ULL << 30)
#define MAX_MEMORY_BYTES (16 << 20)
/* Each takes 16 bytes. Generated code may wait for the whole run, and must leave room for others.
 */
#define MAX_REQUESTS 131072
#define MAX_GENERATED_REQUESTS 65536

void code_sources_init(struct code_sources *sources)
{
	struct rlimit limit = {USUAL_DESCRIPTOR_LIMIT, USUAL_DESCRIPTOR_LIMIT};

	getrlimit(RLIMIT_NOFILE, &limit);
	*sources = (struct code_sources){
		.all = MAP_OF(struct code_source, key),
		.max_descriptors = MIN(limit.rlim_cur, USUAL_DESCRIPTOR_LIMIT) * DESCRIPTOR_SHARE};
}

static void count_binary(struct code_sources *sources, const struct kept_binary *binary, int sign)
{
	for (const struct kept_file *file = binary->parts; file < binary->parts + BINARY_PART_COUNT;
	     file++) {
		int64_t bytes = sign * (int64_t)file->copied_bytes;

		sources->descriptors += file->keeping ? sign : 0;
		sources->disk_bytes += file->keeping == KEPT_ON_DISK ? bytes : 0;
		sources->memory_bytes += file->keeping == KEPT_IN_MEMORY ? bytes : 0;
	}
}

static void release_binary(struct code_sources *sources, struct code_source *source)
{
	count_binary(sources, &source->binary, -1);
	kept_binary_free(&source->binary);
}

static void release_folder(struct code_sources *sources, struct code_source *source)
{
	sources->descriptors -= source->perf_map.holds_folder;
	perf_map_file_free(&source->perf_map);
}

static void remove_source(struct code_sources *sources, struct code_source *source)
{
	release_binary(sources, source);
	release_folder(sources, source);
	sources->descriptors -= source->last_map >= 0;
	close_descriptor(&source->last_map);
	array_free(&source->waiting);
	array_free(&source->postponed);
	free(source->name);
	map_remove(&sources->all, source);
}

void code_sources_free(struct code_sources *sources)
{
	map_for_each (struct code_source, source, &sources->all)
		remove_source(sources, source);
}

static struct code_source *add_source(struct code_sources *sources, struct code_source_key key)
{
	struct code_source *source = map_obtain(&sources->all, &key);

	source->last_map = -1;
	return source;
}

struct code_source *code_sources_add_binary(struct code_sources *sources, int64_t object,
					    const char *path)
{
	struct code_source *source = add_source(
		sources, (struct code_source_key){
				 strcmp(path, "[vdso]") ? NAMING_BINARY : NAMING_VDSO, object});

	source->name = alloc_string(basename(path));
	return source;
}

static bool is_beyond(const struct code_sources *sources, double share)
{
	return sources->descriptors > sources->max_descriptors * share ||
	       sources->disk_bytes > MAX_DISK_BYTES * share ||
	       sources->memory_bytes > MAX_MEMORY_BYTES * share;
}

static int compare_uses(const void *a, const void *b)
{
	return ORDER((*(struct code_source *const *)a)->last_use,
		     (*(struct code_source *const *)b)->last_use);
}

void code_sources_trim(struct code_sources *sources)
{
	ARRAY(struct code_source *) idle = {0};

	map_for_each (struct code_source, source, &sources->all) {
		if (source->is_in_batch || source->waiting.count)
			continue;
		if (source->has_ended && !source->postponed.count)
			remove_source(sources, source);
		else if (!kept_binary_is_empty(&source->binary))
			array_push(&idle, {source});
	}
	array_sort(&idle, compare_uses);
	for (size_t i = 0; i < idle.count && is_beyond(sources, 0.5); i++) {
		code_sources_give_up(sources, idle.items[i], GAP_BY_LIMIT);
		release_binary(sources, idle.items[i]);
	}
	array_free(&idle);
	sources->is_urgent |= is_beyond(sources, 0.5);
}

void code_sources_keep(struct code_sources *sources, struct code_source *source,
		       struct kept_binary *binary)
{
	release_binary(sources, source);
	if (is_beyond(sources, 0.75))
		code_sources_trim(sources);
	if (is_beyond(sources, 1)) {
		kept_binary_free(binary);
		return;
	}
	source->binary = *binary;
	source->last_use = ++sources->uses;
	count_binary(sources, binary, 1);
	*binary = (struct kept_binary){0};
}

void code_sources_ask(struct code_sources *sources, struct code_source *source, int32_t location,
		      uint64_t offset)
{
	if (!source) {
		sources->gaps[GAP_OF_FILE]++;
		return;
	}

	bool is_generated = source->key.kind == NAMING_PERF_MAP;

	if (sources->requests >= MAX_REQUESTS ||
	    (is_generated && sources->generated_requests >= MAX_GENERATED_REQUESTS)) {
		sources->gaps[GAP_BY_LIMIT]++;
		return;
	}
	sources->requests++;
	sources->generated_requests += is_generated;
	source->last_use = ++sources->uses;
	array_push(source->postpones_all ? &source->postponed : &source->waiting,
		   {offset, .location = location});
}

void code_sources_ask_generated(struct code_sources *sources, uint64_t process, pid_t tid,
				int32_t location, uint64_t address)
{
	struct code_source_key key = {NAMING_PERF_MAP, process};
	struct code_source *source = map_find(&sources->all, &key) ?: add_source(sources, key);

	/* The thread of the first sample may have ended before the rest of its process. */
	if (!source->perf_map.inner_pid && !source->has_ended && !is_beyond(sources, 1)) {
		perf_map_file_init(&source->perf_map, tid);
		sources->descriptors += source->perf_map.holds_folder;
	}
	code_sources_ask(sources, source, location, address);
}

void code_sources_end_process(struct code_sources *sources, uint64_t process)
{
	struct code_source *source =
		map_find(&sources->all, &(struct code_source_key){NAMING_PERF_MAP, process});

	if (!source || source->has_ended)
		return;
	source->has_ended = true;
	source->last_map = is_beyond(sources, 2) ? -1 : perf_map_file_open(&source->perf_map);
	sources->descriptors += source->last_map >= 0;
	release_folder(sources, source);
	if (source->last_map >= 0 || source->is_in_batch) {
		sources->is_urgent = true;
		return;
	}
	code_sources_give_up(sources, source, GAP_OF_PERF_MAP);
	remove_source(sources, source);
}

void code_sources_settle(struct code_sources *sources, const struct code_source *source)
{
	sources->requests--;
	sources->generated_requests -= source->key.kind == NAMING_PERF_MAP;
}

void code_sources_give_up(struct code_sources *sources, struct code_source *source,
			  enum naming_gap gap)
{
	name_request_list *lists[] = {&source->waiting, &source->postponed};

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		array_each (request, lists[i]) {
			enum naming_gap partly = request->has_symbol ? GAP_OF_LINES : GAP_OF_SYMBOL;

			sources->gaps[request->has_function ? partly : gap]++;
			code_sources_settle(sources, source);
		}
		array_free(lists[i]);
	}
}
