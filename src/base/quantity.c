#include "base/quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define DIGITS "0123456789"
#define BLANKS " \t"
/* Beyond any real figure, and low enough that sums and products of a few stay exact enough. */
#define MAX_QUANTITY 1e18

static double bounded(double value)
{
	return value <= MAX_QUANTITY ? value : NAN;
}

/* Moves past the number and the blanks after it. */
static double take_number(const char **text)
{
	const char *start = *text + strspn(*text, BLANKS);
	size_t length = strspn(start, DIGITS ".,"), whole = strspn(start, DIGITS);
	char copy[64], *end;

	if (tolower((unsigned char)start[length]) == 'e' && start[length + 1] == '+')
		length += 2 + strspn(start + length + 2, DIGITS);
	if (!whole || length >= sizeof(copy))
		return NAN;
	*text = start + length + strspn(start + length, BLANKS);
	/*
	 * 1,234 is ambiguous, since the comma may group digits. So is 1.234 when no unit follows.
	 */
	if (length == whole + 4 && whole <= 3 && *start != '0' && !memchr(start, '+', length) &&
	    (start[whole] == ',' || !**text))
		return NAN;
	*(char *)mempcpy(copy, start, length) = '\0';
	if (copy[whole] == ',')
		copy[whole] = '.';

	double number = strtod(copy, &end);

	return *end ? NAN : number;
}

double quantity_number(const char *text)
{
	double number = take_number(&text);

	return *text ? NAN : bounded(number);
}

double quantity_percent(const char *text)
{
	double percent = take_number(&text);

	return !*text || !strcmp(text, "%") ? bounded(percent) : NAN;
}

double quantity_bytes(const char *text, double unit_bytes)
{
	static const char prefixes[] = "KMGTP";
	double number = take_number(&text);

	if (!*text)
		return bounded(number * unit_bytes);

	const char *prefix = strchr(prefixes, toupper((unsigned char)*text));

	/* Slurm's suffix n means per node, which all sizes here are anyway. */
	if (prefix && (!text[1] || !strcasecmp(text + 1, "B") || !strcasecmp(text + 1, "iB") ||
		       !strcmp(text + 1, "n")))
		return bounded(number * pow(1024, prefix - prefixes + 1));
	return strcasecmp(text, "B") ? NAN : bounded(number);
}

double quantity_count(const char *text)
{
	double count = quantity_bytes(text, 1);

	/* Slurm rounds 1,500 to 1.46K. */
	return count == floor(count) || strpbrk(text, "Kk") ? round(count) : NAN;
}

/* Slurm's forms: after days come hours, and otherwise two fields are minutes and seconds. */
static double clock_seconds(const char *text)
{
	double days = 0, sum = 0;
	bool has_days = text[strspn(text, DIGITS)] == '-';
	int fields = 0;
	char *end;

	if (!isdigit((unsigned char)*text))
		return NAN;
	if (has_days) {
		days = strtoull(text, &end, 10);
		text = end + 1;
	}
	for (;; text = end + 1) {
		if (!isdigit((unsigned char)*text) || ++fields > 3)
			return NAN;
		sum = sum * 60 + strtoull(text, &end, 10);
		if (*end != ':')
			break;
	}
	if (*end && strchr(".,", *end) && isdigit((unsigned char)end[1])) {
		const char *fraction = end + 1;
		double digits = strtoull(fraction, &end, 10);

		sum += digits / pow(10, end - fraction);
	}
	return *end ? NAN : days * 86400 + sum * (has_days ? pow(60, 3 - fields) : 1);
}

static double take_time_unit(const char **text)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = {{"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1},    {"sec", 1},
		     {"m", 60},	   {"min", 60},	 {"h", 3600},  {"d", 86400}};
	size_t length = strcspn(*text, DIGITS BLANKS);

	for (size_t i = 0; i < COUNT_OF(units); i++)
		if (length == strlen(units[i].name) && !strncasecmp(*text, units[i].name, length)) {
			*text += length + strspn(*text + length, BLANKS);
			return units[i].seconds;
		}
	return NAN;
}

double quantity_seconds(const char *text, double unit_s)
{
	if (strpbrk(text, ":-"))
		return bounded(clock_seconds(text));

	double sum = take_number(&text);

	if (!*text)
		return bounded(sum * unit_s);
	sum *= take_time_unit(&text);
	while (*text && !isnan(sum)) {
		double number = take_number(&text);

		sum += number * take_time_unit(&text);
	}
	return bounded(sum);
}
