#include "cli/command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/log.h"
#include "base/permissions.h"
#include "base/quantity.h"
#include "base/text.h"
#include "capture/delivery.h"

#define MAX_TYPO_DISTANCE 2

/* The name of the option that `optarg` belongs to. */
static const char *current_name;
/* The permissions of the files that the command writes. */
static struct permissions permissions;
/* Whether the output is text only because neither --format nor its name chose a format. */
static bool is_text_by_default;

void command_exit_usage(const struct command *command, const char *format, ...)
{
	struct error error = {0};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error.cause, sizeof(error.cause), format, arguments);
	va_end(arguments);
	error_remedy(&error, "%.*s", (int)strcspn(command->help, "\n"), command->help);
	command_exit_invalid(command, &error);
}

void command_exit_invalid(const struct command *command, const struct error *error)
{
	log_error(error);
	fprintf(stderr, "See `whorl %s --help`.\n", command->name);
	exit(command->usage_status);
}

bool command_is_nearer(const char *typed, const char *name, size_t *least)
{
	size_t distance = strcasecmp(typed, name) ? text_distance(typed, name) : 0;
	/* Two swapped letters are likelier than two extra ones. */
	size_t cost = 2 * distance + (strlen(typed) != strlen(name));

	if (distance > MAX_TYPO_DISTANCE || cost >= *least)
		return false;
	*least = cost;
	return true;
}

__attribute__((noreturn)) static void refuse_option(const struct command *command, const char *word,
						    const struct option *options)
{
	AUTO_FREE char *typed = alloc_checked(strndup(word, strcspn(word, "=")));
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (; options->name; options++)
		if (command_is_nearer(typed + strspn(typed, "-"), options->name, &least))
			nearest = options->name;
	if (nearest)
		command_exit_usage(command, "there is no option %s; did you mean --%s?", word,
				   nearest);
	command_exit_usage(command, "there is no option %s", word);
}

int command_option(const struct command *command, int count, char **arguments, const char *letters,
		   const struct option *options)
{
	int mode_length = strspn(letters, "+-");
	AUTO_FREE char *all = alloc_printf("%.*s:h%s", mode_length, letters, letters + mode_length);
	int row = -1, option = getopt_long(count, arguments, all, options, &row);

	current_name = row < 0 ? "" : options[row].name;
	if (option == 'h' || (option == '?' && !strcmp(arguments[optind - 1], "--help"))) {
		fputs(command->help, stdout);
		exit(0);
	}
	if (option == ':')
		command_exit_usage(command, "%s needs a value", arguments[optind - 1]);
	if (option == '?' && optopt && strncmp(arguments[optind - 1], "--", 2) != 0)
		command_exit_usage(command, "there is no option -%c", optopt);
	if (option == '?')
		refuse_option(command, arguments[optind - 1], options);
	return option;
}

enum format command_format(const struct command *command, const char *name)
{
	if (!strcasecmp(name, "json"))
		return FORMAT_JSON;
	if (!strcasecmp(name, "csv") && command->has_csv)
		return FORMAT_CSV;
	if (!strcasecmp(name, "html") && command->has_html)
		return FORMAT_HTML;
	if (strcasecmp(name, "text") != 0)
		command_exit_usage(command, "there is no format '%s'; choose text%s%s or json",
				   name, command->has_csv ? ", csv" : "",
				   command->has_html ? ", html" : "");
	return FORMAT_TEXT;
}

enum format command_choose_format(const struct command *command, const char *name,
				  const char *output)
{
	const char *dot = strrchr(output ?: "", '.') ?: "";

	is_text_by_default = false;
	if (name)
		return command_format(command, name);
	if (command->has_html && (!strcasecmp(dot, ".html") || !strcasecmp(dot, ".htm")))
		return FORMAT_HTML;
	if (command->has_csv && !strcasecmp(dot, ".csv"))
		return FORMAT_CSV;
	is_text_by_default = strcasecmp(dot, ".json") != 0;
	return is_text_by_default ? FORMAT_TEXT : FORMAT_JSON;
}

const char *command_profiles_pattern(void)
{
	const char *given = getenv("WHORL_PROFILES");

	return given && *given ? given : "profiles";
}

char *command_profiles_folder(void)
{
	const char *pattern = command_profiles_pattern();
	size_t length = strcspn(pattern, "%");

	if (!getenv("WHORL_PROFILES") && access(pattern, F_OK))
		return alloc_string(".");
	while (pattern[length] && length && pattern[length - 1] != '/')
		length--;
	return length ? alloc_copy(pattern, length) : alloc_string(".");
}

