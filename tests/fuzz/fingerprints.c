/* Fingerprints and targets that someone else wrote. */
#include "common.h"
#include "model/target.h"
#include "plan/outlook.h"
#include "report/machines.h"
#include "report/plans.h"

static void predict_for(struct target target)
{
	static const char job[] =
		"{\"schema\": 1, \"wall_s\": 9, \"cpu\": {\"cores_busy\": 2}, \"budget\": "
		"{\"compute\": 0.4, \"memory\": 0.2, \"io\": 0.2, \"communication\": 0.2}}";
	CLEANUP(outlook_free) struct outlook outlook = {.offered = 1};
	struct error error;
	AUTO_JSON json_t *fingerprint = legacy_parse(job, strlen(job), "job", &error);

	report_machine(target.document, sink());
	array_push(&outlook.machines, target);
	targets_load(&outlook.machines, FIXTURES "/formats/target-1.json", &error);
	outlook.from = &outlook.machines.items[outlook.machines.count - 1];
	outlook_add_run(fingerprint, &outlook);
	if (!outlook_prepare(&outlook, &error) ||
	    !outlook_can_judge(&outlook, outlook.runs.items, outlook.machines.items, &error))
		return;

	AUTO_JSON json_t *prediction = alloc_checked(
		outlook_describe(&outlook, outlook.runs.items, outlook.machines.items));

	report_prediction(prediction, sink());
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);
	struct error error = {0};
	AUTO_JSON json_t *fingerprint = legacy_parse(text, size, "input", &error);
	struct target target;

	CHECK(fingerprint, error);
	if (fingerprint)
		consume(fingerprint);
	else if (target_parse(&target, text, "input", &error))
		predict_for(target);
	return 0;
}
