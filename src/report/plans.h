/* The text of `whorl predict` and `whorl place`, from their JSON. */
#pragma once

#include "model/legacy.h"

void report_prediction(const json_t *row, FILE *stream);
void report_scaling(const json_t *row, FILE *stream);
void report_ranking(const json_t *placement, FILE *stream);
void report_batch(const json_t *placement, FILE *stream);
