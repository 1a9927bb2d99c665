#include "deploy/tune/constraint.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/quantity.h"

#define OPERATORS "*/%+"
#define RELATIONS "<>=!"

static char *trimmed(const char *text, size_t length)
{
	for (; length && *text == ' '; length--)
		text++;
	while (length && text[length - 1] == ' ')
		length--;
	return alloc_copy(text, length);
}

/* An unknown name has neither a text nor a number. */
static struct constraint_value value_of(const constraint_values *values, const char *name)
{
	for (size_t i = values->count; i--;)
		if (!strcmp(values->items[i].name, name))
			return values->items[i];
	return (struct constraint_value){name, NULL, NAN};
}

static double operand(const char *text, size_t length, const constraint_values *values)
{
	AUTO_FREE char *word = trimmed(text, length);
	struct constraint_value value = value_of(values, word);

	return isnan(value.number) ? quantity_number(value.text ?: word) : value.number;
}

/* NAN if anything in it is not a number. */
static double evaluate(const char *text, const constraint_values *values)
{
	double sum = 0, product = 1;

	for (char sign = '*'; sign; sign = *text++) {
		size_t length = strcspn(text, OPERATORS);
		double next = operand(text, length, values);

		sum += sign == '+' ? product : 0;
		product = sign == '+'	? next
			  : sign == '*' ? product * next
			  : sign == '/' ? product / next
					: fmod(product, next);
		text += length;
	}
	return sum + product;
}

static enum constraint_result compare_texts(const char *left, const char *right, bool wants_same,
					    const constraint_values *values)
{
	const char *a = value_of(values, left).text, *b = value_of(values, right).text;

	if (!a && !b)
		return CONSTRAINT_INVALID;
	return !strcmp(a ?: left, b ?: right) == wants_same;
}

static enum constraint_result check_one(const char *text, const constraint_values *values)
{
	const char *at = text + strcspn(text, RELATIONS), *after = at + strspn(at, RELATIONS);
	AUTO_FREE char *left = trimmed(text, at - text), *relation = alloc_copy(at, after - at),
		       *right = trimmed(after, strlen(after));
	double a = evaluate(left, values), b = evaluate(right, values);
	bool is_equality = !strcmp(relation, "==") || !strcmp(relation, "=");

	if (strpbrk(right, RELATIONS))
		return CONSTRAINT_INVALID;
	if (is_equality || !strcmp(relation, "!="))
		return isnan(a) || isnan(b) ? compare_texts(left, right, is_equality, values)
					    : (enum constraint_result)((a == b) == is_equality);
	if (isnan(a) || isnan(b) || !*relation || !strchr("<>", *relation) ||
	    (relation[1] && strcmp(relation + 1, "=") != 0))
		return CONSTRAINT_INVALID;
	return a == b ? relation[1] == '=' : (a < b) == (*relation == '<');
}

/* Returns the next of the conditions that `or` joins. After the last, the text is NULL. */
static char *take_condition(const char **text)
{
	const char *start = *text, *end = strcasestr(start, " or ");

	*text = end ? end + strlen(" or ") : NULL;
	return alloc_copy(start, end ? (size_t)(end - start) : strlen(start));
}

enum constraint_result constraint_check(const char *text, const constraint_values *values)
{
	enum constraint_result result = CONSTRAINT_VIOLATED;

	while (text) {
		AUTO_FREE char *condition = take_condition(&text);
		enum constraint_result own = check_one(condition, values);

		result = own > result ? own : result;
	}
	return result;
}

/* Describes the first operand that is no number, or returns NULL. */
static char *operand_flaw(const char *text, const constraint_values *values)
{
	for (size_t length; *text; text += length ?: 1) {
		length = strcspn(text, OPERATORS RELATIONS);

		AUTO_FREE char *word = trimmed(text, length);

		if (!*word || !isnan(operand(text, length, values)))
			continue;
		return value_of(values, word).text
			       ? alloc_printf("the value of '%s' is not a number", word)
			       : alloc_printf("'%s' is neither a number nor a key that the job "
					      "sets or tunes",
					      word);
	}
	return NULL;
}

char *constraint_flaw(const char *text, const constraint_values *values)
{
	char *flaw = NULL;

	if (strcasestr(text, " and ") || strstr(text, "&&"))
		return alloc_string(
			"there is no `and`; list each condition as a constraint of its own");
	if (strstr(text, "||"))
		return alloc_string("there is no `||`; write `or`");
	while (text && !flaw) {
		AUTO_FREE char *condition = take_condition(&text);

		if (check_one(condition, values) == CONSTRAINT_INVALID)
			flaw = operand_flaw(condition, values);
	}
	return flaw ?: alloc_string("each condition must be one comparison of two values");
}
