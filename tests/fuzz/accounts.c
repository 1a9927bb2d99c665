/* The accounts of Slurm, PBS, Nextflow and Snakemake, as far as the advice that comes of them. */
#include "common.h"
#include "formats/import/import.h"
#include "plan/size.h"
#include "report/requests.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);
	CLEANUP(past_runs_free) struct past_runs history = {0};
	CLEANUP(sizing_free) struct sizing sizing;
	struct error error = {0};

	sizing_init(&sizing);
	CHECK(import_text(&history, text, "input", NULL, &error), error);
	array_each (run, &history.runs) {
		AUTO_JSON json_t *written = past_run_fingerprint(run);
		AUTO_FREE char *line = alloc_checked(json_dumps(written, 0));
		AUTO_JSON json_t *read = legacy_parse(line, strlen(line), "import", &error);

		assert(read);
		sizing_add(&sizing, legacy_typed(written));
	}

	CLEANUP(size_advice_list_free) struct size_advice_list advice = sizing_advice(&sizing);

	report_requests(&advice, request_style_find("slurm"), sink());
	return 0;
}
