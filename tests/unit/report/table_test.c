#include "report/table.h"

#include <math.h>

#include "unit.h"

static const struct table_column job_columns[] = {
	{"name", "job", .max_width = 10},
	{"wall_s", "time", .unit = UNIT_OF_SECONDS},
	{.name = "is_done"},
	{"saved", .heading = "saved"},
	{NULL, "spare", .is_optional = true},
	{.heading = "note"},
};

static void fill(struct table_row *row, size_t index, const void *unused __attribute__((unused)))
{
	table_text(row, index ? "a-rather-long-name" : "=a\033\"");
	table_number(row, index ? NAN : 2.5);
	table_flag(row, (struct flag){.is_known = !index, .is_true = true});
	table_number(row, index ? -0.25 : 1e30);
	if (!index)
		table_show(row, "much");
	table_text(row, NULL);
	table_text(row, index ? "" : "first");
}

static char *printed(size_t rows, enum format format)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	table_print(&(struct table_spec){job_columns, COUNT_OF(job_columns), rows, .fill = fill},
		    format, stream);
	fclose(stream);
	return text;
}

TEST(one_description_gives_three_formats)
{
	assert_made(printed(2, FORMAT_TEXT), "job          time  saved  note\n"
					     "=a\\x1b\"     2.5 s   much  first\n"
					     "a-...-name      -  -0.25\n");
	assert_made(
		printed(2, FORMAT_JSON),
		"[\n{\"name\":\"=a\\u001b\\\"\",\"wall_s\":2.5,\"is_done\":true,\"saved\":1e+30},\n"
		"{\"name\":\"a-rather-long-name\",\"wall_s\":null,\"is_done\":null,"
		"\"saved\":-0.25}\n]\n");
	assert_made(printed(2, FORMAT_CSV), "name,wall_s,is_done,saved\n"
					    "\"\\x3da\\x1b\"\"\",2.5,true,1e+30\n"
					    "\"a-rather-long-name\",,,-0.25\n");
}

TEST(a_table_may_have_no_rows)
{
	assert_made(printed(0, FORMAT_TEXT), "");
	assert_made(printed(0, FORMAT_JSON), "[\n]\n");
	assert_made(printed(0, FORMAT_CSV), "name,wall_s,is_done,saved\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_description_gives_three_formats),
		cmocka_unit_test(a_table_may_have_no_rows),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
