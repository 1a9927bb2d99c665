#include "capture/files/files.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"

/* No file can have this name. */
#define SIDING "/"
#define CHUNK_BYTES 65536
#define DEFAULT_MOST_NAMES 4000000
#define HIGHEST_MOST_NAMES 100000000

/* The descriptors that are open on one inode. */
struct holding {
	uint64_t inode;
	int64_t first_process;
	size_t count;
	uint32_t first_description;
	bool is_shared, has_rivals;
};

struct live_opening {
	struct opening_id {
		uint64_t thread, number;
	} key;
	int64_t process, id;
	uint32_t first_name, tid;
	byte_list given; /* the usage that the ledger has, packed to a tenth of its size */
	uint32_t name;	 /* follows renames */
	struct live_opening *previous, *next; /* of that name */
	struct holding *holding;
	uint64_t taken_calls;
	int64_t heard_ns;
	bool is_unsaved;
};

struct process_chunk {
	int64_t process;
	struct trace_chunk chunk;
};

void files_init(struct files *files, struct profile_writer *writer)
{
	*files = (struct files){
		.writer = writer,
		.ledger = {.tree = &files->tree, .writer = writer},
		.openings = MAP_OF(struct live_opening, key),
		.holdings = MAP_OF(struct holding, inode),
		.chunks = MAP_OF(struct process_chunk, process),
	};
	tree_init(&files->tree, DEFAULT_MOST_NAMES);
	views_init(&files->views, &files->tree, writer);
}

bool files_read_limit(struct files *files, struct error *error)
{
	const char *limit = getenv("WHORL_MAX_PATHS");
	char *end;

	if (!limit || !*limit)
		return true;
	files->tree.most_names = strtoull(limit, &end, 10);
	if (!*end && files->tree.most_names > 0 && files->tree.most_names <= HIGHEST_MOST_NAMES)
		return true;
	error_set(error, "WHORL_MAX_PATHS is '%s', which is no number from 1 to %d", limit,
		  HIGHEST_MOST_NAMES);
	return error_remedy(error, "Write it in plain digits, or unset it for %d.",
			    DEFAULT_MOST_NAMES);
}

static void free_chunk(void *item, void *context)
{
	(void)context;
	trace_chunk_free(&((struct process_chunk *)item)->chunk);
}

static void free_opening(void *item, void *context)
{
	(void)context;
	array_free(&((struct live_opening *)item)->given);
}

void files_free(struct files *files)
{
	map_each(&files->chunks, free_chunk, NULL);
	map_clear(&files->chunks);
	map_each(&files->openings, free_opening, NULL);
	map_clear(&files->openings);
	map_clear(&files->holdings);
	ledger_free(&files->ledger);
	views_free(&files->views);
	tree_free(&files->tree);
}

/* At least 1, since a span that ends at 0 is empty. */
static uint64_t time_of(const struct files *files, uint64_t clock_ns)
{
	return MAX((int64_t)clock_ns - files->start_ns, 1);
}

static struct span span_of(const struct files *files, struct span clock)
{
	return clock.to ? (struct span){time_of(files, clock.from), time_of(files, clock.to)}
			: clock;
}

static void add_call(struct files *files, struct process_chunk *own, struct trace_call call,
		     uint64_t end_ns)
{
	if (files->drops_calls) {
		files->dropped_calls++;
		return;
	}
	call.start_ns = time_of(files, end_ns - call.duration_ns);
	call.duration_ns = time_of(files, end_ns) - call.start_ns;
	trace_chunk_add(&own->chunk, &call);
	files->call_count++;
	if (own->chunk.bytes.count >= CHUNK_BYTES)
		profile_put_calls(files->writer, own->process, &own->chunk);
}

static void enter_opening(struct tree *tree, struct live_opening *opening, uint32_t name)
{
	opening->name = name;
	opening->previous = NULL;
	opening->next = tree_node(tree, name)->openings;
	if (opening->next)
		opening->next->previous = opening;
	tree_node(tree, name)->openings = opening;
}

static void withdraw_opening(struct tree *tree, struct live_opening *opening)
{
	*(opening->previous ? &opening->previous->next
			    : &tree_node(tree, opening->name)->openings) = opening->next;
	if (opening->next)
		opening->next->previous = opening->previous;
}

static bool has_anything(const struct tree_node *node)
{
	return node->first_child || node->unsaved_use || node->has_saved_uses ||
	       node->brought_uses || node->openings;
}

