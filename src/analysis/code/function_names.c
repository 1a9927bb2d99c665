#include "analysis/code/function_names.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define ANONYMOUS "(anonymous namespace)::"
#define OPERATOR "operator"
#define QUALIFIERS NAME_LIST(" const", " volatile", " &&", " &")

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool ends_with(const char *start, const char *end, const char *suffix)
{
	size_t length = strlen(suffix);

	return (size_t)(end - start) >= length && !strncasecmp(end - length, suffix, length);
}

/* Returns what follows the bracket that closes the first one. */
static const char *skip_brackets(const char *text)
{
	const char *pair = *text == '<' ? "<>" : *text == '(' ? "()" : "[]";
	int depth = 0;

	do
		depth += (*text == pair[0]) - (*text == pair[1]);
	while (*++text && depth);
	return text;
}

static const char *skip_qualifiers(const char *text)
{
	for (const char *const *word = QUALIFIERS; *word; word++)
		text += text_starts_with(text, *word) ? strlen(*word) : 0;
	return text;
}

/* An operator's symbol may look like a bracket, and `operator new` has a space. */
static size_t operator_length(const char *name, const char *at)
{
	const char *symbol = at + strlen(OPERATOR);

	if (!text_starts_with(at, OPERATOR) || is_word_character(*symbol) ||
	    (at > name && is_word_character(at[-1])))
		return 0;
	if (text_starts_with(symbol, "()"))
		return symbol + 2 - at;
	return symbol - at +
	       (*symbol == ' ' ? strcspn(symbol, "(<") : strspn(symbol, "+-*/%^&|~!=<>,[]"));
}

/* Returns the type in Rust's `<Type as Trait>::f` or `<impl Trait for Type>::f`, or NULL. */
static const char *implementing_type(const char *at, bool is_first)
{
	bool is_impl = text_starts_with(at, "<impl ");

	if (*at != '<' || !(is_first || is_impl))
		return NULL;

	const char *end = skip_brackets(at), *word = memmem(at, end - at, " for ", strlen(" for "));

	if (!text_starts_with(end, "::"))
		return NULL;
	return !is_impl ? at + 1 : word ? word + strlen(" for ") : at + strlen("<impl ");
}

/* Returns what follows the bracket that closes the enclosing one. */
static const char *skip_trait(const char *at)
{
	while (*at && *at != '>')
		at = *at == '<' ? skip_brackets(at) : at + 1;
	return at + (*at == '>');
}

/* Other brackets that follow no name belong to the name: `<module>`, `main.(*T).Run`. */
char *function_brief_name(const char *name)
{
	char *brief = alloc_string(name), *end = brief, *last_word = brief;
	bool follows_name = false, has_parameters = false;
	int open_types = 0;

	for (const char *at = name; *at;) {
		size_t length = operator_length(name, at);
		const char *type = follows_name ? NULL : implementing_type(at, end == brief);

		if (type) {
			at = type;
			open_types++;
		} else if (open_types && (*at == '>' || text_starts_with(at, " as "))) {
			at = skip_trait(at);
			open_types--;
		} else if (length) {
			end = mempcpy(end, at, length);
			at += length + text_starts_with(at + length, " <");
			follows_name = true;
		} else if (text_starts_with(at, ANONYMOUS)) {
			at += strlen(ANONYMOUS);
		} else if (follows_name && *at == '(') {
			at = skip_qualifiers(skip_brackets(at));
			has_parameters = true;
		} else if (follows_name && (*at == '<' || text_starts_with(at, "[abi:"))) {
			at = skip_brackets(at);
		} else {
			follows_name = is_word_character(*at);
			last_word = *at == ' ' && !has_parameters ? end + 1 : last_word;
			*end++ = *at++;
		}
	}
	*end = '\0';
	return has_parameters ? memmove(brief, last_word, end - last_word + 1) : brief;
}

/* Returns the rest of the name, or NULL. */
static const char *skip_mpi_prefix(const char *name, const char *end)
{
	/* Open MPI has many internal functions with this prefix. Those for Fortran end in _f. */
	if (text_starts_with(name, "ompi_"))
		return ends_with(name + strlen("ompi_"), end, "_f") ? name + strlen("ompi_") : NULL;
	/* In capitals, MPIR_ is the prefix of MPICH's internal functions. */
	if (text_starts_with(name, "pmpir_"))
		return name + strlen("pmpir_");
	name += tolower((unsigned char)*name) == 'p';
	return !strncasecmp(name, "mpi_", 4)	? name + 4
	       : !strncasecmp(name, "mpix_", 5) ? name + 5
						: NULL;
}

char *function_mpi_name(const char *name)
{
	const char *end = name;

	while (is_word_character(*end))
		end++;

	/* A compiler's clones end in .part.0 and the like. */
	const char *start = strchr(".@", *end) ? skip_mpi_prefix(name, end) : NULL;

	if (!start)
		return NULL;
	while (end > start && end[-1] == '_')
		end--;
	for (const char *const *suffix =
		     NAME_LIST("_large", "_f08ts", "_f08", "_fts", "_f", "_c", "_cptr");
	     *suffix; suffix++)
		end -= ends_with(start, end, *suffix) ? strlen(*suffix) : 0;
	if (end == start)
		return NULL;

	char *call =
		alloc_printf("%s_%c%.*s", tolower((unsigned char)start[-2]) == 'x' ? "MPIX" : "MPI",
			     toupper((unsigned char)*start), (int)(end - start - 1), start + 1);

	for (char *letter = strchr(call, '_') + 2; *letter; letter++)
		*letter = tolower((unsigned char)*letter);
	return call;
}
