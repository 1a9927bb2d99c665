/* Fingerprints and targets that someone else wrote. */
#include "common.h"
#include "model/target.h"
#include "plan/predict.h"
#include "report/machines.h"
#include "report/plans.h"

static void predict_for(struct target target)
{
	static const char job[] =
		"{\"schema\": 1, \"wall_s\": 9, \"cpu\": {\"cores_busy\": 2}, \"budget\": "
		"{\"compute\": 0.4, \"memory\": 0.2, \"io\": 0.2, \"communication\": 0.2}}";
	CLEANUP(predictor_free) struct predictor predictor = {.offered = 1};
	struct error error;
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		fingerprint_parse(job, strlen(job), "job", &error);

	report_machine(&target, sink());
	array_push(&predictor.targets, target);
	targets_load(&predictor.targets, FIXTURES "/formats/target-1.json", &error);
	predictor.from = &predictor.targets.items[predictor.targets.count - 1];
	predictor_add_run(fingerprint, &predictor);
	if (!predictor_prepare(&predictor, &error) ||
	    !predictor_check_target(&predictor, predictor.runs.items, predictor.targets.items,
				    &error))
		return;

	CLEANUP(prediction_free)
	struct prediction prediction =
		predict_run(&predictor, predictor.runs.items, predictor.targets.items);
	AUTO_JSON json_t *json = alloc_checked(prediction_to_json(&prediction));

	report_prediction(&prediction, sink());
	json_print(json, sink());
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy((const char *)bytes, size);
	struct error error = {0};
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		fingerprint_parse(text, size, "input", &error);
	struct target target;

	CHECK(fingerprint, error);
	if (fingerprint)
		consume(fingerprint);
	else if (target_parse(&target, text, "input", &error))
		predict_for(target);
	return 0;
}
