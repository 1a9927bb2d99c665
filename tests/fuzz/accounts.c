/* Imports accounting records of Slurm, PBS, Nextflow and Snakemake, and sizes the jobs in them. */
#include "common.h"
#include "formats/import/import.h"
#include "plan/size.h"
#include "report/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);
	CLEANUP(accounting_records_free) struct accounting_records records = {0};
	CLEANUP(sizing_free) struct sizing sizing;
	struct error error = {0};

	sizing_init(&sizing);
	CHECK(import_text(&records, text, "input", NULL, &error), error);
	array_each (run, &records.runs) {
		AUTO_JSON json_t *written = accounting_record_to_json(run);
		AUTO_FREE char *line = alloc_checked(json_dumps(written, 0));
		AUTO_FINGERPRINT struct fingerprint *read =
			fingerprint_parse(line, strlen(line), "import", &error);

		assert(read);
		sizing_add(&sizing, read);
	}

	CLEANUP(size_advice_list_free) struct size_advice_list advice = sizing_advice(&sizing);

	report_requests(&advice, request_style_find("slurm"), sink());
	return 0;
}
