#include "base/words.h"

#include <envz.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

struct words words_copy(const void *bytes, size_t size)
{
	if (!size)
		return (struct words){0};

	char *copy = alloc_copy(bytes, size);

	return (struct words){copy, size + (copy[size - 1] != '\0')};
}

struct words words_from_vector(char *const vector[])
{
	struct words words = {0};

	if (argz_create(vector, &words.bytes, &words.size))
		alloc_fail();
	return words;
}

void words_add(struct words *words, const char *word)
{
	if (argz_add(&words->bytes, &words->size, word))
		alloc_fail();
}

void words_free(struct words *words)
{
	free(words->bytes);
	*words = (struct words){0};
}

const char *words_after(const struct words *words, const char *word)
{
	return word ? argz_next(words->bytes, words->size, word) : NULL;
}

const char *words_at(const struct words *words, size_t index)
{
	words_each (word, words)
		if (!index--)
			return word;
	return NULL;
}

const char *words_find(const struct words *words, const char *word)
{
	words_each (candidate, words)
		if (!strcmp(candidate, word))
			return candidate;
	return NULL;
}

const char *words_variable(const struct words *words, const char *name)
{
	return envz_get(words->bytes, words->size, name);
}
