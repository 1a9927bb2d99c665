/* The steps of plan_make, in their order. Each fills in its part of a plan for one partition. */
#pragma once

#include "deploy/choices/plan.h"

#define PLAN_FORMAT(position) __attribute__((format(printf, position, (position) + 1)))

/* `list` is the plan's warnings or its lacks. */
void plan_note(json_t *list, const char *format, ...) PLAN_FORMAT(2);

/* catalogue.c */
void choose_image(struct plan *plan);
/* layout.c */
void choose_layout(struct plan *plan);
/* binding.c. There is room if every thread has a core. */
void choose_binding(struct plan *plan, bool has_room);
/* storage.c */
void choose_storage(struct plan *plan);
/* placement.c: which of the drafts, each for its partition, to take. It gives them predictions. */
struct plan *choose_partition(struct plan *drafts, size_t count, struct error *error);
/* limits.c: before the placement what was stated, and after it the rest */
void take_stated_limits(struct plan *plan);
void choose_limits(struct plan *plan);
