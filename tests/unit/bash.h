/* Bash as the judge of what a line of words means. */
#pragma once

#include <string.h>
#include <unistd.h>

#include "unit.h"

#include "base/file.h"
#include "base/tool.h"
#include "model/schema/document.h"

#define MOST_PRINTED_BYTES (1 << 22)

/* Of up to `most` pieces. The caller frees it. */
static inline char *random_pieces(struct seed *seed, const char *const *pieces, size_t count,
				  size_t most)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	for (size_t left = random_below(seed, most + 1); left; left--)
		fputs(pieces[random_below(seed, count)], stream);
	fclose(stream);
	return text;
}

/* The script must print those texts, each with a NUL after it. */
static inline void assert_bash_prints(const char *script, json_t *texts)
{
	char path[] = "/tmp/whorl-bash-XXXXXX";
	AUTO_CLOSE int file = mkstemp(path);
	AUTO_FREE char *output = alloc_printf("%s.out", path);
	struct error error;
	size_t size;

	assert_int_equal(write(file, script, strlen(script)), strlen(script));

	bool has_run =
		tool_run(&(struct tool){(char *[]){"bash", path, NULL}, .output = output}, &error);
	AUTO_FREE char *printed = file_read(output, MOST_PRINTED_BYTES, &size);
	const char *next = printed;

	unlink(path);
	unlink(output);
	assert_true(has_run);
	each_item (text, texts) {
		assert_true(next < printed + size);
		assert_string_equal(next, json_string_value(text));
		next += strlen(next) + 1;
	}
	assert_ptr_equal(next, printed + size);
}
