#include "deploy/scan/words.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

bool word_scanner_next(struct word_scanner *scanner)
{
	const char *next = scanner->rest;

	scanner->is_redirected = false;
	for (; *next && strchr(scanner->separators, *next); next++)
		scanner->is_redirected =
			*next == '>' || (scanner->is_redirected && strchr(" \"'", *next));
	scanner->rest = next + strcspn(next, scanner->separators);
	free(scanner->word);
	scanner->word = alloc_copy(next, scanner->rest - next);
	return *scanner->word;
}

void word_scanner_free(struct word_scanner *scanner)
{
	free(scanner->word);
}
