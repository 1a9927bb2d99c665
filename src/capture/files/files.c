#include "capture/files/files.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

/* No file can have this name. */
#define TEMPORARY_NAME "/"
#define CHUNK_BYTES 65536
#define DEFAULT_MAX_NAMES 4000000
#define HIGHEST_MAX_NAMES 100000000
#define MOST_FIFO_KEYS 16384

/* The descriptors that are open on one inode. */
struct inode_opens {
	uint64_t inode;
	int64_t first_process;
	size_t count;
	uint32_t first_description;
	bool is_shared, has_other_opens;
};

struct live_open_file {
	struct open_file_id {
		uint64_t thread, number;
	} key;
	int64_t process, id;
	uint32_t first_name, tid;
	/* The usage that has gone to the buffer so far, packed to a tenth of its size. */
	byte_list buffered;
	uint32_t name;				/* follows renames */
	struct live_open_file *previous, *next; /* of that name */
	struct inode_opens *inode_opens;
	uint64_t taken_calls;
	int64_t last_record_ns;
	bool is_unsaved, shares_entry;
};

struct process_chunk {
	int64_t process;
	struct trace_chunk chunk;
};

struct own_fifo {
	uint64_t key;
	uint32_t name;
};

void files_init(struct files *files, struct profile_writer *writer)
{
	*files = (struct files){
		.writer = writer,
		.usage_buffer = {.tree = &files->tree, .writer = writer},
		.open_files = MAP_OF(struct live_open_file, key),
		.open_inodes = MAP_OF(struct inode_opens, inode),
		.fifos = MAP_OF(struct own_fifo, key),
		.chunks = MAP_OF(struct process_chunk, process),
	};
	tree_init(&files->tree, DEFAULT_MAX_NAMES);
	views_init(&files->views, &files->tree, writer);
}

bool files_read_limit(struct files *files, struct error *error)
{
	const char *limit = getenv("WHORL_MAX_PATHS");
	char *end;

	if (!limit || !*limit)
		return true;
	files->tree.max_names = strtoull(limit, &end, 10);
	if (!*end && files->tree.max_names > 0 && files->tree.max_names <= HIGHEST_MAX_NAMES)
		return true;
	error_set(error, "WHORL_MAX_PATHS is '%s', which is not a number from 1 to %d", limit,
		  HIGHEST_MAX_NAMES);
	return error_remedy(error,
			    "Write it in plain digits, or unset it to get the default of %d.",
			    DEFAULT_MAX_NAMES);
}

static void free_open_file(void *item, void *context)
{
	(void)context;
	array_free(&((struct live_open_file *)item)->buffered);
}

