/*
 * The words of an R script: its names, keywords and strings that look like names. Rscript discards
 * line numbers as it parses, but a piece of code keeps its words, and those find it in the text.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

typedef ARRAY(uint32_t) r_word_list;

struct r_token {
	uint32_t word, line;
	uint32_t start, end; /* in the text, with any quotes */
};

struct r_script {
	char *path, *text;
	ARRAY(struct r_token) tokens;
	ARRAY(char *) mentions; /* its strings that end in .R, which it may source */
};

struct r_match {
	const struct r_script *script;
	size_t first; /* token */
	int count;    /* of the matches that are as good */
	bool is_in_order;
};

/* A hash of the text, or 0 if it is no word. */
uint32_t r_word(const char *text, size_t length);
#define R_KEYWORD(literal) r_word(literal, sizeof(literal) - 1)

/* Takes over both texts. */
void r_script_init(struct r_script *script, char *path, char *text);
void r_script_free(struct r_script *script);
/* Improves on `best`, which starts zeroed. The parser reorders the words around |> and ->. */
void r_script_find(const struct r_script *script, const r_word_list *words, struct r_match *best);
/* The name to which the function at that token is assigned, or NULL. The caller frees it. */
char *r_script_function_name(const struct r_script *script, size_t token);
