#include "formats/import/import.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"

/* A line for each run, so that grep and diff work on a long history. */
static bool write_list(const struct past_runs *history, const char *path, struct error *error)
{
	CLEANUP(command_close) FILE *stream = command_open(path);

	if (!stream)
		return command_wrote(stream, path, error);
	fputc('[', stream);
	array_each (run, &history->runs) {
		AUTO_JSON json_t *fingerprint = past_run_fingerprint(run);

		fputs(run == history->runs.items ? "\n" : ",\n", stream);
		fingerprint_print_line(fingerprint, stream);
	}
	fputs("\n]\n", stream);
	return command_wrote(stream, path, error);
}

/* Named by its id, and never in place of a file that is there. */
static bool write_one(const struct past_run *run, const char *folder, struct error *error)
{
	AUTO_JSON json_t *fingerprint = past_run_fingerprint(run);
	AUTO_FREE char *stem = alloc_printf("%s-%.100s", run->source, run->id ?: "run");
	AUTO_FREE char *path = NULL;
	AUTO_FCLOSE FILE *file = NULL;

	for (char *letter = stem; *letter; letter++)
		if (!strchr("abcdefABCDEF0123456789_+", *letter) &&
		    letter >= stem + strlen(run->source) && run->id)
			*letter = '-';
	for (unsigned copy = 1; !file && (copy == 1 || errno == EEXIST); copy++) {
		free(path);
		path = copy == 1 ? alloc_printf("%s/%s.json", folder, stem)
				 : alloc_printf("%s/%s.%u.json", folder, stem, copy);
		file = command_open_new(path);
	}
	if (file)
		fingerprint_print(fingerprint, file);
	return command_wrote(file, path, error);
}

static bool write_history(const struct past_runs *history, const char *output, struct error *error)
{
	if (output && *output && output[strlen(output) - 1] == '/')
		mkdir(output, 0777);
	if (!output || !file_is_folder(output))
		return write_list(history, output, error);
	array_each (run, &history->runs)
		if (!write_one(run, output, error))
			return false;
	return true;
}

static int import(int count, char **arguments)
{
	static const struct option options[] = {
		{"fields", required_argument, NULL, 'F'},
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		{0},
	};
	CLEANUP(past_runs_free) struct past_runs history = {0};
	const char *output = NULL, *fields = NULL;
	struct error error;

	for (int option;
	     (option = command_option(&import_command, count, arguments, "o:", options)) != -1;) {
		if (option == 'f' && command_format(&import_command, optarg) != FORMAT_JSON)
			command_misused(&import_command, "fingerprints are written only as JSON");
		fields = option == 'F' ? optarg : fields;
		output = option == 'o' ? optarg : output;
	}
	if (optind == count)
		command_misused(&import_command, "name a file to import, or - for standard input");
	for (int i = optind; i < count; i++) {
		output = command_output(&import_command, output, arguments[i]);
		if (!import_file(&history, command_input(arguments[i]), fields, &error))
			return command_failed(&import_command, &error);
	}
	if (history.unstarted)
		log_warning("left out %zu job%s with no run time", history.unstarted,
			    PLURAL(history.unstarted));
	if (history.strays)
		log_warning("left out %zu step%s whose job has no row", history.strays,
			    PLURAL(history.strays));
	return write_history(&history, output, &error) ? 0
						       : command_failed(&import_command, &error);
}

const struct command import_command = {
	.name = "import",
	.group = "Understand",
	.summary = "make fingerprints from Nextflow traces and Slurm's accounts",
	.help = "Usage: whorl import FILE... [--fields LIST] [-o FILE | -o DIR/]\n\n"
		"Reads Nextflow traces, or the output of `sacct -P`, and writes a list of\n"
		"fingerprints for `whorl size`. A FILE of - is standard input.\n\n"
		"      --fields LIST   the columns of a file with no header, as for `sacct -o`\n"
		"  -o, --output FILE   write there instead of to standard output\n"
		"  -o, --output DIR/   write a file for each run\n\n"
		"These of sacct's fields tell most:\n"
		"  JobID,JobName,User,State,ExitCode,Start,Elapsed,NNodes,NTasks,AllocTRES,\n"
		"  Timelimit,TotalCPU,MaxRSS\n\n"
		"Example:\n"
		"  echo '7|COMPLETED|01:30:00' | whorl import --fields jobid,state,elapsed -\n",
	.failure_status = STATUS_FAILED,
	.usage_status = STATUS_USAGE,
	.run = import,
};