void files_free(struct files *files)
{
	map_for_each (struct process_chunk, own, &files->chunks)
		trace_chunk_free(&own->chunk);
	map_clear(&files->chunks);
	map_each(&files->open_files, free_open_file, NULL);
	map_clear(&files->open_files);
	map_clear(&files->open_inodes);
	map_clear(&files->fifos);
	usage_buffer_free(&files->usage_buffer);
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

static void add_to_name(struct path_tree *tree, struct live_open_file *open_file, uint32_t name)
{
	open_file->name = name;
	open_file->previous = NULL;
	open_file->next = tree_node(tree, name)->open_files;
	if (open_file->next)
		open_file->next->previous = open_file;
	tree_node(tree, name)->open_files = open_file;
}

static void remove_from_name(struct path_tree *tree, struct live_open_file *open_file)
{
	*(open_file->previous ? &open_file->previous->next
			      : &tree_node(tree, open_file->name)->open_files) = open_file->next;
	if (open_file->next)
		open_file->next->previous = open_file->previous;
}

static bool has_anything(const struct tree_node *node)
{
	return node->first_child || node->unsaved_use || node->has_saved_uses ||
	       node->incoming_moves || node->open_files;
}

/* Renames can nest names more deeply than any path can reach. Such names keep their old place. */
static void move(struct files *files, uint32_t from, uint32_t to, bool is_from_temporary, int depth)
{
	struct path_tree *tree = &files->tree;
	struct profile_name old = tree_node(tree, from)->row;

	if (from == to || depth > PATH_MAX)
		return;
	usage_buffer_move(&files->usage_buffer, from, to);
	if (tree_node(tree, from)->first_sample && files->move_samples)
		files->move_samples(from, to, files->context);
	for (struct live_open_file *open_file; (open_file = tree_node(tree, from)->open_files);) {
		remove_from_name(tree, open_file);
		add_to_name(tree, open_file, to);
	}
	tree_edit(tree, from)->identity = 0;
	if (!tree_is_folded(tree, to)) {
		struct profile_name *new = tree_edit(tree, to);

		old.parent = new->parent;
		old.text = new->text;
		old.renamed_from = is_from_temporary ? old.renamed_from : from;
		old.was_opened |= new->was_opened;
		old.is_directory |= new->is_directory;
		*new = old;
	}
	for (uint32_t child = tree_take_children(tree, from), next; child; child = next) {
		AUTO_FREE char *name = alloc_string(tree_node(tree, child)->row.text);

		next = tree_unlist(tree, child);
		if (has_anything(tree_node(tree, child)))
			move(files, child, tree_child(tree, to, name, strlen(name)),
			     is_from_temporary, depth + 1);
	}
}

static void exchange(struct files *files, uint32_t from, uint32_t to)
{
	uint32_t temporary =
		tree_child(&files->tree, tree_node(&files->tree, from)->row.parent ?: from,
			   TEMPORARY_NAME, strlen(TEMPORARY_NAME));

	if (tree_is_folded(&files->tree, temporary) || tree_is_folded(&files->tree, to))
		return;
	move(files, to, temporary, false, 0);
	move(files, from, to, false, 0);
	move(files, temporary, from, true, 0);
}

/*
 * A rename is ignored if one name seems to lie within the other, which a symbolic link that has
 * gone can cause.
 */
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

/* It gets a key with its directory's name and one without, since that may be a mount's root. */
static void add_fifo(struct files *files, uint32_t name)
{
	uint64_t key = 0;
	uint32_t part = name;

	if (files->fifos.count >= MOST_FIFO_KEYS)
		map_clear(&files->fifos);
	for (int depth = 0; depth < 2 && part; depth++) {
		const struct profile_name *row = &tree_node(&files->tree, part)->row;
		struct fifo_name text = {0};

		memcpy(&text, row->text, strnlen(row->text, sizeof(text) - 1));
		key = fifo_key_add(key, &text);
		part = row->parent;
		((struct own_fifo *)map_obtain(&files->fifos, &key))->name = name;
	}
}

uint32_t files_own_fifo(const struct files *files, uint64_t key)
{
	const struct own_fifo *found = key ? map_find(&files->fifos, &key) : NULL;

	return found ? found->name : 0;
}

/* Returns the name that it counts for, which is a renamed file's new one. */
static uint32_t take_call(struct files *files, const struct path_record *record,
			  const struct profile_process *process, uint32_t name)
{
	enum operation operation = record->operation;
	uint64_t end_ns = record->base.time_ns;

	if (record->place_count > 1)
		name = follow_rename(files, name,
				     views_resolve(&files->views, record, &record->places[1],
						   process->container),
				     record->is_exchange);
	if (!record->error && record->makes_fifo)
		add_fifo(files, name);
	if (!record->error && (operation == OPERATION_UNLINK || operation == OPERATION_MKDIR) &&
	    !tree_is_folded(&files->tree, name)) {
		struct profile_name *row = tree_edit(&files->tree, name);

		row->is_deleted = operation == OPERATION_UNLINK;
		row->is_directory |= operation == OPERATION_MKDIR;
	}

	struct usage *usage = usage_buffer_entry_for(
		&files->usage_buffer,
		(struct profile_use){.name = name, .process = process->id, .error = record->error});

	if (operation < DIRECTIONS) {
		usage->moved[operation].with[PATTERN_ANY].calls++;
		usage->moved[operation].with[PATTERN_ANY].running_ns += record->spent_ns;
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
	return name;
}

/*
 * The identity is stored only with an inode generation. Otherwise a new file could be mistaken for
 * a deleted one whose inode number it reuses.
 */
static void describe_name(struct path_tree *tree, uint32_t name, const struct path_record *record,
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

static struct inode_opens *add_inode_open(struct files *files, uint64_t inode, int64_t process,
					  uint32_t description)
{
	struct inode_opens *inode_opens = map_obtain(&files->open_inodes, &inode);

	if (!inode_opens->count++) {
		inode_opens->first_process = process;
		inode_opens->first_description = description;
	}
	inode_opens->has_other_opens |= description != inode_opens->first_description;
	inode_opens->is_shared |= process != inode_opens->first_process;
	return inode_opens;
}

static void begin_open_file(struct files *files, const struct path_record *record,
			    const struct profile_process *process, uint32_t name)
{
	struct live_open_file *open_file =
		map_obtain(&files->open_files,
			   &(struct open_file_id){record->base.who.thread, record->open_file});
	uint64_t inode = hash_number(hash_number(record->places[0].device, record->inode << 1),
				     record->generation);
	uint64_t now_ns = time_of(files, record->base.time_ns);

	describe_name(&files->tree, name, record, inode);
	add_to_name(&files->tree, open_file, name);
	open_file->last_record_ns = now_ns;
	open_file->process = process->id;
	open_file->id = ++files->open_file_count;
	open_file->first_name = name;
	open_file->tid = record->base.who.tid;
	open_file->shares_entry = record->shares_entry;
	files->sharing_files += open_file->shares_entry;
	if (record->is_descriptor)
		open_file->inode_opens =
			add_inode_open(files, inode, process->id, record->description);
}

static struct live_open_file *find_open_file(const struct files *files,
					     const struct file_record *record, uint32_t number)
{
	return map_find(&files->open_files, &(struct open_file_id){record->who.thread, number});
}

uint32_t files_name_of(const struct files *files, uint64_t thread, uint32_t open_file)
{
	const struct live_open_file *found =
		map_find(&files->open_files, &(struct open_file_id){thread, open_file});

	return found ? found->name : 0;
}

uint32_t files_take_path(struct files *files, const struct path_record *record,
			 const struct profile_process *process)
{
	files->lost_records += !process;
	if (!process || process->runtime)
		return 0;
	if (!record->place_count) {
		const struct live_open_file *open_file =
			find_open_file(files, &record->base, record->open_file);

		return open_file ? take_call(files, record, process, open_file->name) : 0;
	}

	uint32_t name =
		views_resolve(&files->views, record, &record->places[0], process->container);

	if (!record->open_file)
		return take_call(files, record, process, name);
	begin_open_file(files, record, process, name);
	return name;
}

static void save_open_file(void *item, void *writer)
{
	struct live_open_file *open_file = item;

	if (!open_file->is_unsaved)
		return;

	struct trace_open_file row = {.process = open_file->process,
				      .id = open_file->id,
				      .name = open_file->first_name,
				      .tid = open_file->tid};

	usage_unpack(&row.usage, open_file->buffered.items, open_file->buffered.count, NULL);
	profile_put_open_file(writer, &row);
	open_file->is_unsaved = false;
}

static void end_open_file(struct files *files, struct live_open_file *open_file)
{
	save_open_file(open_file, files->writer);
	remove_from_name(&files->tree, open_file);
	files->sharing_files -= open_file->shares_entry;
	if (open_file->inode_opens && !--open_file->inode_opens->count)
		map_remove(&files->open_inodes, open_file->inode_opens);
	free_open_file(open_file, NULL);
	map_remove(&files->open_files, open_file);
}

/* Skips calls that were taken already, since a record repeats those that a sweep showed. */
static void take_calls(struct files *files, struct live_open_file *open_file,
		       const struct usage_record *record)
{
	struct process_chunk *own = map_obtain(&files->chunks, &open_file->process);
	uint64_t end = record->traced_calls;
	uint64_t first =
		end - (record->base.size - USAGE_RECORD_BYTES(0)) / sizeof(struct traced_call);

	for (uint64_t number = MAX(open_file->taken_calls, first); number < end; number++) {
		const struct traced_call *call = &record->calls[number - first];

		add_call(files, own,
			 (struct trace_call){call->operation, open_file->tid, open_file->first_name,
					     open_file->id, 0, call->duration_ns, call->offset,
					     call->bytes},
			 call->end_ns);
	}
	open_file->taken_calls = MAX(open_file->taken_calls, end);
}

/* Passes on what the file's totals have gained since its last record. It changes `usage`. */
static void take_gain(struct files *files, struct live_open_file *open_file, struct usage *usage,
		      bool is_last)
{
	bool keeps_totals = !is_last || files->is_tracing;

	/* A brief file has a single record, all of which is gain. */
	if (open_file->buffered.count || keeps_totals) {
		struct usage buffered;

		usage_unpack(&buffered, open_file->buffered.items, open_file->buffered.count, NULL);
		if (!memcmp(usage, &buffered, sizeof(*usage)))
			return;
		usage_take_gain(usage, &buffered);
		open_file->buffered.count = 0;
		if (keeps_totals)
			usage_pack(&buffered, &open_file->buffered);
	}
	usage_add(usage_buffer_entry_for(&files->usage_buffer,
					 (struct profile_use){.name = open_file->name,
							      .process = open_file->process}),
		  usage);
	open_file->is_unsaved = files->is_tracing;
}

static void take_totals(struct files *files, const struct usage_record *record, uint32_t number,
			struct usage *usage)
{
	struct live_open_file *open_file = find_open_file(files, &record->base, number);

	if (!open_file)
		return;
	usage->shared_opens = open_file->inode_opens && open_file->inode_opens->is_shared;
	usage->independent_opens = usage->shared_opens && open_file->inode_opens->has_other_opens;
	usage->time = span_of(files, usage->time);
	for (int direction = 0; direction < DIRECTIONS; direction++)
		usage->times[direction] = span_of(files, usage->times[direction]);
	if (usage->time.to)
		take_gain(files, open_file, usage, record->is_last);
	if (files->is_tracing && record->traced_calls > open_file->taken_calls)
		take_calls(files, open_file, record);
	open_file->last_record_ns =
		MAX(open_file->last_record_ns, (int64_t)time_of(files, record->base.time_ns));
	if (record->is_last)
		end_open_file(files, open_file);
}

void files_take_usage(struct files *files, const struct usage_record *record)
{
	if (!record->has_mapped_files) {
		struct usage usage = record->usage;

		take_totals(files, record, record->open_file, &usage);
		return;
	}
	for (size_t i = 0; i < MAPPED_FILES && record->mapped.files[i].open_file; i++) {
		const struct mapped_file *mapped = &record->mapped.files[i];

		take_totals(files, record, mapped->open_file,
			    &(struct usage){.minor_faults = mapped->minor_faults,
					    .major_faults = mapped->major_faults,
					    .writable_faults = mapped->writable_faults,
					    .fault_ns = mapped->fault_ns,
					    .time = mapped->time,
					    .size.to = mapped->size});
	}
}

void files_end_silent(struct files *files, int64_t since_ns)
{
	map_for_each (struct live_open_file, open_file, &files->open_files)
		if (open_file->last_record_ns < since_ns)
			end_open_file(files, open_file);
}

void files_save(struct files *files)
{
	usage_buffer_save(&files->usage_buffer);
	profile_put_number(files->writer, "folded_names", files->tree.folded);
	if (!files->is_tracing)
		return;
	map_each(&files->open_files, save_open_file, files->writer);
	map_for_each (struct process_chunk, own, &files->chunks)
		profile_put_calls(files->writer, own->process, &own->chunk);
	map_clear(&files->chunks);
	profile_put_number(files->writer, "trace_events", files->call_count);
}
