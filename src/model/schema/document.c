#include "model/schema/document.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/yaml.h"

#define LARGEST_FILE_BYTES (1 << 20)
/* Aliases can make a small file stand for a vast one. */
#define MOST_CHECKED_BYTES (16 << 20)
#define VALUE_OVERHEAD_BYTES 32
#define MOST_WARNINGS 20
#define LONGEST_KEY 80
#define GREATEST_COUNT 1e7
#define TOKEN_SIGNS "_.+@%/=:,-[]"

struct check {
	struct document *document;
	const struct value_rule *rules;
	size_t bytes, warnings;
	int line;
	struct error *error;
};

bool document_read(struct document *document, const char *path, struct error *error)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, LARGEST_FILE_BYTES, &size);
	AUTO_FREE char *folder = file_folder_of(text_starts_with(path, "/dev/") ? "" : path);

	*document = (struct document){alloc_string(path), .lines = json_object()};
	if (!text || !(document->folder = realpath(folder, NULL))) {
		error_system(error, "cannot read '%s'", path);
		return error_remedy(error, "Name a file of YAML or JSON, of up to 1 MiB.");
	}
	return (document->written = yaml_load(text, size, path, document->lines, error));
}

bool document_refuse(const struct document *document, const json_t *value, struct error *error,
		     const char *format, ...)
{
	int line = value ? yaml_line(document->lines, value, NULL) : 0;
	va_list arguments;

	*error = (struct error){0};
	va_start(arguments, format);
	vsnprintf(error->cause, sizeof(error->cause), format, arguments);
	va_end(arguments);
	return line ? error_wrap(error, "%s, line %d", document->path, line)
		    : error_wrap(error, "%s", document->path);
}

static json_t *expect(struct check *check, const struct value_rule *rule, const char *what,
		      const char *remedy)
{
	error_set(check->error, "%s, line %d: %s must be %s", check->document->path, check->line,
		  *rule->path ? rule->path : "the file", what);
	error_remedy(check->error, "%s", remedy);
	return NULL;
}

static bool is_same_key(const char *a, const char *b)
{
	for (; *a && *b; a++, b++)
		if (tolower((unsigned char)*a) != tolower((unsigned char)*b) &&
		    !(strchr("-_ ", *a) && strchr("-_ ", *b)))
			return false;
	return *a == *b;
}

static const struct value_rule *rule_for(const struct check *check, const struct value_rule *outer,
					 const char *joint, const char *key)
{
	AUTO_FREE char *path = alloc_printf("%s%s%s", outer->path, *outer->path ? joint : "", key);

	for (const struct value_rule *rule = check->rules; rule->path; rule++)
		if (*rule->path && is_same_key(rule->path, path))
			return rule;
	return NULL;
}

static const char *last_key(const char *path)
{
	return strrchr(path, '.') ? strrchr(path, '.') + 1 : path;
}

/* A key that is right but misplaced is nearer than a neighbour that is spelt otherwise. */
static void warn_of_key(struct check *check, const struct value_rule *section, const char *key)
{
	AUTO_FREE char *start = alloc_checked(strndup(key, LONGEST_KEY));
	const char *nearest = "";
	size_t least = SIZE_MAX;

	for (const struct value_rule *rule = check->rules; rule->path; rule++) {
		const char *own = last_key(rule->path);
		bool is_beside = rule == rule_for(check, section, ".", own);
		size_t distance = text_distance(start, own);
		size_t cost =
			is_beside ? 4 * distance : 6 * distance + 1 + !!strchr(rule->path, '[');

		if (*own && !strpbrk(own, "[*") && cost < least) {
			least = cost;
			nearest = is_beside ? own : rule->path;
		}
	}
	log_warning("%s, line %d: unknown key '%s' is ignored; the nearest known one is '%s'",
		    check->document->path, check->line, start, nearest);
}

static json_t *check_value(struct check *check, const struct value_rule *rule, const json_t *value);

static bool check_member(struct check *check, const struct value_rule *outer, json_t *checked,
			 const char *key, const json_t *value)
{
	bool is_table = outer->type == VALUE_TABLE;
	const struct value_rule *rule = is_table	     ? rule_for(check, outer, ".", "*")
					: strpbrk(key, ".[") ? NULL
							     : rule_for(check, outer, ".", key);

	if (is_table && (!*key || key[command_line_name_length(key)]))
		return expect(check, outer, "made of NAME: VALUE",
			      "A name has letters, digits and _, and does not start with a digit.");
	if (!rule && check->warnings++ < MOST_WARNINGS)
		warn_of_key(check, outer, key);
	if (!rule || rule->type == VALUE_UNREAD || (json_is_null(value) && !is_table))
		return true;
	key = is_table ? key : last_key(rule->path);
	if (json_object_get(checked, key))
		return expect(check, rule, "there only once", "Keep one of them.");

	AUTO_JSON json_t *empty = json_string("");

	return !json_object_set_new(checked, key,
				    check_value(check, rule, json_is_null(value) ? empty : value));
}

