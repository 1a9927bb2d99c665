/*
 * pprof's profile.proto. Repeated fields may come in any order, so each string, mapping, function
 * and location is written when a sample first needs it. A location is a line in a function.
 */
#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/id_table.h"
#include "base/text.h"
#include "base/text_index.h"
#include "formats/exporter.h"
#include "formats/protobuf.h"

/* The numbers of the fields. */
enum {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE,
	PPROF_MAPPING,
	PPROF_LOCATION,
	PPROF_FUNCTION,
	PPROF_STRING,
	PPROF_TIME_NS = 9,
	PPROF_DURATION_NS,

	PPROF_ID = 1,  /* of a mapping, location or function */
	PPROF_KEY = 1, /* of a label, or a value type's type */
	PPROF_TEXT,    /* a label's text, or a value type's unit */

	PPROF_SAMPLE_LOCATIONS = 1,
	PPROF_SAMPLE_VALUE,
	PPROF_SAMPLE_LABEL,

	PPROF_MAPPING_FILE = 5,
	PPROF_MAPPING_BUILD_ID,
	PPROF_MAPPING_HAS_FUNCTIONS,
	PPROF_MAPPING_HAS_FILES,
	PPROF_MAPPING_HAS_LINES,

	PPROF_LOCATION_MAPPING = 2,
	PPROF_LOCATION_LINE = 4,

	PPROF_LINE_FUNCTION = 1,
	PPROF_LINE_NUMBER,

	PPROF_FUNCTION_NAME = 2,
	PPROF_FUNCTION_FILE = 4,
	PPROF_FUNCTION_START_LINE,
};

/* The objects with one file name, which the call paths do not tell apart. */
struct pprof_mapping {
	const char *path, *build_id;
	int32_t id; /* 0 until it is written */
};

struct pprof_sample {
	int32_t path, rank, part;
	double time_s;
};

struct pprof_writer {
	struct protobuf_file file;
	const struct code_paths *tree;
	struct text_index strings, object_names;
	ARRAY(struct pprof_mapping) mappings; /* by `object_names` */
	int32_t last_mapping;
	struct id_table functions;
	bool *has_location; /* by frame */
};

static size_t obtain_string(struct pprof_writer *writer, const char *text)
{
	AUTO_FREE char *printable = text_printable(text ?: "", 0);
	size_t count = writer->strings.count, number = text_index_add(&writer->strings, printable);

	if (number == count)
		protobuf_add_bytes(&writer->file.fields, PPROF_STRING, printable,
				   strlen(printable));
	return number;
}

static void add_pair(struct pprof_writer *writer, byte_list *message, int field, const char *key,
		     const char *text)
{
	byte_list pair = {0};

	protobuf_add_number(&pair, PPROF_KEY, obtain_string(writer, key));
	protobuf_add_number(&pair, PPROF_TEXT, obtain_string(writer, text));
	protobuf_add_message(message, field, &pair);
}

/* A path or build id is given only if all objects of that name have it. */
static void list_mappings(struct pprof_writer *writer, const struct profile *profile)
{
	array_each (object, &profile->objects) {
		size_t number = text_index_add(&writer->object_names, basename(object->path));

		if (number == writer->mappings.count)
			array_push(&writer->mappings, {object->path, object->build_id, 0});

		struct pprof_mapping *mapping = &writer->mappings.items[number];

		if (!text_is_in(object->path, NAME_LIST(mapping->path)))
			mapping->path = NULL;
		if (!text_is_in(object->build_id, NAME_LIST(mapping->build_id)))
			mapping->build_id = NULL;
	}
}

static int32_t obtain_mapping(struct pprof_writer *writer, const char *name)
{
	size_t number = text_index_add(&writer->object_names, name);

	if (number == writer->mappings.count)
		array_push(&writer->mappings, {0});

	struct pprof_mapping *mapping = &writer->mappings.items[number];
	byte_list message = {0};

	if (mapping->id)
		return mapping->id;
	protobuf_add_number(&message, PPROF_ID, mapping->id = ++writer->last_mapping);
	protobuf_add_number(&message, PPROF_MAPPING_FILE,
			    obtain_string(writer, mapping->path ?: name));
	protobuf_add_number(&message, PPROF_MAPPING_BUILD_ID,
			    obtain_string(writer, mapping->build_id));
	/* Otherwise pprof would look for the binary, and name the addresses itself. */
	protobuf_add_number(&message, PPROF_MAPPING_HAS_FUNCTIONS, true);
	protobuf_add_number(&message, PPROF_MAPPING_HAS_FILES, true);
	protobuf_add_number(&message, PPROF_MAPPING_HAS_LINES, true);
	protobuf_add_message(&writer->file.fields, PPROF_MAPPING, &message);
	return mapping->id;
}

