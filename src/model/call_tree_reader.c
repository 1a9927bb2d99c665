#include "model/call_tree_reader.h"
#include "base/sort.h"

typedef ARRAY(int32_t) id_list; /* ascending */

/* The ids in the file, by the index that each row has in memory. */
struct stored_ids {
	id_list sources, functions, locations, nodes;
};

static int compare_ids(const void *a, const void *b)
{
	return ORDER(*(const int32_t *)a, *(const int32_t *)b);
}

static void add_id(struct reader *reader, id_list *ids)
{
	int64_t last = ids->count ? ids->items[ids->count - 1] : 0;

	array_push(ids, {reader_integer(reader, 0, last + 1, INT32_MAX)});
}

/* Returns the id in memory, or 0 if there is no such row. */
static int32_t find_id(const id_list *ids, int32_t stored)
{
	/* The ids have no gaps until rows are pruned. */
	if (stored > 0 && (size_t)stored <= ids->count && ids->items[stored - 1] == stored)
		return stored;

	const int32_t *found =
		ids->count ? bsearch(&stored, ids->items, ids->count, sizeof(stored), compare_ids)
			   : NULL;

	return found ? found - ids->items + 1 : 0;
}

static int32_t optional_id(struct reader *reader, int column, const id_list *ids)
{
	int32_t stored = reader_integer(reader, column, 0, INT32_MAX), id = find_id(ids, stored);

	reader->out_of_range |= stored && !id;
	return id;
}

static int32_t required_id(struct reader *reader, int column, const id_list *ids)
{
	int32_t id = optional_id(reader, column, ids);

	reader->out_of_range |= !id;
	return id;
}

static void read_source(struct reader *reader)
{
	struct stored_ids *ids = reader->context;

	add_id(reader, &ids->sources);
	array_push(&reader->profile->call_tree.sources,
		   {reader_cut_text(reader, 1, MAX_CODE_NAME_BYTES)});
}

static void read_function(struct reader *reader)
{
	struct stored_ids *ids = reader->context;

	add_id(reader, &ids->functions);
	array_push(&reader->profile->call_tree.functions,
		   {reader_named(reader, 1, NAMES_LANGUAGE, LANGUAGE_JIT),
		    reader_cut_text(reader, 2, MAX_CODE_NAME_BYTES),
		    optional_id(reader, 3, &ids->sources),
		    reader_integer(reader, 4, 0, INT32_MAX)});
}

static void read_location(struct reader *reader)
{
	struct stored_ids *ids = reader->context;

	add_id(reader, &ids->locations);
	array_push(&reader->profile->call_tree.locations,
		   {.object = reader_integer(reader, 1, 0, reader->profile->objects.count),
		    .offset = sqlite3_column_int64(reader->row, 2)});
}

static void read_line(struct reader *reader)
{
	struct call_tree *tree = &reader->profile->call_tree;
	struct stored_ids *ids = reader->context;
	struct profile_line line = {
		find_id(&ids->locations, reader_integer(reader, 0, 1, INT32_MAX)),
		required_id(reader, 1, &ids->functions),
		optional_id(reader, 2, &ids->sources),
		reader_integer(reader, 3, 0, INT32_MAX),
	};

	/* A name may arrive after its location was pruned. */
	if (!line.location)
		return;

	struct profile_location *location = &tree->locations.items[line.location - 1];

	if (!location->line_count++)
		location->first_line = tree->lines.count;
	reader->out_of_range |= location->line_count > MAX_INLINED_CALLS;
	array_push(&tree->lines, line);
}

static void read_node(struct reader *reader)
{
	struct stored_ids *ids = reader->context;

	array_push(&reader->profile->call_tree.nodes,
		   {optional_id(reader, 1, &ids->nodes), optional_id(reader, 2, &ids->locations)});
	add_id(reader, &ids->nodes);
}

