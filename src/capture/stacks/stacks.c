#include "capture/stacks/stacks.h"

#include <string.h>
#include <sys/param.h>

#include "base/hash.h"

struct stacks *stacks_new(struct profile_writer *writer, const struct libraries *libraries,
			  struct cpu_limit *cpu_limit)
{
	struct stacks *stacks = alloc_zeroed(1, sizeof(*stacks));

	stacks->unwinder.finder.cpu_limit = cpu_limit;
	symbols_init(&stacks->symbols, &stacks->locations, cpu_limit);
	objects_init(&stacks->unwinder.objects, writer, libraries, cpu_limit,
		     &stacks->symbols.sources);
	deep_stacks_init(&stacks->unwinder.deep_stacks);
	chains_init(&stacks->chains, writer);
	stacks->locations.writer = stacks->nodes.writer = writer;
	python_stacks_init(&stacks->python, &stacks->locations);
	r_places_init(&stacks->r, &stacks->locations);
	return stacks;
}

void stacks_allow_queries(struct stacks *stacks)
{
	stacks->unwinder.finder.may_query = true;
}

void stacks_limit_tables(struct stacks *stacks, size_t bytes)
{
	objects_limit_tables(&stacks->unwinder.objects, bytes);
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	waiting_parts_free(&stacks->waiting_parts);
	objects_free(&stacks->unwinder.objects);
	deep_stacks_free(&stacks->unwinder.deep_stacks);
	chains_free(&stacks->chains);
	symbols_free(&stacks->symbols);
	locations_free(&stacks->locations);
	python_stacks_free(&stacks->python);
	r_places_free(&stacks->r);
	call_nodes_free(&stacks->nodes);
	array_free(&stacks->frames.list);
	array_free(&stacks->path);
	free(stacks);
}

void stacks_take_part(struct stacks *stacks, const struct stack_part_record *part)
{
	/* Later stacks need the text, even if its own stack is lost or skipped. */
	if (part->kind == STACK_PART_PYTHON_TEXT)
		python_codes_take(&stacks->python.codes, part);
	else
		waiting_parts_add(&stacks->waiting_parts, part);
}

/* The process ended before its mappings were read. Only the probes' name for the file is left. */
static void add_bare_frame(struct stacks *stacks, const struct stack_record *record)
{
	AUTO_FREE char *name = alloc_copy(record->object, sizeof(record->object));
	const struct code_object *object =
		objects_obtain(&stacks->unwinder.objects, 0, &(struct mapping){.path = name});

	stacks->unwinder.finder.was_refused = !object;
	if (object)
		array_push(&stacks->frames.list,
			   {.offset = UNKNOWN_OFFSET, .object = object, .role = object->role});
}

/* After an exec, /proc shows the next program, which may be loaded at the same fixed address. */
static bool is_of_next_program(const struct stack_frames *frames, const struct stack_record *record)
{
	const struct code_object *object = frames->list.count ? frames->list.items->object : NULL;

	return object && *record->object && object_binary(object) &&
	       binary_is_program(object_binary(object)) &&
	       strncmp(object->name, record->object,
		       MIN(sizeof(object->name), sizeof(record->object)) - 1) != 0;
}

static int32_t obtain_location(struct stacks *stacks, const struct stack_record *record,
			       const struct stack_frame *frame)
{
	const struct code_object *object = frame->object;
	/* An address in generated code means something only within its process. */
	uint64_t process = object->is_generated ? record->base.who.process : 0;
	uint64_t key = hash_number(hash_number(hash_number(0, process), object->id), frame->offset);
	struct code_sources *sources = &stacks->symbols.sources;
	int32_t location = locations_find(&stacks->locations, key);

	if (location)
		return location;
	location = locations_add(&stacks->locations, key, object->id, frame->offset);
	if (object->is_generated)
		code_sources_ask_generated(sources, process, record->base.who.tid, location,
					   frame->offset);
	else
		code_sources_ask(sources, frame->offset == UNKNOWN_OFFSET ? NULL : object->source,
				 location, frame->offset);
	return location;
}

static void list_locations(struct stacks *stacks, const struct stack_record *record)
{
	stacks->path.count = 0;
	array_each (frame, &stacks->frames.list)
		array_push(&stacks->path, {obtain_location(stacks, record, frame)});
	if (stacks->path.count && !stacks->frames.is_complete)
		array_push(&stacks->path, {LOCATION_CUT});
}

struct stack_ids stacks_identify(struct stacks *stacks, struct mappings *mappings,
				 struct stack_copy *copy)
{
	const struct stack_record *record = copy->record;
	struct stack_frames *frames = &stacks->frames;

	unwind_stack(&stacks->unwinder, mappings, copy, frames);
	if (is_of_next_program(frames, record))
		frames->list.count = frames->is_complete = 0;
	if (!frames->list.count && *record->object)
		add_bare_frame(stacks, record);
	/* The frame that would classify the time may be among those that were skipped. */
	if (stacks->unwinder.finder.was_refused && record->base.type == RECORD_SAMPLE &&
	    !chains_are_decided_by(frames))
		return (struct stack_ids){.chain = STACK_SKIPPED};

	struct stack_ids ids = {.chain = chains_identify(&stacks->chains, frames),
				.is_complete = frames->is_complete};

	if (ids.chain == STACK_SKIPPED)
		return ids;
	list_locations(stacks, record);
	ids.location = frames->list.count ? stacks->path.items[0] : 0;
	python_stacks_interleave(&stacks->python, copy, frames, &stacks->path);
	r_places_add(&stacks->r, record, frames, &stacks->path);
	ids.node = call_nodes_obtain(&stacks->nodes, &stacks->path);
	return ids;
}
