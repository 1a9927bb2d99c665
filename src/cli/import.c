#include "formats/import/import.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"

/* A line for each run, so that grep and diff work on a long history. */
static bool write_list(const struct accounting_records *records, const char *path,
		       struct error *error)
{
	CLEANUP(command_close) FILE *stream = command_open(path);

	if (!stream)
		return command_wrote(stream, path, error);
	fputc('[', stream);
	array_each (run, &records->runs) {
		AUTO_JSON json_t *fingerprint = accounting_record_to_json(run);

		fputs(run == records->runs.items ? "\n" : ",\n", stream);
		json_print_line(fingerprint, stream);
	}
	fputs("\n]\n", stream);
	return command_wrote(stream, path, error);
}

/* Names the file after the run's id, or numbers it if there is none. Never replaces a file. */
static bool write_one(const struct accounting_record *run, const char *folder, unsigned *unnamed,
		      struct error *error)
{
	unsigned first = run->id ? 1 : *unnamed + 1;
	AUTO_JSON json_t *fingerprint = accounting_record_to_json(run);
	AUTO_FREE char *stem = alloc_printf("%s-%.100s", run->source, run->id ?: "run");
	AUTO_FREE char *path = NULL;
	AUTO_FCLOSE FILE *file = NULL;

	for (char *letter = stem; *letter; letter++)
		if (!strchr("abcdefABCDEF0123456789_+", *letter) &&
		    letter >= stem + strlen(run->source) && run->id)
			*letter = '-';
	for (unsigned copy = first; !file && (copy == first || errno == EEXIST); copy++) {
		free(path);
		path = copy == 1 ? alloc_printf("%s/%s.json", folder, stem)
				 : alloc_printf("%s/%s.%u.json", folder, stem, copy);
		file = command_open_new(path);
		*unnamed = run->id ? *unnamed : copy;
	}
	if (file)
		json_print(fingerprint, file);
	return command_wrote(file, path, error);
}

static bool write_history(const struct accounting_records *records, const char *output,
			  struct error *error)
{
	unsigned unnamed = 0;

	if (output && *output && output[strlen(output) - 1] == '/')
		mkdir(output, 0777);
	if (!output || !file_is_folder(output))
		return write_list(records, output, error);
	array_each (run, &records->runs)
		if (!write_one(run, output, &unnamed, error))
			return false;
	return true;
}

static void warn_of_gaps(const struct accounting_records *records)
{
	size_t cut_names = 0, without_rule = 0;

	array_each (run, &records->runs) {
		cut_names += !run->name && run->name_prefix;
		without_rule += !run->name && run->lacks_rule;
	}
	if (records->unstarted)
		log_warning("left out %zu job%s with no run time", records->unstarted,
			    PLURAL(records->unstarted));
	if (records->orphan_steps)
		log_warning("left out %zu step%s whose job has no row", records->orphan_steps,
			    PLURAL(records->orphan_steps));
	if (cut_names)
		log_warning(
			"sacct truncated the name of %zu job%s. Use `sacct -P` to get full names.",
			cut_names, PLURAL(cut_names));
	if (without_rule)
		log_warning(
			"Snakemake named %zu job%s by a UUID. To get the rule names, add Comment "
			"to sacct's fields, or SubmitLine if the cluster does not store comments.",
			without_rule, PLURAL(without_rule));
	if (records->named_by_path > 1)
		log_note("%zu benchmarks are named after their paths. To name their rule, use "
			 "--name, or run Snakemake with --benchmark-extended.",
			 records->named_by_path);
}

/* An empty result is valid only if the records have no job that started. */
static bool check_none_ran(const struct accounting_records *records, int files, struct error *error)
{
	if (records->orphan_steps) {
		error_set(error, "there are rows for job steps, but none for their jobs");
		return error_remedy(error,
				    "Keep each job's own row, such as 123 beside 123.batch.");
	}
	if (records->untimed) {
		error_set(error, "no job has a run time");
		return error_remedy(error, "Add Elapsed to sacct's fields.");
	}
	if (files == 1 || records->unstarted)
		return true;
	error_set(error, "none of the %d files has a run that can be read", files);
	return error_remedy(error,
			    "Name files with accounting records of at least one job that ran.");
}

/* Ends with a slash, or is empty. */
static char *common_folder(char **paths, int count)
{
	size_t length = strlen(*paths);

	for (int i = 0; i < count; i++)
		while (length &&
		       (paths[0][length - 1] != '/' || strncmp(paths[i], *paths, length) != 0))
			length--;
	return alloc_copy(*paths, length);
}

static int import(int count, char **arguments)
{
	static const struct option options[] = {
		{"fields", required_argument, NULL, 'F'},
		{"delimiter", required_argument, NULL, 'd'},
		{"name", required_argument, NULL, 'n'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{0},
	};
	CLEANUP(accounting_records_free) struct accounting_records records = {0};
	struct import_options given = {0};
	const char *output = NULL;
	struct error error;

	for (int option;
	     (option = command_option(&import_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'f' && command_format(&import_command, optarg) != FORMAT_JSON)
			command_exit_usage(&import_command,
					   "fingerprints are written only as JSON");
		if (option == 'd' && (!*optarg || strlen(optarg) > LONGEST_SEPARATOR))
			command_exit_usage(&import_command,
					   "the delimiter must be 1 to %d bytes long",
					   LONGEST_SEPARATOR);
		given.fields = option == 'F' ? optarg : given.fields;
		given.delimiter = option == 'd' ? optarg : given.delimiter;
		given.name = option == 'n' ? optarg : given.name;
		output = option == 'o' ? optarg : output;
	}
	if (optind == count)
		command_exit_usage(&import_command,
				   "name a file to import, or - for standard input");

	AUTO_FREE char *folder = common_folder(arguments + optind, count - optind);

	given.folder = folder;
	given.has_other_files = count - optind > 1;
	for (int i = optind; i < count; i++) {
		output = command_output(&import_command, output, arguments[i]);
		if (!import_file(&records, command_input(arguments[i]), &given, &error))
			return command_failed(&import_command, &error);
	}
	warn_of_gaps(&records);
	if (!records.runs.count && !check_none_ran(&records, count - optind, &error))
		return command_failed(&import_command, &error);
	return write_history(&records, output, &error) ? 0
						       : command_failed(&import_command, &error);
}

const struct command import_command = {
	.name = "import",
	.group = "Understand",
	.summary = "make fingerprints from accounting records and workflow traces",
	.help = "Usage: whorl import FILE... [OPTION...]\n\n"
		"Reads sacct output (a table or --json), PBS accounting logs, Nextflow traces or\n"
		"Snakemake benchmarks, and writes a list of fingerprints for `whorl size`.\n"
		"A FILE of - is standard input. Bad rows are skipped with a warning.\n\n"
		"      --fields LIST   the columns of a file with no header, as for `sacct -o`\n"
		"      --delimiter D   the separator, if it is not | , ; or a tab\n"
		"      --name NAME     the job or rule name for runs that have none\n"
		"  -o, --output FILE   write to FILE instead of standard output\n"
		"  -o, --output DIR/   write one file for each run into DIR\n\n"
		"The most useful sacct fields are:\n"
		"  JobID,JobName,User,State,ExitCode,Start,Elapsed,NNodes,NTasks,AllocTRES,\n"
		"  Timelimit,TotalCPU,MaxRSS,AveRSS,Comment\n\n"
		"Example:\n"
		"  echo '7|COMPLETED|01:30:00' | whorl import --fields jobid,state,elapsed -\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = import,
};
