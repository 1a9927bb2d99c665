#include "model/schema/packed.h"

#include <math.h>
#include <string.h>

#include "base/hash.h"

/* What a number starts with. A whole number is one of these plus its value. */
enum number_tag {
	NUMBER_IS_NULL,
	NUMBER_FOLLOWS,
	NUMBER_IS_WHOLE,
};

static void put(packed_bytes *bytes, const void *more, size_t size)
{
	if (!bytes->items || bytes->count + size > bytes->capacity) {
		bytes->capacity = 2 * (bytes->count + size) + 64;
		bytes->items = alloc_resize(bytes->items, bytes->capacity, 1);
	}
	memcpy(bytes->items + bytes->count, more, size);
	bytes->count += size;
}

/* Seven bits at a time, the lowest first. */
static void put_count(packed_bytes *bytes, uint64_t count)
{
	for (; count > 0x7f; count >>= 7)
		array_push(bytes, {count | 0x80});
	array_push(bytes, {count});
}

static void put_number(packed_bytes *bytes, double number)
{
	if (isnan(number)) {
		put_count(bytes, NUMBER_IS_NULL);
	} else if (number >= 0 && number < 0x1p53 && number == floor(number)) {
		put_count(bytes, NUMBER_IS_WHOLE + (uint64_t)number);
	} else {
		put_count(bytes, NUMBER_FOLLOWS);
		put(bytes, &number, sizeof(number));
	}
}

/* A text or a list starts with its length plus 1, or with 0 if it is null. */
static void put_item(packed_bytes *bytes, const struct schema_key *key, const void *item)
{
	if (key->type < SCHEMA_NUMBER) {
		const char *text = *(char *const *)item;

		put_count(bytes, text ? strlen(text) + 1 : 0);
		if (text)
			put(bytes, text, strlen(text));
	} else if (key->type < SCHEMA_FLAG) {
		put_number(bytes, *(const double *)item);
	} else if (key->type == SCHEMA_SECTION) {
		packed_write(bytes, key->section(), item);
	} else {
		put(bytes, item, schema_item_size(key));
	}
}

void packed_write_member(packed_bytes *bytes, const struct schema_key *key, const void *member)
{
	const schema_list *list = member;

	if (key->shape == SCHEMA_SINGLE) {
		put_item(bytes, key, member);
		return;
	}
	put_count(bytes, list->items ? list->count + 1 : 0);
	for (size_t i = 0; list->items && i < list->count; i++)
		put_item(bytes, key, list->items + i * schema_item_size(key));
}

void packed_write(packed_bytes *bytes, const struct schema *schema, const void *value)
{
	schema_each_key (key, schema)
		packed_write_member(bytes, key, (const char *)value + key->offset);
}

static size_t bytes_left(const struct packed_input *input)
{
	return input->end - input->next;
}

static bool get(struct packed_input *input, void *bytes, size_t size)
{
	if (size > bytes_left(input))
		return false;
	memcpy(bytes, input->next, size);
	input->next += size;
	return true;
}

static bool get_count(struct packed_input *input, uint64_t *count)
{
	*count = 0;
	for (int shift = 0; shift < 64 && bytes_left(input); shift += 7) {
		*count |= (uint64_t)(*input->next & 0x7f) << shift;
		if (!(*input->next++ & 0x80))
			return true;
	}
	return false;
}

static bool get_text(struct packed_input *input, char **text)
{
	uint64_t size;

	if (!get_count(input, &size) || size > bytes_left(input) + 1)
		return false;
	if (size) {
		*text = alloc_copy(input->next, size - 1);
		input->next += size - 1;
	}
	return true;
}

static bool get_number(struct packed_input *input, double *number)
{
	uint64_t tag;

	if (!get_count(input, &tag))
		return false;
	*number = tag < NUMBER_IS_WHOLE ? NAN : (double)(tag - NUMBER_IS_WHOLE);
	return tag != NUMBER_FOLLOWS || get(input, number, sizeof(*number));
}

static bool get_members(struct packed_input *input, const struct schema *schema, void *value)
{
	schema_each_key (key, schema)
		if (!packed_read_member(input, key, (char *)value + key->offset))
			return false;
	return true;
}

static bool get_item(struct packed_input *input, const struct schema_key *key, void *item)
{
	if (key->type < SCHEMA_NUMBER)
		return get_text(input, item);
	if (key->type < SCHEMA_FLAG)
		return get_number(input, item);
	if (key->type == SCHEMA_SECTION)
		return get_members(input, key->section(), item);
	return get(input, item, schema_item_size(key));
}

bool packed_read_member(struct packed_input *input, const struct schema_key *key, void *member)
{
	schema_list *list = member;
	uint64_t size;

	if (key->shape == SCHEMA_SINGLE)
		return get_item(input, key, member);
	if (!get_count(input, &size) || size > bytes_left(input) + 1)
		return false;
	if (size)
		*list = (schema_list){alloc_zeroed(size, schema_item_size(key)), 0, size};
	while (list->count + 1 < size) {
		void *item = list->items + list->count++ * schema_item_size(key);

		schema_init_item(key, item);
		if (!get_item(input, key, item))
			return false;
	}
	return true;
}

bool packed_read(struct packed_input *input, const struct schema *schema, void *value)
{
	schema_init(schema, value);
	return get_members(input, schema, value);
}

uint64_t packed_version(uint64_t seed, const struct schema *schema)
{
	schema_each_key (key, schema) {
		seed = hash_name(seed, key->name, strlen(key->name));
		seed = hash_number(seed, key->size << 16 | key->type << 8 | key->shape);
		for (size_t i = 0; i < key->name_count; i++)
			seed = hash_name(seed, key->names[i], strlen(key->names[i]));
		if (key->type == SCHEMA_SECTION)
			seed = packed_version(seed, key->section());
	}
	return seed;
}
