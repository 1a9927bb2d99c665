#include "capture/stacks/r/places.h"

#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "capture/stacks/r/code.h"
#include "capture/stacks/r/contexts.h"
#include "capture/symbols/elf_file.h"
#include "model/call_tree.h"

#define MAX_PROCESSES 256
#define REMEMBERED_CODES 64
/* Samples arrive in batches, and one reading serves a batch. */
#define READING_LASTS_NS (20 * MILLISECOND_NS)
#define MAX_SAMPLE_AGE_NS (300 * MILLISECOND_NS)
/* A reading takes about 100, and finding a function for the first time about 100 for each line. */
#define MAX_READS 50000
#define MAX_TRIES 8
#define MAX_ENCLOSURES 16
#define MAX_SYMBOL_TABLE_BYTES (4 << 20)

struct r_place {
	char name[R_NAME_BYTES];
	const char *file; /* or NULL */
	int32_t line, loop_line;
};

struct r_process {
	uint64_t key;
	uint64_t variables[R_VARIABLE_COUNT];
	bool has_variables;
	struct r_script_list scripts;
	struct r_remembered_code {
		uint64_t key;
		struct r_code code;
	} codes[REMEMBERED_CODES];
	/* Of the last reading. */
	int64_t read_ns;
	struct r_place places[2];
	size_t place_count;
};

void r_places_init(struct r_places *places, struct locations *locations)
{
	*places = (struct r_places){locations, .processes = MAP_OF(struct r_process, key)};
	r_script_files_init(&places->files);
}

void r_places_free(struct r_places *places)
{
	map_for_each (struct r_process, process, &places->processes) {
		for (size_t i = 0; i < REMEMBERED_CODES; i++)
			r_code_free(&process->codes[i].code);
		array_free(&process->scripts.scripts);
	}
	map_clear(&places->processes);
	r_script_files_free(&places->files);
}

static bool find_variables(const struct stack_frame *frame, uint64_t *variables)
{
	AUTO_CLOSE int descriptor =
		kept_file_open(&frame->object->source->binary.parts[PART_OF_CODE], false);
	AUTO_ELF_FILE struct elf_file file = {0};
	uint64_t address;

	if (!elf_file_open(&file, descriptor) ||
	    !elf_file_address_of(&file, frame->offset, &address))
		return false;

	const Elf64_Shdr *table = elf_file_section(&file, ".dynsym");
	const Elf64_Shdr *texts = table ? elf_file_linked_section(&file, table) : NULL;
	AUTO_FREE Elf64_Sym *symbols =
		(Elf64_Sym *)elf_file_contents(&file, table, MAX_SYMBOL_TABLE_BYTES);
	AUTO_FREE char *names = elf_file_contents(&file, texts, MAX_SYMBOL_TABLE_BYTES);

	for (size_t i = 0; texts && symbols && names && i < table->sh_size / sizeof(*symbols); i++)
		for (int wanted = 0; wanted < R_VARIABLE_COUNT; wanted++)
			if (symbols[i].st_name < texts->sh_size &&
			    !strcmp(names + symbols[i].st_name, r_variable_names[wanted]))
				variables[wanted] =
					frame->registers.ip - address + symbols[i].st_value;
	return true;
}

struct r_reading {
	struct r_heap heap;
	struct r_process *process;
	struct r_script_files *files;
	uint64_t global_environment, base_namespace;
	bool has_listed; /* the scripts */
};

/* R reuses the address of code that it has freed, but hardly those of its first parts with it. */
static const struct r_code *obtain_code(struct r_reading *reading, uint64_t formals,
					uint64_t expression)
{
	struct r_process *process = reading->process;
	struct r_object call, first;

	if (r_read_object(&reading->heap, expression, &call) != R_CALL)
		return NULL;
	r_read_object(&reading->heap, call.cdr, &first);

	uint64_t parts[] = {formals, expression, call.car, call.cdr, first.car, first.cdr};
	uint64_t key = hash_name(0, (const char *)parts, sizeof(parts));
	struct r_remembered_code *known = &process->codes[key % REMEMBERED_CODES];

	if (known->key != key) {
		r_code_free(&known->code);
		if (!reading->has_listed)
			r_script_files_list(reading->files, reading->heap.thread,
					    &process->scripts);
		reading->has_listed = true;
		known->key = key;
		known->code = r_code_find(&reading->heap, formals, expression, &process->scripts);
	}
	return known->code.script ? &known->code : NULL;
}

