#include "capture/stacks/python/interleave.h"

#include "bpf/python_layouts.h"

#define ABSENCE "python"
/* A stack with more frames was probably cut for its depth. */
#define MAX_TOUCHED_FRAMES 500

void python_stacks_init(struct python_stacks *stacks, struct locations *locations)
{
	*stacks = (struct python_stacks){.locations = locations};
	python_codes_init(&stacks->codes);
}

void python_stacks_free(struct python_stacks *stacks)
{
	python_codes_free(&stacks->codes);
	python_cold_pages_free(&stacks->cold_pages);
	array_free(&stacks->interpreters);
	array_free(&stacks->mixed.native);
	array_free(&stacks->mixed.python);
	array_free(&stacks->path);
}

/* Returns the minor version. The frames end where a part was lost. */
static int list_python_frames(struct python_stacks *stacks, const struct stack_copy *copy)
{
	struct mixed_stack *mixed = &stacks->mixed;
	int minor = 0;

	mixed->python.count = 0;
	mixed->python_is_complete = false;
	array_each (item, &copy->parts) {
		const struct python_frames_part *part = (const void *)(*item)->bytes;
		size_t size = (*item)->byte_count - offsetof(struct python_frames_part, frames);

		if ((*item)->kind != STACK_PART_PYTHON_FRAMES || size > sizeof(part->frames) ||
		    part->first != mixed->python.count)
			continue;
		for (size_t i = 0; i < size / sizeof(*part->frames); i++) {
			struct python_frame frame = part->frames[i];

			frame.code = python_identify_code(&stacks->cold_pages, &copy->record->base,
							  part, &frame, &stacks->codes);
			array_push(&mixed->python, {.frame = frame});
		}
		mixed->python_is_complete = part->is_last;
		minor = part->minor;
	}
	return minor;
}

/* Returns the object of the innermost evaluator, or NULL. */
static const struct code_object *list_native_frames(struct mixed_stack *mixed,
						    const struct stack_frames *frames)
{
	const struct code_object *interpreter = NULL;

	mixed->native.count = 0;
	mixed->native_is_complete = frames->is_complete;
	array_each (frame, &frames->list) {
		const struct binary *binary = object_binary(frame->object);
		bool is_evaluator = binary && binary_evaluates_python(binary, frame->offset);

		array_push(&mixed->native, {frame->registers.sp, frame->object, is_evaluator});
		if (is_evaluator && !interpreter)
			interpreter = frame->object;
	}
	return interpreter;
}

static void store_absence(const struct python_stacks *stacks)
{
	struct profile_writer *writer = stacks->locations->writer;

	array_each (interpreter, &stacks->interpreters) {
		if (interpreter->was_read)
			continue;

		AUTO_FREE char *reason = alloc_printf("whorl reads the frames of CPython 3.%d to "
						      "3.%d with the GIL, and could not "
						      "read those of %s",
						      python_layouts[0].minor,
						      python_layouts[PYTHON_LAYOUTS - 1].minor,
						      interpreter->object->name);

		profile_put_absence(writer, ABSENCE, reason);
		return;
	}
	profile_remove_absence(writer, ABSENCE);
}

/* A known version too has moments without frames, so its first stack does not settle it. */
static void note_interpreter(struct python_stacks *stacks, const struct code_object *object,
			     bool was_read)
{
	array_each (interpreter, &stacks->interpreters) {
		if (interpreter->object != object)
			continue;
		if (was_read && !interpreter->was_read) {
			interpreter->was_read = true;
			store_absence(stacks);
		}
		return;
	}
	array_push(&stacks->interpreters, {object, was_read});
	if (!was_read)
		store_absence(stacks);
}

static void append(location_list *path, int32_t location)
{
	if (location != LOCATION_CUT || !path->count || path->items[path->count - 1] != location)
		array_push(path, {location});
}

static void merge(struct python_stacks *stacks, const location_list *native, int minor)
{
	const struct mixed_stack *mixed = &stacks->mixed;
	location_list *path = &stacks->path;
	size_t next = 0;

	path->count = 0;
	array_each (placed, &mixed->python) {
		while (next < placed->place)
			append(path, native->items[next++]);
		if (next == mixed->native.count && !mixed->native_is_complete) {
			append(path, LOCATION_CUT);
			next++;
		}
		append(path, python_codes_locate(&stacks->codes, &placed->frame, minor,
						 stacks->locations));
	}
	if (!mixed->python_is_complete)
		append(path, LOCATION_CUT);
	while (next < native->count)
		append(path, native->items[next++]);
}

void python_stacks_interleave(struct python_stacks *stacks, const struct stack_copy *copy,
			      const struct stack_frames *frames, location_list *path)
{
	int minor = list_python_frames(stacks, copy);
	const struct code_object *interpreter = list_native_frames(&stacks->mixed, frames);

	if (interpreter)
		note_interpreter(stacks, interpreter, stacks->mixed.python.count);
	if (!stacks->mixed.python.count)
		return;
	if (!stacks->mixed.python_is_complete && stacks->mixed.python.count < MAX_TOUCHED_FRAMES)
		python_touch_frames(&stacks->cold_pages, copy->record, &stacks->codes);

	location_list native = *path;

	python_place_frames(&stacks->mixed);
	merge(stacks, &native, minor);
	*path = stacks->path;
	stacks->path = native;
}