/* Renames can nest names more deeply than any path reaches. Those keep their old place. */
static void move(struct files *files, uint32_t from, uint32_t to, bool is_second_leg, int depth)
{
	struct tree *tree = &files->tree;
	struct profile_name old = tree_node(tree, from)->row;

	if (from == to || depth > PATH_MAX)
		return;
	ledger_move(&files->ledger, from, to);
	for (struct live_opening *opening; (opening = tree_node(tree, from)->openings);) {
		withdraw_opening(tree, opening);
		enter_opening(tree, opening, to);
	}
	tree_edit(tree, from)->identity = 0;
	if (!tree_is_folded(tree, to)) {
		struct profile_name *new = tree_edit(tree, to);

		old.parent = new->parent;
		old.text = new->text;
		old.renamed_from = is_second_leg ? old.renamed_from : from;
		old.was_opened |= new->was_opened;
		old.is_directory |= new->is_directory;
		*new = old;
	}
	for (uint32_t child = tree_take_children(tree, from), next; child; child = next) {
		AUTO_FREE char *name = alloc_string(tree_node(tree, child)->row.text);

		next = tree_unlist(tree, child);
		if (has_anything(tree_node(tree, child)))
			move(files, child, tree_child(tree, to, name, strlen(name)), is_second_leg,
			     depth + 1);
	}
}

static void exchange(struct files *files, uint32_t from, uint32_t to)
{
	uint32_t siding =
		tree_child(&files->tree, tree_node(&files->tree, from)->row.parent ?: from, SIDING,
			   strlen(SIDING));

	if (tree_is_folded(&files->tree, siding) || tree_is_folded(&files->tree, to))
		return;
	move(files, to, siding, false, 0);
	move(files, from, to, false, 0);
	move(files, siding, from, true, 0);
}

/* Through a symbolic link that is gone, one name can seem to lie within the other. */
static uint32_t follow_rename(struct files *files, uint32_t from, uint32_t to, bool is_exchange)
{
	if (tree_is_folded(&files->tree, from) || tree_is_within(&files->tree, to, from) ||
	    tree_is_within(&files->tree, from, to))
		return to;
	if (is_exchange)
		exchange(files, from, to);
	else
		move(files, from, to, false, 0);
	tree_edit(&files->tree, to)->is_deleted = false;
	return to;
}

static void take_call(struct files *files, const struct path_record *record,
		      const struct profile_process *process, uint32_t name)
{
	enum operation operation = record->operation;
	uint64_t end_ns = record->base.time_ns;

	if (record->place_count > 1)
		name = follow_rename(files, name,
				     views_resolve(&files->views, record, &record->places[1],
						   process->container),
				     record->is_exchange);
	if (!record->error && (operation == OPERATION_UNLINK || operation == OPERATION_MKDIR) &&
	    !tree_is_folded(&files->tree, name)) {
		struct profile_name *row = tree_edit(&files->tree, name);

		row->is_deleted = operation == OPERATION_UNLINK;
		row->is_directory |= operation == OPERATION_MKDIR;
	}

	struct usage *usage = ledger_usage(
		&files->ledger,
		(struct profile_use){.name = name, .process = process->id, .error = record->error});

	if (operation < DIRECTIONS) {
		usage->moved[operation].with[TRAIT_ANY].calls++;
		usage->moved[operation].with[TRAIT_ANY].running_ns += record->spent_ns;
	} else {
		USAGE_METADATA(usage, operation).calls++;
		USAGE_METADATA(usage, operation).ns += record->spent_ns;
	}
	span_widen(&usage->time,
		   span_of(files, (struct span){end_ns - record->duration_ns, end_ns}));
	if (files->is_tracing)
		add_call(files, map_obtain(&files->chunks, &process->id),
			 (struct trace_call){operation, record->base.who.tid, name, 0, 0,
					     record->duration_ns, NO_OFFSET,
					     -(int64_t)record->error},
			 end_ns);
}

/* Without a generation, a new file could pass for a deleted one whose number it got. */
static void describe_name(struct tree *tree, uint32_t name, const struct path_record *record,
			  uint64_t inode)
{
	const struct profile_name *row = &tree_node(tree, name)->row;
	uint64_t identity = record->generation ? inode >> 1 : 0;

	if (tree_is_folded(tree, name) ||
	    (row->was_opened && row->identity == identity &&
	     row->is_deleted == record->is_unlinked && row->is_directory == record->is_directory))
		return;

	struct profile_name *changed = tree_edit(tree, name);

	changed->was_opened = true;
	changed->identity = identity;
	changed->is_directory = record->is_directory;
	changed->is_deleted = record->is_unlinked;
}

static struct holding *hold(struct files *files, uint64_t inode, int64_t process,
			    uint32_t description)
{
	struct holding *holding = map_obtain(&files->holdings, &inode);

	if (!holding->count++) {
		holding->first_process = process;
		holding->first_description = description;
	}
	holding->has_rivals |= description != holding->first_description;
	holding->is_shared |= process != holding->first_process;
	return holding;
}

static void begin_opening(struct files *files, const struct path_record *record,
			  const struct profile_process *process, uint32_t name)
{
	struct live_opening *opening = map_obtain(
		&files->openings, &(struct opening_id){record->base.who.thread, record->opening});
	uint64_t inode = hash_number(hash_number(record->places[0].device, record->inode << 1),
				     record->generation);
	uint64_t now_ns = time_of(files, record->base.time_ns);

	describe_name(&files->tree, name, record, inode);
	enter_opening(&files->tree, opening, name);
	opening->heard_ns = now_ns;
	opening->process = process->id;
	opening->id = ++files->opening_count;
	opening->first_name = name;
	opening->tid = record->base.who.tid;
	if (record->is_descriptor)
		opening->holding = hold(files, inode, process->id, record->description);
}

