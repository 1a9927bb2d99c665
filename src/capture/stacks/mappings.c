#include "capture/stacks/mappings.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "host/maps_query.h"
#include "host/process.h"

/*
 * A mapping is checked again after this long, since a closed library leaves its addresses to the
 * next one.
 */
#define LIFE_NS (5 * SECOND_NS)
#define MIN_LIFE_NS (5 * MILLISECOND_NS)
#define LIVES_PER_AGE 16
#define DOUBTED_LIFE_NS (50 * MILLISECOND_NS)
#define START_UP_NS (5 * SECOND_NS)
#define PAUSE_AFTER_MISS_NS (5 * MILLISECOND_NS)
/*
 * Reading the maps blocks the process's mmap calls. A longer reading is followed by a proportional
 * pause.
 */
#define BRIEF_READING_NS MILLISECOND_NS
#define PAUSE_PER_COST 100
/*
 * Beyond this many, anonymous mappings are forgotten: a JIT compiler may make one for each
 * function.
 */
#define MAX_GENERATED 64

static char *name_mapping(char *path)
{
	process_trim_deleted(path);
	return alloc_string(*path ? path : GENERATED_CODE);
}

bool mapping_is_generated(const struct mapping *mapping)
{
	return !mapping->inode && !strcmp(mapping->path, GENERATED_CODE);
}

static char *skip_field(char *text)
{
	text += strcspn(text, " ");
	return text + strspn(text, " ");
}

/* A line is: start-end permissions offset device inode path. */
void mappings_parse(struct mappings *mappings, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		char *permissions = skip_field(line), *rest;
		struct mapping mapping = {0};

		if (strlen(permissions) < 4 || permissions[2] != 'x')
			continue;
		mapping.start = strtoull(line, &rest, 16);
		mapping.end = strtoull(rest + 1, NULL, 16);
		mapping.file_offset = strtoull(skip_field(permissions), NULL, 16);
		rest = skip_field(skip_field(skip_field(permissions)));
		mapping.inode = strtoull(rest, NULL, 10);
		mapping.path = name_mapping(skip_field(rest));
		array_push(&mappings->list, mapping);
	}
}

static int compare_address(const void *address, const void *item)
{
	const struct mapping *mapping = item;

	return *(const uint64_t *)address < mapping->start
		       ? -1
		       : *(const uint64_t *)address >= mapping->end;
}

static struct mapping *find_in(const mapping_list *list, uint64_t address)
{
	return list->count ? bsearch(&address, list->items, list->count, sizeof(struct mapping),
				     compare_address)
			   : NULL;
}

static void free_list(mapping_list *list)
{
	array_each (mapping, list)
		free(mapping->path);
	array_free(list);
}

static bool is_same(const struct mapping *a, const struct mapping *b)
{
	return a && b && a->start == b->start && a->end == b->end && a->inode == b->inode &&
	       a->file_offset == b->file_offset;
}

static void replace_list(struct mappings *mappings, mapping_list fresh)
{
	mapping_list before = mappings->list;

	free_list(&mappings->closed);
	mappings->list = fresh;
	array_each (mapping, &mappings->list)
		mapping->seen_ns = mappings->read_ns;
	array_each (mapping, &before) {
		struct mapping *now = find_in(&mappings->list, mapping->start);

		if (is_same(now, mapping)) {
			now->object = mapping->object;
		} else if (!now) {
			array_push(&mappings->closed, *mapping);
			mapping->path = NULL;
		}
	}
	free_list(&before);
}

void mappings_read(struct mappings *mappings, pid_t pid)
{
	AUTO_FREE char *path = alloc_printf("/proc/%d/maps", pid), *line = NULL;
	AUTO_FCLOSE FILE *stream = fopen(path, "re");
	struct mappings fresh = {0};

	for (size_t size = 0; stream && getline(&line, &size, stream) > 0;)
		mappings_parse(&fresh, line);
	mappings->read_ns = clock_now_ns();
	mappings->first_read_ns = mappings->first_read_ns ?: mappings->read_ns;
	/* The list of a process that ended meanwhile is cut short. */
	if (fresh.list.count && !ferror(stream))
		replace_list(mappings, fresh.list);
	else
		free_list(&fresh.list);
}

void mappings_inherit(struct mappings *mappings, const struct mappings *parent)
{
	array_each (mapping, &parent->list)
		array_push(&mappings->list, *mapping)->path = alloc_string(mapping->path);
}

struct mapping *mappings_find(const struct mappings *mappings, uint64_t address, int64_t time_ns)
{
	struct mapping *mapping = find_in(&mappings->list, address);

	return mapping || time_ns > mappings->read_ns ? mapping
						      : find_in(&mappings->closed, address);
}