double command_positive(const struct command *command, double value, const char *example)
{
	if (!(value > 0))
		command_exit_usage(command, "cannot use '%s' for --%s; write it like %s", optarg,
				   current_name, example);
	return value;
}

size_t command_count(const struct command *command)
{
	double count = quantity_count(optarg);

	if (isnan(count))
		command_exit_usage(command, "--%s takes a whole number, not '%s'", current_name,
				   optarg);
	return count;
}

double command_duration(const struct command *command)
{
	char *unit;
	double number = strtod(optarg, &unit);
	/* Scripts also give .5, 1.500 and 1e3. */
	AUTO_FREE char *one = alloc_printf("1%s", unit);
	double duration_s = either(quantity_seconds(optarg, 1),
				   strlen(unit) > 1 ? NAN : number * quantity_seconds(one, 1));

	if (!(duration_s > 0))
		command_exit_usage(command,
				   "'%s' is not a duration; write it like 30, 2.5s, 10m or 1:00:00",
				   optarg);
	return duration_s;
}

void command_check_metrics(const struct command *command, const char *address, const char *token)
{
	if (!address != !token)
		command_exit_usage(command,
				   "--metrics and --token must be used together, since other "
				   "users share the node");
}

static void note_spooled(const char *spooled, void *path)
{
	static ARRAY(char *) kept;

	array_push(&kept, {alloc_string(spooled)});
	*(const char **)path = kept.items[kept.count - 1];
}

const char *command_input(const char *operand)
{
	if (!strcmp(operand, "-"))
		return "/dev/stdin";
	if (*operand && !output_is_folder(operand))
		delivery_find(operand, note_spooled, &operand);
	return operand;
}

void command_note_source(const char *input)
{
	permissions_add_source(&permissions, input);
}

void command_reveals_nothing(void)
{
	permissions = PERMISSIONS_DEFAULT;
}

const char *command_output(const struct command *command, const char *output, const char *input)
{
	if (!output || !strcmp(output, "-"))
		return NULL;
	if (*input)
		command_note_source(input);
	if (file_is_same(output, input))
		command_exit_usage(
			command, "the output would overwrite '%s', which it is made from", output);
	return output;
}

static bool would_destroy_profile(const char *output)
{
	bool is_profile = analysis_is_profile(output);

	errno = EEXIST;
	return is_profile;
}

static void warn_of_misleading_name(const char *output)
{
	static const char *const formats[] = {".csv", ".docx", ".htm", ".html", ".jpg",
					      ".pdf", ".png",  ".svg", ".tsv",	".xlsx",
					      ".xml", ".yaml", ".yml"};
	const char *dot = strrchr(output, '.') ?: "";

	for (size_t i = 0; is_text_by_default && i < COUNT_OF(formats); i++)
		if (!strcasecmp(dot, formats[i]))
			log_warning("this command cannot write %s files, so '%s' gets plain text; "
				    "--help lists the formats",
				    dot, output);
}

FILE *command_open(const char *output)
{
	if (!output)
		return stdout;
	warn_of_misleading_name(output);
	return would_destroy_profile(output) ? NULL
					     : permissions_create_file(&permissions, output, false);
}

FILE *command_open_new(const char *output)
{
	return permissions_create_file(&permissions, output, true);
}

void command_close(FILE **stream)
{
	if (*stream && *stream != stdout)
		fclose(*stream);
}

bool command_wrote(FILE *stream, const char *output, struct error *error)
{
	if (stream && !fflush(stream) && !ferror(stream))
		return true;
	if (!stream && errno == EEXIST) {
		error_set(error, "the output would overwrite the profile '%s'", output);
		return error_remedy(error, "Name another file with -o.");
	}
	error_system(error, "cannot write to '%s'", output ?: "standard output");
	return error_remedy(error, "Name a file that you may write to with -o.");
}

bool command_can_write(const char *output, struct error *error)
{
	if (!output)
		return true;

	bool existed = !access(output, F_OK);
	AUTO_FCLOSE FILE *file = would_destroy_profile(output) ? NULL : fopen(output, "ae");
	/* The name may be a link, which stays. */
	AUTO_FREE char *made = file && !existed ? realpath(output, NULL) : NULL;

	if (made)
		unlink(made);
	return command_wrote(file, output, error);
}

int command_failed(const struct command *command, const struct error *error)
{
	log_error(error);
	return command->failure_status;
}
