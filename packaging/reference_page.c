/* A table of keys as a page of the manual, with one Markdown table for each section. */
#include "reference_page.h"

#include "model/schema/path.h"
#include "model/schema/scalar.h"

#define LONGEST_LIST_OF_NAMES 8

struct section {
	const struct schema *schema;
	text_list paths;
};

typedef ARRAY(struct section) section_list;

static void note_section(const char *path, const struct schema_key *key, void *context)
{
	section_list *sections = context;
	struct section *found = NULL;

	if (key->type != SCHEMA_SECTION || key->shape == SCHEMA_MAP)
		return;
	array_each (section, sections)
		if (section->schema == key->section())
			found = section;
	found = found ?: array_push(sections, {.schema = key->section()});
	array_push(&found->paths,
		   {alloc_printf("%s%s", path, key->shape == SCHEMA_LIST ? "[]" : "")});
}

static void print_type(const struct schema_key *key, FILE *file)
{
	if (key->shape == SCHEMA_MAP) {
		fputs("map: ", file);
		print_type(&key->section()->keys[1], file);
		return;
	}
	fputs(key->shape == SCHEMA_LIST ? "list: " : "", file);
	if (key->type != SCHEMA_CHOICE)
		fputs(key->shape == SCHEMA_WORDS ? "command" : scalar_types[key->type].name, file);
	/* The parts of the budget have a table of their own. */
	if (key->name_count > LONGEST_LIST_OF_NAMES) {
		fputs(key->type == SCHEMA_CHOICE ? "choice" : "", file);
		return;
	}
	for (size_t i = 0; i < key->name_count; i++)
		fprintf(file, "%s`%s`",
			i			     ? ", "
			: key->type == SCHEMA_SHARES ? ": "
						     : "",
			key->names[i]);
}

static void print_table(const struct schema *schema, FILE *file)
{
	fprintf(file, "%s\n\n| Key | Type | Meaning |\n|---|---|---|\n", schema->meaning);
	schema_each_key (key, schema) {
		fprintf(file, "| `%s` | ", key->name);
		print_type(key, file);
		fprintf(file, " | %s%s", key->meaning,
			key->is_required || key->is_required_later ? " Required." : "");
		if (key->fallback && *key->fallback)
			fprintf(file, " The default is `%s`.", key->fallback);
		if (key->is_shorthand)
			fputs(" A bare value in place of the object sets this key.", file);
		fputs(" |\n", file);
	}
}

void reference_page_print(const struct schema *schema, const char *title, bool is_yaml, FILE *file)
{
	section_list sections = {0};

	fprintf(file, "<!-- `make schemas` writes this page from the table of keys in src/. -->\n");
	fprintf(file, "# %s: keys\n\n", title);
	if (is_yaml)
		fputs("[Formats](../formats.md) explains how to write sizes, times, commands and "
		      "lists.\n\n",
		      file);
	print_table(schema, file);
	schema_each_path(schema, note_section, &sections);
	array_each (section, &sections) {
		array_each (path, &section->paths)
			fprintf(file, "%s`%s`", path == section->paths.items ? "\n## " : ", ",
				*path);
		fputs("\n\n", file);
		print_table(section->schema, file);
		text_list_free(&section->paths);
	}
	array_free(&sections);
}
