#include "model/schema/writer.h"

#include "base/text.h"

static json_t *of_section(const struct schema *schema, const char *value, bool is_sparse);

/* With the largest unit that leaves a whole number, so that it reads back the same. */
static json_t *with_unit(double number, const double sizes[], const char *const names[])
{
	while (names[1] && fmod(number, *sizes) != 0) {
		sizes++;
		names++;
	}
	return json_sprintf("%.15g%s", number / *sizes, *names);
}

static json_t *of_number(enum schema_type type, double number)
{
	if (!isfinite(number))
		return json_null();
	switch (type) {
	case SCHEMA_NUMBER:
	case SCHEMA_SHARE:
		return json_real(number);
	case SCHEMA_PERCENT:
		return json_sprintf("%.15g%%", number * 100);
	case SCHEMA_SIZE:
		return with_unit(number, (double[]){0x1p30, 0x1p20, 0x1p10, 1},
				 NAME_LIST("G", "M", "K", "B"));
	case SCHEMA_DURATION:
	case SCHEMA_INTERVAL:
		return with_unit(number, (double[]){3600, 60, 1}, NAME_LIST("h", "m", "s"));
	default:
		return number == floor(number) && fabs(number) < 0x1p63 ? json_count(number)
									: json_real(number);
	}
}

static json_t *of_shares(const struct schema_key *key, const double shares[], bool is_sparse)
{
	json_t *object = json_object();

	for (size_t i = 0; i < key->name_count; i++)
		if (!is_sparse || isfinite(shares[i]))
			json_object_set_new(object, key->names[i],
					    of_number(SCHEMA_SHARE, shares[i]));
	return object;
}

static json_t *of_item(const struct schema_key *key, const void *item, bool is_sparse)
{
	const struct flag *flag = item;

	switch (key->type) {
	case SCHEMA_TEXT:
	case SCHEMA_LINE:
	case SCHEMA_TOKEN:
		return json_text(*(char *const *)item);
	case SCHEMA_FLAG:
		return flag->is_known ? json_boolean(flag->is_true) : json_null();
	case SCHEMA_CHOICE:
		return *(const unsigned *)item < key->name_count
			       ? json_string(key->names[*(const unsigned *)item])
			       : json_null();
	case SCHEMA_SHARES:
		return of_shares(key, item, is_sparse);
	case SCHEMA_SECTION:
		if (key->is_nullable && schema_is_null(key, item))
			return json_null();
		return of_section(key->section(), item, is_sparse || key->is_sparse);
	case SCHEMA_IGNORED:
		return json_null();
	default:
		return of_number(key->type, *(const double *)item);
	}
}

static json_t *of_member(const struct schema_key *key, const void *member, bool is_sparse)
{
	if (key->shape == SCHEMA_SINGLE)
		return of_item(key, member, is_sparse);

	const schema_list *list = member;
	json_t *json = key->shape == SCHEMA_MAP ? json_object()
		       : list->items		? json_array()
						: json_null();

	for (size_t i = 0; list->items && i < list->count; i++) {
		const char *item = list->items + i * schema_item_size(key);

		if (key->shape != SCHEMA_MAP) {
			json_array_append_new(json, of_item(key, item, is_sparse));
			continue;
		}

		const struct schema_key *value = &key->section()->keys[1];

		json_object_set_new(json, *(char *const *)item,
				    of_member(value, item + value->offset, is_sparse));
	}
	return json;
}

static json_t *of_section(const struct schema *schema, const char *value, bool is_sparse)
{
	json_t *object = alloc_checked(json_object());

	schema_each_key (key, schema)
		if (!is_sparse || !schema_is_null(key, value + key->offset))
			json_object_set_new_nocheck(object, key->name,
						    of_member(key, value + key->offset, is_sparse));
	return object;
}

json_t *schema_to_json(const struct schema *schema, const void *value)
{
	return of_section(schema, value, false);
}

json_t *schema_to_sparse_json(const struct schema *schema, const void *value)
{
	return of_section(schema, value, true);
}

json_t *schema_member_to_json(const struct schema_key *key, const void *member)
{
	return of_member(key, member, false);
}
