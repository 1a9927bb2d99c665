/* A command line or an environment: strings one after another, each ended by a NUL. */
#pragma once

#include <argz.h>
#include <stdbool.h>

struct words {
	char *bytes;
	size_t size;
};

#define words_each(word, words)                                                                    \
	for (const char *(word) = argz_next((words)->bytes, (words)->size, NULL); (word);          \
	     (word) = words_after(words, word))

/* Adds the NUL to a last word that was truncated. */
struct words words_copy(const void *bytes, size_t size);
struct words words_from_vector(char *const vector[]);
void words_add(struct words *words, const char *word);
void words_free(struct words *words);

/* NULL past the end. */
const char *words_at(const struct words *words, size_t index);
const char *words_after(const struct words *words, const char *word);
/* The first word that equals `word`, or NULL. */
const char *words_find(const struct words *words, const char *word);
/* The value of NAME=value, or NULL. */
const char *words_variable(const struct words *words, const char *name);
