/* The small parsers, each given the same text. */
#include "base/quantity.h"
#include "capture/decode/inspect.h"
#include "common.h"
#include "compare/condition.h"
#include "deploy/config/variables.h"
#include "deploy/tune/constraint.h"
#include "formats/otlp/settings.h"
#include "host/mounts.h"
#include "host/process.h"
#include "host/schedulers/batch.h"
#include "model/command_line.h"
#include "model/hosts.h"
#include "model/usage.h"
#include "plan/goal.h"

static void as_quantity(const char *text)
{
	double read[] = {quantity_number(text), quantity_count(text), quantity_percent(text),
			 quantity_bytes(text, 1), quantity_seconds(text, 1)};

	for (size_t i = 0; i < COUNT_OF(read); i++)
		assert(!(read[i] < 0) && !isinf(read[i]));
}

static void as_text(const char *text)
{
	AUTO_FREE char *shown = text_printable(text, 20), *brief = text_abridged(text, 10),
		       *valid = text_valid(text), *quoted = text_shell_word(valid);
	AUTO_JSON json_t *string = json_string(valid);
	const char *flaw;
	AUTO_TEXT_LIST text_list words = {0};
	bool is_split = command_line_split(quoted, &words, &flaw);

	assert(string && text_columns(shown) <= 20 && text_columns(brief) <= 10);
	assert(!strpbrk(shown, "\033\n\r"));
	assert(!is_split || !strcmp(words.items[0], valid));
}

static void as_typed(const char *text)
{
	struct constraint_value values[] = {{"image", "plain", NAN}, {"ranks", NULL, 4}};
	struct job_variable variable = {"image", "plain"};
	CLEANUP(words_free) struct words hosts = {0};
	struct condition condition;
	struct error error;
	AUTO_TEXT_LIST text_list words = {0};
	const char *flaw;

	command_line_split(text, &words, &flaw);
	free(variables_expand(&(variable_list){&variable, 1, 1}, text));
	constraint_check(text, &(constraint_values){values, 2, 2});
	hosts_match(text, "node12.example");
	hosts_expand(text, &hosts);
	goal_parse_weights(&(struct goal){0}, text);
	if (condition_parse(&condition, text, "", &error))
		unit_parse(unit_of_key(condition.key), condition.value);
	json_decref(otlp_pairs((struct otlp_setting){.value = text}, &error));
}

static void as_a_job_shows_it(const uint8_t *bytes, size_t size)
{
	CLEANUP(mount_table_free)
	struct mount_table table = mount_table_parse(alloc_copy((const char *)bytes, size));
	CLEANUP(words_free) struct words environment = words_copy(bytes, size);
	CLEANUP(batch_free) struct batch_job batch;
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);
	static struct decode_memo memos[] = {{&x86_64_decoder}, {&arm64_decoder}};

	free(mount_table_locate(&table, 1, 1, "/a/b"));
	process_parse_stat(text, &(struct task_stat){0});
	batch_read(&batch, &environment, process_self());
	usage_unpack(&(struct usage){0}, bytes, size, NULL);
	for (size_t i = 0; i < COUNT_OF(memos); i++)
		inspect_code(&memos[i],
			     &(struct code_sample){bytes, size, 4096, 4096 + size / 8 * 4, {8192}});
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);

	as_quantity(text);
	as_text(text);
	as_typed(text);
	as_a_job_shows_it(bytes, size);
	return 0;
}
