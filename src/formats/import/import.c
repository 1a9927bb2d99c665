#include "formats/import/import.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "formats/import/json_jobs.h"
#include "formats/import/pbs.h"
#include "formats/import/table.h"
#include "formats/import/unsupported.h"

#define LARGEST_FILE_MIB 4096

static bool read_any(struct import_state *import, const char *text, struct error *error)
{
	if (!text[strspn(text, " \t\r\n")]) {
		if (import->options.has_other_files) {
			log_warning("'%s' is empty", import->path);
			return true;
		}
		error_set(error, "it is empty");
		return error_remedy(error, "Check that the command which wrote it succeeded.");
	}
	if (json_jobs_start(text))
		return json_jobs_import(import, text, error);
	if (!pbs_is_log(text))
		return table_import(import, text, error);
	pbs_import(import, text);
	return true;
}

bool import_text(struct accounting_records *records, const char *text, const char *path,
		 const struct import_options *options, struct error *error)
{
	CLEANUP(import_state_free)
	struct import_state import = {.path = path,
				      .records = records,
				      .options = options ? *options : (struct import_options){0}};
	size_t before = records->runs.count;

	if (!read_any(&import, text_skip_byte_order_mark(text), error))
		return error_wrap(error, "cannot import '%s'", path);
	for (size_t i = before; import.options.name && i < records->runs.count; i++)
		if (!records->runs.items[i].name)
			records->runs.items[i].name = alloc_string(import.options.name);
	return import_report_skipped(&import, records->runs.count > before, error);
}

bool import_file(struct accounting_records *records, const char *path,
		 const struct import_options *options, struct error *error)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, (size_t)LARGEST_FILE_MIB << 20, &size);

	if (!text && errno == EFBIG) {
		error_set(error, "'%s' is larger than %d MiB", path, LARGEST_FILE_MIB);
		return error_remedy(error, "Write a file for each month, and name them all.");
	}
	if (!text) {
		error_system(error, "cannot read '%s'", path);
		return error_remedy(error, "Name files with the output of sacct, PBS's accounting "
					   "log, Nextflow's trace or Snakemake's benchmarks.");
	}
	if (strlen(text) == size)
		return import_text(records, text, path, options, error);
	unsupported_refuse_binary(text, error);
	return error_wrap(error, "cannot import '%s'", path);
}
