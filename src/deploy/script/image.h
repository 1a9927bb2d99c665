/* Builds or pulls an image, and converts it once for each content. */
#pragma once

#include "deploy/planner/plan.h"

bool image_needs_preparing(const struct plan *plan);
/* The commands leave the name of the image in $run/image. */
bool image_write_preparing(const struct plan *plan, FILE *script, struct error *error);