static json_t *check_section(struct check *check, const struct value_rule *rule,
			     const json_t *value)
{
	AUTO_JSON json_t *checked = json_object();
	const char *key;
	json_t *member;

	if (!json_is_object(value) && rule->detail)
		return check_member(check, rule, checked, rule->detail, value) ? TAKE(checked)
									       : NULL;
	if (!json_is_object(value))
		return expect(check, rule, "made of KEY: VALUE",
			      "Put each on a line of its own, with a space after the colon.");
	json_object_foreach ((json_t *)value, key, member) {
		check->line = yaml_line(check->document->lines, value, key) ?: check->line;
		check->bytes += strlen(key) + VALUE_OVERHEAD_BYTES;
		if (!check_member(check, rule, checked, key, member))
			return NULL;
	}
	return TAKE(checked);
}

static json_t *check_list(struct check *check, const struct value_rule *item_rule,
			  const json_t *value)
{
	AUTO_JSON json_t *items =
		json_is_array(value) ? json_incref((json_t *)value) : json_pack("[O]", value);
	AUTO_JSON json_t *checked = json_array();

	each_item (item, items) {
		check->line = json_is_null(item) ? check->line : yaml_line(check->document->lines, item, NULL) ?: check->line;
		/* An empty row of a list says nothing. */
		if (json_is_null(item) && item_rule->type == VALUE_SECTION)
			continue;
		if (json_array_append_new(checked, check_value(check, item_rule, item)))
			return NULL;
	}
	return TAKE(checked);
}

static json_t *check_words(struct check *check, const struct value_rule *rule, const json_t *value)
{
	const char *flaw;

	if (!json_is_string(value))
		return check_list(check, &(struct value_rule){rule->path, VALUE_TEXT, NULL}, value);

	AUTO_TEXT_LIST text_list list = {0};
	json_t *words =
		command_line_split(json_string_value(value), &list, &flaw) ? json_array() : NULL;

	array_each (word, &list)
		json_array_append_new(words, json_text(*word));

	AUTO_FREE char *what = words ? NULL : alloc_printf("one plain command, and %s", flaw);

	return words
		       ?: expect(check, rule, what,
				 "To pass it on as text, put it in single quotes or write a list "
				 "of words. To have a shell run it, write the step with `shell:`.");
}

static bool has_control(const char *text)
{
	for (unsigned code; *text; text++)
		if (text_control_length((const unsigned char *)text, &code))
			return true;
	return false;
}

static bool is_token(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((*at & 0x80) || (!isalnum((unsigned char)*at) && !strchr(TOKEN_SIGNS, *at)))
			return false;
	return *text && *text != '-';
}

static json_t *check_choice(struct check *check, const struct value_rule *rule, const char *text)
{
	AUTO_FREE char *copy = alloc_string(rule->detail),
		       *what = alloc_printf("one of: %s", rule->detail);

	for (char *rest = copy, *choice; (choice = strsep(&rest, " "));)
		if (is_same_key(choice, text))
			return json_string(choice);
	return expect(check, rule, what, "Choose one of those.");
}

static json_t *check_flag(struct check *check, const struct value_rule *rule, const char *text)
{
	static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (!strcasecmp(text, words[i]))
			return json_boolean(i % 2);
	return expect(check, rule, "true or false", "Correct it.");
}

