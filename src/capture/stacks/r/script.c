#include "capture/stacks/r/script.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "capture/stacks/r/heap.h"

#define MAX_MENTIONS 32
/* The parser turns these into constants, or drops them. */
#define NOT_WORDS                                                                                  \
	NAME_LIST("in", "else", "TRUE", "FALSE", "NULL", "Inf", "NaN", "NA", "NA_integer_",        \
		  "NA_real_", "NA_character_", "NA_complex_")

static bool is_plain(unsigned char letter)
{
	return letter < 0x80 && (isalnum(letter) || letter == '.' || letter == '_');
}

uint32_t r_word(const char *text, size_t length)
{
	char word[R_NAME_BYTES] = "";

	if (!length || length >= sizeof(word))
		return 0;
	for (size_t i = 0; i < length; i++)
		if (!is_plain(word[i] = text[i]))
			return 0;
	if (*word == '_' || isdigit((unsigned char)word[*word == '.']) ||
	    text_is_in(word, NOT_WORDS))
		return 0;
	return (uint32_t)hash_name(0, word, length) ?: 1;
}

/* A piece of the text, and what it holds within its quotes. */
struct r_lexeme {
	const char *end, *inside;
	size_t length;
};

/* As in r"--(text)--". */
static bool lex_raw_string(const char *at, struct r_lexeme *lexeme)
{
	if ((*at != 'r' && *at != 'R') || (at[1] != '"' && at[1] != '\''))
		return false;

	size_t dashes = strspn(at + 2, "-");
	const char *bracket = at + 2 + dashes, *end = bracket;

	if (!*bracket || !strchr("([{", *bracket))
		return false;

	int closing = *bracket == '(' ? ')' : *bracket == '[' ? ']' : '}';

	while (*end &&
	       (*end != closing || strspn(end + 1, "-") != dashes || end[1 + dashes] != at[1]))
		end++;
	*lexeme = (struct r_lexeme){*end ? end + dashes + 2 : end, bracket + 1, end - bracket - 1};
	return true;
}

static struct r_lexeme lex(const char *at)
{
	struct r_lexeme lexeme;
	const char *end = at;

	if (lex_raw_string(at, &lexeme))
		return lexeme;
	if (*at == '#')
		return (struct r_lexeme){at + strcspn(at, "\n"), at, 0};
	if (*at == '\\')
		return (struct r_lexeme){at + 1, "function", strlen("function")};
	if (strchr("\"'`%", *at)) {
		for (end++; *end && *end != *at; end++)
			end += *end == '\\' && end[1] && *at != '%';
		return (struct r_lexeme){end + !!*end, at + 1, *at == '%' ? 0 : end - at - 1};
	}
	while (is_plain(*end) || (unsigned char)*end >= 0x80)
		end++;
	return (struct r_lexeme){end + (end == at), at, end - at};
}

static bool names_a_script(const struct r_lexeme *lexeme)
{
	return lexeme->length > 2 && !strncasecmp(lexeme->inside + lexeme->length - 2, ".r", 2);
}

void r_script_init(struct r_script *script, char *path, char *text)
{
	uint32_t line = 1;

	*script = (struct r_script){0};
	script->path = path;
	script->text = text;
	for (const char *at = text_skip_byte_order_mark(text); *at;) {
		struct r_lexeme lexeme = lex(at);
		uint32_t word = r_word(lexeme.inside, lexeme.length);

		if (word)
			array_push(&script->tokens, {word, line, at - text, lexeme.end - text});
		if (lexeme.inside != at && names_a_script(&lexeme) &&
		    script->mentions.count < MAX_MENTIONS)
			array_push(&script->mentions, {alloc_copy(lexeme.inside, lexeme.length)});
		for (; at < lexeme.end; at++)
			line += *at == '\n';
	}
}

void r_script_free(struct r_script *script)
{
	array_each (mention, &script->mentions)
		free(*mention);
	array_free(&script->mentions);
	array_free(&script->tokens);
	free(script->path);
	free(script->text);
}

static void note_match(const struct r_script *script, size_t first, const r_word_list *words,
		       struct r_match *best)
{
	const struct r_token *tokens = script->tokens.items + first;
	size_t same = 0;

	while (same < words->count && tokens[same].word == words->items[same])
		same++;

	bool is_in_order = same == words->count;

	if (!same && *words->items == R_KEYWORD("function"))
		return;
	if (!best->count || is_in_order > best->is_in_order)
		*best = (struct r_match){script, first, 1, is_in_order};
	else if (is_in_order == best->is_in_order)
		best->count++;
}

void r_script_find(const struct r_script *script, const r_word_list *words, struct r_match *best)
{
	const struct r_token *tokens = script->tokens.items;
	uint64_t wanted = 0, window = 0;

	array_each (word, words)
		wanted += *word;
	for (size_t i = 0; words->count && i < script->tokens.count; i++) {
		window += tokens[i].word;
		if (i >= words->count)
			window -= tokens[i - words->count].word;
		if (i + 1 >= words->count && window == wanted)
			note_match(script, i + 1 - words->count, words, best);
		/* Nothing can single one out any more. */
		if (best->is_in_order && best->count > 1)
			return;
	}
}

char *r_script_function_name(const struct r_script *script, size_t token)
{
	if (!token)
		return NULL;

	const struct r_token *before = &script->tokens.items[token - 1];
	const char *at = script->text + before->end;

	at += strspn(at, " \t");

	size_t length = strspn(at, "<-=");
	AUTO_FREE char *sign = alloc_copy(at, length);

	at += length + strspn(at + length, " \t\r\n");
	if (at != script->text + script->tokens.items[token].start ||
	    !text_is_in(sign, NAME_LIST("<-", "<<-", "=")))
		return NULL;

	struct r_lexeme name = lex(script->text + before->start);

	/* These are the parameters by which lapply and purrr take any function. */
	return before->word == R_KEYWORD("FUN") || before->word == R_KEYWORD(".f")
		       ? NULL
		       : alloc_copy(name.inside, name.length);
}
