#include "capture/locations.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "model/call_tree_writer.h"

/* This keeps the table at 1.5 MiB, with room for the names of the last locations. */
#define MAX_IDS 80000
#define MAX_TEXT_BYTES (3 << 20)

enum {
	SOURCE_SEED = 1,
	FUNCTION_SEED
};

int32_t locations_find(const struct locations *locations, uint64_t key)
{
	return id_table_find(&locations->ids, key);
}

int32_t locations_add(struct locations *locations, uint64_t key, int32_t object, uint64_t offset)
{
	profile_put_location(locations->writer, ++locations->last_location,
			     &(struct profile_location){.object = object, .offset = offset});
	return id_table_add(&locations->ids, key, locations->last_location);
}

static char *store_text(struct locations *locations, const char *text)
{
	size_t length = strnlen(text, MAX_CODE_NAME_BYTES);

	locations->text_bytes += length;
	return alloc_copy(text, length);
}

static int32_t obtain_source(struct locations *locations, const char *path)
{
	if (!path || !*path)
		return 0;

	uint64_t key = hash_name(SOURCE_SEED, path, strnlen(path, MAX_CODE_NAME_BYTES));
	int32_t id = id_table_find(&locations->ids, key);

	if (id)
		return id;

	AUTO_FREE char *text = store_text(locations, path);

	profile_put_source(locations->writer, ++locations->last_source, text);
	return id_table_add(&locations->ids, key, locations->last_source);
}

static int32_t obtain_function(struct locations *locations, const struct source_line *line)
{
	struct profile_function row = {.language = line->language,
				       .source = obtain_source(locations, line->declared_file),
				       .line = MAX(line->declared_line, 0)};
	uint64_t seed = hash_number(hash_number(0, FUNCTION_SEED + row.language),
				    (uint64_t)row.source << 32 | (uint32_t)row.line);
	uint64_t key =
		hash_name(seed, line->function, strnlen(line->function, MAX_CODE_NAME_BYTES));
	int32_t id = id_table_find(&locations->ids, key);

	if (id)
		return id;
	row.name = store_text(locations, line->function);
	profile_put_function(locations->writer, ++locations->last_function, &row);
	free(row.name);
	return id_table_add(&locations->ids, key, locations->last_function);
}

void locations_name(struct locations *locations, int32_t location, const struct source_line *lines,
		    size_t count)
{
	/* Of too many inlined calls, the outermost are kept, since they hold the real function. */
	size_t first = count - MIN(count, MAX_INLINED_CALLS);

	for (size_t i = first; i < count; i++)
		profile_put_line(locations->writer,
				 &(struct profile_line){location,
							obtain_function(locations, &lines[i]),
							obtain_source(locations, lines[i].file),
							MAX(lines[i].line, 0)},
				 i - first);
}

bool locations_need_pruning(const struct locations *locations)
{
	return locations->ids.count > MAX_IDS || locations->text_bytes > MAX_TEXT_BYTES;
}

void locations_prune(struct locations *locations)
{
	profile_prune_locations(locations->writer);
	id_table_free(&locations->ids);
	locations->text_bytes = 0;
}

void locations_free(struct locations *locations)
{
	id_table_free(&locations->ids);
}
