#include "model/schema/schema.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/json.h"

#define each_item_of(item, key, list)                                                              \
	for (char *(item) = (list)->items;                                                         \
	     (item) && (item) < (list)->items + (list)->count * schema_item_size(key);             \
	     (item) += schema_item_size(key))

static bool is_text(const struct schema_key *key)
{
	return key->type <= SCHEMA_TOKEN;
}

/* How many doubles one item is. */
static size_t number_count(const struct schema_key *key)
{
	if (key->type == SCHEMA_SHARES)
		return key->name_count;
	return key->type >= SCHEMA_NUMBER && key->type <= SCHEMA_INTERVAL;
}

size_t schema_item_size(const struct schema_key *key)
{
	if (key->shape == SCHEMA_SINGLE)
		return key->size;
	if (key->type == SCHEMA_SECTION)
		return key->section()->size;
	return is_text(key) ? sizeof(char *) : number_count(key) ? sizeof(double) : sizeof(int);
}

/* A single value is taken as a list of one. */
static schema_list items_of(const struct schema_key *key, const void *member)
{
	return key->shape == SCHEMA_SINGLE ? (schema_list){(char *)member, 1, 1}
					   : *(const schema_list *)member;
}

void schema_init_item(const struct schema_key *key, void *item)
{
	memset(item, 0, schema_item_size(key));
	for (size_t i = 0; i < number_count(key); i++)
		((double *)item)[i] = NAN;
	if (key->type == SCHEMA_CHOICE)
		*(int *)item = (int)key->name_count;
	if (key->type == SCHEMA_SECTION)
		schema_init(key->section(), item);
}

void schema_init(const struct schema *schema, void *value)
{
	memset(value, 0, schema->size);
	schema_each_key (key, schema)
		if (key->shape == SCHEMA_SINGLE)
			schema_init_item(key, (char *)value + key->offset);
}

void schema_clear_member(const struct schema_key *key, void *member)
{
	schema_list list = items_of(key, member);

	each_item_of (item, key, &list) {
		if (is_text(key))
			free(*(char **)item);
		if (key->type == SCHEMA_SECTION)
			schema_clear(key->section(), item);
	}
	if (key->shape != SCHEMA_SINGLE)
		array_free((schema_list *)member);
	else if (key->type != SCHEMA_SECTION)
		schema_init_item(key, member);
}

void schema_clear(const struct schema *schema, void *value)
{
	schema_each_key (key, schema)
		schema_clear_member(key, (char *)value + key->offset);
}

/* Gives a struct that was copied bytewise its own texts and lists. */
static void unshare(const struct schema *schema, char *value)
{
	schema_each_key (key, schema) {
		schema_list list = items_of(key, value + key->offset);

		if (key->shape != SCHEMA_SINGLE && list.items) {
			list.items = alloc_copy(list.items, list.count * schema_item_size(key));
			list.capacity = list.count;
			*(schema_list *)(value + key->offset) = list;
		}
		each_item_of (item, key, &list) {
			if (is_text(key))
				*(char **)item = alloc_string(*(char **)item);
			if (key->type == SCHEMA_SECTION)
				unshare(key->section(), item);
		}
	}
}

void schema_copy(const struct schema *schema, void *copy, const void *value)
{
	memcpy(copy, value, schema->size);
	unshare(schema, copy);
}

bool schema_is_null(const struct schema_key *key, const void *member)
{
	if (key->shape != SCHEMA_SINGLE)
		return !((const schema_list *)member)->items;
	if (is_text(key))
		return !*(char *const *)member;
	if (key->type == SCHEMA_FLAG)
		return !((const struct flag *)member)->is_known;
	if (key->type == SCHEMA_CHOICE)
		return *(const unsigned *)member >= key->name_count;
	if (key->type == SCHEMA_SECTION)
		return schema_is_blank(key->section(), member);
	for (size_t i = 0; i < number_count(key); i++)
		if (isfinite(((const double *)member)[i]))
			return false;
	return true;
}

bool schema_is_blank(const struct schema *schema, const void *value)
{
	schema_each_key (key, schema)
		if (!schema_is_null(key, (const char *)value + key->offset))
			return false;
	return true;
}

void *schema_append_row(const struct schema *schema, schema_list *list)
{
	if (!list->items || list->count == list->capacity) {
		list->capacity = list->capacity * 2 + 1;
		list->items = alloc_resize(list->items, list->capacity, schema->size);
	}

	void *row = list->items + list->count++ * schema->size;

	schema_init(schema, row);
	return row;
}

static double normalized(enum schema_type type, double number)
{
	if (type == SCHEMA_COUNT)
		return fabs(number) < 0x1p63 ? round(number) + 0.0 : NAN;
	if (!isfinite(figure_rounded(number)))
		return NAN;
	if (type == SCHEMA_SHARE || type == SCHEMA_SHARES)
		number = fmin(fmax(number, 0), 1);
	else if (type != SCHEMA_NUMBER)
		return number;
	return figure_rounded(number);
}

double schema_rounded(double number)
{
	return normalized(SCHEMA_NUMBER, number);
}

void schema_normalize(const struct schema *schema, void *value)
{
	schema_each_key (key, schema) {
		schema_list list = items_of(key, (char *)value + key->offset);

		each_item_of (item, key, &list) {
			for (size_t i = 0; i < number_count(key); i++) {
				double number = normalized(key->type, ((double *)item)[i]);

				/* No type allows it, and the reader would refuse the document. */
				((double *)item)[i] = number < 0 ? NAN : number;
			}
			if (key->type == SCHEMA_SECTION)
				schema_normalize(key->section(), item);
			if (is_text(key) && *(char **)item) {
				AUTO_FREE char *bytes = *(char **)item;

				*(char **)item = text_valid(bytes);
			}
		}
	}
}

static void drop_null_texts(text_list *texts)
{
	size_t kept = 0;

	array_each (text, texts)
		if (*text)
			texts->items[kept++] = *text;
	if (texts->count && !kept)
		array_free(texts);
	texts->count = kept;
}

void schema_each_text(const struct schema *schema, void *value, schema_text_visitor *visit,
		      void *context)
{
	schema_each_key (key, schema) {
		schema_list list = items_of(key, (char *)value + key->offset);

		each_item_of (item, key, &list) {
			if (key->type == SCHEMA_SECTION)
				schema_each_text(key->section(), item, visit, context);
			else if (is_text(key) && *(char **)item)
				visit(key, (char **)item, context);
		}
		if (is_text(key) && key->shape != SCHEMA_SINGLE)
			drop_null_texts((text_list *)((char *)value + key->offset));
	}
}