static json_t *check_scalar(struct check *check, const struct value_rule *rule, const char *text)
{
	double number = quantity_number(text);

	switch (rule->type) {
	case VALUE_LINE:
		return *text && !has_control(text)
			       ? json_text(text)
			       : expect(check, rule, "one line of text",
					"Leave out newlines and other control characters.");
	case VALUE_TOKEN:
		return is_token(text)
			       ? json_text(text)
			       : expect(check, rule, "one word of letters, digits and " TOKEN_SIGNS,
					"A scheduler's directive cannot hold anything else.");
	case VALUE_CHOICE:
		return check_choice(check, rule, text);
	case VALUE_COUNT:
		return number >= 1 && number <= GREATEST_COUNT && number == floor(number) &&
				       !strchr(text, ',')
			       ? json_integer(number)
			       : expect(check, rule, "a whole number from 1 to ten million",
					"Write it in plain digits.");
	case VALUE_NUMBER:
		return number >= 0 ? json_real(number)
				   : expect(check, rule, "a number that is not negative",
					    "Write it like 12.5.");
	case VALUE_FLAG:
		return check_flag(check, rule, text);
	case VALUE_SHARE:
		number = quantity_percent(text);
		return number > 0 && number < 100 && (number >= 1 || strchr(text, '%'))
			       ? json_real(number / 100)
			       : expect(check, rule, "a percentage below 100",
					"Write it like 95%.");
	case VALUE_INTERVAL:
		number = quantity_seconds(text, NAN);
		return number > 0 && number < 1e8 ? json_real(number)
						  : expect(check, rule, "a time with its unit",
							   "Write it like 25ms, 5s or 2m.");
	case VALUE_BYTES:
		return quantity_bytes(text, 1) > 0 && quantity_bytes(text, 1) < 1e18
			       ? json_text(text)
			       : expect(check, rule, "a size",
					"Write it like 4G or 500M, for a whole node.");
	case VALUE_DURATION:
		return quantity_seconds(text, 1) > 0 && quantity_seconds(text, 1) < 1e8
			       ? json_text(text)
			       : expect(check, rule, "a time",
					"Write it like 90s, 30m, 4h or 1-12:00:00.");
	default:
		return json_text(text);
	}
}

static json_t *check_value(struct check *check, const struct value_rule *rule, const json_t *value)
{
	int line = check->line;
	json_t *checked;

	check->bytes += json_string_length(value) + VALUE_OVERHEAD_BYTES;
	if (check->bytes > MOST_CHECKED_BYTES)
		return expect(check, check->rules, "under 16 MiB with its aliases written out",
			      "Use fewer.");
	if (rule->type == VALUE_SECTION || rule->type == VALUE_TABLE)
		checked = check_section(check, rule, value);
	else if (rule->type == VALUE_LIST)
		checked = check_list(check, rule_for(check, rule, "", "[]"), value);
	else if (rule->type == VALUE_WORDS)
		checked = check_words(check, rule, value);
	else if (json_is_string(value))
		checked = check_scalar(check, rule, json_string_value(value));
	else
		checked =
			expect(check, rule, "a single value",
			       "Put it in quotes if it is empty or null, or has ': ' or brackets.");
	if (!json_is_boolean(checked))
		yaml_note_line(check->document->lines, checked, NULL, line);
	return checked;
}

bool document_check(struct document *document, const struct value_rule *rules, struct error *error)
{
	struct check check = {document, rules, .line = 1, .error = error};

	return (document->root = check_value(&check, rules, document->written));
}

bool document_decode(struct document *document, const struct schema *schema, void *value,
		     struct error *error)
{
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {
		.file = document->path, .error = error, .yaml_lines = document->lines};
	bool is_read = schema_read(&reader, schema, value, document->written);

	array_free(&document->member_lines);
	document->member_lines = reader.lines;
	reader.lines = (member_line_list){0};
	return is_read;
}

int document_line_at(const struct document *document, const void *member, size_t size)
{
	array_each (noted, &document->member_lines)
		if (noted->member == member && noted->size == size)
			return noted->line;
	return 0;
}

bool document_fail(const struct document *document, int line, struct error *error,
		   const char *format, ...)
{
	va_list arguments;

	*error = (struct error){0};
	va_start(arguments, format);
	vsnprintf(error->cause, sizeof(error->cause), format, arguments);
	va_end(arguments);
	return line ? error_wrap(error, "%s, line %d", document->path, line)
		    : error_wrap(error, "%s", document->path);
}

void document_free(struct document *document)
{
	free(document->path);
	free(document->folder);
	json_decref(document->written);
	json_decref(document->lines);
	json_decref(document->root);
	array_free(&document->member_lines);
}

char *document_path(const struct document *document, const char *path)
{
	if (text_starts_with(path, "~/") && getenv("HOME"))
		return alloc_printf("%s%s", getenv("HOME"), path + 1);
	if (!strcmp(path, "."))
		return alloc_string(document->folder);
	return *path == '/' ? alloc_string(path)
			    : alloc_printf("%s/%s", document->folder,
					   path + (text_starts_with(path, "./") ? 2 : 0));
}

double document_bytes(const json_t *section, const char *key)
{
	return quantity_bytes(json_text_at(section, key) ?: "", 1 << 20);
}

double document_seconds(const json_t *section, const char *key)
{
	return quantity_seconds(json_text_at(section, key) ?: "", 60);
}

bool document_flag(const json_t *section, const char *key)
{
	return json_is_true(json_at(section, key));
}

bool document_list_has(const json_t *list, const char *text)
{
	each_item (item, (json_t *)list)
		if (!strcasecmp(json_string_value(item) ?: "", text))
			return true;
	return false;
}
