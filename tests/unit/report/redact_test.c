#include "report/redact.h"

#include <string.h>

#include "base/text.h"
#include "unit.h"

#define SECRET_FOLDER "/secret-folder/"
#define ITEMS 2

struct secret {
	const struct schema_key *key;
	char *name;
};

typedef ARRAY(struct secret) secret_list;

/* Gives every text at any depth a name of its own. Prose can hold a name only within a path. */
static void fill(const struct schema *schema, void *value, const char *folder, secret_list *secrets)
{
	schema_each_key (key, schema) {
		char *item = (char *)value + key->offset;
		size_t count = key->shape == SCHEMA_SINGLE ? 1 : ITEMS,
		       size = schema_item_size(key);

		if (key->type > SCHEMA_TOKEN && key->type != SCHEMA_SECTION)
			continue;
		if (key->shape != SCHEMA_SINGLE) {
			schema_list *list = (schema_list *)item;

			*list = (schema_list){alloc_zeroed(count, size), count, count};
			item = list->items;
		}
		for (; count; count--, item += size) {
			schema_init_item(key, item);
			if (key->type == SCHEMA_SECTION) {
				fill(key->section(), item, folder, secrets);
				continue;
			}

			char *name = alloc_printf("secret-%zu-name", secrets->count);

			array_push(secrets, {key, name});
			*(char **)item = alloc_printf(
				"%s%s", key->redaction == REDACT_PROSE ? SECRET_FOLDER : folder,
				name);
		}
	}
}

static void check_secrets(const char *folder)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	CLEANUP(redactor_free) struct redactor redactor = {0};
	secret_list secrets = {0};

	fill(fingerprint_schema(), fingerprint, folder, &secrets);
	redact_fingerprint(&redactor, fingerprint);

	AUTO_JSON json_t *json = fingerprint_to_json(fingerprint);
	AUTO_FREE char *text = json_dumps(json, 0);

	assert_true(secrets.count > 100);
	array_each (secret, &secrets) {
		AUTO_FREE char *path = alloc_printf(SECRET_FOLDER "%s", secret->name);
		bool is_kept = secret->key->redaction == REDACT_KEEP;
		bool keeps_name = is_kept || secret->key->redaction == REDACT_FILE_NAME;

		if (!!strstr(text, secret->name) != keeps_name || (strstr(text, path) && !is_kept))
			fail_msg("the rule for the key '%s' (%s) was not followed",
				 secret->key->name, secret->key->meaning);
		free(secret->name);
	}
	array_free(&secrets);
}

TEST(only_keys_that_say_so_keep_a_name)
{
	check_secrets("");
	check_secrets(SECRET_FOLDER);
}

TEST(an_executable_keeps_its_name_and_a_script_does_not)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	CLEANUP(redactor_free) struct redactor redactor = {0};

	text_set(&schema_append(fingerprint_object, &fingerprint->cpu.objects)->path, "/a/python3");
	text_list_add(&fingerprint->command, "/b/python3");
	text_list_add(&fingerprint->command, "train.py");
	text_set(&fingerprint->program, "train.py");
	redact_fingerprint(&redactor, fingerprint);
	assert_int_equal(fingerprint->command.count, 1);
	assert_string_equal(fingerprint->command.items[0], "python3");
	assert_string_equal(fingerprint->program, "program 1");
	assert_made(redact_program(&redactor, "other.py"), "program 2");
	assert_made(redact_program(&redactor, "train.py"), "program 1");
}

static void drop_secret(const struct schema_key *key __attribute__((unused)), char **text,
			void *unused __attribute__((unused)))
{
	if (!strcmp(*text, "secret"))
		text_set(text, NULL);
}

TEST(a_dropped_text_leaves_its_list)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	text_list_add(&fingerprint->nodes, "secret");
	text_list_add(&fingerprint->nodes, "public");
	text_list_add(&fingerprint->command, "secret");
	schema_start_list(&fingerprint->job.missing_nodes);
	schema_each_text(fingerprint_schema(), fingerprint, drop_secret, NULL);
	assert_int_equal(fingerprint->nodes.count, 1);
	assert_string_equal(fingerprint->nodes.items[0], "public");
	assert_null(fingerprint->command.items);
	assert_non_null(fingerprint->job.missing_nodes.items);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_keys_that_say_so_keep_a_name),
		cmocka_unit_test(an_executable_keeps_its_name_and_a_script_does_not),
		cmocka_unit_test(a_dropped_text_leaves_its_list),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