/* A package's environments lead to the global one too, but through the base namespace. */
static bool is_users(struct r_reading *reading, uint64_t environment)
{
	struct r_object scope;

	for (int i = 0; i < MAX_ENCLOSURES && environment != reading->global_environment; i++) {
		if (environment == reading->base_namespace ||
		    r_read_object(&reading->heap, environment, &scope) != R_ENVIRONMENT)
			return false;
		environment = scope.enclosure;
	}
	return environment == reading->global_environment;
}

/* Bytecode keeps what it was compiled from as its first constant. */
static uint64_t source_of_body(struct r_heap *heap, uint64_t body)
{
	struct r_object code, constants;

	if (r_read_object(heap, body, &code) != R_BYTECODE)
		return body;
	return r_read_object(heap, code.cdr, &constants) == R_LIST ? constants.first_item : 0;
}

/* A call may use any alias, such as FUN. It counts if the function has that name where it lives. */
static bool read_called_name(struct r_reading *reading, const struct r_frame *frame, uint64_t home,
			     char *name)
{
	struct r_heap *heap = &reading->heap;
	struct r_object call, item;

	if (r_read_object(heap, frame->call, &call) != R_CALL)
		return false;

	uint64_t symbol = call.car;

	/* As in stats::sd. */
	if (r_read_object(heap, symbol, &item) == R_CALL &&
	    r_read_object(heap, item.cdr, &item) == R_PAIR &&
	    r_read_object(heap, item.cdr, &item) == R_PAIR)
		symbol = item.car;

	bool is_of_base = home == reading->base_namespace;

	/* The symbols themselves hold base's functions. */
	r_read_object(heap, is_of_base ? symbol : r_find_binding(heap, home, symbol), &item);

	uint64_t value = is_of_base ? item.value : item.car;

	/* A package's function is bound to a promise, which begins with its value. */
	if (r_read_object(heap, value, &item) == R_PROMISE)
		value = item.car;
	return value == frame->closure && r_read_name(heap, symbol, name) && *name;
}

/* The innermost of the running loops that has no twin in the code. */
static int32_t loop_line_of(const struct r_code *code, const struct r_frame *frame)
{
	uint64_t nest = 0;
	int32_t line = 0;

	for (int i = 0; i < frame->loop_count; i++) {
		nest = r_loop_nest(nest, frame->loop_variables[i]);
		line = r_code_loop_line(code, nest) ?: line;
	}
	return line;
}

/* A package's function is a place only while a loop of its own runs. */
static bool describe(struct r_reading *reading, const struct r_frame *frame, struct r_place *place)
{
	struct r_object closure = {0};
	const struct r_code *code;

	*place = (struct r_place){0};
	if (!frame->closure) {
		code = obtain_code(reading, 0, frame->statement);
	} else if (r_read_object(&reading->heap, frame->closure, &closure) != R_CLOSURE) {
		return false;
	} else if (is_users(reading, closure.home)) {
		code = obtain_code(reading, closure.formals,
				   source_of_body(&reading->heap, closure.body));
	} else {
		place->file = R_PACKAGE_SOURCE;
		return frame->loop_count &&
		       read_called_name(reading, frame, closure.home, place->name);
	}
	if (!code)
		return frame->closure &&
		       read_called_name(reading, frame, closure.home, place->name);
	*place = (struct r_place){.file = code->script->path,
				  .line = code->line,
				  .loop_line = loop_line_of(code, frame)};
	snprintf(place->name, sizeof(place->name), "%s",
		 frame->closure ? code->name ?: R_ANONYMOUS : R_STATEMENT);
	return true;
}