static struct live_opening *find_opening(const struct files *files,
					 const struct file_record *record, uint32_t number)
{
	return map_find(&files->openings, &(struct opening_id){record->who.thread, number});
}

void files_take_path(struct files *files, const struct path_record *record,
		     const struct profile_process *process)
{
	files->lost_records += !process;
	if (!process || process->runtime)
		return;
	if (!record->place_count) {
		const struct live_opening *opening =
			find_opening(files, &record->base, record->opening);

		if (opening)
			take_call(files, record, process, opening->name);
		return;
	}

	uint32_t name =
		views_resolve(&files->views, record, &record->places[0], process->container);

	if (record->opening)
		begin_opening(files, record, process, name);
	else
		take_call(files, record, process, name);
}

static void save_opening(void *item, void *writer)
{
	struct live_opening *opening = item;

	if (!opening->is_unsaved)
		return;

	struct trace_opening row = {.process = opening->process,
				    .id = opening->id,
				    .name = opening->first_name,
				    .tid = opening->tid};

	usage_unpack(&row.usage, opening->given.items, opening->given.count, NULL);
	profile_put_opening(writer, &row);
	opening->is_unsaved = false;
}

static void end_opening(struct files *files, struct live_opening *opening)
{
	save_opening(opening, files->writer);
	withdraw_opening(&files->tree, opening);
	if (opening->holding && !--opening->holding->count)
		map_remove(&files->holdings, opening->holding);
	free_opening(opening, NULL);
	map_remove(&files->openings, opening);
}

/* A look at an opening between its records shows calls that its next record has again. */
static void take_calls(struct files *files, struct live_opening *opening,
		       const struct usage_record *record)
{
	struct process_chunk *own = map_obtain(&files->chunks, &opening->process);
	uint64_t end = record->traced_calls;
	uint64_t first =
		end - (record->base.size - USAGE_RECORD_BYTES(0)) / sizeof(struct traced_call);

	for (uint64_t number = MAX(opening->taken_calls, first); number < end; number++) {
		const struct traced_call *call = &record->calls[number - first];

		add_call(files, own,
			 (struct trace_call){call->operation, opening->tid, opening->first_name,
					     opening->id, 0, call->duration_ns, call->offset,
					     call->bytes},
			 call->end_ns);
	}
	opening->taken_calls = MAX(opening->taken_calls, end);
}

void files_take_usage(struct files *files, const struct usage_record *record)
{
	struct live_opening *opening = find_opening(files, &record->base, record->opening);

	if (!opening)
		return;

	struct usage usage = record->usage, given;

	usage_unpack(&given, opening->given.items, opening->given.count, NULL);
	usage.shared_openings = opening->holding && opening->holding->is_shared;
	usage.rival_openings = usage.shared_openings && opening->holding->has_rivals;
	usage.time = span_of(files, usage.time);
	for (int direction = 0; direction < DIRECTIONS; direction++)
		usage.times[direction] = span_of(files, usage.times[direction]);
	if (usage.time.to && memcmp(&usage, &given, sizeof(usage)) != 0) {
		usage_take_gain(&usage, &given);
		opening->given.count = 0;
		if (!record->is_last || files->is_tracing)
			usage_pack(&given, &opening->given);
		usage_add(ledger_usage(&files->ledger,
				       (struct profile_use){.name = opening->name,
							    .process = opening->process}),
			  &usage);
		opening->is_unsaved = files->is_tracing;
	}
	if (files->is_tracing && record->traced_calls > opening->taken_calls)
		take_calls(files, opening, record);
	opening->heard_ns = MAX(opening->heard_ns, (int64_t)time_of(files, record->base.time_ns));
	if (record->is_last)
		end_opening(files, opening);
}

void files_end_silent(struct files *files, int64_t since_ns)
{
	item_list openings = map_list(&files->openings);

	array_each (opening, &openings)
		if (((struct live_opening *)*opening)->heard_ns < since_ns)
			end_opening(files, *opening);
	array_free(&openings);
}

static void save_chunk(void *item, void *writer)
{
	struct process_chunk *own = item;

	profile_put_calls(writer, own->process, &own->chunk);
}

void files_save(struct files *files)
{
	ledger_save(&files->ledger);
	profile_put_number(files->writer, "folded_names", files->tree.folded);
	if (!files->is_tracing)
		return;
	map_each(&files->openings, save_opening, files->writer);
	map_each(&files->chunks, save_chunk, files->writer);
	map_clear(&files->chunks);
	profile_put_number(files->writer, "trace_events", files->call_count);
}
