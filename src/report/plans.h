/* The results of `whorl predict` and `whorl place`, as text and as JSON. */
#pragma once

#include "plan/results.h"

void report_prediction(const struct prediction *prediction, FILE *stream);
void report_scaling(const struct scaling_prediction *row, FILE *stream);
void report_ranking(const struct target_ranking *placement, FILE *stream);
void report_batch(const struct batch_schedule *schedule, FILE *stream);

json_t *prediction_to_json(const struct prediction *prediction);
json_t *scaling_prediction_to_json(const struct scaling_prediction *scaling);
json_t *target_ranking_to_json(const struct target_ranking *placement);
json_t *batch_schedule_to_json(const struct batch_schedule *schedule);
