#include <math.h>

#include "base/units.h"
#include "cli/command.h"
#include "store/shrink.h"

static void print_totals(const struct shrink_totals *totals, bool is_dry_run)
{
	if (!totals->jobs)
		printf("No job %s shrunk.\n", is_dry_run ? "would be" : "was");
	else
		printf("%s %zu profile%s of %zu job%s, which %s %s.\n",
		       is_dry_run ? "Would shrink" : "Shrank", totals->profiles,
		       PLURAL(totals->profiles), totals->jobs, PLURAL(totals->jobs),
		       is_dry_run ? "now take" : "saved", BYTES_TEXT(fmax(totals->bytes, 0)));
	if (totals->failures)
		printf("%zu could not be shrunk.\n", totals->failures);
}

static int shrink(int count, char **arguments)
{
	static const struct option options[] = {{"older-than", required_argument, NULL, 'a'},
						{"dry-run", no_argument, NULL, 'n'},
						{0}};
	const struct command *command = &shrink_command;
	CLEANUP(libraries_free) struct libraries libraries = {0};
	struct shrink_rule rule = {.age_s = NAN};
	struct shrink_totals totals = {0};
	struct error error;

	for (int option; (option = command_option(command, count, arguments, "", options)) != -1;) {
		rule.age_s = option == 'a' ? command_duration(command) : rule.age_s;
		rule.is_dry_run |= option == 'n';
	}
	if (optind == count || isnan(rule.age_s))
		command_exit_usage(command, "name a folder, and an age such as --older-than 30d");
	if (!libraries_load(&libraries, &error))
		return command_failed(command, &error);
	for (int i = optind; i < count; i++)
		if (!shrink_folder(arguments[i], &rule, &libraries, &totals, &error))
			return command_failed(command, &error);
	print_totals(&totals, rule.is_dry_run);
	if (!command_wrote(stdout, NULL, &error))
		return command_failed(command, &error);
	return totals.failures ? STATUS_FAILED : 0;
}

/* clang-format off */
const struct command shrink_command = {
	.name = "shrink",
	.group = "Understand",
	.summary = "replace old profiles by their fingerprints, to save space",
	.help = "Usage: whorl shrink DIR... --older-than AGE [--dry-run]\n\n"
		"Shrinks each job below DIR whose profiles are all at least AGE old. This cannot\n"
		"be undone. `jobs`, `report`, `list`, `size` and `compare` then give the same\n"
		"figures as before, but `files`, `functions`, `export` and `merge` do not work.\n"
		"Root shrinks the profiles of all users, and anyone else their own. A job that\n"
		"cannot be analysed is left as it is, and the exit status is then 1.\n\n"
		"      --older-than AGE   such as 30d; make it longer than any job runs\n"
		"      --dry-run          only count what would be shrunk\n\n"
		"Example:\n"
		"  whorl run -q -o old/ -- sleep 0.1; whorl shrink old --older-than 30d\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = shrink,
};
/* clang-format on */