/* Inserts the mapping in place of all that it overlaps. */
static struct mapping *insert(struct mappings *mappings, struct mapping added)
{
	mapping_list *list = &mappings->list;
	size_t kept = 0, place = 0, generated = 0;

	array_each (mapping, list)
		generated += !mapping->inode;
	array_each (mapping, list) {
		if ((mapping->start < added.end && added.start < mapping->end) ||
		    (!mapping->inode && generated > MAX_GENERATED)) {
			free(mapping->path);
			continue;
		}
		place += mapping->start < added.start;
		list->items[kept++] = *mapping;
	}
	list->count = kept;
	array_push(list, added);
	memmove(&list->items[place + 1], &list->items[place], (kept - place) * sizeof(added));
	list->items[place] = added;
	return &list->items[place];
}

static bool may_read_again(const struct mappings *mappings, const struct code_address *code)
{
	int64_t pause_ns = MAX(mappings->read_cost_ns - BRIEF_READING_NS, 0) * PAUSE_PER_COST;

	/* A single wait can represent a long time, so it is always worth a reading. */
	if (mappings->has_missed && !code->is_wait)
		pause_ns += PAUSE_AFTER_MISS_NS;
	return code->time_ns - mappings->read_ns >= pause_ns;
}

static struct mapping *read_all(struct mappings *mappings, struct cpu_limit *cpu_limit,
				const struct code_address *code)
{
	struct cpu_timer timer = cpu_limit_start(cpu_limit, OPTIONAL_MAPPINGS);

	mappings_read(mappings, code->pid);
	mappings->read_cost_ns = cpu_limit_stop(cpu_limit, &timer);

	struct mapping *mapping = mappings_find(mappings, code->address, code->time_ns);

	mappings->has_missed = !mapping || !mapping->inode;
	return mapping;
}

static struct mapping *locate_by_query(struct mappings *mappings, struct cpu_limit *cpu_limit,
				       const struct code_address *code, struct mapping *known)
{
	struct queried_mapping seen;
	bool is_mapped = maps_query_code(code->pid, code->address, &seen);

	if (known)
		known->seen_ns = clock_now_ns();
	if (!is_mapped)
		return known;

	struct mapping found = {seen.start, seen.end, seen.file_offset, seen.inode,
				.seen_ns = clock_now_ns()};

	if (is_same(known, &found))
		return known;
	/* Libraries come in groups, and the process may be gone when a sample names the next. */
	if (found.inode && may_read_again(mappings, code) &&
	    cpu_limit_has_surplus(cpu_limit, OPTIONAL_MAPPINGS) &&
	    (known = read_all(mappings, cpu_limit, code)))
		return known;
	found.path = name_mapping(seen.path);
	return insert(mappings, found);
}

/* A young process closes libraries often, so a mapping is trusted for a part of its age. */
static int64_t life_ns(const struct mappings *mappings, const struct mapping *mapping)
{
	return MIN(MAX((mapping->seen_ns - mappings->first_read_ns) / LIVES_PER_AGE, MIN_LIFE_NS),
		   LIFE_NS);
}

struct mapping *mappings_locate(struct mappings *mappings, struct mapping_finder *finder,
				const struct code_address *code)
{
	struct mapping *known = mappings_find(mappings, code->address, code->time_ns);
	/* A wait during start-up always checks its mapping, since MPI then swaps many libraries. */
	bool must_be_fresh =
		code->is_wait && mappings->read_ns - mappings->first_read_ns < START_UP_NS;

	if (known &&
	    code->time_ns - known->seen_ns < (must_be_fresh ? 0 : life_ns(mappings, known)))
		return known;
	if (code->time_ns < mappings->read_ns)
		return known;
	if (finder->may_query)
		return locate_by_query(mappings, finder->cpu_limit, code, known);
	if (!may_read_again(mappings, code) ||
	    (known && !cpu_limit_has_surplus(finder->cpu_limit, OPTIONAL_MAPPINGS)))
		return known;
	if (cpu_limit_allows(finder->cpu_limit, OPTIONAL_MAPPINGS))
		return read_all(mappings, finder->cpu_limit, code);
	finder->was_refused = true;
	return NULL;
}

bool mappings_doubt(struct mappings *mappings, uint64_t address, int64_t time_ns)
{
	struct mapping *mapping = find_in(&mappings->list, address);

	if (!mapping || !mapping->inode || time_ns - mapping->seen_ns < DOUBTED_LIFE_NS)
		return false;
	mapping->seen_ns = MIN(mapping->seen_ns, time_ns - LIFE_NS);
	return true;
}

void mappings_free(struct mappings *mappings)
{
	free_list(&mappings->list);
	free_list(&mappings->closed);
	mappings->read_ns = 0;
	mappings->updated = (struct shared_page){0};
}
