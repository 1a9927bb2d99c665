#include "formats/import/contents.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define MOST_SEPARATORS_IN_A_NAME 32
#define MOST_ITEMS_IN_A_LIST 128
#define LONGEST_COMMAND_PATH 256
#define NO_FIGURE NAME_LIST("Unknown", "None", "UNLIMITED", "Partition_Limit", "INVALID")

enum content content_of_column(const struct importer *importer, const char *name)
{
	char plain[64];
	size_t length = 0;

	/* sacct's fields may have a width, as in JobName%30. */
	for (; *name && length < sizeof(plain) - 1 && (*name != '%' || !length); name++)
		if (!strchr(" _-#", *name))
			plain[length++] = tolower((unsigned char)*name);
	plain[length] = '\0';
	for (const struct column_content *known = importer->contents; known->pattern; known++)
		if (!fnmatch(known->pattern, plain, FNM_EXTMATCH))
			return known->content;
	return CONTENT_WORD;
}

bool content_is_text(enum content content)
{
	return content >= CONTENT_TEXT;
}

size_t content_most_separators(enum content content, const char *separator)
{
	switch (content) {
	case CONTENT_JOB_ID:
	case CONTENT_LIST:
	case CONTENT_PAIRS:
		return strcmp(separator, ",") ? 0 : MOST_ITEMS_IN_A_LIST;
	case CONTENT_STATE: /* CANCELLED by 1000 */
		return strcmp(separator, " ") ? 0 : 2;
	case CONTENT_TAGGED_NAME:
	case CONTENT_CONSTRAINT:
	case CONTENT_TEXT:
	case CONTENT_PATH:
		return MOST_SEPARATORS_IN_A_NAME;
	case CONTENT_SUBMIT_LINE:
	case CONTENT_SCRIPT:
		return SIZE_MAX;
	default:
		return 0;
	}
}

static bool is_word(struct text_span cell, const char *word)
{
	return strlen(word) == (size_t)(cell.end - cell.start) &&
	       !strncasecmp(cell.start, word, strlen(word));
}

static bool is_among(struct text_span cell, const char *const words[])
{
	while (*words && !is_word(cell, *words))
		words++;
	return *words;
}

static bool is_figure(struct text_span cell, const char *signs)
{
	for (const char *at = cell.start; at < cell.end; at++)
		if (!isalnum((unsigned char)*at) && !strchr(signs, *at))
			return false;
	return isdigit((unsigned char)*cell.start);
}

static bool is_state(struct text_span cell, const struct state_word *states)
{
	struct text_span word = {cell.start, cell.start};

	while (word.end < cell.end && !strchr(" +", *word.end))
		word.end++;
	while (states->word && !is_word(word, states->word))
		states++;
	return states->word;
}

static bool has_even_brackets(struct text_span cell)
{
	int depth = 0;

	for (const char *at = cell.start; at < cell.end && depth >= 0; at++)
		depth += (*at == '[') - (*at == ']');
	return !depth;
}

/* Keys do not repeat, which shows where one list of pairs ends and the next begins. */
static bool is_pairs(struct text_span cell)
{
	for (const char *item = cell.start; item <= cell.end;) {
		const char *end = memchr(item, ',', cell.end - item) ?: cell.end;
		const char *sign = memchr(item, '=', end - item);

		if (!sign)
			return false;
		if (item > cell.start &&
		    (!memcmp(cell.start, item, sign + 1 - item) ||
		     memmem(cell.start, item - cell.start, item - 1, sign + 2 - item)))
			return false;
		item = end + 1;
	}
	return true;
}

static bool has_digit(struct text_span cell)
{
	while (cell.start < cell.end && !isdigit((unsigned char)*cell.start))
		cell.start++;
	return cell.start < cell.end;
}

bool content_allows(enum content content, struct text_span cell, const struct importer *importer)
{
	if (content_is_text(content))
		return true;
	if (cell.start == cell.end || (cell.end - cell.start <= 3 && is_among(cell, EMPTY_CELLS)))
		return content != CONTENT_JOB_ID;
	if (content == CONTENT_TAGGED_NAME && span_has(cell, " ("))
		return cell.end[-1] == ')';
	if (memchr(cell.start, '\n', cell.end - cell.start))
		return false;
	switch (content) {
	case CONTENT_JOB_ID:
		return cell.end[-1] == ']' ? is_figure(cell, "_,[]%-:") && has_even_brackets(cell)
					   : is_figure(cell, "_+.");
	case CONTENT_AMOUNT:
		return is_figure(cell, ".,+? ") || is_among(cell, NO_FIGURE);
	case CONTENT_CLOCK:
		return (is_figure(cell, ".,:-") && span_has(cell, ":")) ||
		       is_among(cell, NO_FIGURE);
	case CONTENT_FIGURE:
		return is_figure(cell, ".,:%+-? µ") || is_among(cell, NO_FIGURE);
	case CONTENT_DATE:
		return has_digit(cell) || is_among(cell, NO_FIGURE);
	case CONTENT_STATE:
		return is_state(cell, importer->states);
	case CONTENT_LIST:
		return has_even_brackets(cell) && *cell.start != ',' && cell.end[-1] != ',';
	case CONTENT_PAIRS:
		return is_pairs(cell);
	case CONTENT_CONSTRAINT:
		return !strchr("|&,", *cell.start) && !strchr("|&,", cell.end[-1]) &&
		       !span_has(cell, "||");
	default:
		return true;
	}
}

bool content_is_usual(enum content content, struct text_span cell)
{
	if (content == CONTENT_PATH)
		return cell.start == cell.end || *cell.start == '/';
	if (content == CONTENT_STATE)
		return cell.start < cell.end;
	if (content == CONTENT_TAGGED_NAME)
		return span_has(cell, " (") || !(span_has(cell, ",") || span_has(cell, "\t"));
	if (content != CONTENT_SUBMIT_LINE || cell.start == cell.end)
		return true;

	struct text_span command = {cell.start, cell.start};

	for (; command.end < cell.end && command.end < cell.start + LONGEST_COMMAND_PATH &&
	       *command.end != ' ';
	     command.end++)
		if (*command.end == '/')
			command.start = command.end + 1;
	return is_among(command, NAME_LIST("sbatch", "srun", "salloc"));
}
