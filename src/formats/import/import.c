#include "formats/import/import.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/import/foreign.h"
#include "formats/import/json_jobs.h"
#include "formats/import/pbs.h"
#include "formats/import/table.h"

#define LARGEST_FILE_MIB 4096

static bool read_any(struct reading *reading, const char *text, struct error *error)
{
	if (!text[strspn(text, " \t\r\n")]) {
		if (reading->options.has_other_files) {
			log_warning("'%s' is empty", reading->path);
			return true;
		}
		error_set(error, "it is empty");
		return error_remedy(error, "Check that the command which wrote it succeeded.");
	}
	if (json_jobs_start(text))
		return json_jobs_import(reading, text, error);
	if (!pbs_is_log(text))
		return table_import(reading, text, error);
	pbs_import(reading, text);
	return true;
}

bool import_text(struct past_runs *history, const char *text, const char *path,
		 const struct import_options *options, struct error *error)
{
	CLEANUP(reading_free)
	struct reading reading = {.path = path,
				  .history = history,
				  .options = options ? *options : (struct import_options){0}};
	size_t before = history->runs.count;

	if (!read_any(&reading, text_skip_byte_order_mark(text), error))
		return error_wrap(error, "cannot import '%s'", path);
	for (size_t i = before; reading.options.name && i < history->runs.count; i++)
		if (!history->runs.items[i].name)
			history->runs.items[i].name = alloc_string(reading.options.name);
	return reading_report(&reading, history->runs.count > before, error);
}

bool import_file(struct past_runs *history, const char *path, const struct import_options *options,
		 struct error *error)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, (size_t)LARGEST_FILE_MIB << 20, &size);

	if (!text && errno == EFBIG) {
		error_set(error, "'%s' has over %d MiB", path, LARGEST_FILE_MIB);
		return error_remedy(error, "Write a file for each month, and name them all.");
	}
	if (!text) {
		error_system(error, "cannot read '%s'", path);
		return error_remedy(error, "Name files with the output of sacct, PBS's accounting "
					   "log, Nextflow's trace or Snakemake's benchmarks.");
	}
	if (strlen(text) == size)
		return import_text(history, text, path, options, error);
	foreign_refuse_bytes(text, error);
	return error_wrap(error, "cannot import '%s'", path);
}