/* pprof takes a line's file from its function, so a function has an entry for each of its files. */
static int32_t obtain_function(struct pprof_writer *writer, const struct code_frame *frame)
{
	const struct code_function *function = &writer->tree->functions.items[frame->function];
	size_t file = obtain_string(writer, frame->file ?: function->file);
	uint64_t hash = hash_number(0, (uint64_t)frame->function << 32 | file);
	int32_t id = id_table_find(&writer->functions, hash);
	byte_list message = {0};

	if (id)
		return id;
	id = id_table_add(&writer->functions, hash, writer->functions.count + 1);
	protobuf_add_number(&message, PPROF_ID, id);
	protobuf_add_number(&message, PPROF_FUNCTION_NAME, obtain_string(writer, function->name));
	protobuf_add_number(&message, PPROF_FUNCTION_FILE, file);
	if (file == obtain_string(writer, function->file))
		protobuf_add_number(&message, PPROF_FUNCTION_START_LINE, function->line);
	protobuf_add_message(&writer->file.fields, PPROF_FUNCTION, &message);
	return id;
}

static int32_t obtain_location(struct pprof_writer *writer, int32_t frame_id)
{
	const struct code_frame *frame = &writer->tree->frames.items[frame_id];
	const char *object = writer->tree->functions.items[frame->function].object;
	byte_list message = {0}, line = {0};

	if (writer->has_location[frame_id])
		return frame_id + 1;
	writer->has_location[frame_id] = true;
	protobuf_add_number(&line, PPROF_LINE_FUNCTION, obtain_function(writer, frame));
	protobuf_add_number(&line, PPROF_LINE_NUMBER, frame->line);
	protobuf_add_number(&message, PPROF_ID, frame_id + 1);
	if (object)
		protobuf_add_number(&message, PPROF_LOCATION_MAPPING,
				    obtain_mapping(writer, object));
	protobuf_add_message(&message, PPROF_LOCATION_LINE, &line);
	protobuf_add_message(&writer->file.fields, PPROF_LOCATION, &message);
	return frame_id + 1;
}

/* The rank is a text, because older readers drop a label whose number is 0. */
static void write_sample(struct pprof_writer *writer, const struct pprof_sample *sample)
{
	byte_list message = {0}, locations = {0};
	int32_t path = sample->path;

	do
		pack_number(&locations,
			    obtain_location(writer, writer->tree->paths.items[path].frame));
	while ((path = writer->tree->paths.items[path].parent));
	protobuf_add_message(&message, PPROF_SAMPLE_LOCATIONS, &locations);
	protobuf_add_number(&message, PPROF_SAMPLE_VALUE,
			    fmin(fmax(round(sample->time_s * SECOND_NS), 1), 0x1p62));
	add_pair(writer, &message, PPROF_SAMPLE_LABEL, "part", part_names[sample->part]);
	if (sample->rank != NO_RANK) {
		AUTO_FREE char *rank = alloc_printf("%d", sample->rank);

		add_pair(writer, &message, PPROF_SAMPLE_LABEL, "rank", rank);
	}
	protobuf_add_message(&writer->file.fields, PPROF_SAMPLE, &message);
	protobuf_flush(&writer->file);
}

static int compare_samples(const void *first, const void *second)
{
	const struct pprof_sample *a = first, *b = second;

	return ORDER(a->path, b->path) ?: ORDER(a->rank, b->rank) ?: ORDER(a->part, b->part);
}

static void write_samples(struct pprof_writer *writer, const struct code_profile *code)
{
	ARRAY(struct pprof_sample) samples = {0};

	array_each (time, &code->times)
		array_push(&samples, {time->path, code->rank_of_thread[time->thread], time->part,
				      time->seconds});
	array_sort(&samples, compare_samples);
	array_each (sample, &samples) {
		if (sample + 1 < samples.items + samples.count &&
		    !compare_samples(sample, sample + 1))
			sample[1].time_s += sample->time_s;
		else if (!ferror(writer->file.stream))
			write_sample(writer, sample);
	}
	array_free(&samples);
}

/* pprof takes the first mapping for the program. */
static void write_program(struct pprof_writer *writer, const char *program)
{
	array_each (function, &writer->tree->functions) {
		if (text_is_in(function->object, NAME_LIST(program))) {
			obtain_mapping(writer, program);
			return;
		}
	}
}

static bool write_pprof(struct span_tree *tree, bool with_calls, FILE *stream, struct error *error)
{
	const struct code_profile *code = &tree->details.code;
	AUTO_FREE bool *has_location = alloc_zeroed(code->tree.frames.count, sizeof(bool));
	struct pprof_writer writer = {
		.file = protobuf_open(stream), .tree = &code->tree, .has_location = has_location};

	(void)with_calls, (void)error;
	obtain_string(&writer, "");
	add_pair(&writer, &writer.file.fields, PPROF_SAMPLE_TYPE, "wall", "nanoseconds");
	protobuf_add_number(&writer.file.fields, PPROF_TIME_NS, tree->started_ns);
	protobuf_add_number(&writer.file.fields, PPROF_DURATION_NS, tree->profile->wall_ns);
	if (!tree->fingerprint->redacted.is_true)
		list_mappings(&writer, tree->profile);
	write_program(&writer, tree->fingerprint->program);
	write_samples(&writer, code);
	protobuf_close(&writer.file);
	text_index_free(&writer.strings);
	text_index_free(&writer.object_names);
	array_free(&writer.mappings);
	id_table_free(&writer.functions);
	return true;
}

const struct exporter pprof_exporter = {
	.name = "pprof", .write = write_pprof, .is_of_stacks = true, .is_binary = true};
