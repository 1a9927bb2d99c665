#include "model/schema/document.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "model/schema/yaml.h"

#define LARGEST_FILE_BYTES (1 << 20)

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

bool document_decode(struct document *document, const struct schema *schema, void *value,
		     struct error *error)
{
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {
		.file = document->path, .error = error, .yaml_lines = document->lines};
	bool is_read = schema_read(&reader, schema, value, document->written);

	document_set_lines(document, &reader.lines);
	return is_read;
}

static int by_member(const void *first, const void *second)
{
	const struct member_line *a = first, *b = second;

	return ORDER((uintptr_t)a->member, (uintptr_t)b->member) ?: ORDER(a->size, b->size);
}

void document_set_lines(struct document *document, member_line_list *lines)
{
	array_free(&document->member_lines);
	document->member_lines = *lines;
	*lines = (member_line_list){0};
	array_sort(&document->member_lines, by_member);
}

static struct member_line *search(const member_line_list *lines, struct member_line wanted)
{
	return lines->count
		       ? bsearch(&wanted, lines->items, lines->count, sizeof(wanted), by_member)
		       : NULL;
}

void document_set_line(struct document *document, struct member_line line)
{
	struct member_line *earlier = search(&document->member_lines, line);

	if (earlier) {
		*earlier = line;
		return;
	}
	array_push(&document->member_lines, line);
	array_sort(&document->member_lines, by_member);
}

struct member_line document_find(const struct document *document, const void *member, size_t size)
{
	const struct member_line *found =
		search(&document->member_lines, (struct member_line){member, .size = size});

	return found ? *found : (struct member_line){0};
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
