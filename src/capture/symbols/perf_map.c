#include "capture/symbols/perf_map.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

#define CHUNK_BYTES (64 << 10)
/* Of a larger file only the end is read, since later entries win. */
#define MAX_READ_BYTES (256 << 20)

/* Takes :NUMBER off the end, and returns it. 0 if it is not there. */
static int32_t take_number(char *text)
{
	char *colon = strrchr(text, ':');
	size_t digits = colon ? strlen(colon + 1) : 0;

	if (!digits || digits > 9 || strspn(colon + 1, "0123456789") != digits)
		return 0;
	*colon = '\0';
	return (int32_t)strtol(colon + 1, NULL, 10);
}

/* TIER FUNCTION FILE:LINE:COLUMN, where the function may be empty, and old versions lack columns.
 */
static struct source_line parse_v8(char *name)
{
	static const char scheme[] = "file://";

	name += *name && strchr("*~^+", *name);
	name += *name == '\'';

	char *place = strstr(name, " /") ?: strstr(name, " file://") ?: strrchr(name, ' ');
	struct source_line line = {LANGUAGE_JIT, .function = name};

	if (place) {
		*place++ = '\0';

		int32_t last = take_number(place);

		line.declared_line = take_number(place) ?: last;
		place += text_starts_with(place, scheme) ? strlen(scheme) : 0;
		line.declared_file = line.file = *place ? place : NULL;
	}
	line.function = *name ? name : "(anonymous)";
	return line;
}

/* FUNCTION:FILE */
static struct source_line parse_python(char *name)
{
	char *file = name;

	strsep(&file, ":");
	return (struct source_line){LANGUAGE_JIT, name, file, .file = file};
}

/* The JVM writes TYPE CLASS.METHOD(PARAMETERS). Other names are left as they are. */
static char *strip_java_signature(char *name)
{
	char *space = strchr(name, ' '), *open = strchr(name, '(');

	if (!space || !open || space > open || name[strlen(name) - 1] != ')' ||
	    !memchr(space, '.', open - space) || memchr(space + 1, ' ', open - space - 1))
		return name;
	*open = '\0';
	return space + 1;
}

struct source_line perf_map_parse_name(char *name)
{
	static const char *const v8_kinds[] = {
		"JS:", "LazyCompile:", "Function:", "Script:", "Eval:", "InterpretedFunction:"};
	static const char python[] = "py::";

	for (size_t i = 0; i < COUNT_OF(v8_kinds); i++)
		if (text_starts_with(name, v8_kinds[i]))
			return parse_v8(name + strlen(v8_kinds[i]));
	/* V8 goes on with the pattern, which a job may have made from its data. */
	if (text_starts_with_any(name, NAME_LIST("RegExp:", "RegExp.>", "RegExp.<")))
		return (struct source_line){LANGUAGE_JIT, .function = "RegExp"};
	if (text_starts_with(name, python) && name[strlen(python)] && name[strlen(python)] != ':')
		return parse_python(name + strlen(python));
	return (struct source_line){LANGUAGE_JIT, .function = strip_java_signature(name)};
}

static bool take_hexadecimal(char **text, uint64_t *value)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*value = strtoull(*text, text, 16);

	size_t spaces = strspn(*text, " \t");

	*text += spaces;
	return spaces;
}

static void take_entry(char *entry, const struct site_list *sites, char **names)
{
	uint64_t start, size;

	if (!take_hexadecimal(&entry, &start) || !take_hexadecimal(&entry, &size) || !*entry)
		return;
	sites_each_within (site, sites, start, size) {
		free(names[site->index]);
		names[site->index] = alloc_copy(entry, strnlen(entry, 2UL * MAX_CODE_NAME_BYTES));
	}
}

/* A line without its newline is still being written, or is longer than a chunk. */
static void read_entries(int descriptor, const struct site_list *sites, char **names)
{
	off_t end = lseek(descriptor, 0, SEEK_END), at = MAX(end - MAX_READ_BYTES, 0);
	bool is_within_line = at;
	char chunk[CHUNK_BYTES];

	for (ssize_t size; at < end && (size = pread(descriptor, chunk, sizeof(chunk), at)) > 0;) {
		char *line = chunk;

		for (char *newline; (newline = memchr(line, '\n', chunk + size - line));) {
			*newline = '\0';
			if (!is_within_line)
				take_entry(line, sites, names);
			is_within_line = false;
			line = newline + 1;
		}
		is_within_line = line == chunk;
		at += is_within_line ? size : line - chunk;
	}
}

void perf_map_search(int descriptor, const uint64_t *addresses, size_t count, struct name_sink sink)
{
	CLEANUP(sites_free) struct site_list sites = {0};
	AUTO_FREE char **names = alloc_zeroed(count + 1, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		array_push(&sites.all, {addresses[i], .index = i});
	sites_sort(&sites);
	read_entries(descriptor, &sites, names);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = names[i];

		if (name) {
			struct source_line line = perf_map_parse_name(name);

			sink.take(sink.context, i, &line, 1, true);
		}
	}
}