static bool stands_alone(const struct r_place *place)
{
	return place->line && strcmp(place->name, R_ANONYMOUS) != 0;
}

/*
 * Keeps the innermost place, and the nearest loop around it. Without a loop, a function that has no
 * name or no line gets its caller. Whole stacks would multiply the call paths that are stored.
 */
static void choose_places(struct r_reading *reading, const r_frame_list *frames)
{
	struct r_process *process = reading->process;
	struct r_place *places = process->places, place;

	array_each (frame, frames) {
		size_t count = process->place_count;

		if (!describe(reading, frame, &place))
			continue;
		if (!count || place.loop_line ||
		    (place.line && !stands_alone(&places[count - 1]))) {
			places[count > 0] = place;
			process->place_count = count ? 2 : 1;
		}
		if (place.loop_line)
			return;
	}
}

static void read_places(struct r_places *places, struct r_process *process, pid_t thread)
{
	struct r_reading reading = {{thread, MAX_READS}, process, .files = &places->files};
	const uint64_t *variables = process->variables;
	r_frame_list frames = {0};

	process->place_count = 0;
	reading.global_environment =
		r_read_pointer(&reading.heap, variables[R_VARIABLE_GLOBAL_ENVIRONMENT]);
	reading.base_namespace =
		r_read_pointer(&reading.heap, variables[R_VARIABLE_BASE_NAMESPACE]);
	for (int tries = 0; reading.base_namespace && tries < MAX_TRIES; tries++)
		if (r_read_frames(&reading.heap, variables, &frames))
			break;
	choose_places(&reading, &frames);
	array_free(&frames);
}

static int32_t obtain_location(struct locations *locations, const struct r_place *place)
{
	const char *file = place->file ?: "";
	uint64_t key = hash_number(LANGUAGE_R, (uint64_t)place->line << 32 | place->loop_line);

	key = hash_name(hash_name(key, file, strlen(file)), place->name, strlen(place->name));

	int32_t location = locations_find(locations, key);

	if (location)
		return location;
	location = locations_add(locations, key, 0, 0);
	locations_name(locations, location,
		       &(struct source_line){LANGUAGE_R, place->name, file, file, place->line,
					     place->loop_line},
		       1);
	return location;
}

/* R is built with a shared library, or as one program. */
static const struct stack_frame *frame_in_r(const struct stack_frames *frames)
{
	array_each (frame, &frames->list) {
		const char *name = frame->object->name;

		if (!memcmp(name, "libR.so", sizeof("libR.so")) || !memcmp(name, "R", sizeof("R")))
			return frame->object->source && frame->offset != UNKNOWN_OFFSET ? frame
											: NULL;
	}
	return NULL;
}

void r_places_add(struct r_places *places, const struct stack_record *record,
		  const struct stack_frames *frames, location_list *path)
{
	const struct stack_frame *frame =
		record->base.type == RECORD_SAMPLE ? frame_in_r(frames) : NULL;
	int64_t now_ns = frame ? clock_now_ns() : 0;

	if (!frame || now_ns - (int64_t)record->base.time_ns > MAX_SAMPLE_AGE_NS)
		return;

	/* An exec loads the library at another address. */
	uint64_t key = hash_number(hash_number(0, record->base.who.process),
				   frame->registers.ip - frame->offset);

	if (!map_find(&places->processes, &key) &&
	    (places->processes.count >= MAX_PROCESSES || r_script_files_are_full(&places->files)))
		r_places_free(places);

	struct r_process *process = map_obtain(&places->processes, &key);

	if (now_ns - process->read_ns >= READING_LASTS_NS) {
		process->has_variables =
			process->has_variables || find_variables(frame, process->variables);
		read_places(places, process, record->base.who.tid);
		process->read_ns = clock_now_ns();
	}
	for (size_t i = 0; i < process->place_count; i++)
		array_push(path, {obtain_location(places->locations, &process->places[i])});
}
