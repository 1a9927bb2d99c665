#include "capture/stacks/python/codes.h"

#include <string.h>

#include "base/hash.h"
#include "capture/stacks/python/line_tables.h"

#define MAX_RECENT_BYTES (1 << 20)
/* With its node in the map, and the allocator's share. */
#define CODE_BYTES_WITHOUT_TEXTS (sizeof(struct python_code) + 112)
#define REPLACEMENT_CHARACTER 0xfffd
#define LOCATION_SEED 0x7079

struct code_text {
	uint8_t *bytes; /* NULL until its first piece has come */
	uint32_t size, total, width;
};

struct python_code {
	uint64_t key;
	int32_t first_line;
	struct code_text texts[PYTHON_TEXTS];
	/* The last answer, since callers stay at one instruction for many samples. */
	int64_t instruction;
	int32_t line;
	uint64_t function_key; /* 0 until there is an answer */
};

void python_codes_init(struct python_codes *codes)
{
	*codes = (struct python_codes){MAP_OF(struct python_code, key),
				       MAP_OF(struct python_code, key), 0};
}

static void clear(struct map *generation)
{
	map_for_each (struct python_code, code, generation)
		for (int text = 0; text < PYTHON_TEXTS; text++)
			free(code->texts[text].bytes);
	map_clear(generation);
}

void python_codes_free(struct python_codes *codes)
{
	clear(&codes->recent);
	clear(&codes->older);
}

static void make_room(struct python_codes *codes)
{
	if (codes->recent_bytes < MAX_RECENT_BYTES)
		return;
	clear(&codes->older);
	codes->older = codes->recent;
	codes->recent = MAP_OF(struct python_code, key);
	codes->recent_bytes = 0;
}

static struct python_code *add(struct python_codes *codes, uint64_t key)
{
	codes->recent_bytes += CODE_BYTES_WITHOUT_TEXTS;
	return map_obtain(&codes->recent, &key);
}

static struct python_code *find(struct python_codes *codes, uint64_t key)
{
	struct python_code *code = map_find(&codes->recent, &key);
	struct python_code *old = code ? NULL : map_find(&codes->older, &key);

	if (!old)
		return code;
	code = add(codes, key);
	*code = *old;
	map_remove(&codes->older, old);
	for (int text = 0; text < PYTHON_TEXTS; text++)
		codes->recent_bytes += code->texts[text].total;
	return code;
}

static bool is_well_formed(const struct python_text_part *piece)
{
	if (piece->text == PYTHON_TEXT_LINES)
		return piece->total_bytes <= MAX_PYTHON_LINES_BYTES;
	return piece->text < PYTHON_TEXTS && piece->total_bytes <= MAX_PYTHON_NAME_BYTES &&
	       (piece->width == 1 || piece->width == 2 || piece->width == 4);
}

/* A piece that has come before, or that follows a lost one, is ignored. */
void python_codes_take(struct python_codes *codes, const struct stack_part_record *part)
{
	const struct python_text_part *piece = (const void *)part->bytes;
	size_t size = part->byte_count - offsetof(struct python_text_part, bytes);

	if (size > PYTHON_TEXT_PER_PART || !is_well_formed(piece))
		return;
	make_room(codes);

	struct python_code *code = find(codes, piece->code) ?: add(codes, piece->code);
	struct code_text *text = &code->texts[piece->text];

	if (!text->bytes) {
		*text = (struct code_text){alloc_zeroed(piece->total_bytes + 1, 1), 0,
					   piece->total_bytes, piece->width};
		codes->recent_bytes += text->total;
	}
	if (piece->offset != text->size || size > text->total - text->size)
		return;
	memcpy(text->bytes + text->size, piece->bytes, size);
	text->size += size;
	code->first_line = piece->first_line;
	code->function_key = 0;
}

static bool is_complete(const struct code_text *text)
{
	return text->bytes && text->size == text->total;
}

bool python_codes_are_complete(struct python_codes *codes, uint64_t key)
{
	const struct python_code *code = find(codes, key);
	int text = 0;

	while (code && text < PYTHON_TEXTS && is_complete(&code->texts[text]))
		text++;
	return text == PYTHON_TEXTS;
}

static char *put_character(char *to, uint32_t character)
{
	static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};

	if (!character || character > 0x10ffff || (character >= 0xd800 && character < 0xe000))
		character = REPLACEMENT_CHARACTER;

	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*to++ = (char)(leads[more] | character >> 6 * more);
	while (more--)
		*to++ = (char)(0x80 | (character >> 6 * more & 0x3f));
	return to;
}

/* NULL if the text is not complete. */
static char *as_utf8(const struct code_text *text)
{
	if (!is_complete(text))
		return NULL;

	char *utf8 = alloc_zeroed(text->size + 1, 3), *end = utf8;

	for (size_t at = 0; at + text->width <= text->size; at += text->width) {
		uint32_t character = 0;

		memcpy(&character, text->bytes + at, text->width);
		end = put_character(end, character);
	}
	return utf8;
}

static int32_t line_of(const struct python_code *code, int minor, int64_t instruction)
{
	const struct code_text *text = &code->texts[PYTHON_TEXT_LINES];
	bool is_whole = is_complete(text) && text->total < MAX_PYTHON_LINES_BYTES;
	const struct python_layout *layout = python_layout_of(minor);

	return layout ? python_line_of(&(struct python_line_table){layout->line_format, text->bytes,
								   text->size, is_whole,
								   code->first_line},
				       instruction)
		      : 0;
}

/* It depends only on what is shown, so that all processes share their locations. */
static uint64_t function_key_of(const struct python_code *code)
{
	uint64_t key = hash_number(LOCATION_SEED, code->first_line);

	for (int text = PYTHON_TEXT_NAME; text <= PYTHON_TEXT_FILE; text++)
		key = hash_name(key, (const char *)code->texts[text].bytes, code->texts[text].size);
	return key;
}

static int32_t add_location(const struct python_code *code, uint64_t key,
			    struct locations *locations)
{
	AUTO_FREE char *name = as_utf8(&code->texts[PYTHON_TEXT_NAME]);
	AUTO_FREE char *file = as_utf8(&code->texts[PYTHON_TEXT_FILE]);
	struct source_line line = {LANGUAGE_PYTHON, name, file, file, code->first_line, code->line};
	int32_t location = locations_add(locations, key, 0, 0);

	locations_name(locations, location, &line, 1);
	return location;
}

int32_t python_codes_locate(struct python_codes *codes, const struct python_frame *frame, int minor,
			    struct locations *locations)
{
	struct python_code *code = find(codes, frame->code);

	if (!code || !is_complete(&code->texts[PYTHON_TEXT_NAME]))
		return LOCATION_CUT;
	if (!code->function_key || code->instruction != frame->instruction) {
		code->instruction = frame->instruction;
		code->line = line_of(code, minor, frame->instruction);
		code->function_key = code->function_key ?: function_key_of(code);
	}

	uint64_t key = hash_number(code->function_key, code->line);

	return locations_find(locations, key) ?: add_location(code, key, locations);
}
