#include "model/merge/call_paths.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "model/call_tree_writer.h"

/* With a fixed seed, a crafted profile could make its hashes collide. The ids do not depend on it.
 */
void merged_paths_init(struct merged_paths *merged, struct profile_writer *writer)
{
	*merged = (struct merged_paths){.writer = writer,
					.seed = hash_number(0, clock_read_ns(CLOCK_REALTIME))};
}

void merged_paths_free(struct merged_paths *merged)
{
	id_table_free(&merged->sources);
	id_table_free(&merged->functions);
	id_table_free(&merged->locations);
	id_table_free(&merged->nodes);
}

/* hash_number alone would give the same for a pair in either order. */
static uint64_t extend(uint64_t hash, uint64_t number)
{
	return hash_number(hash_number(hash, 1), number);
}

static uint64_t hash_function(const struct input_paths *paths, const struct profile_function *row)
{
	uint64_t hash = hash_name(paths->merged->seed, row->name, strlen(row->name));

	return extend(extend(extend(hash, row->language), paths->sources[row->source]), row->line);
}

/* The names count too, since Python and generated code have nothing else to tell places apart. */
static uint64_t hash_location(const struct input_paths *paths, const struct profile_location *row)
{
	uint64_t hash =
		extend(extend(paths->merged->seed, paths->objects[row->object]), row->offset);

	for (uint32_t i = 0; i < row->line_count; i++) {
		const struct profile_line *line = &paths->tree->lines.items[row->first_line + i];

		hash = extend(hash, paths->functions[line->function]);
		hash = extend(extend(hash, paths->sources[line->source]), line->line);
	}
	return hash;
}

struct input_paths input_paths_open(struct merged_paths *merged, const struct call_tree *tree,
				    const int32_t *objects)
{
	struct input_paths paths = {
		.merged = merged,
		.tree = tree,
		.objects = objects,
		.sources = alloc_zeroed(tree->sources.count + 1, sizeof(uint64_t)),
		.functions = alloc_zeroed(tree->functions.count + 1, sizeof(uint64_t)),
		.locations = alloc_zeroed(tree->locations.count + 1, sizeof(uint64_t)),
		.nodes = alloc_zeroed(tree->nodes.count + 1, sizeof(uint64_t)),
	};

	for (size_t i = 0; i < tree->sources.count; i++)
		paths.sources[i + 1] = hash_name(merged->seed, tree->sources.items[i],
						 strlen(tree->sources.items[i]));
	for (size_t i = 0; i < tree->functions.count; i++)
		paths.functions[i + 1] = hash_function(&paths, &tree->functions.items[i]);
	for (size_t i = 0; i < tree->locations.count; i++)
		paths.locations[i + 1] = hash_location(&paths, &tree->locations.items[i]);
	paths.nodes[0] = merged->seed;
	for (size_t i = 0; i < tree->nodes.count; i++)
		paths.nodes[i + 1] = extend(paths.nodes[tree->nodes.items[i].parent],
					    paths.locations[tree->nodes.items[i].location]);
	return paths;
}

static bool is_new_node(const struct input_paths *paths, int32_t node)
{
	return node && !id_table_find(&paths->merged->nodes, paths->nodes[node]);
}

size_t input_paths_count_new(const struct input_paths *paths,
			     const struct profile_stack_sample *samples, size_t count)
{
	AUTO_FREE bool *is_counted = alloc_zeroed(paths->tree->nodes.count + 1, sizeof(bool));
	size_t nodes = 0;

	for (size_t i = 0; i < count; i++) {
		for (int32_t node = samples[i].node; !is_counted[node] && is_new_node(paths, node);
		     node = paths->tree->nodes.items[node - 1].parent) {
			is_counted[node] = true;
			nodes++;
		}
	}
	return nodes;
}

/* Returns whether the hash is new. */
static bool obtain_id(struct id_table *table, uint64_t hash, int32_t *id)
{
	if ((*id = id_table_find(table, hash)))
		return false;
	*id = id_table_add(table, hash, table->count + 1);
	return true;
}

static int32_t obtain_source(const struct input_paths *paths, int32_t source)
{
	int32_t id = 0;

	if (source && obtain_id(&paths->merged->sources, paths->sources[source], &id))
		profile_put_source(paths->merged->writer, id,
				   paths->tree->sources.items[source - 1]);
	return id;
}

static int32_t obtain_function(const struct input_paths *paths, int32_t function)
{
	struct profile_function row = paths->tree->functions.items[function - 1];
	int32_t id;

	if (obtain_id(&paths->merged->functions, paths->functions[function], &id)) {
		row.source = obtain_source(paths, row.source);
		profile_put_function(paths->merged->writer, id, &row);
	}
	return id;
}

int32_t input_paths_location(const struct input_paths *paths, int32_t location)
{
	int32_t id = 0;

	if (!location || !obtain_id(&paths->merged->locations, paths->locations[location], &id))
		return id;

	struct profile_location row = paths->tree->locations.items[location - 1];

	row.object = paths->objects[row.object];
	profile_put_location(paths->merged->writer, id, &row);
	for (uint32_t depth = 0; depth < row.line_count; depth++) {
		struct profile_line line = paths->tree->lines.items[row.first_line + depth];

		line.location = id;
		line.function = obtain_function(paths, line.function);
		line.source = obtain_source(paths, line.source);
		profile_put_line(paths->merged->writer, &line, depth);
	}
	return id;
}

int32_t input_paths_node(const struct input_paths *paths, int32_t node)
{
	struct id_table *merged = &paths->merged->nodes;
	const struct profile_node *nodes = paths->tree->nodes.items;
	ARRAY(int32_t) missing = {0};

	for (; is_new_node(paths, node); node = nodes[node - 1].parent)
		array_push(&missing, {node});

	int32_t id = node ? id_table_find(merged, paths->nodes[node]) : 0;

	while (missing.count) {
		node = missing.items[--missing.count];

		struct profile_node row = {id,
					   input_paths_location(paths, nodes[node - 1].location)};

		if (obtain_id(merged, paths->nodes[node], &id))
			profile_put_node(paths->merged->writer, id, &row);
	}
	array_free(&missing);
	return id;
}

void input_paths_close(struct input_paths *paths)
{
	free(paths->sources);
	free(paths->functions);
	free(paths->locations);
	free(paths->nodes);
}