static void read_stack_sample(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct stored_ids *ids = reader->context;
	int state = reader_named(reader, 1, NAMES_STATE, -1);
	struct profile_stack_sample sample = {
		.thread = reader_integer(reader, 0, 1, profile->threads.count),
		.state = state,
		.call = reader_named(reader, 2, NAMES_CALL, CALL_OTHER),
		.stack = reader_integer(reader, 3, 0, profile->stack_count),
		.work = reader_named(reader, 4, NAMES_WORK, WORK_OTHER),
		.node = optional_id(reader, 5, &ids->nodes),
		.path = reader_integer(reader, 6, 0, profile->names.count),
		.from_ns = reader_integer(reader, 7, 0, profile->wall_ns),
		.ns = reader_amount(reader, 9),
		.operation = reader_named(reader, 10, NAMES_OPERATION, OPERATION_OTHER),
		.has_failed = reader_amount(reader, 11),
		.is_large = reader_amount(reader, 12),
	};

	sample.to_ns =
		sample.from_ns + reader_integer(reader, 8, 0, profile->wall_ns - sample.from_ns);
	if (state == TIME_SAMPLED || state == TIME_BLOCKED)
		array_push(&profile->call_tree.samples, sample);
}

static void read_position(struct reader *reader)
{
	struct profile *profile = reader->profile;
	struct stored_ids *ids = reader->context;

	array_push(&profile->call_tree.positions,
		   {reader_integer(reader, 0, 1, profile->threads.count),
		    optional_id(reader, 1, &ids->nodes),
		    reader_named(reader, 2, NAMES_STATE, TIME_RUNNING),
		    reader_named(reader, 3, NAMES_CALL, CALL_OTHER),
		    reader_integer(reader, 4, 0, profile->wall_ns)});
}

/*
 * Every use of a stack walks its path, so one long chain of nodes, each with many inlined calls,
 * would make a small file take hours. The frames below the cut stay.
 */
static void cut_long_paths(struct call_tree *tree)
{
	AUTO_FREE uint32_t *depths = alloc_zeroed(tree->nodes.count + 1, sizeof(*depths));

	array_each (node, &tree->nodes) {
		uint32_t *depth = &depths[node - tree->nodes.items + 1];
		uint32_t lines =
			node->location ? tree->locations.items[node->location - 1].line_count : 0;

		*depth = depths[node->parent] + (lines ?: 1);
		if (*depth > MAX_PATH_FRAMES) {
			*node = (struct profile_node){.location = LOCATION_CUT};
			*depth = 1;
		}
	}
}

/* A table refers only to those above it. */
static const struct reader_table tables[] = {
	{"sources", "SELECT id, path FROM sources ORDER BY id", read_source},
	{"functions", "SELECT id, language, name, source, line FROM functions ORDER BY id",
	 read_function},
	{"locations", "SELECT id, object, offset FROM locations ORDER BY id", read_location},
	{"lines", "SELECT location, function, source, line FROM lines ORDER BY location, depth",
	 read_line},
	{"nodes", "SELECT id, parent, location FROM nodes ORDER BY id", read_node},
	{"stack_samples",
	 "SELECT thread, state, call, stack, work, node, path, time_ns, span_ns, ns, operation,"
	 " failed, large FROM stack_samples",
	 read_stack_sample},
	{"positions", "SELECT thread, node, state, call, since_ns FROM positions ORDER BY thread",
	 read_position},
};

static uint64_t start_of_sample(const void *sample)
{
	return ((const struct profile_stack_sample *)sample)->from_ns;
}

static uint64_t thread_of_sample(const void *sample)
{
	return ((const struct profile_stack_sample *)sample)->thread;
}

bool call_tree_read(struct reader *reader, struct error *error)
{
	struct stored_ids ids = {0};
	bool is_sound = true;

	reader->context = &ids;
	for (size_t i = 0; is_sound && i < COUNT_OF(tables); i++)
		is_sound = reader_each(reader, &tables[i], 0, error);
	reader->context = NULL;
	array_sort_by_key(&reader->profile->call_tree.samples, start_of_sample);
	array_sort_by_key(&reader->profile->call_tree.samples, thread_of_sample);
	if (is_sound)
		cut_long_paths(&reader->profile->call_tree);
	array_each (sample, &reader->profile->address_samples)
		sample->location = find_id(&ids.locations, sample->location);
	array_free(&ids.sources);
	array_free(&ids.functions);
	array_free(&ids.locations);
	array_free(&ids.nodes);
	return is_sound;
}
